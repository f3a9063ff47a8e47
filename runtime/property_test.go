package runtime_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/journal"
	stored "github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

var graphCount = flag.Int("graphs", 150, "how many random graphs to run")

// A model is a random graph. Its nodes are numbers, and what each does is a
// function of the state that it sees, so that any wrong merge or order shows.
type model struct {
	start []int
	nodes []modelNode
	items []item
}

type modelNode struct {
	kind string
	// forward edges go to later nodes, and a node that picks may also go back.
	forward, back []int
	join, pause   bool
	sub           *model
}

func randomModel(r *rand.Rand, depth int) *model {
	m := &model{nodes: make([]modelNode, 2+r.IntN(7-2*depth))}
	some := func(from, to int, p float64) (chosen []int) {
		for n := from; n < to; n++ {
			if r.Float64() < p {
				chosen = append(chosen, n)
			}
		}
		return chosen
	}
	m.start = append([]int{0}, some(1, len(m.nodes), 0.15)...)
	for i := range r.IntN(5) {
		task := item{ID: "i" + strconv.Itoa(i)}
		for _, need := range some(0, i, 0.4) {
			task.Needs = append(task.Needs, "i"+strconv.Itoa(need))
		}
		m.items = append(m.items, task)
	}
	kinds := names("plain plain pick pick route ask sleep plan catch call")
	for i := range m.nodes {
		n := modelNode{kind: kinds[r.IntN(len(kinds))], forward: some(i+1, len(m.nodes), 0.5), join: r.IntN(3) == 0, pause: r.IntN(15) == 0}
		switch {
		case n.kind == "pick" || n.kind == "route":
			n.back = some(0, i+1, 0.3)
		case n.kind == "call" && depth < 2:
			n.sub = randomModel(r, depth+1)
		case n.kind == "call", n.kind == "catch" && len(n.forward) == 0:
			n.kind = "plain"
		}
		m.nodes[i] = n
	}
	return m
}

func digest(parts ...any) uint32 {
	h := fnv.New32a()
	fmt.Fprint(h, parts...)
	return h.Sum32()
}

func mark(i int, s *state) string {
	return fmt.Sprintf("%d:%x", i, digest(i, s.Text, s.Trail, s.Total, s.Results))
}

// choose returns the successors of a node that picks or has a route. Loops end once the trail is long.
func (m *model) choose(i int, s *state) (chosen []int) {
	n := m.nodes[i]
	for _, next := range slices.Concat(n.forward, n.back) {
		if digest(mark(i, s), next)%7 < 4 && (next > i || len(s.Trail) < 10) {
			chosen = append(chosen, next)
		}
	}
	return chosen
}

// reaches reports whether a path leads from a node to another, touching none that is barred before its end.
func (m *model) reaches(from []int, to int, barred func(int) bool) bool {
	seen := map[int]bool{}
	for len(from) > 0 {
		n := from[0]
		if from = from[1:]; n == to {
			return true
		}
		if !seen[n] && !barred(n) {
			seen[n] = true
			from = slices.Concat(from, m.nodes[n].forward, m.nodes[n].back)
		}
	}
	return false
}

// waits is the rule for joins, word for word and by brute force.
func (m *model) waits(k int, due []int) bool {
	feeds := func(j, k int) bool {
		onEveryPath := func(n int) bool { return !m.reaches(m.start, k, func(x int) bool { return x == n }) }
		return j != k && m.nodes[j].join && m.nodes[k].join && m.reaches([]int{j}, k, onEveryPath)
	}
	followsK := func(n int) bool { return feeds(k, n) && !feeds(n, k) }
	return m.nodes[k].join && slices.ContainsFunc(due, func(n int) bool { return n != k && m.reaches([]int{n}, k, followsK) })
}

