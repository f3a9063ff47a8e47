package graphtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/runtime"
)

// A Transcript is where a script has left a thread, and what each turn gave its readers.
type Transcript[S any] struct {
	runtime.Result[S]
	// Turns has each turn that has begun, from the first.
	Turns []Turn
	// Steps has the attempts of steps, in the order in which they ended.
	Steps []Step
}

// A Step is one attempt of a step. A call that gets a saved outcome makes none.
type Step struct {
	Name, Key   string
	ExecutionID string
	// Err is what it returned, or [runtime.ErrWaiting] if it came to a wait that had not ended.
	Err error
}

// appendStep appends the attempt that has ended, if it is a step's.
func appendStep(steps []Step, end *runtime.Event) []Step {
	if !end.Step {
		return steps
	}
	return append(steps, Step{Name: end.Node, Key: end.Key, ExecutionID: end.ExecutionID, Err: end.Err})
}

// A Turn is what a reader of [runtime.Graph.Stream] is left with from one turn.
type Turn struct {
	// Status and Err are those with which the turn last came to rest.
	Status runtime.Status
	Err    error
	// Published lists the events that no [runtime.EventReset] has voided, in order.
	Published []Event
	// Text joins those of them that are a [runtime.Text].
	Text string
}

// An Event is a value that a node has published.
type Event struct {
	Node, ExecutionID string
	// Name is that of the value's type.
	Name string
	JSON []byte
}

// Play builds a graph on a new memory store, and takes the thread "test" through a
// script. It fails the test if a cue is refused or left over, but not if the thread fails or waits.
//
// The thread runs from initial. If that is the zero state and the script opens with
// a [Send], that message begins the first turn instead. Pauses are passed, and parallel
// nodes, items and branches run one at a time.
func Play[S any](t testing.TB, initial S, graph func(checkpoint.Store) *runtime.Graph[S], cues ...Cue) Transcript[S] {
	t.Helper()
	played := newTrial(World[S]{Graph: graph}, initial, plan{script: cues}, crashPoint{})
	o, err := played.run(t.Context())
	if err != nil {
		t.Fatalf("graphtest.Play: %v", err)
	}
	if o.leftOver != nil {
		t.Fatalf("graphtest.Play: %v\nthe run %s", o.leftOver, o.ending())
	}
	return played.transcript
}

// readTurns reads the thread's stream as a client would.
func readTurns(ctx context.Context, g *engine.Graph) (turns []Turn, err error) {
	err = g.Reread(ctx, threadID, func(e engine.Event) {
		if e.Turn == 0 {
			return
		}
		for len(turns) < e.Turn {
			turns = append(turns, Turn{})
		}
		turn := &turns[e.Turn-1]
		switch e.Kind {
		case engine.EventEmit:
			turn.Published = append(turn.Published, Event{Node: e.Node, ExecutionID: e.ExecutionID, Name: e.Name, JSON: e.JSON})
		case engine.EventReset:
			turn.Published = slices.DeleteFunc(turn.Published, func(p Event) bool { return p.ExecutionID == e.ExecutionID })
		case engine.EventRunEnd:
			turn.Status, turn.Err = e.Status, e.Err
		}
	})
	for i := range turns {
		var text []byte
		for _, p := range turns[i].Published {
			var piece string
			if p.Name == engine.TextEvent {
				err = errors.Join(err, json.Unmarshal(p.JSON, &piece))
			}
			text = append(text, piece...)
		}
		turns[i].Text = string(text)
	}
	return turns, err
}

// facts lists what no crash may change. Only the order within one execution counts: a
// node that runs again publishes after the subgraphs that it had finished with.
func (t *Turn) facts(unheeded []string) []string {
	facts, counts := []string{"it ends " + string(t.Status)}, map[string]int{}
	for _, p := range t.Published {
		if !slices.Contains(unheeded, p.Name) {
			counts[p.ExecutionID]++
			facts = append(facts, fmt.Sprintf("event %d of %s is %s %s", counts[p.ExecutionID], p.Node, p.Name, p.JSON))
		}
	}
	return facts
}
