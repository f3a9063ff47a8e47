package main

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// A workload prepares a trial on an input of size n.
type workload func(l *lab, n int) trial

// roomy lifts the limit on steps, which the longer threads pass.
var roomy = runtime.WithLimits(runtime.Limits{MaxSteps: 100_000})

var (
	oldKey, newKey = bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	sealed         = runtime.WithKeys(oldKey)
)

// remove deletes a thread, so that a store's size does not depend on the number of trials.
func remove[S any](l *lab, g *runtime.Graph[S], id string) { check(g.Delete(l.ctx, id)) }

// lapSteps is how many steps a lap times. Its thread takes one more.
const lapSteps = 10

// A lap times steps from inside a node, which leaves out the thread's start and end.
type lap struct{ w *watch }

func (p *lap) at(turn int) {
	switch turn {
	case 0:
		p.w.start()
	case lapSteps:
		p.w.stop(lapSteps)
	}
}

func lapping[S any](l *lab, p *lap, s store, g *runtime.Graph[S], initial S, right func(S) bool) trial {
	return func(w *watch) {
		p.w = w
		id := l.id()
		expect("that the state is right", right(completed(g.Run(l.ctx, id, initial))), true)
		if s.Store != checkpoint.Discard {
			remove(l, g, id)
		}
	}
}

// chatStep times a step on n messages. It counts a turn and, if adding, adds a message.
func chatStep(kind storeKind, adding bool, opts ...runtime.Option) workload {
	return func(l *lab, n int) trial {
		want := english.messages(n + lapSteps + 1)
		if !adding {
			want = want[:n]
		}
		s, p := kind(l), lap{}
		g := graphs.NewTalkGraph(&graphs.Talk{Edit: func(s *graphs.Chat) {
			if p.at(s.Turn); adding {
				s.Messages = append(s.Messages, want[n+s.Turn])
			}
		}}, s.Store, opts...)
		return lapping(l, &p, s, g, graphs.Chat{Turns: lapSteps + 1, Messages: want[:n]}, func(s graphs.Chat) bool {
			return s.Turn == s.Turns && slices.Equal(s.Messages, want)
		})
	}
}

func ledger(keys int) graphs.Ledger {
	scores := make(map[string]int, keys)
	for i := range keys {
		scores["account-"+strconv.Itoa(i)] = i
	}
	return graphs.Ledger{Turns: lapSteps + 1, Scores: scores}
}

func mapStep(l *lab, keys int) trial {
	s, p := inMemory(l), lap{}
	g := graphs.NewTallyGraph(&graphs.Tally{Edit: func(s *graphs.Ledger) {
		p.at(s.Turn)
		s.Scores["account-0"]++
	}}, s)
	want := ledger(keys).Scores
	want["account-0"] += lapSteps + 1
	return lapping(l, &p, s, g, ledger(keys), func(s graphs.Ledger) bool { return maps.Equal(s.Scores, want) })
}

func mapGet(l *lab, keys int) trial {
	g := graphs.NewTallyGraph(&graphs.Tally{Edit: func(*graphs.Ledger) {}}, inMemory(l))
	want := completed(g.Run(l.ctx, "t", ledger(keys)))
	return getting(l, g, "t", func(s graphs.Ledger) bool { return maps.Equal(s.Scores, want.Scores) })
}

func addOpenAI(s *graphs.Transcript, text string) {
	s.OpenAI = append(s.OpenAI, openai.UserMessage(text))
}

func addEino(s *graphs.Transcript, text string) { s.Eino = append(s.Eino, schema.UserMessage(text)) }

// sdkStep times a step that adds a message to n others.
func sdkStep(add func(*graphs.Transcript, string)) workload {
	return func(l *lab, n int) trial {
		script := english.messages(n + lapSteps + 1)
		initial := graphs.Transcript{Turns: lapSteps + 1}
		for _, m := range script[:n] {
			add(&initial, m.Content)
		}
		s, p := inMemory(l), lap{}
		g := graphs.NewScribeGraph(&graphs.Scribe{Edit: func(s *graphs.Transcript) {
			p.at(s.Turn)
			add(s, script[n+s.Turn].Content)
		}}, s)
		return lapping(l, &p, s, g, initial, func(s graphs.Transcript) bool { return len(s.OpenAI)+len(s.Eino) == len(script) })
	}
}

