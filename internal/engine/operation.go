package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/dispatch"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// An operation is one use of a graph's method on a thread.
type operation struct {
	graph    *Graph
	ctx      context.Context
	name, id string
	settings *Settings
	store    thread.Store
	// guards hold where the thread has none of its own, and configured is what it saves with it.
	guards     *journal.Guards
	configured journal.Configured

	// served says that it gives way to a holder and to a long pause, and brief that it needs no state or questions back.
	served, brief bool
	// places is nil unless Serve or a worker runs the thread.
	places *dispatch.Places
	// resumes says that it goes on from a failure or a pause, unless a run has stopped after record since.
	resumes bool
	since   int64
	// own is the last turn whose nodes it runs, and valuesFor the only one whose nodes get the values of ctx.
	own, valuesFor int
}

// The values of operation.own and valuesFor that are no turn's number.
const (
	everyTurn = 0
	noTurn    = -1
)

// requestKinds keep one kind of operation's request ids from swallowing another's. They are part of the format.
var requestKinds = map[string]string{"Run": "c:", "Continue": "c:", "Resume": "r:", "Update": "u:", "Cancel": "x:"}

// Store returns the store as an operation sees it, which can use no option but keys.
func (g *Graph) Store(name string, opts Option) (thread.Store, error) {
	op, err := g.prepare(name, 0, opts)
	return op.store, err
}

func (g *Graph) prepare(name string, usable Use, opts Option) (operation, error) {
	s := g.settings.with(opts, name, usable)
	op := operation{
		graph: g, name: name, settings: s, guards: &g.guards, configured: s.Configured,
		store: thread.Store{Backend: s.Store, Keys: s.Keys, Graph: g.Name(), Cache: &g.cache, Route: s.Route},
	}
	op.configured.Request = ""
	if s.Request != "" && requestKinds[name] != "" {
		op.configured.Request = requestKinds[name] + s.Request
	}
	if s.Err != nil {
		return op, s.Err
	}
	if s.Share.Tenant != "" {
		if err := op.store.CheckTenants(); err != nil {
			return op, fmt.Errorf("WithTenant: %w", err)
		}
	}
	return op, cmp.Or(g.checkNames(&s.Guards, s.Named), g.checkSecrets(s))
}

func (g *Graph) operate(ctx context.Context, id, name string, usable Use, opts Option) (operation, error) {
	op, err := g.prepare(name, usable, opts)
	op.ctx, op.id = ctx, id
	return op, cmp.Or(err, checkpoint.CheckThreadID(id), ctx.Err())
}

// checkNotOwn refuses to wait for a thread from inside one of its own nodes, which would be for ever.
func (op *operation) checkNotOwn() error {
	for a := Current(op.ctx); a != nil; a = Current(a.level.r.op.ctx) {
		if a.origin.thread != op.id {
			continue
		}
		r := a.lock()
		running, seed := !a.over && r.hold.Err() == nil, r.root.origin.seed
		r.hold.Unlock()
		if v, err := op.store.Load(op.ctx, op.id); running && err == nil && v.Root.Scope.Seed == seed {
			return fmt.Errorf("%w: node %s called %s on its own thread %q, which would wait for the node itself; change the state in the node, or call from outside it",
				thread.ErrInvalidInput, a.node.Name, op.name, op.id)
		}
	}
	return nil
}

// Run starts a thread, or goes on with one that began with the same state.
func (g *Graph) Run(ctx context.Context, id string, initial State, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "Run", saved|UseLive|UseRoute, opts)
	for err == nil {
		var res Result
		if res, err = op.create(initial, nil); res.Status != "" || !errors.Is(err, thread.ErrThreadExists) {
			return op.endOwnTurn(res, err)
		}
		var v *thread.View
		switch v, err = op.load(ctx); {
		case errors.Is(err, thread.ErrNoThread):
			err = nil // it has just been deleted
		case errors.Is(err, thread.ErrWrongGraph):
			err = fmt.Errorf("%w: %w", thread.ErrThreadExists, err)
		case err == nil:
			if err := op.checkInitial(v, initial); err != nil {
				res, _ := op.view(v) // err says more
				return res, err
			}
			op.configured.Request = ""
			return op.goOn(op.takeUp(v))
		}
	}
	return Result{}, err
}

