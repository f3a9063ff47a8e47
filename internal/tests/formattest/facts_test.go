//go:build cgo

package formattest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/tour"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

// facts are named statements about a thread, in words that every release can be held to.
type facts map[string]string

// anyID stands for an id that is made after the position, and so may differ from run to run.
const anyID = "any"

// with returns f with some changes. An empty value removes a fact.
func (f facts) with(changes facts) facts {
	changed := facts{}
	maps.Copy(changed, f)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, value string) bool { return value == "" })
	return changed
}

// since returns the changes that lead from earlier to f.
func (f facts) since(earlier facts) facts {
	changes := facts{}
	for name := range earlier.with(f) {
		if f[name] != earlier[name] {
			changes[name] = f[name]
		}
	}
	return changes
}

// only returns the facts whose names have one of the prefixes.
func (f facts) only(prefixes ...string) facts {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(name, _ string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	return kept
}

func (f facts) check(t *testing.T, want facts) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(f.since(want))) {
		if want[name] != anyID || f[name] == "" {
			t.Errorf("%s:\n got %s\nwant %s", name, cmp.Or(f[name], "nothing"), cmp.Or(want[name], "nothing"))
		}
	}
}

// A visitor is a program that finds a position in its store.
type visitor struct {
	position
	t     *testing.T
	graph *runtime.Graph[tour.State]
	// tool is what the command line has, which knows no types.
	tool report.Store

	mu sync.Mutex
	// done says what the visitor has run and answered, with the ids.
	done facts
}

func (p position) visit(t *testing.T, store checkpoint.Store, sealed bool) *visitor {
	v := &visitor{position: p, t: t, tool: report.Store{Threads: thread.Store{Backend: store}}, done: facts{}}
	var opts []runtime.Option
	if sealed {
		keys, err := journal.NewKeys(key)
		ok(t, err)
		v.tool.Threads.Keys, opts = keys, append(opts, runtime.WithKeys(key))
	}
	v.graph = (&tour.World{Visit: v.ran}).Graph(p.Graph, store, opts...)
	return v
}

func (v *visitor) ran(_ context.Context, work, executionID string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if earlier := v.done["ran "+work]; earlier != "" && earlier != executionID {
		v.t.Errorf("%s ran as %s and as %s", work, earlier, executionID)
	}
	v.done["ran "+work] = executionID
	return nil
}

