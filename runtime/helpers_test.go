package runtime_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

type (
	state    = testgraph.State
	approval = testgraph.Approval
	amount   = testgraph.Amount
	node     = spec.Node[state]
	graph    = runtime.Graph[state]
	result   = runtime.Result[state]
	work     = func(ctx context.Context, s *state) error
)

var errBoom = errors.New("boom")

func TestMain(m *testing.M) {
	if job := os.Getenv(childJobVariable); job != "" {
		runChildJob(job)
		return
	}
	goleak.VerifyTestMain(m)
}

// A flow is a graph in the making. It counts how often each node is called.
type flow struct {
	name, start, onCancel string
	nodes                 []node
	turn                  *spec.Turn[state]

	mu    sync.Mutex
	calls map[string]int
}

// newFlow begins at the nodes listed in start.
func newFlow(start string) *flow { return &flow{name: "flow", start: start, calls: map[string]int{}} }

func names(list string) []string { return strings.Fields(list) }

func (f *flow) count(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[name]++
}

// node adds a node that adds its name to the trail, and then does do, if that is not nil.
func (f *flow) node(name, next string, do work, changes ...func(*node)) *flow {
	return f.add(node{Name: name, Next: names(next), Run: func(ctx context.Context, s *state) error {
		f.count(name)
		s.Trail = append(s.Trail, name)
		if do == nil {
			return nil
		}
		return do(ctx, s)
	}}, changes)
}

// pick adds a node that picks among targets. What do returns is a list.
func (f *flow) pick(name, targets string, do func(context.Context, *state) (string, error), changes ...func(*node)) *flow {
	return f.add(node{Name: name, Next: names(targets), Pick: spec.PickMany(func(ctx context.Context, s *state) ([]string, error) {
		f.count(name)
		s.Trail = append(s.Trail, name)
		picked, err := do(ctx, s)
		return names(picked), err
	})}, changes)
}

// step declares a step. Its code is given where it is called.
func (f *flow) step(name string, changes ...func(*node)) *flow {
	return f.add(node{Name: name, Step: new(spec.Step)}, changes)
}

type stepWork = func(ctx context.Context, argument string) (string, error)

// call calls a step, whose attempts are counted as name/key. If do is nil, it returns its argument.
func (f *flow) call(ctx context.Context, name, key, argument string, do stepWork) (string, error) {
	return spec.CallStep(ctx, name, key, testgraph.Text(), func(ctx context.Context) (string, error) {
		f.count(name + "/" + key)
		if do == nil {
			return argument, nil
		}
		return do(ctx, argument)
	}, spec.Pass(testgraph.Text(), &argument))
}

// calling returns work that calls a step with the state's Text, and adds its key and result to the trail. The step does do, if that is not nil.
func (f *flow) calling(name, key string, do work) work {
	return func(ctx context.Context, s *state) error {
		result, err := f.call(ctx, name, key, s.Text, func(ctx context.Context, text string) (string, error) {
			if do == nil {
				return text, nil
			}
			return text, do(ctx, &state{Text: text})
		})
		if err == nil {
			s.Trail = append(s.Trail, key+result)
		}
		return err
	}
}

type itemWork = func(ctx context.Context, s *state, item testgraph.Item, needed []string) (string, error)

// each adds a node that runs do over Items, and adds to Results. Its calls are counted by item.
func (f *flow) each(name, next string, planned bool, limit int, do itemWork, changes ...func(*node)) *flow {
	items := testgraph.Items()
	items.Limit = limit
	counted := func(ctx context.Context, s *state, item testgraph.Item, needed []string) (string, error) {
		f.count(item.ID)
		return do(ctx, s, item, needed)
	}
	if planned {
		items.RunTask, items.Task = counted, func(item *testgraph.Item) (string, []string) { return item.ID, item.Needs }
	} else {
		items.Run = func(ctx context.Context, s *state, item testgraph.Item) (string, error) {
			return counted(ctx, s, item, nil)
		}
	}
	return f.add(node{Name: name, Next: names(next), Each: items}, changes)
}

func (f *flow) add(n node, changes []func(*node)) *flow {
	for _, change := range changes {
		change(&n)
	}
	f.nodes = append(f.nodes, n)
	return f
}

func join(n *node)                     { n.Join = true }
func child(n *node)                    { n.Child = true }
func catch(name string) func(*node)    { return func(n *node) { n.Catch = name } }
func policy(p spec.Policy) func(*node) { return func(n *node) { n.Policy = p } }

// splits makes a node's edges the first nodes of branches, which meet at rejoin unless that is empty.
func splits(rejoin string) func(*node) {
	return func(n *node) { n.Splits, n.Rejoin = true, rejoin }
}

// in puts a node in the branch that begins with first.
func in(first string) func(*node) { return func(n *node) { n.Branch = first } }

func (f *flow) on(store checkpoint.Store, opts ...runtime.Option) *graph {
	return runtime.NewGraph(&spec.Graph[state]{
		Name: f.name, Version: 1, Start: names(f.start), OnCancel: names(f.onCancel), Turn: f.turn, Nodes: f.nodes, State: testgraph.StateSpec(),
	}, store, opts...)
}

