package graphs

import (
	"context"
	"time"
)

// Gatherer adds one message for each turn, all in one node, with a step for each.
//
//takeln:graph state=Chat start=Gather
type Gatherer struct {
	// Reply gives a turn's message. Pause, unless it is nil, is called after each step.
	Reply func(turn int) Message
	Pause func(context.Context) error
	// Shows says that each step is given the messages so far, as a model is.
	Shows bool
}

// Gather fetches the messages one after another.
//
//takeln:node next=END
func (e *Gatherer) Gather(ctx context.Context, s *Chat, run GathererRunner) error {
	for ; s.Turn < s.Turns; s.Turn++ {
		var shown []Message
		if e.Shows {
			shown = s.Messages
		}
		m, err := run.Fetch(ctx, "next", s.Turn, shown)
		if err == nil && e.Pause != nil {
			err = e.Pause(ctx)
		}
		if err != nil {
			return err
		}
		s.Messages = append(s.Messages, m)
	}
	return nil
}

// Fetch returns the message of a turn.
//
//takeln:step
func (e *Gatherer) Fetch(_ context.Context, turn int, _ []Message) (Message, error) {
	return e.Reply(turn), nil
}

// Relay has three branches of three nodes, each with its slow node in another place.
//
//takeln:graph state=Count start=split
type Relay struct{ Quick, Slow time.Duration }

func (c *Count) addAfter(d time.Duration) error {
	time.Sleep(d)
	return c.add()
}

//takeln:node branches=a1,b1,c1
func (*Relay) split(context.Context, *Count) error { return nil }

//takeln:node next=a2
func (r *Relay) a1(_ context.Context, s *Count) error { return s.addAfter(r.Slow) }

//takeln:node next=a3
func (r *Relay) a2(_ context.Context, s *Count) error { return s.addAfter(r.Quick) }

//takeln:node next=meet
func (r *Relay) a3(_ context.Context, s *Count) error { return s.addAfter(r.Quick) }

//takeln:node next=b2
func (r *Relay) b1(_ context.Context, s *Count) error { return s.addAfter(r.Quick) }

//takeln:node next=b3
func (r *Relay) b2(_ context.Context, s *Count) error { return s.addAfter(r.Slow) }

//takeln:node next=meet
func (r *Relay) b3(_ context.Context, s *Count) error { return s.addAfter(r.Quick) }

//takeln:node next=c2
func (r *Relay) c1(_ context.Context, s *Count) error { return s.addAfter(r.Quick) }

//takeln:node next=c3
func (r *Relay) c2(_ context.Context, s *Count) error { return s.addAfter(r.Quick) }

//takeln:node next=meet
func (r *Relay) c3(_ context.Context, s *Count) error { return s.addAfter(r.Slow) }

//takeln:node join next=END
func (*Relay) meet(_ context.Context, s *Count) error { return s.add() }

// Sections has two branches, each of which adds two messages.
//
//takeln:graph state=Chat start=split
type Sections struct{}

//takeln:node branches=left,right
func (*Sections) split(context.Context, *Chat) error { return nil }

//takeln:node next=leftAgain
func (*Sections) left(_ context.Context, s *Chat) error { return s.say("left") }

//takeln:node next=END
func (*Sections) leftAgain(_ context.Context, s *Chat) error { return s.say("left") }

//takeln:node next=rightAgain
func (*Sections) right(_ context.Context, s *Chat) error { return s.say("right") }

//takeln:node next=END
func (*Sections) rightAgain(_ context.Context, s *Chat) error { return s.say("right") }
