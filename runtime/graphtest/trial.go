package graphtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/codec"
)

const threadID = "test"

// A trial is one run of a graph through a script, with at most one crash.
type trial[S any] struct {
	world   World[S]
	initial S
	plan
	at crashPoint

	// store is the way to the thread that never crashes.
	store  thread.Store
	memory *memory.Store
	// process and graph are made afresh at each start.
	process *doomedStore
	graph   *runtime.Graph[S]

	// acts counts those that are done. actedIn is the attempt during which the last was, and
	// actErr is why one could not be.
	acts    int
	actedIn attempt
	actErr  error

	// nodes maps execution ids to the names of their nodes.
	nodes map[string]string
	// ended lists the attempts that the present call has made, and inDoubt those
	// of the call that crashed.
	ended, inDoubt []attempt
	// saved has the executions whose results the crash found saved.
	saved map[string]bool

	transcript Transcript[S]
	outcome
}

type attempt struct {
	execution string
	number    int
}

func newTrial[S any](world World[S], initial S, p plan, at crashPoint) *trial[S] {
	p.script = slices.Clone(p.script)
	store := memory.New()
	return &trial[S]{
		world: world, initial: initial, plan: p, at: at,
		store: thread.Store{Backend: store}, memory: store, nodes: map[string]string{}, saved: map[string]bool{},
	}
}

// A move is what a trial does next.
type move int

const (
	runMove move = iota
	resumeMove
	actMove
	noMove
)

// run takes the thread as far as the script allows. Its error is a fault in the
// test, not in the graph.
func (t *trial[S]) run(ctx context.Context) (*outcome, error) {
	if t.world.Graph == nil {
		return nil, errors.New("the world has no Graph")
	}
	if err := t.start(t.at); err != nil {
		return nil, err
	}
	next := runMove
	if t.opensWithMessage() {
		next = actMove
	}
	for next != noMove {
		var err error
		if next == actMove {
			next, err = t.actAtRest(ctx)
		} else {
			next, err = t.runToRest(ctx, next)
		}
		if err == nil && t.process.crashed {
			err = t.restart(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	t.commits, t.leftOver = t.process.commits, t.script.leftOver()
	return &t.outcome, t.record(ctx)
}

// opensWithMessage reports whether the thread is made by Send, which knows only the zero state.
func (t *trial[S]) opensWithMessage() bool {
	act, ok := t.script.nextAct()
	return ok && act.verb != cancel && act.during == "" && fmt.Sprintf("%#v", t.initial) == fmt.Sprintf("%#v", *new(S))
}

func (t *trial[S]) start(at crashPoint) error {
	t.process = &doomedStore{Store: t.memory, at: at}
	t.graph = t.world.Graph(t.process)
	store, err := engine.Of(t.graph).Store("Run", nil)
	t.store.Keys = store.Keys // to read what the graph seals
	return err
}

// restart follows a crash.
func (t *trial[S]) restart(ctx context.Context) error {
	err := t.store.Replay(ctx, threadID, 0, func(_ *journal.Thread, e journal.Entry) {
		if done, ok := e.(*journal.Finished); ok && (done.Task.Kind == journal.Node || done.Task.Kind == journal.Item || done.Task.Kind == journal.Step) {
			t.saved[done.Task.ExecutionID()] = true
		}
	}, func(*journal.Thread) bool { return true })
	if err != nil && !errors.Is(err, thread.ErrNoThread) {
		return err
	}
	return t.start(crashPoint{})
}

// runToRest runs whatever is due: a turn, an undo, and the turns of waiting messages.
func (t *trial[S]) runToRest(ctx context.Context, how move) (move, error) {
	opts := []runtime.Option{
		runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1}),
		func(s *engine.Settings) { s.InTurn = true },
		runtime.WithObserver(func(e runtime.Event) { t.observe(ctx, &e) }),
	}
	res := &t.transcript.Result
	if how == resumeMove {
		*res, t.err = t.graph.Resume(ctx, threadID, opts...)
	} else {
		*res, t.err = t.graph.Run(ctx, threadID, t.initial, opts...)
	}
	ended := t.ended
	t.status, t.ended, t.inDoubt = res.Status, nil, nil

	switch {
	case t.process.crashed:
		t.inDoubt = ended
		return runMove, nil
	case t.actErr != nil:
		return noMove, t.actErr
	case res.Status == "":
		return noMove, t.err
	case t.process.commits == 0 && t.at == crashPoint{}:
		return noMove, errors.New("the graph must use the store that it is given")
	case errors.Is(t.err, runtime.ErrCrashed):
		return noMove, nil
	case res.Status == runtime.Interrupted:
		return resumeMove, nil
	case res.Status == runtime.Yielded:
		cued, err := t.cue(ctx)
		if cued || err != nil {
			t.actedIn = attempt{}
			return runMove, err
		}
	}
	if act, ok := t.script.nextAct(); ok && act.during == "" {
		return actMove, nil
	}
	return noMove, nil
}

func (t *trial[S]) actAtRest(ctx context.Context) (move, error) {
	err := t.act(ctx)
	if t.process.crashed { // its sender has had no reply, and tries again
		return actMove, nil
	}
	t.script, t.acts = t.script[1:], t.acts+1
	return runMove, err
}

// act saves the act that is next, and runs no node.
func (t *trial[S]) act(ctx context.Context) (err error) {
	act, request := t.script[0], runtime.WithRequestID("act "+strconv.Itoa(t.acts))
	switch act.verb {
	case then:
	case cancel:
		err = t.graph.Cancel(ctx, threadID, request)
	case interrupt:
		_, err = t.graph.Send(ctx, threadID, act.input, request, runtime.Detach(), runtime.IfBusy(runtime.Interrupt))
	default:
		_, err = t.graph.Send(ctx, threadID, act.input, request, runtime.Detach())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", act.name(), err)
	}
	return nil
}

// actDuring does the next act if it waits for the node that starts.
func (t *trial[S]) actDuring(ctx context.Context, start *runtime.Event) {
	act, ok := t.script.nextAct()
	a := attempt{start.ExecutionID, start.Attempt}
	if !ok || act.during != start.Node || a == t.actedIn { // a crash must not bring the next act forward
		return
	}
	err := t.act(context.WithValue(ctx, outsiderKey{}, true))
	t.script, t.acts, t.actedIn = t.script[1:], t.acts+1, a
	v, unreadable := t.store.Load(ctx, threadID)
	t.actErr = cmp.Or(t.actErr, err, unreadable)
	if unreadable == nil && v.Status == checkpoint.Cancelled {
		<-start.Context().Done()
	}
}

func (t *trial[S]) observe(ctx context.Context, e *runtime.Event) {
	switch e.Kind {
	case runtime.EventNodeStart:
		if t.saved[e.ExecutionID] {
			t.redone = append(t.redone, suspectOf(e).String()+" ran again, though its result was saved")
		}
		t.actDuring(ctx, e)
	case runtime.EventEmit:
		if a := engine.Current(e.Context()); a != nil && e.Name != "" {
			a.AwaitPublished()
		}
	case runtime.EventNodeEnd:
		a := attempt{e.ExecutionID, e.Attempt}
		t.nodes[e.ExecutionID], t.ended = e.Node, append(t.ended, a)
		t.transcript.Steps = appendStep(t.transcript.Steps, e)
		if slices.Contains(t.inDoubt, a) && !slices.Contains(t.repeated, suspectOf(e)) {
			t.repeated = append(t.repeated, suspectOf(e))
		}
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
			race := raceOf(w)
			if race[0] != w {
				continue
			}
			entries, refusal := t.script.take(race)
			err, cued = cmp.Or(err, refusal), cued || entries != nil
			for _, e := range entries {
				h.Add(e)
			}
			if entries == nil {
				t.waiting = append(t.waiting, fmt.Sprintf("%s waits for a %s", w.Node, wanted(race)))
			}
		}
		return cmp.Or(err, h.Release())
	})
	return cued, err
}