func (f *flow) inMemory(opts ...runtime.Option) *graph { return f.on(memory.New(), opts...) }

type calls = map[string]int

func (f *flow) wantCalls(t *testing.T, want calls) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !maps.Equal(f.calls, want) {
		t.Fatalf("calls: got %v, want %v", f.calls, want)
	}
}

func itemsNamed(ids string) []testgraph.Item {
	var items []testgraph.Item
	for _, id := range names(ids) {
		id, needs, _ := strings.Cut(id, "<")
		items = append(items, testgraph.Item{ID: id, Needs: strings.FieldsFunc(needs, func(r rune) bool { return r == ',' })})
	}
	return items
}

// failing returns work that returns err the first n times.
func failing(n int, err error) work {
	var mu sync.Mutex
	return func(context.Context, *state) error {
		mu.Lock()
		defer mu.Unlock()
		if n--; n >= 0 {
			return err
		}
		return nil
	}
}

func untilCancelled(ctx context.Context, _ *state) error {
	<-ctx.Done()
	return ctx.Err()
}

// asking returns work that asks under key, and adds the answer's note to the trail.
func asking(key string, opts ...runtime.AskOption) work {
	return func(ctx context.Context, s *state) error {
		a, err := runtime.Ask[approval](ctx, key, "OK? "+s.Text, opts...)
		s.Trail = append(s.Trail, a.Note)
		return err
	}
}

func spending(cost float64) work {
	return func(ctx context.Context, _ *state) error { return runtime.Spend(ctx, runtime.Usage{Cost: cost}) }
}

// A check takes a call's two results.
type check[S any] func(runtime.Result[S], error) runtime.Result[S]

// expect checks for a status, and for an error that matches all of errs or else none.
func expect(t *testing.T, status runtime.Status, errs ...error) check[state] {
	return expectOf[state](t, status, errs...)
}

func expectOf[S any](t *testing.T, status runtime.Status, errs ...error) check[S] {
	return func(res runtime.Result[S], err error) runtime.Result[S] {
		t.Helper()
		if len(errs) == 0 {
			must(t, err)
		}
		wantError(t, err, errs...)
		if res.Status != status {
			t.Fatalf("status: got %q, want %q (error: %v)", res.Status, status, err)
		}
		return res
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got error %v, want %v", err, target)
		}
	}
}

func wantText(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that says %q", err, part)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantTrail(t *testing.T, res result, want string) {
	t.Helper()
	equal(t, "trail", strings.Join(res.State.Trail, " "), want)
}

func history[S any](t *testing.T, g *runtime.Graph[S], thread string) []checkpoint.Meta {
	t.Helper()
	var metas []checkpoint.Meta
	for meta, err := range g.History(t.Context(), thread) {
		must(t, err)
		metas = append(metas, meta)
	}
	return metas
}

func lastSeq(t *testing.T, store checkpoint.Store, thread string) int64 {
	t.Helper()
	head, err := store.Head(t.Context(), thread)
	must(t, err)
	return head.Seq
}

func openSQLite(t testing.TB, path string) checkpoint.Store {
	t.Helper()
	store, err := sqlite.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// onEachStore runs test on the memory store and on SQLite.
func onEachStore(t *testing.T, test func(*testing.T, checkpoint.Store)) {
	t.Run("memory", func(t *testing.T) { test(t, memory.New()) })
	t.Run("sqlite", func(t *testing.T) { test(t, openSQLite(t, filepath.Join(t.TempDir(), "threads.db"))) })
}

// A faultyStore passes each append through fault, which applies it by calling apply.
type faultyStore struct {
	checkpoint.Store
	fault func(c checkpoint.Commit, apply func() error) error
}

func (s faultyStore) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	return s.wrap(s.Store.Create(ctx, thread, graph, first, h))
}

func (s faultyStore) Acquire(ctx context.Context, thread string, h checkpoint.Holder) (checkpoint.Lease, error) {
	return s.wrap(s.Store.Acquire(ctx, thread, h))
}

func (s faultyStore) wrap(l checkpoint.Lease, err error) (checkpoint.Lease, error) {
	if l == nil {
		return nil, err
	}
	return faultyLease{l, s}, err
}

type faultyLease struct {
	checkpoint.Lease
	store faultyStore
}

func (l faultyLease) Append(ctx context.Context, c checkpoint.Commit) error {
	return l.store.fault(c, func() error { return l.Lease.Append(ctx, c) })
}

var errPowerCut = errors.New("power cut")

// crashingAfter returns a store that takes n more appends and then none. To a
// later holder, that is a process that died.
func crashingAfter(store checkpoint.Store, n int) checkpoint.Store {
	return faultyStore{store, func(_ checkpoint.Commit, apply func() error) error {
		if n--; n < 0 {
			return errPowerCut
		}
		return apply()
	}}
}
