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
	errorf  func(format string, args ...any)
	// meanwhile, if not nil, is called when the first attempt is held.
	meanwhile func() error

	mu   sync.Mutex
	dice dice
	// ran holds the labels of what has been attempted, and paid counts each one's successes.
	ran               map[string]bool
	paid              map[string]int
	attempts, crashes int
	// succeeded holds when each execution id did. A crash takes out those that it may have kept from being saved.
	succeeded map[string]time.Time
	// handled maps the path of a subgraph whose failure was handled to the execution id of its caller.
	handled map[string]string
	held    map[string]bool
	active  time.Time
	// labels holds those of the execution ids, and heard what the turn method has been called with.
	labels map[string]string
	heard  []string
	// void holds the labels of the callers that run again for an undo, whose results are not saved. Only the reference can tell.
	// missing holds those of them that fail for not coming to a subgraph's undo.
	void, missing map[string]bool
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

// execute is one attempt of a node or an item. It takes a random while, and pays 1 if it succeeds.
func (w *world) execute(ctx context.Context, r release, n *node, s *State, item string, body func(platform) error) error {
	label, id := n.label(s, item), runtime.Info(ctx).ExecutionID()
	var work time.Duration
	w.locked(func() {
		if _, again := w.succeeded[id]; again {
			w.errorf("%s runs again, though its result was saved", label)
		}
		if w.handled[s.Path] != "" {
			w.errorf("%s runs, though its subgraph's failure was handled", label)
		}
		w.attempts++
		w.labels[id] = label
		w.active, work = time.Now(), time.Duration(1+w.dice.IntN(3))*time.Millisecond
	})
	if err := errors.Join(runtime.Spend(ctx, runtime.Usage{TokensIn: 1}), pause(ctx, work)); err != nil {
		return err
	}
	w.locked(func() { w.ran[label] = true })
	err := body(&live{world: w, ctx: context.WithValue(ctx, labelKey{}, label), release: r})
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
	for {
		if err := pause(ctx, quiet); err != nil {
			return err
		}
		var first bool
		var meanwhile func() error
		w.locked(func() {
			if first = time.Since(w.active) >= quiet && label == slices.Min(slices.Collect(maps.Keys(w.held))); first {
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

// labelKey is the context key of the label of a node or an item, which its children share.
type labelKey struct{}

// live is the runtime's platform.
type live struct {
	*world
	ctx     context.Context
	release release
	// failed lists the paths of the subgraphs that have failed in this attempt.
	failed []string
}

func (l *live) attempt() int { return runtime.Info(l.ctx).Attempt() }

func (l *live) wait(kind opKind, key, message string, days int) (string, error) {
	var opts []runtime.AskOption
	if days > 0 {
		opts = append(opts, runtime.Within(time.Duration(days)*day))
	}
	reply, err := Reply{late}, error(nil)
	switch kind {
	case opAsk:
		reply, err = runtime.Ask[Reply](l.ctx, key, message, opts...)
	case opAwait:
		reply, err = runtime.Await[Reply](l.ctx, key, opts...)
	default:
		err = runtime.Sleep(l.ctx, key, time.Duration(days)*day)
	}
	if errors.Is(err, runtime.ErrExpired) {
		return late, nil
	}
	return reply.Text, err
}

func (l *live) publish(text string) { runtime.Publish(l.ctx, runtime.Text(text)) }

func (l *live) unfinished() (work []string) {
	for _, u := range runtime.Info(l.ctx).Unfinished() {
		var label string
		l.locked(func() { label = l.labels[u.ExecutionID] })
		if !strings.Contains(label, "/"+strings.TrimRight(u.Node, "x")) {
			l.errorf("the unfinished %s has the execution id of %q", u.Node, label)
		}
		calls := map[string]string{}
		for key, data := range u.Calls {
			var final State
			if err := json.Unmarshal(data, &final); err != nil {
				l.errorf("the finished call %s of %s: %v", key, label, err)
			}
			calls[key] = final.summary()
		}
		work = append(work, describeUnfinished(label, calls))
	}
	return work
}

// called turns the failure of a child or a subgraph into errCalled.
func called(err error) error {
	if errors.Is(err, errFatal) || errors.Is(err, errRetry) || errors.Is(err, errLater) {
		return errCalled
	}
	return err
}

func (l *live) child(n *node, s *State, item string) error {
	return called(spec.CallChild(context.WithValue(l.ctx, itemKey{}, item), l.release.name(n), "key", s, nil))
}

func (l *live) call(key string, g *graph, arg State) (State, error) {
	caller := runtime.Info(l.ctx).ExecutionID()
	l.locked(func() {
		if l.handled[arg.Path] != caller { // this is another visit of a loop
			delete(l.handled, arg.Path)
		}
	})
	final, err := runtime.Call(l.ctx, key, l.build(g, release{renames: l.release.renames}, checkpoint.Discard), arg)
	err = called(err)
	l.locked(func() {
		if err != nil && !errors.Is(err, runtime.ErrWaiting) || l.void[l.ctx.Value(labelKey{}).(string)] {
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

func (l *live) together(n int, f func(platform, int) error) error {
	group, ctx := errgroup.WithContext(l.ctx)
	for i := range n {
		group.Go(func() error { return f(&live{world: l.world, ctx: ctx, release: l.release}, i) })
	}
	return group.Wait()
}

// A release is a program's code as deployed, after so many renames of every node and migrations.
type release struct{ renames, migrations int }

func (r release) name(n *node) string { return n.name + strings.Repeat("x", r.renames) }

func (r release) names(nodes ...*node) (list []string) {
	for _, n := range nodes {
		list = append(list, r.name(n))
	}
	if list == nil {
		return []string{spec.End}
	}
	return list
}

// build does for g what the generator would.
func (w *world) build(g *graph, r release, store checkpoint.Store, opts ...runtime.Option) *runtime.Graph[State] {
	d := &spec.Graph[State]{Name: g.name, Version: 1 + r.migrations, Start: r.names(g.start...), State: takelnStateState}
	if g.undo != nil {
		d.OnCancel = r.names(g.undo...)
	}
	if g == w.program.root {
		d.Turn = spec.NewTurn(Reply{}.TakelnInput(), func(s *State, m Reply) error {
			w.locked(func() { w.heard = append(w.heard, m.Text) })
			return w.program.hear(s, m.Text)
		})
	}
	if r.migrations > 0 {
		d.Migrate = func(from int, data []byte, s *State) error {
			err := takelnStateCodec.Parse(data, s)
			for range d.Version - from {
				migrate(s)
			}
			return err
		}
	}
	for _, n := range g.nodes {
		d.Nodes = slices.Concat(d.Nodes, []spec.Node[State]{w.describe(n, r)}, w.describeChildren(n, r))
	}
	return runtime.NewGraph(d, store, opts...)
}

func (w *world) describe(n *node, r release) spec.Node[State] {
	d := spec.Node[State]{Name: r.name(n), Next: r.names(n.next...), Join: n.join, Policy: spec.Policy{PauseBefore: n.pause}}
	for renames := range r.renames {
		d.Was = append(d.Was, release{renames: renames}.name(n))
	}
	for _, field := range []string{"Last", "Max"} {
		if n.sets[field] != 0 {
			d.Writes = append(d.Writes, field)
		}
	}
	if n.each == "into" {
		d.Writes = []string{"Results"}
	}
	if n.catch != nil {
		d.Catch = r.name(n.catch)
	}
	if n.loop != nil {
		d.Next = append(d.Next, r.name(n.loop))
	}
	if n.routed {
		if n.next != nil {
			d.Next = append(d.Next, spec.End)
		}
		d.Route = spec.RouteMany(func(s *State) []string { return r.names(n.successors(s)...) })
	}
	if n.each != "" {
		d.Each = w.describeItems(n, r)
		return d
	}
	d.Run = func(ctx context.Context, s *State) error {
		return w.execute(ctx, r, n, s, "", func(p platform) error { return n.run(p, s, "") })
	}
	return d
}

func (w *world) describeItems(n *node, r release) spec.Each[State] {
	run := func(ctx context.Context, s *State, item Item, needed []string) (result string, err error) {
		err = w.execute(ctx, r, n, s, item.ID, func(p platform) error {
			result, err = n.runItem(p, *s, item, needed)
			return err
		})
		return result, err
	}
	target := func(s *State) *[]string { return &s.Results }
	d := &spec.Items[State, Item, string]{
		Field: "Items", FieldPointer: "/Items", Pointer: "/Results", Limit: n.limit, Item: takelnItemCodec, Result: takelnStringCodec,
		From:    func(s *State) []Item { return s.Items },
		Results: func(s *State) []string { return *target(s) },
		Into:    func(s *State, results []string) { s.Results = results },
	}
	if n.each == "append" {
		d.Appends, d.Pointer, target = true, "/Trail", func(s *State) *[]string { return &s.Trail }
		d.Into = func(s *State, results []string) { s.Trail = append(s.Trail, results...) }
	}
	if n.plan {
		d.RunTask, d.Task = run, func(item *Item) (string, []string) { return item.ID, item.Needs }
	} else {
		d.Run = func(ctx context.Context, s *State, item Item) (string, error) { return run(ctx, s, item, nil) }
	}
	return d
}

func (w *world) describeChildren(n *node, r release) (children []spec.Node[State]) {
	for _, o := range n.body {
		if c := o.child; c != nil {
			d := w.describe(c, r)
			d.Child, d.Next = true, nil
			d.Run = func(ctx context.Context, s *State) error {
				item, _ := ctx.Value(itemKey{}).(string)
				return mark(c.run(&live{world: w, ctx: ctx, release: r}, s, item))
			}
			children = slices.Concat(children, []spec.Node[State]{d}, w.describeChildren(c, r))
		}
	}
	return children
}