// findingNoChange times the comparison with its shadow copy that a state gets after each step.
func findingNoChange(l *lab, messages int) trial {
	s := largeState(english, messages)
	var shadow graphs.Chat
	check(s.codec.Assign(&shadow, &s.value))
	return repeating(l.size(100), 1, func() {
		expect("the patch's length", len(must(s.codec.AppendPatch(nil, &shadow, &s.value))), 0)
	})
}

func encodingText(words vocabulary) workload {
	return func(l *lab, n int) trial { return largeState(words, n).encoding(l).ours }
}

func decodingText(words vocabulary) workload {
	return func(l *lab, n int) trial { return largeState(words, n).decoding(l).ours }
}

// running times a whole thread.
func running[S any](l *lab, s store, g *runtime.Graph[S], initial S, right func(S) bool) trial {
	return func(w *watch) {
		id := l.id()
		var state S
		w.timeStoring(s, func() { state = completed(g.Run(l.ctx, id, initial)) })
		expect("that the state is right", right(state), true)
		remove(l, g, id)
	}
}

func tookAllTurns(s graphs.Chat) bool { return s.Turn == s.Turns }

func runningSteps(kind storeKind, opts ...runtime.Option) workload {
	return func(l *lab, steps int) trial {
		s := kind(l)
		g := graphs.NewTalkGraph(new(graphs.Talk), s, append([]runtime.Option{roomy}, opts...)...)
		return running(l, s, g, graphs.Chat{Turns: steps}, tookAllTurns)
	}
}

func runningChat(l *lab, steps int) trial {
	s, script := inMemory(l), english.messages(steps)
	return running(l, s, graphs.NewTalkGraph(reciting(script), s, roomy), graphs.Chat{Turns: steps},
		func(s graphs.Chat) bool { return slices.Equal(s.Messages, script) })
}

func runningOn(kind storeKind, opts ...runtime.Option) workload {
	return func(l *lab, messages int) trial {
		s := kind(l)
		return running(l, s, graphs.NewTalkGraph(new(graphs.Talk), s, opts...), oneTurn(messages), tookAllTurns)
	}
}

func oneTurn(messages int) graphs.Chat {
	return graphs.Chat{Turns: 1, Messages: english.messages(messages)}
}

func runningPanel(l *lab, messages int) trial {
	s := inMemory(l)
	return running(l, s, graphs.NewPanelGraph(new(graphs.Panel), s), oneTurn(messages),
		func(s graphs.Chat) bool { return len(s.Messages) == messages+2 })
}

func runningChildren(l *lab, calls int) trial {
	s := inMemory(l)
	return running(l, s, graphs.NewDirectorGraph(new(graphs.Director), s), graphs.Chat{Turns: calls}, tookAllTurns)
}

// tasks returns a plan in layers of the given width. A task needs two of the layer before.
func tasks(n, width int) graphs.Batch {
	batch := graphs.Batch{Tasks: make([]graphs.Task, n)}
	for i := range batch.Tasks {
		batch.Tasks[i] = graphs.Task{ID: strconv.Itoa(i), Value: i}
		for need := max(0, i-width-1); need <= i-width; need++ {
			batch.Tasks[i].Needs = append(batch.Tasks[i].Needs, strconv.Itoa(need))
		}
	}
	return batch
}

func hasAllResults(s graphs.Batch) bool {
	return slices.EqualFunc(s.Tasks, s.Results, func(t graphs.Task, result int) bool { return t.Value == result })
}

func runningItems(kind storeKind) workload {
	return func(l *lab, n int) trial {
		s := kind(l)
		return running(l, s, graphs.NewMapperGraph(new(graphs.Mapper), s), tasks(n, n), hasAllResults)
	}
}

func runningPlan(kind storeKind, width int) workload {
	return func(l *lab, n int) trial {
		s := kind(l)
		return running(l, s, graphs.NewPlannerGraph(new(graphs.Planner), s), tasks(n, width), hasAllResults)
	}
}

