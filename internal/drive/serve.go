package drive

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// Wake runs a thread if it is due and nobody holds it.
func (g *Graph[S]) Wake(ctx context.Context, id string, opts []Option) (Outcome[S], error) {
	c, store, err := g.prepareFor(ctx, id, opts)
	if err != nil {
		return Outcome[S]{}, err
	}
	if c.Detach || c.Guards != (journal.Guards{}) {
		// A server's guards are like the graph's: they give way to each thread's own, and are not saved.
		served := *c
		served.Detach, served.Guards, served.fallback = false, journal.Guards{}, new(g.guards)
		served.fallback.Override(&c.Guards)
		c = &served
	}
	out, err := g.takeUp(ctx, c, store, id, intent{impatient: true})
	if unserved(out, err) && ctx.Err() == nil {
		var s session
		s.init(ctx, g.Hub, c, g.durable)
		s.emit(Event{Kind: EventUnserved, Thread: id, Graph: g.spec.Name, Err: err})
	}
	return out, err
}

// unserved reports whether a thread is still due because it could not be run here.
func unserved[S any](out Outcome[S], err error) bool { return err != nil && !errors.Is(err, out.Fault) }

// A server runs a graph's due threads.
type server struct {
	wake    func(id string) (served bool)
	limit   int
	sweeper thread.Sweeper
	threads sync.WaitGroup
	rests   thread.Rests

	mu      sync.Mutex
	running map[string]bool
}

// Serve runs due threads until ctx ends or the drain closes.
func (g *Graph[S]) Serve(ctx context.Context, opts []Option) error {
	c, _, err := g.Prepare(opts)
	if err != nil {
		return err
	}
	s := &server{
		limit: cmp.Or(c.MaxThreads, defaultMaxThreads), running: map[string]bool{},
		wake: func(id string) bool { return !unserved(g.Wake(ctx, id, opts)) },
	}
	s.sweeper.Store, s.sweeper.Graphs = c.Store, []string{g.spec.Name}
	s.sweeper.Want, s.sweeper.Offer = s.want, s.offer
	defer s.threads.Wait()

	sweeping, stop := context.WithCancel(ctx)
	defer stop()
	s.threads.Go(func() {
		select {
		case <-c.Drain:
			stop()
		case <-sweeping.Done():
		}
	})
	return s.sweeper.Run(sweeping)
}

// want asks for enough threads to fill every free place, even if all those
// that cannot be started come first.
func (s *server) want() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) >= s.limit {
		return 0
	}
	return s.limit + s.rests.Tidy()
}

func (s *server) offer(due []checkpoint.Head) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, head := range due {
		id := head.Thread
		if _, resting := s.rests.Of(id); !resting && len(s.running) < s.limit && !s.running[id] {
			s.running[id] = true
			s.threads.Go(func() { s.serve(id) })
		}
	}
}

func (s *server) serve(id string) {
	served := false
	defer func() {
		s.rests.Note(id, !served)
		s.mu.Lock()
		delete(s.running, id)
		s.mu.Unlock()
		s.sweeper.Poke()
	}()
	served = s.wake(id)
}
