package graphs

import "context"

// Note is a message for a turn.
//
//takeln:input
type Note struct{ Text string }

// Inbox counts its turns, each of which calls Do.
//
//takeln:graph state=Count start=reply
type Inbox struct {
	Do func(context.Context) error
}

//takeln:turn
func (*Inbox) hear(s *Count, _ Note) error { return s.add() }

//takeln:node next=END
func (b *Inbox) reply(ctx context.Context, _ *Count) error { return b.Do(ctx) }
