package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/plan"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// items is the progress of an each node.
type items[S any] struct {
	batch spec.Batch[S]
	// plan is nil unless the items need each other.
	plan   *plan.Tasks
	done   []bool
	labels []string
	// size is that of the saved results.
	size atomic.Int64
}

// openItems lists the node's items, and restores the results that are saved.
func (r *run[S]) openItems(e *execution) (*items[S], error) {
	n := r.wave[e.task].node
	// The shadow stands still until the wave ends, and nodes get copies of its items.
	it := &items[S]{batch: n.Each.Open(&r.shadow), labels: r.scope.Wave[e.task].Labels}
	count := it.batch.Len()
	if limit := min(r.guards.MaxDAGNodes, journal.MaxItems); count > limit {
		return nil, e.fail(fmt.Errorf("%w: %s has %d items, and Limits.MaxDAGNodes is %d",
			thread.ErrTooLarge, n.Each.Source(), count, limit), true)
	}
	if it.batch.Planned() {
		var err error
		if it.plan, err = plan.NewTasks(count, it.batch.Task); err != nil {
			return nil, e.fail(planError(err), true)
		}
	}
	it.done = make([]bool, count)
	for i, saved := range r.scope.Wave[e.task].Items {
		if saved == nil || !saved.Done {
			continue
		}
		var err error
		if i >= count {
			err = fmt.Errorf("%w: %s has no such item", codec.ErrDecode, n.Each.Source())
		} else if saved.Result != nil {
			err = it.batch.ParseResult(saved.Result, i)
		}
		if err != nil {
			return nil, r.refuse(fmt.Errorf("thread %q: the saved result of %s[%d]: %w", r.ID, n.Name, i, err))
		}
		it.done[i] = true
		it.size.Add(int64(len(saved.Result)))
	}
	return it, nil
}

func planError(err error) error {
	switch {
	case errors.Is(err, plan.ErrUnknownTask):
		return fmt.Errorf("%w: %w", ErrNodeNotFound, err)
	case errors.Is(err, plan.ErrRepeatedTask):
		return fmt.Errorf("%w: %w", ErrConflict, err)
	default:
		return fmt.Errorf("%w: %w", ErrDeadlock, err)
	}
}

// runItems runs an each node on w. On error, w has been rolled back.
func (r *run[S]) runItems(ctx context.Context, e *execution, w *workspace[S]) error {
	t := &r.wave[e.task]
	if err := r.admitItems(ctx, e); err != nil {
		return err
	}
	if t.items == nil {
		var err error
		if t.items, err = r.openItems(e); err != nil {
			return err
		}
	}
	e.settle()
	shared := workspace[S]{state: w.state, haunted: new(atomic.Bool)}
	err := r.runBatch(ctx, e, t, &shared)
	e.clock = r.clock()
	if !shared.haunted.Load() && !r.g.codec.Same(w.base, w.state) {
		// Any item may have read the change, so no result can be trusted.
		changed := fmt.Errorf("%w: it changed the state, which the items of an each node share and may only read", ErrConflict)
		err = cmp.Or(r.add(&journal.Relisted{Addr: e.addr(), Labels: t.items.labels}), error(e.fail(changed, false)))
		t.items = nil
	} else if isSuspended(err) {
		err = cmp.Or(r.add(&journal.Suspended{Addr: e.addr()}), err)
	}
	if err != nil || shared.haunted.Load() {
		err = cmp.Or(w.rollBack(r.g.codec), err)
	}
	if err == nil {
		t.items.batch.Collect(w.state)
	}
	return err
}

func (r *run[S]) admitItems(ctx context.Context, e *execution) error {
	r.Lock()
	defer r.Unlock()
	if err := r.admit(ctx, false); err != nil {
		return err
	}
	e.recovered = e.work.Recovered
	switch {
	case e.work.Suspended:
		return errSuspended
	case e.work.Roused:
		return halted(r.Add(&journal.Started{Addr: e.addr()}))
	default:
		return nil
	}
}