// reference runs the model one node at a time, with no runtime.
func (m *model) reference(text string) state {
	s := state{Text: text, Items: m.items}
	for due := m.start; len(due) > 0; {
		wave := slices.DeleteFunc(slices.Clone(due), func(n int) bool { return m.waits(n, due) })
		if len(wave) == 0 {
			wave = due[:1]
		}
		next := slices.DeleteFunc(slices.Clone(due), func(n int) bool { return slices.Contains(wave, n) })
		before := s
		for _, i := range wave {
			n, entry := m.nodes[i], mark(i, &before)
			switch n.kind {
			case "catch":
				next = append(next, n.forward[0])
				continue
			case "plan":
				results := map[string]string{}
				for _, task := range m.items {
					var needed []string
					for _, id := range task.Needs {
						needed = append(needed, results[id])
					}
					results[task.ID] = fmt.Sprint(digest(entry, task.ID, needed))
					s.Results = append(slices.Clip(s.Results), results[task.ID])
				}
				next = append(next, n.forward...)
				continue
			case "pick":
				next = append(next, m.choose(i, &before)...)
			case "route":
			case "ask":
				entry += "=" + entry
			case "call":
				entry += fmt.Sprint(n.sub.reference(text + "/" + entry).Trail)
			}
			if n.kind != "pick" && n.kind != "route" {
				next = append(next, n.forward...)
			}
			s.Trail, s.Total = append(slices.Clip(s.Trail), entry), s.Total+i
		}
		for _, i := range wave {
			if m.nodes[i].kind == "route" {
				next = append(next, m.choose(i, &s)...)
			}
		}
		slices.Sort(next)
		due = slices.Compact(next)
	}
	return s
}

// A trial runs a model under random timings, failures and crashes.
type trial struct {
	t       *testing.T
	backend checkpoint.Store

	mu   sync.Mutex
	rand *rand.Rand
	// workOf and idOf pair each execution id with its piece of work.
	workOf, idOf map[string]string
	dead         bool
}

func (tr *trial) roll(n int) int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.rand.IntN(n)
}

// visit checks that a piece of work should be running, and then may delay or fail it.
func (tr *trial) visit(ctx context.Context, piece string, item int) error {
	info := runtime.Info(ctx)
	id := info.ExecutionID()
	tr.mu.Lock()
	if other, seen := tr.workOf[id]; seen && other != piece {
		tr.t.Errorf("%s and %s share an execution id", piece, other)
	}
	if other, seen := tr.idOf[piece]; seen && other != id {
		tr.t.Errorf("%s changed its execution id", piece)
	}
	tr.workOf[id], tr.idOf[piece] = piece, id
	tr.mu.Unlock()
	if !tr.isDue(info, item) {
		tr.t.Errorf("%s ran, though the store does not have it as due", piece)
	}

	if err := after(time.Duration(tr.roll(3))*time.Millisecond, nil)(ctx, nil); err != nil {
		return err
	}
	switch tr.roll(25) {
	case 0:
		return errBoom
	case 1, 2:
		return runtime.Retryable(errBoom)
	}
	return nil
}

// isDue looks in the store for the running work, without a saved result.
func (tr *trial) isDue(info runtime.NodeContext, item int) bool {
	v, err := stored.Store{Backend: tr.backend}.Load(context.Background(), "t")
	if err != nil {
		tr.t.Error(err)
		return false
	}
	for node := range v.Root.All {
		if node.Kind != journal.Node || node.Name != info.NodeName() {
			continue
		}
		if scope := node.Parent.Scope; journal.CheckpointID(scope.Seed, scope.Checkpoint).String() == info.LastCheckpointID() {
			return node.State != journal.Done && (item == 0 || item > len(node.Children) || node.Children[item-1].State != journal.Done)
		}
	}
	return false
}

func nodeNames(numbers []int) string {
	return strings.Trim(fmt.Sprint(numbers), "[]")
}

