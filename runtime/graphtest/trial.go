package graphtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

const threadID = "test"

// A trial is one run of a graph, with at most one crash.
type trial[S any] struct {
	world   World[S]
	initial S
	plan
	at crashPoint

	// store is the way to the thread that never crashes.
	store thread.Store
	// nodes maps execution ids to the names of their nodes.
	nodes map[string]string
	// ended lists the attempts that the present call has made, and inDoubt those
	// of the call that crashed.
	ended, inDoubt []attempt
	outcome
}

type attempt struct {
	execution string
	number    int
}

func newTrial[S any](world World[S], initial S, p plan, at crashPoint) *trial[S] {
	p.script = slices.Clone(p.script)
	return &trial[S]{
		world: world, initial: initial, plan: p, at: at,
		store: thread.Store{Backend: memory.New()}, nodes: map[string]string{},
	}
}

// run takes the thread as far as the script allows. Its error is a fault in the
// test, not in the graph.
func (t *trial[S]) run(ctx context.Context) (*outcome, error) {
	if t.world.Graph == nil {
		return nil, errors.New("the world has no Graph")
	}
	opts := []runtime.Option{
		runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1}),
		runtime.WithObserver(t.observe),
		func(s *engine.Settings) { t.store.Keys = s.Keys }, // to read what the graph seals
	}
	process := &doomedStore{Store: t.store.Backend, at: t.at}
	g := t.world.Graph(process)
	for paused, goOn := false, true; goOn; {
		var res runtime.Result[S]
		if paused {
			res, t.err = g.Resume(ctx, threadID, opts...)
		} else {
			res, t.err = g.Run(ctx, threadID, t.initial, opts...)
		}
		ended := t.ended
		t.status, t.ended, t.inDoubt, paused = res.Status, nil, nil, false

		switch {
		case process.crashed:
			t.inDoubt = ended
			process = &doomedStore{Store: t.store.Backend}
			g = t.world.Graph(process)
		case res.Status == "":
			return nil, t.err
		case process.commits == 0 && t.at == crashPoint{}:
			return nil, errors.New("the world's Graph must use the store that it is given")
		case res.Status == runtime.Interrupted:
			paused = true
		case res.Status == runtime.Yielded:
			var err error
			if goOn, err = t.cue(ctx); err != nil {
				return nil, err
			}
		default:
			goOn = false
		}
	}
	t.commits, t.leftOver = process.commits, t.script.leftOver()
	return &t.outcome, t.record(ctx)
}

func (t *trial[S]) observe(e runtime.Event) {
	if e.Kind != runtime.EventNodeEnd {
		return
	}
	a := attempt{e.ExecutionID, e.Attempt}
	t.nodes[e.ExecutionID], t.ended = e.Node, append(t.ended, a)
	if slices.Contains(t.inDoubt, a) && !slices.Contains(t.repeated, e.Node) {
		t.repeated = append(t.repeated, e.Node)
	}
}

// cue ends the open waits that the script has cues for, and reports whether there were any.
func (t *trial[S]) cue(ctx context.Context) (cued bool, err error) {
	err = t.store.Holding(ctx, threadID, false, func(h *thread.Hold) (err error) {
		t.waiting = nil
		for _, w := range slices.Collect(h.Thread.OpenWaits) {
			if w.Kind > journal.Sleep || w.Outcome != journal.Open {
				continue
			}
			entry, refusal := t.script.take(w)
			if err = cmp.Or(err, refusal); entry != nil {
				cued = true
				h.Add(entry)
			} else {
				t.waiting = append(t.waiting, fmt.Sprintf("%s waits for a %s", w.Node, Cue{verb: verbFor[w.Kind], key: w.Key}.name()))
			}
		}
		return cmp.Or(err, h.Release())
	})
	return cued, err
}

// record notes the thread's checkpoints and the world's effects.
func (t *trial[S]) record(ctx context.Context) error {
	if t.world.Effects != nil {
		for _, effect := range t.world.Effects() {
			t.effects = append(t.effects, fmt.Sprintf("effect %q", t.anonymize(effect)))
		}
	}
	var last int64
	var unreadable error
	err := t.store.Replay(ctx, threadID, 0, func(*journal.Thread, journal.Entry) {}, func(saved *journal.Thread) bool {
		if saved.Root.Scope.Checkpoint != last {
			last = saved.Root.Scope.Checkpoint
			var state []byte
			state, unreadable = saved.Root.Scope.State.JSON()
			t.steps = append(t.steps, step{state: t.anonymize(string(state)), next: saved.AppendNext(nil)})
		}
		return unreadable == nil
	})
	t.outcome.ignore = t.plan.ignore
	return cmp.Or(err, unreadable)
}

// anonymize replaces the execution ids in text, which differ from thread to thread, with their nodes' names.
func (t *trial[S]) anonymize(text string) string {
	return uuidPattern.ReplaceAllStringFunc(text, func(id string) string {
		if node, ok := t.nodes[id]; ok {
			return "<ExecutionID of " + node + ">"
		}
		return id
	})
}

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