// create saves a new thread and runs it or, if it is given a message, leaves that to begin its first turn.
func (op *operation) create(initial State, message *journal.Sent) (Result, error) {
	g, r := op.graph, op.newRunner()
	defer r.close()
	if op.settings.Detach && op.store.Backend == checkpoint.Discard {
		return Result{}, fmt.Errorf("%w: Detach needs a store, and checkpoint.Discard would lose the thread", thread.ErrCheckpoint)
	}
	if op.configured.Guards != (journal.Guards{}) {
		r.root.guards = new(*op.guards)
		r.root.guards.Override(&op.configured.Guards)
	}
	r.hold.Attach(op.ctx, op.store, op.id)
	encoded, err := r.root.begin(initial)
	if err != nil {
		return Result{}, fmt.Errorf("thread %q: the initial state: %w", op.id, err)
	}
	var t *journal.Thread
	if b := (journal.Beginning{Seed: journal.NewSeed(), Edition: g.edition, State: encoded}); message != nil {
		t = journal.NewSentThread(op.id, &b, message)
	} else {
		b.Lineup = g.forward.first.Lineup
		t = journal.NewThread(op.id, &b, op.configured)
		if op.settings.Detach {
			t.Status, t.Untouched = checkpoint.Queued, true
		}
	}
	t.Share, t.Root.Decoded, r.op.own = op.settings.Share, r.root.states, 1
	var index map[string]string
	if r.hold.Saves() {
		index = r.root.states.saved.Index()
	}
	if err := r.hold.Create(t, index); err != nil {
		return Result{}, err
	}
	r.take(t)
	if t.Status != checkpoint.Running {
		return r.result(checkpoint.Queued, nil), nil
	}
	r.root.announceCheckpoint()
	return r.run()
}

func (op *operation) checkInitial(v *thread.View, initial State) error {
	if _, err := initial.Encode(); err != nil || op.graph.began(v.Root.Scope.Initial, initial) {
		return err
	}
	// Other code may have spelt the same state another way, which only the first record can show.
	first, err := op.store.At(op.ctx, op.id, journal.CheckpointID(v.Root.Scope.Seed, 1).String())
	if err == nil && op.graph.began(first.Root.Scope.Initial, initial) {
		return nil
	}
	return fmt.Errorf("%w: %q began with another state; use a new id, or Continue for its next turn", thread.ErrThreadExists, v.ID)
}

// Resume goes on from a pause, a failure or a crash.
func (g *Graph) Resume(ctx context.Context, id string, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "Resume", saved|UseLive, opts)
	if err != nil {
		return Result{}, err
	}
	head, err := op.store.Head(ctx, id)
	if err != nil {
		return Result{}, err
	}
	op.resumes, op.since = true, head.Seq
	return op.goOn(op.takeUp(nil))
}

// detached reports whether the operation leaves running to others.
func (op *operation) detached() bool { return op.settings.Detach && !op.served }

// draining reports whether the operation is to start nothing new.
func (op *operation) draining() bool {
	select {
	case <-op.settings.Drain:
		return true
	default:
		return false
	}
}

// retries reports whether the operation is to pass the failure or the pause at which the thread has stopped.
func (op *operation) retries(t *journal.Thread) bool {
	return op.resumes && !t.Requested(op.configured.Request) &&
		(t.Status == checkpoint.Failed || t.Status == checkpoint.Interrupted) && (t.LastStop <= op.since || t.Runnable())
}

// wants reports whether the operation has cause to begin a run, or a pending turn.
func (op *operation) wants(t *journal.Thread) bool {
	switch next := t.NextTurn(); {
	case op.retries(t):
		return true
	case next != nil: // a cancelled turn runs no node, so anybody may see to it
		return !op.detached() && (op.own == everyTurn || t.Turn < op.own || next.Cancelled)
	case op.own != everyTurn && t.Turn > op.own:
		return false
	case t.Runnable():
		return !op.detached()
	case (t.Status == checkpoint.Retrying || t.Parked()) && !op.served && !op.settings.Detach:
		return true
	default:
		resumes := op.resumes && !t.Requested(op.configured.Request)
		return t.Retiming() || resumes && t.Edited && (t.Status == checkpoint.Yielded || t.Status == checkpoint.Retrying)
	}
}

// saves reports whether the operation has something to save with the thread, even if it runs nothing.
func (op *operation) saves(t *journal.Thread) bool {
	return !t.Finished() && (op.configured.Guards.Changes(&t.Guards) || op.configured.Request != "" && !t.Requested(op.configured.Request))
}

// takeUp holds a saved thread and runs it, if there is anything to run. v is the thread as the operation has seen it, if it has.
func (op *operation) takeUp(v *thread.View) (res Result, err error) {
	for {
		if v != nil && !op.wants(v.Thread) && !op.saves(v.Thread) && (op.settings.Detach || !v.Due()) {
			res, err = op.view(v)
			return res, cmp.Or(err, res.Err)
		}
		if v != nil && v.Head.Held {
			if err = op.checkNotOwn(); err == nil {
				err = op.store.AwaitFree(op.ctx, op.id)
			}
			if err != nil {
				res, _ = op.get(context.WithoutCancel(op.ctx)) // err says more
				return res, err
			}
		} else if res, err = op.tryTakeUp(); !errors.Is(err, checkpoint.ErrHeld) || res.Status != "" {
			return res, err
		} else if op.served {
			return op.get(op.ctx)
		}
		if v, err = op.load(op.ctx); err != nil {
			return Result{}, err
		}
	}
}

