// Package tutorial is the workflow that docs/tutorial.md builds.
package tutorial

//go:generate go tool takelngen

import (
	"context"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// Draft is the state.
type Draft struct {
	Topic string
	Text  string
	Notes []string //takeln:merge append
}

// A Model completes a prompt, and says what that cost.
type Model func(ctx context.Context, prompt string) (reply string, cost float64, err error)

// Writer drafts a text, checks it, and has a person review it.
//
//takeln:graph state=Draft start=Write
type Writer struct{ Model Model }

func (w *Writer) complete(ctx context.Context, prompt string) (string, error) {
	reply, cost, err := w.Model(ctx, prompt)
	if err != nil {
		return "", err
	}
	return reply, runtime.Spend(ctx, runtime.Usage{Cost: cost})
}

// Write drafts the text, heeding the notes on the draft before.
//
//takeln:node next=Facts,Tone retry=all timeout=30s
func (w *Writer) Write(ctx context.Context, s *Draft) (err error) {
	s.Text, err = w.complete(ctx, "Write about "+s.Topic+". "+strings.Join(s.Notes, " "))
	s.Notes = nil
	return err
}

// Facts checks the facts.
//
//takeln:node retry=all
func (w *Writer) Facts(ctx context.Context, s *Draft) error {
	note, err := w.complete(ctx, "Check the facts: "+s.Text)
	s.Notes = append(s.Notes, note)
	return err
}

// Tone checks the tone.
//
//takeln:node retry=all
func (w *Writer) Tone(ctx context.Context, s *Draft) error {
	note, err := w.complete(ctx, "Check the tone: "+s.Text)
	s.Notes = append(s.Notes, note)
	return err
}

// Approval is the reviewer's answer.
//
//takeln:input
type Approval struct {
	// OK publishes the text.
	OK bool
	// Note says what to change.
	Note string `json:",omitempty"`
}

// Review asks a person whether to publish.
//
//takeln:node after=Facts,Tone
func (w *Writer) Review(ctx context.Context, s *Draft) (WriterNode, error) {
	a, err := runtime.Ask[Approval](ctx, "publish", "Publish this?\n"+s.Text)
	if err != nil || !a.OK {
		s.Notes = append(s.Notes, a.Note)
		return WriterNodeWrite, err
	}
	return WriterNodeEnd, nil
}
