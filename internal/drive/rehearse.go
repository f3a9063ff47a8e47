package drive

import (
	"cmp"
	"context"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// A Rehearsal sets the scene for a node that is called outside any run.
type Rehearsal struct {
	Thread, Node string
	Attempt      int
	Recovered    bool
	Failure      *journal.Failure
	// Input is what ResumedInput returns until the node has an answer of its own.
	Input   []byte
	Options []Option
	// Script, if not nil, sees each open wait that the node comes to, and may end it by returning
	// a Replied, Signalled or Lapsed entry. It must not use the node's context.
	Script func(*journal.Wait) journal.Entry
}

// Rehearse returns a real attempt on a thread that is not saved.
func Rehearse(ctx context.Context, scene Rehearsal) (*Attempt, error) {
	c := new(Settings).with(scene.Options)
	guards := defaultGuards
	guards.Override(&c.Guards)
	id, name := cmp.Or(scene.Thread, "test"), cmp.Or(scene.Node, "Node")

	s := &session{script: scene.Script, base: &guards}
	s.init(ctx, &Hub{limit: 1}, c, false)
	s.Begin(id, []journal.Due{{Node: name}}, nil, &c.Guards, "")
	s.Root.Seed = journal.Derive(id) // so that execution ids repeat, as they do on a retry
	if err := cmp.Or(c.Err, s.Create(ctx, thread.Store{Backend: checkpoint.Discard}, nil)); err != nil {
		return nil, err
	}
	if scene.Input != nil {
		given := &journal.Opened{Wait: journal.Wait{ID: journal.NewSeed(), Outcome: journal.Answered, Value: scene.Input}}
		if err := s.Add(given); err != nil {
			return nil, err
		}
	}
	l := &lane{
		session: s, scope: &s.Root, guards: &guards, origin: &origin{thread: id, name: id, seed: s.Root.Seed},
		retry: c.Retry, continueOnError: c.ContinueOnError != nil && *c.ContinueOnError,
	}
	return &attempt{Context: ctx, number: int32(scene.Attempt), site: site{
		identity: identity{origin: l.origin, rules: &rules{name: name}, since: 1, particulars: noParticulars},
		lane:     l, work: &s.Root.Wave[0].Work, checkpoint: 1, arrival: &journal.Due{Cause: scene.Failure}, recovered: scene.Recovered,
	}}, nil
}