func (v *visitor) get() runtime.Result[tour.State] {
	res, err := v.graph.Get(v.t.Context(), v.Thread)
	ok(v.t, err)
	return res
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

// due covers the statuses of a thread that goes on by itself. A release may tell more of them apart.
const due = "due"

func coarse(status runtime.Status) string {
	if slices.Contains([]runtime.Status{"running", "abandoned", "queued", "retrying"}, status) {
		return due
	}
	return string(status)
}

func questionIDs(questions []runtime.Question) (ids []string) {
	for _, q := range questions {
		ids = append(ids, q.ID)
	}
	slices.Sort(ids)
	return ids
}

func spent(u runtime.Usage) string { return fmt.Sprint(u.Cost, u.TokensIn, u.TokensOut) }

// present returns what Get shows.
func (v *visitor) present() facts {
	res := v.get()
	f := facts{
		"status": coarse(res.Status), "next": fmt.Sprint(res.Next), "state": fmt.Sprintf("%+v", res.State),
		"usage": spent(res.Usage), "newest checkpoint": res.CheckpointID, "has an error": fmt.Sprint(res.Err != nil),
	}
	switch {
	case res.Status != runtime.Yielded || res.WakeAt.IsZero():
	case res.WakeAt.After(time.Now()):
		f["wakes at"] = stamp(res.WakeAt)
	default:
		f["status"] = due
	}
	for _, q := range res.Questions {
		f["question "+q.ID] = fmt.Sprintf("%s asks %q under %s, with %s, from %s to %s",
			q.Node, q.Message, q.Key, q.Data, stamp(q.AskedAt), stamp(q.ExpiresAt))
	}
	return f
}

// past returns what History and At show.
func (v *visitor) past() facts {
	f, last := facts{}, ""
	for meta, err := range v.graph.History(v.t.Context(), v.Thread) {
		ok(v.t, err)
		res, err := v.graph.At(v.t.Context(), v.Thread, meta.ID)
		ok(v.t, err)
		f["checkpoint "+meta.ID] = fmt.Sprintf("at %s, before %v, having spent %s: %+v", stamp(meta.CreatedAt), meta.Next, spent(res.Usage), res.State)
		f["before "+meta.ID] = last
		f["stop at "+meta.ID] = fmt.Sprint(coarse(meta.Status), " asking ", questionIDs(meta.Questions))
		for _, a := range meta.Answers {
			f["answer to "+a.QuestionID] = fmt.Sprintf("after %s, %q gave %s for %s of %s at %s; refused: %t",
				meta.ID, a.Actor, a.Value, a.Key, a.Node, stamp(a.AnsweredAt), a.Refused != "")
		}
		last = meta.ID
	}
	return f.with(facts{"stop at " + last: ""}) // that is the present
}

// steps returns what takeln history shows.
func (v *visitor) steps() facts {
	opened, err := v.tool.Thread(v.t.Context(), v.Thread)
	ok(v.t, err)
	history, err := v.tool.History(v.t.Context(), opened, report.Window{Count: math.MaxInt, Through: report.Newest})
	ok(v.t, err)
	printed, err := json.Marshal(history.Stages)
	ok(v.t, err)
	return parseSteps(v.t, printed)
}

// parseSteps reads the output of takeln history --json. It leaves out the sentences, which may be reworded.
func parseSteps(t *testing.T, printed []byte) facts {
	var steps []struct {
		Kind, Checkpoint, At string
		Nodes                []string
		Usage                struct{ Cost float64 }
		Attempts             []struct {
			Subgraph, Node, Outcome, Began string
			Item, Attempt                  int
		}
		Events  []struct{ Kind, Key, Actor string }
		Changes []struct {
			Op, Path string
			Value    any
		}
	}
	ok(t, json.Unmarshal(printed, &steps))
	f := facts{}
	for i, s := range steps {
		name := fmt.Sprint("step ", i)
		f[name] = fmt.Sprintf("%s %s of %v at %s, for %v: %v", s.Kind, s.Checkpoint, s.Nodes, s.At, s.Usage.Cost, s.Changes)
		for j, a := range s.Attempts {
			f[fmt.Sprint(name, " attempt ", j)] = fmt.Sprint(a)
		}
		for j, e := range s.Events {
			f[fmt.Sprint(name, " event ", j)] = fmt.Sprint(e)
		}
	}
	return f
}

// show returns all that can be read of the thread.
func (v *visitor) show() facts { return v.present().with(v.past()).with(v.steps()) }

// word is what a visitor answers and signals. The recordings have other words.
const word = `{"Text":"new"}`

// nextQuestion returns the question that a visitor answers first, or "". It notes it as answered.
func (v *visitor) nextQuestion(open []runtime.Question) string {
	open = slices.DeleteFunc(open, func(q runtime.Question) bool { return q.Key == tour.Unanswered })
	if len(open) == 0 {
		return ""
	}
	q := slices.MinFunc(open, func(a, b runtime.Question) int { return cmp.Compare(a.Key, b.Key) })
	v.done[fmt.Sprint("answered ", q.Key, " #", len(v.done.only("answered "+q.Key+" #")))] = q.ID
	return q.ID
}

// request is the id of a turn's nth signal, so that one which a recording has is not sent twice.
func request(s tour.State, n int) string { return fmt.Sprint(s.Path, " signal ", n) }

// signalsFor says how many signals a turn of the graph takes.
func signalsFor(graph string) int {
	if graph == "lists" || graph == "calls" {
		return 2
	}
	return 1
}

func firstTurn() tour.State {
	return tour.State{
		Path: "first", Note: "ups",
		Items: []string{"plain", "ask", "retry", "await", "sleep", "call", "last"},
		Tasks: []tour.Task{{ID: "c", Needs: []string{"a", "ask"}}, {ID: "a"}, {ID: "ask"}, {ID: "b", Needs: []string{"a"}}},
	}
}

func nextTurn(s *tour.State) error {
	path := s.Path + "+"
	*s = firstTurn()
	s.Path = path
	return nil
}

// finish does whatever the thread needs until it is complete, and returns what that took and gave.
func (v *visitor) finish() facts {
	ctx, g, id := v.t.Context(), v.graph, v.Thread
	res, resumed, signalled := v.get(), false, false
	for calls := 0; res.Status != runtime.Complete; calls++ {
		var err error
		switch {
		case calls == 50:
			v.t.Fatalf("it is stuck: %+v", res)
		case coarse(res.Status) == due:
			time.Sleep(time.Until(res.WakeAt))
			res, err = g.Wake(ctx, id)
		case res.Status == runtime.Cancelled:
			res, err = g.Continue(ctx, id, nextTurn)
		case res.Status != runtime.Yielded:
			res, err = g.Resume(ctx, id, runtime.WithBudget(math.Inf(1)))
		case !resumed: // so that nodes ask about the state as an update left it
			resumed = true
			res, err = g.Resume(ctx, id)
		default:
			if question := v.nextQuestion(res.Questions); question != "" {
				res, err = g.ResumeWithInput(ctx, id, question, runtime.JSON([]byte(word)))
				break
			}
			if !signalled {
				signalled = true
				for n := range signalsFor(v.Graph) {
					ok(v.t, g.Signal(ctx, id, "word", tour.Word{Text: "new"}, runtime.WithRequestID(request(res.State, n))))
				}
			} else if time.Until(res.WakeAt) < 24*time.Hour {
				time.Sleep(time.Until(res.WakeAt))
			}
			res, err = g.Wake(ctx, id)
		}
		if err != nil && (res.Status != runtime.Failed || errors.Is(err, runtime.ErrCheckpoint)) {
			v.t.Fatal(err)
		}
	}
	res = v.get()
	return v.done.with(facts{"final state": fmt.Sprintf("%+v", res.State), "final usage": spent(res.Usage)})
}