// runBatch runs the unfinished items, each as soon as those that it needs are done.
func (r *run[S]) runBatch(ctx context.Context, e *execution, t *task[S], shared *workspace[S]) error {
	it := t.items
	limit := r.guards.MaxConcurrentNodes
	g := r.newGroup(min(limit, cmp.Or(it.batch.Limit(), limit)))
	ready, unlocks := it.schedule()
	var unfinished atomic.Int64
	for _, done := range it.done {
		if !done {
			unfinished.Add(1)
		}
	}
	g.unlocks = unlocks
	g.suspended = func(i int) bool {
		w := r.Work(journal.Addr{Scope: r.scope.ID, Task: int(e.task), Item: i + 1})
		return w == nil || w.Suspended // a subgraph that was left behind loses its work
	}
	g.job = func(ctx context.Context, i int) error {
		item := &execution{site: e.site}
		return r.commitUnlessLast(item, r.runItem(ctx, item, t, i, shared), &unfinished)
	}
	err := g.run(ctx, ready)
	if r.continueOnError && len(g.failures) > 0 {
		var succeeded []string
		for i, done := range it.done {
			if done {
				succeeded = append(succeeded, fmt.Sprintf("%s[%d]", t.node.Name, i))
			}
		}
		if partial := g.partial(succeeded); partial != nil {
			return partial
		}
	}
	return err
}

// schedule returns the items that can run now, and what tells which can run once another is done.
func (it *items[S]) schedule() (ready []int, unlocks func(int) []int) {
	var unmet []int
	if it.plan != nil {
		unmet = make([]int, len(it.done))
		for i, needs := range it.plan.Needs {
			for _, j := range needs {
				if !it.done[j] {
					unmet[i]++
				}
			}
		}
		unlocks = func(i int) (ready []int) {
			for _, user := range it.plan.Users[i] {
				if unmet[user]--; unmet[user] == 0 && !it.done[user] {
					ready = append(ready, user)
				}
			}
			return ready
		}
	}
	for i, done := range it.done {
		if !done && (unmet == nil || unmet[i] == 0) {
			ready = append(ready, i)
		}
	}
	return ready, unlocks
}

// runItem runs item i, and saves its result.
func (r *run[S]) runItem(ctx context.Context, e *execution, t *task[S], i int, shared *workspace[S]) error {
	it := t.items
	b := body[S]{node: t.node, batch: it.batch, item: i}
	e.particulars, e.slotted = &particulars{item: i + 1, items: len(it.done), parentID: e.id}, true
	if i < len(it.labels) {
		e.label = it.labels[i]
	}
	e.part = func() string { return fmt.Sprintf("[%d]", i) }
	if it.plan != nil {
		b.needed = it.plan.Needs[i]
		id, _ := it.batch.Task(i)
		e.part = func() string { return fmt.Sprintf("[%.60q]", id) }
	}
	r.Lock()
	e.work = r.Work(e.addr())
	r.Unlock()
	if e.work == nil {
		return halted(journal.ErrGone)
	}

	entry := &journal.Finished{Addr: e.addr()}
	switch p, err := perform(ctx, e, &b, r.g.codec, shared); {
	case err == errSkipped: //nolint:errorlint // never wrapped
	case err != nil:
		return err
	default:
		if err = p.keep(); err == nil && r.Saves() {
			entry.Result, err = r.encodeResult(it, i)
		}
		if err != nil {
			return e.fail(err, false)
		}
	}
	if err := r.add(entry); err != nil {
		return err
	}
	it.done[i] = true
	return nil
}

func (r *run[S]) encodeResult(it *items[S], i int) ([]byte, error) {
	result, err := it.batch.AppendResult(nil, i)
	if limit := r.guards.MaxCheckpointBytes; err == nil && it.size.Add(int64(len(result))) > int64(limit) {
		it.size.Add(-int64(len(result)))
		err = fmt.Errorf("%w: the items' results have more than Limits.MaxCheckpointBytes, %d", thread.ErrTooLarge, limit)
	}
	return result, err
}