// flow builds the model as a real graph. A plan or a catch leaves no trail, so
// the checkpoint tells its visits apart.
func (tr *trial) flow(m *model) *flow {
	f := newFlow(nodeNames(m.start))
	for i, n := range m.nodes {
		piece := func(ctx context.Context, s *state) string {
			return s.Text + "/" + mark(i, s) + "@" + runtime.Info(ctx).LastCheckpointID()
		}
		run := func(ctx context.Context, s *state) (err error) {
			if n.kind == "catch" {
				s.Total = -1
				return errBoom
			}
			entry := mark(i, s)
			if err := tr.visit(ctx, piece(ctx, s), 0); err != nil {
				s.Trail = nil
				return err
			}
			switch n.kind {
			case "ask":
				var a approval
				a, err = runtime.Ask[approval](ctx, "key", entry)
				entry += "=" + a.Note
			case "sleep":
				err = runtime.Sleep(ctx, "nap", 2*time.Millisecond)
			case "call":
				var final state
				final, err = runtime.Call(ctx, "sub", tr.flow(n.sub).on(checkpoint.Discard), state{Text: s.Text + "/" + entry, Items: n.sub.items})
				entry += fmt.Sprint(final.Trail)
			}
			s.Trail, s.Total = append(s.Trail, entry), s.Total+i
			return err
		}
		described := func(d *node) {
			d.Next, d.Join, d.PauseBefore = names(nodeNames(slices.Concat(n.forward, n.back))), n.join, n.pause
		}
		d := node{Name: strconv.Itoa(i), Run: run}
		switch n.kind {
		case "plan":
			f.each(d.Name, "", true, 2, func(ctx context.Context, s *state, task item, needed []string) (string, error) {
				index, _ := strconv.Atoi(task.ID[1:])
				return fmt.Sprint(digest(mark(i, s), task.ID, needed)), tr.visit(ctx, piece(ctx, s)+task.ID, index+1)
			}, described)
			continue
		case "pick":
			d.Run, d.Pick = nil, spec.PickMany(func(ctx context.Context, s *state) ([]string, error) {
				return names(nodeNames(m.choose(i, s))), run(ctx, s)
			})
		case "route":
			d.Route = spec.RouteMany(func(s *state) []string { return names(nodeNames(m.choose(i, s))) })
		case "catch":
			d.Catch = strconv.Itoa(n.forward[0])
		}
		f.add(d, []func(*node){described})
	}
	return f
}

// fault lets a commit through, or crashes just before or after it.
func (tr *trial) fault(_ checkpoint.Commit, apply func() error) error {
	if tr.dead {
		return errPowerCut
	}
	switch tr.roll(40) {
	case 0:
		tr.dead = true
		return errPowerCut
	case 1:
		tr.dead = true
		return errors.Join(errPowerCut, apply())
	}
	return apply()
}

func TestRandomGraphsMatchASequentialReference(t *testing.T) {
	for seed := range uint64(*graphCount) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rand.New(rand.NewPCG(seed, 1))
				m := randomModel(r, 0)
				tr := &trial{t: t, backend: memory.New(), rand: r, workOf: map[string]string{}, idOf: map[string]string{}}
				g := tr.flow(m).on(faultyStore{tr.backend, tr.fault},
					runtime.WithRetry(runtime.RetryPolicy{BaseDelay: time.Millisecond}),
					runtime.WithWaveFailure(runtime.WaveFailure(r.IntN(2))),
					runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1 + r.IntN(6)}))
				equal(t, "final state", tr.finish(g, state{Items: m.items}), m.reference(""))
			})
		})
	}
}

// finish does whatever the thread needs until it is complete, and returns its state as read back.
func (tr *trial) finish(g *graph, initial state) state {
	t := tr.t
	res, err := g.Run(t.Context(), "t", initial)
	for range 20_000 {
		if err != nil && !errors.Is(err, errBoom) && !errors.Is(err, errPowerCut) &&
			!errors.Is(err, runtime.ErrCrashed) && !errors.Is(err, context.DeadlineExceeded) && !strings.Contains(err.Error(), "boom") {
			t.Fatal(err)
		}
		if t.Failed() || res.Status == runtime.Complete {
			return expect(t, runtime.Complete)(g.Get(t.Context(), "t")).State
		}
		tr.dead = false
		if tr.roll(10) == 0 {
			_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
			must(t, err)
		}
		time.Sleep(time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+tr.roll(60))*time.Millisecond)
		if len(res.Questions) > 0 {
			q := res.Questions[tr.roll(len(res.Questions))]
			res, err = g.ResumeWithInput(ctx, "t", q.ID, approval{Note: q.Message})
		} else {
			res, err = g.Resume(ctx, "t")
		}
		cancel()
	}
	t.Fatalf("the thread is stuck: %s, %v", res.Status, err)
	return state{}
}
