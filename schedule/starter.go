package schedule

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/ledger"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

// stagedBy is the index field that marks a staged thread with its schedule's name. No Go field can be called that.
const stagedBy = "takeln.schedule"

// A starter makes a schedule's threads.
//
// A store cannot create one thread and change another in one commit, and an id is free again
// once its thread is deleted. So a process that stalled just before creating a thread could
// start a time again, long after its run had come and gone. A start therefore has three
// steps, of which any process can do the next:
//
//  1. The thread is staged: it is created paused, so that nothing runs it, not even a stale wake-up.
//  2. The ledger records the time with the id of that pause, unless it has moved on.
//  3. The thread is queued, if it has the pause that the ledger names.
//
// A thread that was staged too late is never recorded, and is swept away.
type starter struct {
	name    string
	threads thread.Store
	// create makes a time's thread in the given store.
	create func(ctx context.Context, store checkpoint.Store, id string, at time.Time) error
}

func newStarter[S any](store checkpoint.Store, g *runtime.Graph[S], c Cron[S], opts []runtime.Option) (*starter, error) {
	s, detached := &starter{name: c.Name}, runtime.Options(runtime.Options(opts...), runtime.Detach())
	// Under a context that has ended, Run checks its options and does nothing else.
	ended, end := context.WithCancel(context.Background())
	end()
	var zero S
	_, err := g.Run(ended, c.Name, zero, detached, func(set *engine.Settings) {
		s.threads = thread.Store{Backend: set.Store, Keys: set.Keys, Graph: g.Name(), Route: set.Route}
	})
	if !errors.Is(err, context.Canceled) {
		return nil, err
	}
	if !sameStore(store, s.threads.Backend) {
		return nil, fmt.Errorf("%w: graph %q is not on the schedule's store, or an option has put it in a transaction", runtime.ErrInvalidInput, g.Name())
	}
	s.create = func(ctx context.Context, store checkpoint.Store, id string, at time.Time) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("making the initial state: %w: %v\n%s", runtime.ErrPanic, cause, debug.Stack())
			}
		}()
		_, err = g.Run(ctx, id, c.Initial(at), detached, func(set *engine.Settings) { set.Store = store })
		return err
	}
	return s, nil
}

// sameStore gives the benefit of the doubt to two values of one type that cannot be compared.
func sameStore(a, b checkpoint.Store) (same bool) {
	defer func() { same = same || recover() != nil }()
	return a == b
}

func (s *starter) id(at time.Time) string { return s.name + "/" + at.UTC().Format(time.RFC3339) }

// staged also knows a thread that has lost its mark to a Reseal. No other is retrying with no time to do so.
func (s *starter) staged(head *checkpoint.Head) bool {
	return head.Index[stagedBy] == s.name || head.Status == checkpoint.Retrying && head.WakeAt.IsZero()
}

// A draft is a staged thread that is not yet in the store.
type draft struct {
	thread *journal.Thread
	index  map[string]string
}

// draft makes a time's thread. Its error is no fault of the store's.
func (s *starter) draft(ctx context.Context, at time.Time) (draft, error) {
	scratch, id := thread.Store{Backend: memory.New(), Keys: s.threads.Keys}, s.id(at)
	if err := s.create(ctx, scratch.Backend, id, at); err != nil {
		return draft{}, err
	}
	made, err := scratch.Load(ctx, id)
	if err != nil {
		return draft{}, err
	}
	// A fork begins with a pause. Were it to say so, Wait would take it to have come to rest.
	t, err := made.Fork(id)
	if err != nil {
		return draft{}, err
	}
	t.Status, t.Actor = checkpoint.Retrying, made.Actor
	d := draft{t, map[string]string{stagedBy: s.name}}
	maps.Copy(d.index, made.Head.Index)
	return d, nil
}

// stage creates a time's thread, unless it is there already, and returns the one that is there.
func (s *starter) stage(ctx context.Context, at time.Time, d draft) (ledger.Run, error) {
	t, run := d.thread, ledger.Run{At: at.UTC(), Thread: d.thread.ID}
	err := s.insert(ctx, d)
	if errors.Is(err, runtime.ErrThreadExists) {
		var v *thread.View
		if v, err = s.threads.Load(ctx, run.Thread); err != nil || !s.staged(&v.Head) {
			return run, err
		}
		t = v.Thread
	}
	for w := range t.OpenWaits {
		if w.Kind == journal.Interrupt {
			run.Pause = w.ID.String()
		}
	}
	return run, err
}

func (s *starter) insert(ctx context.Context, d draft) error {
	var h thread.Hold
	h.Lock()
	defer h.Unlock()
	h.Attach(ctx, s.threads, d.thread.ID)
	return h.Create(d.thread, d.index)
}

// head returns that of a run, which counts as complete if there is no such thread.
func (s *starter) head(ctx context.Context, run ledger.Run) (checkpoint.Head, error) {
	gone := checkpoint.Head{Summary: checkpoint.Summary{Status: checkpoint.Complete}}
	if run.Thread == "" {
		return gone, nil
	}
	head, err := s.threads.Head(ctx, run.Thread)
	if errors.Is(err, runtime.ErrNoThread) || errors.Is(err, runtime.ErrWrongGraph) {
		return gone, nil
	}
	return head, err
}

// queue makes a run that the ledger has recorded due, if it is still staged. It returns
// [checkpoint.ErrHeld] if another process may be doing so.
func (s *starter) queue(ctx context.Context, run ledger.Run) error {
	err := s.threads.Holding(ctx, run.Thread, false, func(h *thread.Hold) error {
		waits := slices.Collect(h.Thread.OpenWaits)
		recorded := len(waits) == 1 && waits[0].ID.String() == run.Pause
		if !recorded && h.Thread.Seq == 1 {
			return nil // a latecomer, which keeps its mark for the sweep
		}
		index := maps.Clone(h.Index())
		delete(index, stagedBy)
		h.SetIndex(index)
		if !recorded { // it has been queued, or somebody has resumed or cancelled it
			return h.Release()
		}
		h.Add(&journal.Lapsed{Wait: waits[0].ID})
		for h.Err() == nil {
			if h.Stop(&journal.Stopped{Status: checkpoint.Queued}) {
				return nil
			}
		}
		return h.Err()
	})
	if errors.Is(err, runtime.ErrNoThread) {
		return nil
	}
	return err
}

// sweep deletes the staged threads of times up to through. Whatever the ledger has recorded for those has been queued.
func (s *starter) sweep(ctx context.Context, through time.Time) error {
	page, err := s.threads.List(ctx, checkpoint.Query{Index: map[string]string{stagedBy: s.name}})
	for _, head := range page.Heads {
		at, malformed := time.Parse(time.RFC3339, strings.TrimPrefix(head.Thread, s.name+"/"))
		if malformed == nil && !at.After(through) {
			err = errors.Join(err, s.discard(ctx, head.Thread))
		}
	}
	return err
}

// discard deletes a thread if it is staged, and nobody else is seeing to it.
func (s *starter) discard(ctx context.Context, id string) error {
	lease, err := s.threads.Backend.Acquire(ctx, id, deaf{})
	if errors.Is(err, checkpoint.ErrHeld) || errors.Is(err, checkpoint.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lease.Release(ctx)
	head, err := s.threads.Head(ctx, id)
	if err != nil || !s.staged(&head) {
		return err
	}
	return lease.Delete(ctx)
}

// deaf is the holder of a lease that is too short to need news.
type deaf struct{}

func (deaf) Mail() {}
func (deaf) Lost() {}