func once(s checkpoint.Store, do func(context.Context) error, opts ...runtime.Option) *runtime.Graph[graphs.Chat] {
	return graphs.NewOnceGraph(&graphs.Once{Do: do}, s, opts...)
}

// nest returns a graph under which a chat of ten steps runs as a subgraph at the given depth.
func nest(s checkpoint.Store, depth int) *runtime.Graph[graphs.Chat] {
	inner, turns := graphs.NewTalkGraph(new(graphs.Talk), checkpoint.Discard), 10
	if depth > 1 {
		inner, turns = nest(checkpoint.Discard, depth-1), 1
	}
	return once(s, func(ctx context.Context) error {
		return try(func() {
			expect("the subgraph's turn", must(runtime.Call(ctx, "inner", inner, graphs.Chat{Turns: turns})).Turn, turns)
		})
	})
}

func runningNested(kind storeKind) workload {
	return func(l *lab, depth int) trial {
		s := kind(l)
		return running(l, s, nest(s, depth), oneTurn(0), tookAllTurns)
	}
}

// inNode times a thread whose one node does something n times.
func inNode(do func(ctx context.Context, i int) error) workload {
	return func(l *lab, n int) trial {
		s := inMemory(l)
		return running(l, s, once(s, func(ctx context.Context) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = do(ctx, i)
			}
			return err
		}, observer, runtime.WithBudget(1000)), oneTurn(0), tookAllTurns)
	}
}

var leaf = graphs.NewTalkGraph(new(graphs.Talk), checkpoint.Discard)

func callSubgraph(ctx context.Context, i int) error {
	_, err := runtime.Call(ctx, strconv.Itoa(i), leaf, graphs.Chat{Turns: 1})
	return err
}

func spend(ctx context.Context, _ int) error {
	return runtime.Spend(ctx, runtime.Usage{Cost: 0.001, TokensIn: 900, TokensOut: 100, Model: "small"})
}

func emit(ctx context.Context, _ int) error {
	runtime.Emit(ctx, "token")
	return nil
}

func readIDs(ctx context.Context, _ int) error {
	return try(func() {
		info := runtime.Info(ctx)
		expect("the length of three ids", len(info.ExecutionID())+len(info.AttemptID())+len(info.LastCheckpointID()), 3*36)
	})
}

func retrying(l *lab, attempts int) trial {
	s := inMemory(l)
	return running(l, s, once(s, func(ctx context.Context) error {
		if runtime.Info(ctx).Attempt() < attempts-1 {
			return runtime.Retryable(io.ErrUnexpectedEOF)
		}
		return nil
	}, runtime.WithRetry(runtime.RetryPolicy{MaxAttempts: attempts, BaseDelay: 1, MaxDelay: 1})), oneTurn(0), tookAllTurns)
}

var (
	observer = runtime.WithObserver(func(runtime.Event) {})
	logging  = runtime.LogTo(slog.New(slog.NewJSONHandler(io.Discard, &slog.HandlerOptions{Level: slog.LevelDebug})))
)

// subscribing times a thread until a subscriber has read its last event.
func subscribing(l *lab, steps int) trial {
	g := graphs.NewTalkGraph(new(graphs.Talk), inMemory(l), roomy)
	return func(w *watch) {
		ctx, cancel := context.WithCancel(l.ctx)
		defer cancel()
		id := l.id()
		w.time(func() {
			events, read := g.Subscribe(ctx, id), make(chan struct{})
			go func() {
				defer close(read)
				for e := range events {
					if e.Kind == runtime.EventRunEnd {
						return
					}
				}
			}()
			expect("the turn", completed(g.Run(ctx, id, graphs.Chat{Turns: steps})).Turn, steps)
			<-read
		})
		remove(l, g, id)
	}
}

func readingRecords(l *lab, steps int) trial {
	g := graphs.NewTalkGraph(new(graphs.Talk), checkpoint.Discard, roomy)
	completed(g.Run(l.ctx, "t", graphs.Chat{Turns: steps}))
	return repeating(1, 1, func() { expect("the number of records", len(g.Records()), steps) })
}