// raceOf returns w with its rivals, in the order in which they were opened.
func raceOf(w *journal.Wait) []*journal.Wait {
	if w.Race == 0 {
		return []*journal.Wait{w}
	}
	return slices.DeleteFunc(slices.Clone(w.Task.Waits), func(other *journal.Wait) bool { return other.Race != w.Race })
}

// record notes the thread's checkpoints and stream, and the world's effects.
func (t *trial[S]) record(ctx context.Context) error {
	if t.world.Effects != nil {
		for _, effect := range t.world.Effects() {
			t.effects = append(t.effects, fmt.Sprintf("effect %q", t.anonymize(effect)))
		}
	}
	var last int64
	var unreadable error
	entry := func(saved *journal.Thread, e journal.Entry) {
		if end, ok := e.(*journal.Advanced); ok && end.Level != saved.Root && end.Level.Graph() == saved.Root {
			unreadable = cmp.Or(unreadable, t.recordWave(end))
		}
	}
	err := t.store.Replay(ctx, threadID, 0, entry, func(saved *journal.Thread) bool {
		if unreadable == nil && saved.Root.Scope.Checkpoint != last {
			last = saved.Root.Scope.Checkpoint
			var state []byte
			state, unreadable = saved.Root.Scope.State.JSON()
			t.stages = append(t.stages, stage{state: t.anonymize(string(state)), next: saved.AppendNext(nil)})
		}
		return unreadable == nil
	})
	t.outcome.ignore = t.plan.ignore
	if err != nil || unreadable != nil {
		return cmp.Or(err, unreadable)
	}
	t.transcript.Turns, err = readTurns(ctx, engine.Of(t.graph))
	for i := range t.transcript.Turns {
		for _, fact := range t.transcript.Turns[i].facts(t.unheeded) {
			t.stream = append(t.stream, t.anonymize(fmt.Sprintf("turn %d: %s", i+1, fact)))
		}
	}
	return err
}

// recordWave notes a wave of a branch, just before it ends.
func (t *trial[S]) recordWave(end *journal.Advanced) error {
	state, err := end.Level.Scope.State.JSON()
	if err == nil && len(end.Patch) > 0 {
		state, err = codec.Apply(state, end.Patch)
	}
	w, since := wave{state: t.anonymize(string(state))}, &t.stages[len(t.stages)-1]
	for _, task := range end.Level.Children {
		w.nodes = append(w.nodes, task.Name)
	}
	since.waves = append(since.waves, w)
	return err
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
