// Package reception holds the graphs with which package worker's turns, streams and undos are tested.
package reception

//go:generate go tool takelngen

import (
	"context"
	"errors"

	"github.com/takeln/takeln/runtime"
)

// ErrNoRoom is how a stay fails.
var ErrNoRoom = errors.New("no room")

// A Wish is a message or an answer.
//
//takeln:input
type Wish struct{ Text string }

// A Stay is the state of a thread.
type Stay struct {
	Wish string
	// Log has each wish, and then "done" or "undone".
	Log []string
}

// A Desk does what each message says.
//
//takeln:graph state=Stay start=Grant oncancel=Regret name=desk
type Desk struct{ Room *runtime.Graph[Stay] }

// Hear notes a wish.
//
//takeln:turn
func (*Desk) Hear(s *Stay, w Wish) error {
	s.Wish, s.Log = w.Text, append(s.Log, w.Text)
	return nil
}

// Grant leaves the work to a subgraph.
//
//takeln:node next=END
func (d *Desk) Grant(ctx context.Context, s *Stay) error {
	_, err := runtime.Call(ctx, "room", d.Room, Stay{Wish: s.Wish})
	s.Log = append(s.Log, "done")
	return err
}

// Regret is the undo.
//
//takeln:node next=END
func (*Desk) Regret(ctx context.Context, s *Stay) error {
	runtime.Publish(ctx, runtime.Text("regret"))
	s.Log = append(s.Log, "undone")
	return nil
}

// A Room is the subgraph of a [Desk].
//
//takeln:graph state=Stay start=Prepare oncancel=Vacate name=room
type Room struct {
	// Hold is the work for the wish "hold".
	Hold func(context.Context) error
}

// Prepare publishes the wish, and then holds, asks or fails if that is what it says.
//
//takeln:node next=END
func (r *Room) Prepare(ctx context.Context, s *Stay) (err error) {
	runtime.Publish(ctx, runtime.Text(s.Wish))
	switch s.Wish {
	case "hold":
		err = r.Hold(ctx)
	case "ask":
		_, err = runtime.Ask[Wish](ctx, "view", "Which view?")
	case "fail":
		err = ErrNoRoom
	}
	return err
}

// Vacate is the undo.
//
//takeln:node next=END
func (*Room) Vacate(ctx context.Context, _ *Stay) error {
	runtime.Publish(ctx, runtime.Text("vacate"))
	return nil
}
