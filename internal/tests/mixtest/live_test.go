package mixtest

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

const (
	day = 24 * time.Hour
	// quiet is far longer than any node works or any short retry pauses.
	quiet = 100 * time.Millisecond
)

// weather decides which services are down. At zero, none is.
type weather int

func (w weather) down(service string) bool { return w != 0 && digest(service, int(w))%2 == 0 }

// A world is all that the nodes of a live program can see or affect. It checks what needs no reference.
type world struct {
	weather
	program *program
	began   time.Time
	store   checkpoint.Store
	errorf  func(format string, args ...any)
	// meanwhile, if not nil, is called when the first attempt is held.
	meanwhile func() error
	// shut says that the door is.
	shut bool

	mu   sync.Mutex
	dice dice
	// ran holds the labels of what has been attempted, and paid counts each one's successes.
	ran               map[string]bool
	paid              map[string]int
	attempts, crashes int
	// succeeded holds when each execution id did. A crash takes out those that it may have kept from being saved.
	succeeded map[string]time.Time
	// returned holds the execution ids of the steps whose callers have had their results. No crash takes those out.
	returned map[string]bool
	// handled maps the path of a subgraph or a step whose failure was handled to the execution id of its caller.
	handled map[string]string
	held    map[string]bool
	active  time.Time
	// labels holds those of the execution ids, and heard what the turn method has been called with.
	labels map[string]string
	heard  []string
	// void holds the labels of the callers that run again for an undo, whose results are not saved. Only the reference can tell.
	// missing holds those of them that fail for not coming to a subgraph's undo.
	void, missing map[string]bool
	// used counts each gate's permits that are in use, and crowdedUntil is when the thread was last known to wait for one.
	used         map[string]int
	crowdedUntil time.Time
	// drain, if not nil, is called when the thread next waits at a crowded gate while undrainable is zero.
	drain       func()
	undrainable int
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// execute is one attempt of a node, an item or a step. It takes a random while, and pays 1 if it succeeds.
func (w *world) execute(ctx context.Context, r release, n *node, s *State, item string, body func(platform) error) error {
	label, id := n.label(s, item), runtime.Info(ctx).ExecutionID()
	ctx, leave := w.pass(ctx, n)
	defer leave()
	var work time.Duration
	w.locked(func() {
		if _, again := w.succeeded[id]; again || w.returned[id] {
			w.errorf("%s runs again, though its result was saved", label)
		}
		if w.handled[s.Path] != "" {
			w.errorf("%s runs, though its call's failure was handled", label)
		}
		w.attempts++
		w.labels[id] = label
		w.active, work = time.Now(), time.Duration(1+w.dice.IntN(3))*time.Millisecond
	})
	worked := w.deferDrain()
	err := errors.Join(runtime.Spend(ctx, runtime.Usage{TokensIn: 1}), pause(ctx, work))
	if worked(); err != nil {
		return err
	}
	w.locked(func() { w.ran[label] = true })
	err = body(&live{world: w, ctx: context.WithValue(ctx, labelKey{}, label), release: r})
	prompt := err == nil && !n.slow || errors.Is(err, errFlake) || errors.Is(err, runtime.ErrWaiting)
	if !prompt || w.missing[label] && !errors.Is(err, errFlake) {
		if cut := w.hold(ctx, turn(label, errors.Is(err, runtime.ErrConflict))); cut != nil {
			return cut
		}
	}
	if err != nil {
		return mark(err)
	}
	w.locked(func() {
		if !w.void[label] {
			w.succeeded[id] = time.Now()
		}
		w.paid[label]++
	})
	return runtime.Spend(ctx, runtime.Usage{Cost: 1})
}

// hold returns once nothing is running but held attempts, and this is the first of them.
func (w *world) hold(ctx context.Context, label string) error {
	w.locked(func() { w.held[label], w.active = true, time.Now() })
	defer w.locked(func() { delete(w.held, label) })
	defer w.deferDrain()()
	for {
		if err := pause(ctx, w.calm()); err != nil {
			return err
		}
		var first bool
		var meanwhile func() error
		w.locked(func() {
			if first = min(time.Since(w.active), time.Since(w.crowdedUntil)) >= w.calm() && label == slices.Min(slices.Collect(maps.Keys(w.held))); first {
				w.active, meanwhile, w.meanwhile = time.Now(), w.meanwhile, nil
			}
		})
		if meanwhile != nil {
			if err := meanwhile(); err != nil {
				w.errorf("a message to the running thread: %v", err)
			}
		} else if first {
			return nil
		}
	}
}

// crashed notes that results which came no earlier than at may not have been saved.
func (w *world) crashed(at time.Time) {
	w.crashes++
	maps.DeleteFunc(w.succeeded, func(_ string, t time.Time) bool { return !t.Before(at) })
}

// mark tells the runtime what to do about a body's error.
func mark(err error) error {
	switch {
	case errors.Is(err, errFatal):
		return runtime.Fatal(err)
	case errors.Is(err, errFlake), errors.Is(err, errRetry):
		return runtime.Retryable(err)
	case errors.Is(err, errLater):
		return runtime.RetryAfter(err, day/2)
	default:
		return err
	}
}

// itemKey is the context key of the item for which a child is called.
type itemKey struct{}

// labelKey is the context key of the label of a node, an item or a step, which its children share.
type labelKey struct{}

// live is the runtime's platform.
type live struct {
	*world
	ctx     context.Context
	release release
	// failed lists the paths of the steps and subgraphs that have failed in this attempt.
	failed []string
}

func (l *live) attempt() int { return runtime.Info(l.ctx).Attempt() }

func (c cue) duration() time.Duration { return time.Duration(c.days) * day }

func (c cue) options() []runtime.AskOption {
	if c.days == 0 {
		return nil
	}
	return []runtime.AskOption{runtime.Within(c.duration())}
}

func (l *live) wait(c cue) (string, error) {
	reply, err := Reply{late}, error(nil)
	switch c.kind {
	case opAsk:
		reply, err = runtime.Ask[Reply](l.ctx, c.key, c.message, c.options()...)
	case opAwait:
		reply, err = runtime.Await[Reply](l.ctx, c.key, c.options()...)
	case opUntil:
		err = runtime.SleepUntil(l.ctx, c.key, l.began.Add(c.duration()))
	default:
		err = runtime.Sleep(l.ctx, c.key, c.duration())
	}
	if errors.Is(err, runtime.ErrExpired) {
		return late, nil
	}
	return reply.Text, err
}

// first gives as its value all that was filled in, so that a loser's would show.
func (l *live) first(cues []cue) (key, value string, err error) {
	replies, waits := make([]Reply, len(cues)), make([]runtime.Wait, len(cues))
	for i, c := range cues {
		switch c.kind {
		case opAsk:
			waits[i] = runtime.Asking(&replies[i], c.key, c.message, c.options()...)
		case opAwait:
			waits[i] = runtime.Awaiting(&replies[i], c.key, c.options()...)
		case opUntil:
			waits[i] = runtime.SleepingUntil(c.key, l.began.Add(c.duration()))
		default:
			waits[i] = runtime.Sleeping(c.key, c.duration())
		}
	}
	key, err = runtime.First(l.ctx, waits...)
	for i, c := range cues {
		if value += replies[i].Text; c.key == key && (c.kind == opSleep || c.kind == opUntil) {
			value += late
		}
	}
	if errors.Is(err, runtime.ErrExpired) {
		return key, value + late, nil
	}
	return key, value, err
}

func (l *live) publish(text string) { runtime.Publish(l.ctx, runtime.Text(text)) }

func (l *live) unfinished() (work []string) {
	for _, u := range runtime.Info(l.ctx).Unfinished() {
		var label string
		l.locked(func() { label = l.labels[u.ExecutionID] })
		if !strings.Contains(label, "/"+strings.TrimRight(u.Node, "x")) {
			l.errorf("the unfinished %s has the execution id of %q", u.Node, label)
		}
		describe := func(key string, data []byte) string {
			var final State
			if err := json.Unmarshal(data, &final); err != nil {
				l.errorf("the finished call %s of %s: %v", key, label, err)
			}
			return describeCall(key, &final)
		}
		var calls, steps []string
		for key, data := range u.Calls {
			calls = append(calls, describe(key[strings.LastIndex(key, "/")+1:], data))
		}
		for _, step := range u.Steps {
			steps = append(steps, describe(step.Key, step.Result))
		}
		for _, step := range u.UnfinishedSteps {
			l.locked(func() { steps = append(steps, l.labels[step.ExecutionID]) })
		}
		work = append(work, describeUnfinished(label, calls, steps))
	}
	return work
}

// called turns the failure of a child, a step or a subgraph into errCalled.
func called(err error) error {
	if errors.Is(err, errFatal) || errors.Is(err, errRetry) || errors.Is(err, errLater) {
		return errCalled
	}
	return err
}

func (l *live) child(n *node, s *State, item string) error {
	defer l.deferDrain()()
	return called(spec.CallChild(context.WithValue(l.ctx, itemKey{}, item), l.release.name(n), "key", s, nil))
}

func (l *live) call(key string, g *graph, arg State) (State, error) {
	caller := runtime.Info(l.ctx).ExecutionID()
	l.locked(func() {
		if l.handled[arg.Path] != caller { // this is another visit of a loop
			delete(l.handled, arg.Path)
		}
	})
	final, err := l.run(key, g, arg)
	err = called(err)
	void := l.void[l.ctx.Value(labelKey{}).(string)]
	if void && errors.Is(err, runtime.ErrConflict) { // a node below has not come to an undo
		err = errCalled
	}
	l.locked(func() {
		if err != nil && !errors.Is(err, runtime.ErrWaiting) || void {
			caller = ""
		}
		for _, path := range l.failed {
			l.handled[path] = caller
		}
	})
	if errors.Is(err, errCalled) {
		l.failed = append(l.failed, arg.Path)
	}
	return final, err
}

func (l *live) run(key string, g *graph, arg State) (State, error) {
	n, id := g.step(), ""
	if n == nil {
		return runtime.Call(l.ctx, key, l.build(g, release{renames: l.release.renames}, checkpoint.Discard), arg)
	}
	ended := int64(-1)
	final, err := spec.CallStep(l.ctx, l.release.name(n), key, takelnStateCodec, func(ctx context.Context) (State, error) {
		s := arg
		id = runtime.Info(ctx).ExecutionID()
		err := l.execute(ctx, l.release, n, &s, "", func(p platform) error { return n.run(p, &s, "") })
		ended = l.records()
		return s, err
	}, spec.Pass(takelnStateCodec, &arg))
	if err == nil {
		l.locked(func() { l.returned[id] = true })
		if l.records() == ended {
			l.errorf("the step %s returns before its result is saved", arg.Path)
		}
	}
	return final, err
}

// records returns how many the thread has saved.
func (l *live) records() int64 {
	head, err := l.store.Head(context.WithoutCancel(l.ctx), thread)
	if err != nil {
		l.errorf("the thread's head: %v", err)
	}
	return head.Seq
}

func (l *live) together(n int, f func(platform, int) error) error {
	group, ctx := errgroup.WithContext(l.ctx)
	for i := range n {
		group.Go(func() error { return f(&live{world: l.world, ctx: ctx, release: l.release}, i) })
	}
	return group.Wait()
}
