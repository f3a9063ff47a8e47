package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

// A Result is where a call left a thread. Package runtime documents it. State is nil if it could not be read.
type Result struct {
	Status        checkpoint.Status
	State         State
	Next          []string
	Questions     []checkpoint.Question
	WakeAt        time.Time
	Retries       []Retry
	SetAside      []string
	Usage         []journal.Usage
	CheckpointID  string
	Turn, Pending int
	Cursor        string
	Err           error
	// Crashes, if not zero, is the count of a thread that was not run, so as to keep it apart from others that crash.
	Crashes int

	// ran says that the call has brought a turn to a stop, and more that this has left it other work.
	ran, more bool
}

// A Retry is a coming attempt.
type Retry struct {
	Node    string
	Attempt int
	At      time.Time
	Message string
}

// describe returns all of a result but its state. It shares no memory with t.
func (op *operation) describe(t *journal.Thread, status checkpoint.Status) Result {
	res := Result{Status: status, Turn: t.Turn, Pending: len(t.Pending)}
	if status == checkpoint.Failed {
		res.Err = op.graph.restore(t.ID, t.Fault, nil)
	}
	if op.brief {
		return res
	}
	res.Next, res.Questions, res.Usage = t.AppendNext(nil), t.Questions(), append(res.Usage, t.Usage...)
	for i, name := range res.Next {
		if n := op.graph.byName[name]; n != nil {
			res.Next[i] = n.Name
		}
	}
	if status == checkpoint.Yielded || status == checkpoint.Retrying || status == checkpoint.Interrupted {
		res.WakeAt = t.NextDeadline().Go()
	}
	for w := range t.Root.PausesBelow {
		if w.Kind == journal.Backoff {
			res.Retries = append(res.Retries, Retry{Node: w.Node, Attempt: w.Task.Failures, At: w.Deadline.Go(), Message: w.Message})
		}
	}
	for _, id := range t.SetAside {
		res.SetAside = append(res.SetAside, id.String())
	}
	res.CheckpointID = journal.CheckpointID(t.Root.Scope.Seed, t.Root.Scope.Checkpoint).String()
	if op.store.Backend != checkpoint.Discard {
		res.Cursor = resultCursor(t).String()
	}
	return res
}

// stopped is result for a thread that the runner has brought to a stop.
func (r *runner) stopped(failure error) Result {
	status := r.t.Status
	if r.t.OwesUndo() {
		status = checkpoint.Queued
	}
	res := r.result(status, failure)
	r.op.resumes = false
	res.ran, res.more = true, r.t.HandsOver() && r.op.wants(r.t) && !r.op.draining()
	return res
}

// result describes a thread that the runner has let go of. failure is the call's own error, if it has one.
func (r *runner) result(status checkpoint.Status, failure error) Result {
	res := r.op.describe(r.t, status)
	if status == checkpoint.Failed && failure != nil {
		res.Err = failure
	}
	if s := r.root.states; s != nil && !r.op.brief {
		res.State, _ = r.op.graph.shown(r.t, r.t.Root, s) // the next call that needs the state says why not
		if res.State != nil && r.hold.Keepable() {
			res.State, _ = res.State.Clone() // it was cloned before
		}
	}
	return res
}

// refused returns err with as much as is known of the thread, which is left as it was.
func (r *runner) refused(err error) (Result, error) {
	r.hold.Drop()
	if r.t == nil {
		return Result{}, err
	}
	return r.result(r.t.Standing(false, journal.Now()), nil), err
}

// lost describes a thread that could not be saved. What the runner has is ahead of the store, so the store is asked.
func (r *runner) lost(cause error) (res Result, _ error) {
	r.hold.Drop()
	r.root.end(cause)
	r.unlocked(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.op.ctx), timeoutGrace)
		defer cancel()
		var err error
		if res, err = r.op.get(ctx); err != nil {
			res = Result{Status: checkpoint.Abandoned}
		}
	})
	return res, cause
}

// Get returns where a thread stands.
func (g *Graph) Get(ctx context.Context, id string, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "Get", 0, opts)
	if err != nil {
		return Result{}, err
	}
	return op.get(ctx)
}

func (op *operation) get(ctx context.Context) (Result, error) {
	if op.brief {
		head, err := op.store.Head(ctx, op.id)
		return Result{Status: head.Status}, err
	}
	v, err := op.load(ctx)
	if err != nil {
		return Result{}, err
	}
	return op.view(v)
}

// load reads the thread. It decodes the state only if that is to be kept, and has not been already.
func (op *operation) load(ctx context.Context) (*thread.View, error) {
	g := op.graph
	return op.store.Recall(ctx, op.id, func(root *journal.Task) any {
		if op.brief || root.Scope.Hash != g.edition.Hash {
			return nil
		}
		kept, err := g.statesOf(root)
		if err != nil {
			return nil // whoever needs the state is told why not
		}
		root.Decoded = kept
		saved, err := kept.saved.Clone()
		if err != nil {
			return nil
		}
		return &states{saved: saved, size: kept.size}
	})
}

func (op *operation) view(v *thread.View) (Result, error) { return op.read(v.Thread, v.Standing()) }

// read describes a position that nothing else uses.
func (op *operation) read(t *journal.Thread, status checkpoint.Status) (Result, error) {
	res := op.describe(t, status)
	s, err := op.graph.statesOf(t.Root)
	if err == nil {
		res.State, err = op.graph.shown(t, t.Root, s)
	}
	if err != nil {
		res.State, err = nil, fmt.Errorf("thread %q: %w", t.ID, err)
	}
	return res, err
}

// At returns a thread as it stood at a checkpoint.
func (g *Graph) At(ctx context.Context, id, checkpointID string, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "At", 0, opts)
	if err != nil {
		return Result{}, err
	}
	t, err := op.store.At(ctx, id, checkpointID)
	if err != nil {
		return Result{}, err
	}
	var meta checkpoint.Meta
	for meta, err = range (report.Store{Threads: op.store}).Checkpoints(ctx, id, t.Seq) {
		break
	}
	if err != nil {
		return Result{}, err
	}
	res, err := op.read(t, meta.Status)
	res.Next, res.Questions = meta.Next, meta.Questions
	return res, err
}
