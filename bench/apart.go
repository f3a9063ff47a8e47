package main

import (
	"context"
	"slices"
	"time"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/runtime"
)

// This file has the workloads of //takeln:step, First and branches=.

func gatherer(script []graphs.Message) *graphs.Gatherer {
	return &graphs.Gatherer{Reply: func(turn int) graphs.Message { return script[turn] }}
}

func (m matchup) nodeOfSteps(l *lab) field {
	script := english.messages(l.size(12))
	f := m.field(l, script, func(e engine) trial { return repeating(1, len(script), e.steps) })
	return m.withFloor(l, f, script[0].Content)
}

func unevenBranches(l *lab) field {
	relay := &graphs.Relay{Quick: time.Duration(l.size(10)) * time.Millisecond, Slow: time.Duration(l.size(300)) * time.Millisecond}
	g := graphs.NewRelayGraph(relay, onPostgres(l).Store)
	longest := func() {
		for _, d := range []time.Duration{relay.Slow, relay.Quick, relay.Quick} {
			time.Sleep(d)
		}
	}
	return field{ours: repeating(1, 1, func() { count(l, g, l.id()) }), peers: []peer{{"one branch's sleeps", repeating(1, 1, longest)}}}
}

// callingSteps times a node that has n steps each fetch a message. shown says that each is given all the earlier ones.
func callingSteps(kind storeKind, shown bool) workload {
	return func(l *lab, n int) trial {
		s, script := kind(l), english.messages(n)
		w := gatherer(script)
		w.Shows = shown
		g := graphs.NewGathererGraph(w, s, runtime.WithLimits(runtime.Limits{MaxCheckpointBytes: 100 << 20}))
		return running(l, s, g, graphs.Chat{Turns: n}, func(s graphs.Chat) bool { return slices.Equal(s.Messages, script) })
	}
}

// askingAfterEachStep times a node that asks after each of n steps, with the answers.
func askingAfterEachStep(l *lab, n int) trial {
	s, script := onSQLite(l), english.messages(n)
	asker := gatherer(script)
	asker.Pause = ask
	g := graphs.NewGathererGraph(asker, s)
	return func(w *watch) {
		id := l.id()
		var res runtime.Result[graphs.Chat]
		w.timeStoring(s, func() {
			for res = must(g.Run(l.ctx, id, graphs.Chat{Turns: n})); res.Status == runtime.Yielded; {
				res = must(g.ResumeWithInput(l.ctx, id, res.Questions[0].ID, yes))
			}
		})
		expect("that the chat is the script", slices.Equal(res.State.Messages, script), true)
		remove(l, g, id)
	}
}

func runningSections(l *lab, messages int) trial {
	s := inMemory(l)
	return running(l, s, graphs.NewSectionsGraph(new(graphs.Sections), s), oneTurn(messages),
		func(s graphs.Chat) bool { return len(s.Messages) == messages+4 })
}

func firstOfThree(ctx context.Context) error {
	var answer, signal graphs.Approval
	_, err := runtime.First(ctx, runtime.Asking(&answer, "approve", "Go on?"), runtime.Awaiting(&signal, "approved"), runtime.Sleeping("late", time.Hour))
	return err
}

var raced = wait{node: firstOfThree, before: runtime.Yielded, after: runtime.Complete, act: waiter.answer}
