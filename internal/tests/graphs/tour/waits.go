package tour

import (
	"context"
	"errors"

	"github.com/takeln/takeln/runtime"
)

// Waits waits in every way.
//
//takeln:graph state=State start=Plain,Twice,Listen,Nap,Hand name=waits
type Waits struct{ *World }

// Plain finishes while the others wait.
//
//takeln:node next=Picky
func (g *Waits) Plain(ctx context.Context, s *State) error {
	s.Total += 9
	return g.step(ctx, s)
}

// Twice asks twice with one key, about the state's note.
//
//takeln:node next=END
func (g *Waits) Twice(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	for range 2 {
		word, err := runtime.Ask[Word](ctx, "twice", "Which word?", runtime.Data(Word{s.Note}), runtime.Within(century))
		if err != nil {
			return err
		}
		s.Trail = append(s.Trail, word.Text)
	}
	s.Total += 2
	return nil
}

// Listen takes a signal.
//
//takeln:node next=END
func (g *Waits) Listen(ctx context.Context, s *State) error {
	word, err := g.await(ctx, s, "")
	s.Trail = append(s.Trail, word)
	return err
}

// Nap sleeps, and then lets a question and a signal expire.
//
//takeln:node next=END
func (g *Waits) Nap(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	if err := runtime.Sleep(ctx, "nap", g.Delay); err != nil {
		return err
	}
	if _, err := runtime.Ask[Word](ctx, Unanswered, "Anybody?", runtime.Within(g.Delay)); !errors.Is(err, runtime.ErrExpired) {
		return err
	}
	if _, err := runtime.Await[Word](ctx, Unanswered, runtime.Within(g.Delay)); !errors.Is(err, runtime.ErrExpired) {
		return err
	}
	s.Trail = append(s.Trail, "expired")
	return nil
}

// Hand asks on behalf of Take.
//
//takeln:node next=Take
func (g *Waits) Hand(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	return runtime.Yield(runtime.YieldRequest{Key: "hand", Message: "What next?", Mode: runtime.Handoff})
}

// Take gets the answer that Hand asked for.
//
//takeln:node next=Reenter
func (g *Waits) Take(ctx context.Context, s *State) error {
	s.Trail = append(s.Trail, string(runtime.Info(ctx).ResumedInput()))
	return g.step(ctx, s)
}

// Picky refuses an answer that is no [Word].
//
//takeln:node next=END
func (g *Waits) Picky(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	if g.Lenient {
		_, err := runtime.Ask[Phrase](ctx, "picky", "Which word?")
		return err
	}
	word, err := runtime.Ask[Word](ctx, "picky", "Which word?")
	s.Trail = append(s.Trail, word.Text)
	return err
}

// Reenter asks without a type.
//
//takeln:node next=END
func (g *Waits) Reenter(ctx context.Context, s *State) error {
	answer := runtime.Info(ctx).ResumedInput()
	if err := g.step(ctx, s); err != nil || answer != nil {
		s.Trail = append(s.Trail, string(answer))
		return err
	}
	return runtime.Yield(runtime.YieldRequest{Key: "reenter", Message: "Anything?", Schema: []byte(`{"type":"object"}`)})
}
