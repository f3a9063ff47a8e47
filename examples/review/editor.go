package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/takeln/takeln/runtime"
)

//go:generate go tool takelngen

// A Draft is the graph's state. It is saved after every step.
type Draft struct {
	Text  string
	Round int
	// Two reviewers add notes at once, so the field says how theirs combine.
	Notes []Note //takeln:merge append
}

// An Approval answers the question whether to publish.
//
//takeln:input
type Approval struct{ OK bool }

// An Editor revises a draft until its reviewers are content, and then asks a person.
//
//takeln:graph state=Draft start=Write
type Editor struct {
	// Destination is the file that an approved text goes to.
	Destination string
	// Pace is the pause after each line of progress. Without it, the whole run
	// would be over before anybody could interrupt it.
	Pace time.Duration
}

// Write acts on the notes of the round before.
//
//takeln:node next=Style,Grammar
func (e *Editor) Write(ctx context.Context, d *Draft) error {
	d.Text, d.Notes = revise(d.Text, d.Notes), nil
	d.Round++
	return e.report(ctx, "draft %d\n\n%s", d.Round, d.Text)
}

// Style looks for words that say too little.
//
//takeln:node
func (e *Editor) Style(ctx context.Context, d *Draft) error {
	return e.raise(ctx, d, checkStyle(d.Text))
}

// Grammar looks for mistakes, including those that a revision has made.
//
//takeln:node
func (e *Editor) Grammar(ctx context.Context, d *Draft) error {
	return e.raise(ctx, d, checkGrammar(d.Text))
}

// Review waits for both reviewers, and sends the draft back if either had notes.
//
//takeln:node after=Style,Grammar
func (e *Editor) Review(ctx context.Context, d *Draft) (EditorNode, error) {
	if len(d.Notes) > 0 {
		return EditorNodeWrite, e.report(ctx, "draft %d goes back to be revised\n", d.Round)
	}
	return EditorNodeApprove, e.report(ctx, "draft %d is clean", d.Round)
}

// Approve stops the thread until somebody answers, however long that takes.
//
//takeln:node
func (e *Editor) Approve(ctx context.Context, d *Draft) (EditorNode, error) {
	approval, err := runtime.Ask[Approval](ctx, "publish", d.Text+"\nPublish this?")
	if err != nil || !approval.OK {
		return EditorNodeEnd, err
	}
	return EditorNodePublish, nil
}

// Publish runs again if the process dies during it, and writing a file twice does no harm.
//
//takeln:node next=END
func (e *Editor) Publish(ctx context.Context, d *Draft) error {
	if err := os.WriteFile(e.Destination, []byte(d.Text), 0o600); err != nil {
		return err
	}
	runtime.Emit(ctx, "wrote "+e.Destination)
	return nil
}

func (e *Editor) raise(ctx context.Context, d *Draft, notes []Note) error {
	for _, n := range notes {
		if err := e.report(ctx, "%-14s %q → %q", n.Why, n.Old, n.New); err != nil {
			return err
		}
	}
	d.Notes = append(d.Notes, notes...)
	return nil
}

// report shows a line of progress, and leaves time to read it.
func (e *Editor) report(ctx context.Context, format string, args ...any) error {
	runtime.Emit(ctx, fmt.Sprintf(format, args...))
	select {
	case <-time.After(e.Pace):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