// endOwnTurn is goOn for an operation whose result is that of the turn that it began.
func (op *operation) endOwnTurn(res Result, err error) (Result, error) {
	op.own = res.Turn
	return op.goOn(res, err)
}

// goOn takes the thread up again for as long as a run leaves the operation more to do: an undo, or a pending turn.
func (op *operation) goOn(res Result, err error) (Result, error) {
	for more := res.more; more && op.ctx.Err() == nil; {
		op.resumes, op.configured = false, journal.Configured{}
		if op.own == everyTurn || res.Status == checkpoint.Queued {
			res, err = op.takeUp(nil)
			more = res.more
		} else {
			next, _ := op.tryTakeUp() // the operation has its result, and what it leaves stays due
			more = next.more
		}
	}
	return res, err
}

func (op *operation) tryTakeUp() (Result, error) {
	r := op.newRunner()
	defer r.close()
	if err := r.acquire(false); err != nil {
		return r.refused(err)
	}
	return r.carryOn()
}

// acquire takes a saved thread, and gives it its types. It writes nothing.
func (r *runner) acquire(wait bool) error {
	op := &r.op
	if wait {
		var err error
		r.unlocked(func() { err = op.checkNotOwn() })
		if err != nil {
			return err
		}
	}
	r.hold.Attach(op.ctx, op.store, op.id)
	if err := r.hold.Acquire(wait); err != nil {
		return err
	}
	r.take(r.hold.Thread)
	return r.root.decode()
}

// configure saves what the operation was given.
func (r *runner) configure() {
	if e := r.op.configured; e != (journal.Configured{}) {
		r.hold.Add(&e)
		r.guard()
	}
}

// carryOn runs an acquired thread if the operation has cause to, and otherwise saves what there is to save.
func (r *runner) carryOn() (Result, error) {
	op, t := &r.op, r.t
	r.hold.Expire()
	wanted := op.wants(t)
	if wanted && !op.retries(t) && t.NextTurn() != nil {
		return r.beginPending()
	}
	if wanted && !op.detached() {
		if crashes, apart := r.runApart(); !apart {
			res := r.result(t.Standing(false, journal.Now()), nil)
			res.Crashes = crashes
			return res, op.ctx.Err()
		}
	}
	if wanted || unshown(t) || op.saves(t) {
		if err := r.root.restate(); err != nil {
			return r.refused(err)
		}
	}
	if !wanted {
		if op.saves(t) {
			r.configure()
		}
		if err := r.hold.Release(); err != nil {
			return r.lost(err)
		}
		res := r.result(t.Standing(false, journal.Now()), nil)
		return res, res.Err
	}
	asked, then := op.resumes && !t.Requested(op.configured.Request), *r.root.guards
	r.configure()
	// A lone node's start is not always saved under the default crash policy, yet a crash must have caught it.
	if wave := t.Root.Children; t.Crashed() && len(wave) == 1 && wave[0].Kind == journal.Node && wave[0].State == journal.Due && !r.undoing() && !r.root.blocked(t.Root) {
		if n := r.root.nodeOf(wave[0]); n.Each == "" && n.rules.OnCrash == 0 && spec.OnCrash(then.OnCrash) == spec.CrashRerun && r.root.crashPolicy(n) != spec.CrashRerun {
			r.setState(wave[0], journal.Running)
		}
	}
	r.hold.Add(&journal.Resumed{Asked: asked})
	return r.runOrQueue()
}

// runApart keeps a thread that may be killing its process apart from others like it. An operation that runs
// the thread itself waits for room. It reports whether the thread may run now, and its count of crashes.
func (r *runner) runApart() (crashes int, may bool) {
	crashes = r.t.Crashes
	if r.t.Crashed() {
		crashes++
	}
	if crashes == 0 || crashes >= maxCrashes || Current(r.op.ctx) != nil { // a node's own thread may have the room
		return crashes, true
	}
	for !dispatch.Suspects.Enter(crashes) {
		if r.op.served || r.op.ctx.Err() != nil {
			return crashes, false
		}
		r.unlocked(func() { time.Sleep(10 * time.Millisecond) })
	}
	r.suspect = crashes
	return crashes, true
}

// runOrQueue runs a thread whose run has begun, or under Detach leaves it to whoever serves it.
func (r *runner) runOrQueue() (Result, error) {
	if !r.op.detached() {
		return r.run()
	}
	for !r.hold.Stop(&journal.Stopped{Status: restingStatus(r.t)}) {
		if err := r.hold.Err(); err != nil {
			return r.lost(err)
		}
	}
	return r.result(r.t.Status, nil), nil
}

// letGo ends a turn in which no node runs, or a hold that leaves work for the next.
func (r *runner) letGo() (Result, error) {
	if err := r.hold.Release(); err != nil {
		return r.lost(err)
	}
	r.tell(r.news...)
	return r.stopped(nil), nil
}
