package drive

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// A group runs numbered jobs side by side: the nodes of a wave, or the items of
// a node. The calling goroutine works too, and each worker starts at most one
// more, so quick jobs cost few goroutines and slow ones soon all have their own.
type group struct {
	lane  *lane
	limit int
	job   func(ctx context.Context, i int) error
	// suspended reports whether job i still has nothing to do. It is called
	// with the session's mutex held.
	suspended func(i int) bool
	// unlocks, if not nil, returns the jobs that may run now that i is done.
	// It is called with the group's mutex held.
	unlocks func(i int) []int

	ctx    context.Context
	cancel context.CancelCauseFunc

	mu   sync.Mutex
	idle sync.Cond
	// queue holds the jobs to run, and parked those that wait.
	queue, parked []int
	// workers counts the goroutines at work or on their way, and running the jobs.
	workers, running int
	recruiting       bool
	// stopped says that no more jobs are to begin.
	stopped  bool
	failures []failure
	halt     error
}

type failure struct {
	job int
	err error
}

var (
	errSiblingFailed = errors.New("another node of the wave failed")
	errGoexit        = errors.New("the node's goroutine exited, as it does on t.Fatal")
)

// run returns once nothing more can be done. The error is the first failure,
// else why the jobs were cut short, else errSuspended if any of them waits.
func (g *group) run(ctx context.Context, jobs []int) error {
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	defer g.cancel(nil)
	g.idle.L = &g.mu
	g.queue, g.workers = jobs, 1

	g.mu.Lock()
	g.work()
	for g.running > 0 || len(g.queue) > 0 && !g.stopped {
		g.idle.Wait()
	}
	g.stopped = true
	g.mu.Unlock()

	g.lane.Lock()
	delete(g.lane.parked, g)
	g.lane.Unlock()

	switch {
	case len(g.failures) > 0:
		return g.failures[0].err
	case g.halt != nil:
		return g.halt
	case len(g.parked) > 0:
		return errSuspended
	default:
		return nil
	}
}

// work runs jobs until none is queued. The caller holds the mutex.
func (g *group) work() {
	for len(g.queue) > 0 && !g.stopped {
		i := g.queue[0]
		g.queue = g.queue[1:]
		g.running++
		g.recruit()
		g.mu.Unlock()
		g.do(i)
	}
	g.workers--
	if g.running == 0 {
		g.idle.Signal()
	}
}

// recruit starts a worker if there is a job for one. The caller holds the mutex.
func (g *group) recruit() {
	if len(g.queue) == 0 || g.recruiting || g.stopped || g.workers >= g.limit {
		return
	}
	g.recruiting = true
	g.workers++
	go func() {
		g.mu.Lock()
		g.recruiting = false
		g.work()
		g.mu.Unlock()
	}()
}

// do runs a job, and returns with the mutex held.
func (g *group) do(i int) {
	returned := false
	defer func() {
		if !returned {
			g.mu.Lock()
			g.stopped = true
			g.settle(i, errGoexit)
			g.idle.Signal()
			g.mu.Unlock()
		}
	}()
	err := g.job(g.ctx, i)
	returned = true
	g.mu.Lock()
	g.settle(i, err)
}

func (g *group) settle(i int, err error) {
	g.running--
	switch h, halted := asHalt(err); {
	case err == nil:
		if g.unlocks != nil {
			g.queue = append(g.queue, g.unlocks(i)...)
		}
	case isSuspended(err):
		g.park(i)
	case halted:
		if g.stopped = true; g.halt == nil || h.fails {
			g.halt = h
		}
	default:
		g.failures = append(g.failures, failure{i, err})
		// Running out of money is no reason to throw away what siblings have paid for.
		if !g.lane.continueOnError {
			g.stopped = true
			if !errors.Is(err, ErrBudget) {
				g.cancel(errSiblingFailed)
			}
		}
	}
}

// park sets a suspended job aside, unless it was roused meanwhile. The caller holds the mutex.
func (g *group) park(i int) {
	s := g.lane.session
	s.Lock()
	defer s.Unlock()
	if !g.suspended(i) {
		g.queue = append(g.queue, i)
		return
	}
	g.parked = append(g.parked, i)
	if s.parked == nil {
		s.parked = map[*group]bool{}
	}
	s.parked[g] = true
}

// wake queues the parked jobs whose waits have ended, so that they need not
// wait for their siblings.
func (g *group) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return
	}
	g.lane.Lock()
	g.parked = slices.DeleteFunc(g.parked, func(i int) bool {
		if g.suspended(i) {
			return false
		}
		g.queue = append(g.queue, i)
		return true
	})
	g.lane.Unlock()
	g.recruit()
}

// partial lists the failures of a group that went on past them, in order. It
// returns nil unless all of them are failures of nodes.
func (g *group) partial(succeeded []string) *WaveError {
	slices.SortFunc(g.failures, func(a, b failure) int { return a.job - b.job })
	wave := &WaveError{Succeeded: succeeded}
	for _, f := range g.failures {
		switch err := f.err.(type) { //nolint:errorlint // a job returns these unwrapped
		case *NodeError:
			wave.Failed = append(wave.Failed, err)
		case *WaveError:
			wave.Failed, wave.Succeeded = append(wave.Failed, err.Failed...), append(wave.Succeeded, err.Succeeded...)
		default:
			return nil
		}
	}
	return wave
}
