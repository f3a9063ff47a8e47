package engine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// A Rehearsal sets the scene for a node that is called outside any run.
type Rehearsal struct {
	Thread, Node string
	Attempt      int
	Recovered    bool
	Failure      *journal.Caught
	// Input is what ResumedInput returns until the node has an answer of its own.
	Input      []byte
	Unfinished []journal.Unfinished
	Options    Option
	// Script, if not nil, sees each open wait that the node comes to, with its rivals, and may
	// end one by the entries that it returns. It must not use the node's context.
	Script func(race []*journal.Wait) []journal.Entry
	// Host, if not nil, lends its program, through which the node can call any step. Each gets one attempt.
	Host *Graph
}

// Rehearse returns a real attempt on a thread that is not saved.
func Rehearse(ctx context.Context, scene Rehearsal) (*Attempt, error) {
	id, name := cmp.Or(scene.Thread, "test"), cmp.Or(scene.Node, "Node")
	outline := Outline{Description: journal.Description{Start: []string{name}, Nodes: []journal.NodeDescription{{Name: name}}}, Rules: make([]Rules, 1)}
	g := New(outline, nil, checkpoint.Discard, scene.Options).g
	if scene.Host != nil {
		g.program, g.improvises = scene.Host.program, true
	}
	op, err := g.prepare("a rehearsal", 0, nil)
	op.ctx, op.id = ctx, id
	if err != nil {
		return nil, err
	}
	r := op.newRunner()
	defer r.hold.Unlock()
	t := journal.NewThread(id, &journal.Beginning{Seed: journal.Derive(id), Lineup: g.forward.first.Lineup}, journal.Configured{}) // so execution ids repeat
	r.hold.Attach(ctx, op.store, id)
	if err := r.hold.Create(t, nil); err != nil {
		return nil, err
	}
	r.take(t)
	t.Root.Scope.Unfinished = scene.Unfinished
	task := t.Root.Children[0]
	r.setState(task, journal.Running)
	if scene.Input != nil {
		given := &journal.Opened{Wait: journal.Wait{ID: journal.NewSeed(), Task: task}}
		r.hold.Note(given)
		r.hold.Note(&journal.Replied{Question: given.ID, Value: scene.Input})
	}
	r.script = scene.Script
	return &Attempt{
		Context: ctx, identity: r.root.identityOf(task), level: &r.root, task: task, node: &g.nodes[0],
		via: &journal.Via{Cause: scene.Failure}, checkpoint: 1, number: int32(scene.Attempt), recovered: scene.Recovered,
	}, nil
}

// rehearse lets the script end one of a race's waits, unless one has ended.
func (r *runner) rehearse(waits []*journal.Wait) {
	if slices.ContainsFunc(waits, hasEnded) {
		return
	}
	for _, e := range r.script(waits) {
		r.hold.Add(e)
	}
}

// step returns the named step, or nil. A rehearsal does not know the node's graph, and makes one up.
func (g *Graph) step(name string) *node {
	if g.improvises {
		return &node{NodeDescription: &journal.NodeDescription{Name: name, Step: true}, rules: &Rules{Policy: spec.Policy{Attempts: 1}}}
	}
	if n := g.byName[name]; n != nil && n.Step {
		return n
	}
	return nil
}

// Heed is for a rehearsal, where nothing sees what the node returns. It opens
// the question of a yield in returned, and passes any other error on.
func (a *Attempt) Heed(returned error) error {
	defer a.lock().hold.Unlock()
	handoff, err := a.heed(returned)
	if handoff != nil {
		_, _, err = a.reach(Request{Wait: *handoff})
	}
	return cmp.Or(err, returned)
}

// AwaitPublished returns once what has been published is saved, or never will be. A crash test
// calls it after each event, so that every run makes the same commits.
func (a *Attempt) AwaitPublished() {
	r := a.lock()
	defer r.hold.Unlock()
	r.hold.AwaitFlush()
}

// Reread gives see the whole stream of a thread that is at rest, from its first turn.
func (g *Graph) Reread(ctx context.Context, id string, see func(Event)) error {
	op, err := g.operate(ctx, id, "Stream", 0, nil)
	if err != nil {
		return err
	}
	v, err := op.store.Load(ctx, id)
	if err != nil {
		return err
	}
	r := op.newReader(func(e Event, _ error) bool {
		see(e)
		return true
	})
	r.lineage = v.Lineage()
	err = r.seek(checkpoint.Place{Chunk: math.MaxInt64})
	for err == nil && r.place.Seq < v.Seq {
		err = r.readOn()
	}
	return err
}

// underTest reports whether package graphtest runs the thread. Gates would only make that slow, and its order a matter of chance.
func (r *runner) underTest() bool { return r.op.settings.InTurn || r.script != nil }

// outOfTurn reports whether task is in a wave that has branches, and other work of that wave is under way.
func (l *level) outOfTurn(task *journal.Task) bool {
	branch := func(child *journal.Task) bool { return child.Kind == journal.Branch }
	busy := func(child *journal.Task) bool {
		return !task.Under(child) && (child.State == journal.Running || l.engaged(child))
	}
	return slices.ContainsFunc(l.task.Children, branch) && slices.ContainsFunc(l.task.Children, busy)
}
