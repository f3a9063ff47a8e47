package sdktest

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"testing"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

var seeds = flag.Uint64("seeds", 150, "how many random conversations to try")

// requests returns, for each SDK, the messages as it would send them.
func requests(t testing.TB, s *Chat) (sent []string) {
	t.Helper()
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		data, err := json.Marshal(field.Interface())
		if err != nil {
			t.Fatal(err)
		}
		sent = append(sent, string(data))
	}
	return sent
}

func wantRequests(t testing.TB, when string, got, want *Chat) {
	t.Helper()
	wanted := requests(t, want)
	for i, sent := range requests(t, got) {
		same := 0
		for same < min(len(sent), len(wanted[i])) && sent[same] == wanted[i][same] {
			same++
		}
		if from := max(same-200, 0); sent != wanted[i] {
			t.Fatalf("%s, %s would send\n…%.400s\nand not\n…%.400s", when, reflect.TypeFor[Chat]().Field(i).Name, sent[from:], wanted[i][from:])
		}
	}
}

func randomChat(seed uint64) (s Chat) {
	m := newMaker(seed)
	for f, field := range reflect.ValueOf(&s).Elem().Fields() {
		m.within(f.Index[0]).fill(field, 8)
	}
	return s
}

// Each step edits the thread's state and a control that takeln never sees, at the same place and in the same way.
func TestRandomEditsInPlaceAreSeenRolledBackAndSaved(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m, control, store := newMaker(seed+1<<32), randomChat(seed), memory.New()
			edit := func(states ...*Chat) {
				for range 1 + m.IntN(3) {
					field, how := m.IntN(reflect.TypeFor[Chat]().NumField()), m.Uint64()
					at := append(place{field}, m.somewhere(reflect.ValueOf(states[0]).Elem().Field(field))...)
					for _, s := range states {
						newMaker(how).within(field).edit(at.in(reflect.ValueOf(s)))
					}
				}
			}
			loop := &Loop{Step: func(s *Chat) (more bool, _ error) {
				wantRequests(t, "in a node", s, &control)
				if m.IntN(5) == 0 {
					edit(s)
					return false, runtime.RetryAfter(errors.New("the model is down"), 1)
				}
				edit(&control, s)
				return m.IntN(3) > 0, nil
			}}
			start := func() *runtime.Graph[Chat] {
				return NewLoopGraph(loop, store, runtime.WithRetry(runtime.RetryPolicy{MaxAttempts: 100}))
			}
			g := start()
			res, err := g.Run(t.Context(), "t", randomChat(seed))
			for range 5 {
				if err != nil {
					t.Fatal(err)
				}
				wantRequests(t, "in the result", &res.State, &control)
				edit(&res.State) // it is the caller's own
				if res, err = start().Get(t.Context(), "t"); err != nil {
					t.Fatal(err)
				}
				wantRequests(t, "after a restart", &res.State, &control)
				if m.IntN(3) == 0 {
					g = start()
				}
				res, err = g.Continue(t.Context(), "t", func(s *Chat) error {
					edit(&control, s)
					return nil
				})
			}
		})
	}
}
