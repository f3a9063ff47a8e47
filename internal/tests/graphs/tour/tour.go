// Package tour has graphs that between them reach every kind of position that a
// thread can be saved in. Saved threads of theirs are kept as fixtures, so they
// change only as users' graphs may.
package tour

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// State is the state of every graph.
type State struct {
	// Path tells a turn, a subgraph or a child from the others that run the same nodes.
	Path  string
	Note  string `takeln:"index"`
	Round int
	Fixed bool
	Trail []string //takeln:merge append
	Total int      //takeln:merge sum

	Items   []string
	Results []string
	Tasks   []Task
	Answers []string
}

// A Task is part of a plan.
type Task struct {
	ID    string
	Needs []string
}

// A Word is an answer, a signal, or the data of a question.
//
//takeln:input
type Word struct{ Text string }

// A Phrase is an answer that need not be a [Word].
//
//takeln:input
type Phrase struct {
	Text string
	More string `json:",omitempty"`
}

// Unanswered is the key of the questions and signals that are meant to expire.
const Unanswered = "unanswered"

// century is a deadline that no test reaches.
const century = 100 * 365 * 24 * time.Hour

var errBusy, errDeclined = errors.New("busy"), runtime.Fatal(errors.New("declined"))

// A World is what the graphs act on.
type World struct {
	// Visit is called as work begins, with a name that no other execution in the
	// thread has, and the execution's id. It may fail the work.
	Visit func(ctx context.Context, work, executionID string) error
	// Delay is how long each sleep, short deadline and retry's pause lasts.
	Delay time.Duration
	// Lenient makes Waits.Picky ask for a [Phrase], as if earlier code were running.
	Lenient bool
}

// Graph returns the graph with the given name.
func (w *World) Graph(name string, store checkpoint.Store, opts ...runtime.Option) *runtime.Graph[State] {
	inner := NewInnerGraph(&Inner{w}, checkpoint.Discard)
	opts = append(opts, runtime.WithRetry(runtime.RetryPolicy{BaseDelay: time.Microsecond}))
	switch name {
	case "waves":
		return NewWavesGraph(&Waves{w}, store, opts...)
	case "waits":
		return NewWaitsGraph(&Waits{w}, store, opts...)
	case "lists":
		return NewListsGraph(&Lists{w, inner}, store, opts...)
	case "calls":
		return NewCallsGraph(&Calls{w, inner, NewOuterGraph(&Outer{w, inner}, checkpoint.Discard)}, store, opts...)
	case "fallback":
		return NewFallbackGraph(&Fallback{NewCardGraph(&Card{w}, checkpoint.Discard), inner}, store, opts...)
	case "rekeyed":
		return NewRekeyedGraph(&Rekeyed{inner}, store, opts...)
	case "pair":
		return NewPairGraph(&Pair{NewJobGraph(&Job{w}, checkpoint.Discard)}, store, opts...)
	default:
		panic("no graph is named " + name)
	}
}

// place names the running execution. part tells items and attempts apart.
func place(ctx context.Context, s *State, part string) string {
	return fmt.Sprintf("%s/%s%s@%d", s.Path, runtime.Info(ctx).NodeName(), part, s.Round)
}

func (w *World) visit(ctx context.Context, s *State, part string) error {
	return w.Visit(ctx, place(ctx, s, part), runtime.Info(ctx).ExecutionID())
}

// step visits, and adds the node to the trail.
func (w *World) step(ctx context.Context, s *State) error {
	s.Trail = append(s.Trail, runtime.Info(ctx).NodeName())
	return w.visit(ctx, s, "")
}

// flaky visits, spends and fails, until its third attempt.
func (w *World) flaky(ctx context.Context, s *State, part string) error {
	attempt := runtime.Info(ctx).Attempt()
	if err := w.visit(ctx, s, fmt.Sprintf("%s#%d", part, attempt)); err != nil {
		return err
	}
	if err := runtime.Spend(ctx, runtime.Usage{Model: "clerk", Cost: 1, TokensIn: 2}); err != nil || attempt >= 2 {
		return err
	}
	return runtime.RetryAfter(errBusy, w.Delay)
}

// ask visits, and asks under the execution's name.
func (w *World) ask(ctx context.Context, s *State, part string) (string, error) {
	if err := w.visit(ctx, s, part); err != nil {
		return "", err
	}
	word, err := runtime.Ask[Word](ctx, place(ctx, s, part), "Which word?")
	return word.Text, err
}

// await visits, and awaits the signal "word".
func (w *World) await(ctx context.Context, s *State, part string) (string, error) {
	if err := w.visit(ctx, s, part); err != nil {
		return "", err
	}
	word, err := runtime.Await[Word](ctx, "word", runtime.Within(century))
	return word.Text, err
}

// call runs g under key, and returns its trail.
func call(ctx context.Context, s *State, key string, g *runtime.Graph[State]) ([]string, error) {
	final, err := runtime.Call(ctx, key, g, State{Path: s.Path + "/" + key, Items: []string{"x", "y"}})
	return append(final.Trail, final.Results...), err
}
