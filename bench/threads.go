package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

// A saved is a finished thread in a store.
type saved struct {
	*runtime.Graph[graphs.Chat]
	id    string
	state graphs.Chat
	// last is the id of its last checkpoint.
	last string
	// another returns a graph on the same store that has kept nothing.
	another func() *runtime.Graph[graphs.Chat]
}

// A threadKind returns a finished thread of size n.
type threadKind func(l *lab, n int) saved

func (l *lab) save(g *runtime.Graph[graphs.Chat], initial graphs.Chat) saved {
	id := l.id()
	res, err := g.Run(l.ctx, id, initial)
	return saved{g, id, completed(res, err), res.CheckpointID, func() *runtime.Graph[graphs.Chat] { return g }}
}

func (l *lab) saveTalk(talk *graphs.Talk, s store, initial graphs.Chat, opts ...runtime.Option) saved {
	another := func() *runtime.Graph[graphs.Chat] { return graphs.NewTalkGraph(talk, s, opts...) }
	t := l.save(another(), initial)
	t.another = another
	return t
}

func (t saved) matches(s graphs.Chat) bool {
	return s.Turn == t.state.Turn && slices.Equal(s.Messages, t.state.Messages)
}

// longThread has so many steps, on SQLite. Every tenth adds a message.
func longThread(l *lab, steps int) saved {
	return fixture(l, fmt.Sprint("thread of ", steps), func(l *lab) saved {
		script := english.messages(steps/10 + 1)
		return l.saveTalk(&graphs.Talk{Edit: func(s *graphs.Chat) {
			if s.Turn%10 == 0 {
				s.Messages = append(s.Messages, script[s.Turn/10])
			}
		}}, onSQLite(l), graphs.Chat{Turns: steps}, roomy)
	})
}

// largeThread has one step on so many messages.
func largeThread(kind storeKind, opts ...runtime.Option) threadKind {
	return func(l *lab, messages int) saved {
		return l.saveTalk(new(graphs.Talk), kind(l), oneTurn(messages), opts...)
	}
}

// call makes a workload of something to do to a finished thread.
func (kind threadKind) call(prepare func(*lab, saved) trial) workload {
	return func(l *lab, n int) trial { return prepare(l, kind(l, n)) }
}

func getting[S any](l *lab, g *runtime.Graph[S], id string, right func(S) bool) trial {
	return func(w *watch) {
		var state S
		w.time(func() { state = completed(g.Get(l.ctx, id)) })
		expect("that the state is right", right(state), true)
	}
}

// get is cold, so that it times loading the thread.
func get(l *lab, t saved) trial {
	return func(w *watch) { getting(l, t.another(), t.id, t.matches)(w) }
}

func checkpoints(l *lab, t saved) (ids []string) {
	for meta, err := range t.History(l.ctx, t.id) {
		ids = append(ids, must(meta, err).ID)
	}
	return ids
}

func history(l *lab, t saved) trial {
	return repeating(1, 1, func() { expect("the number of checkpoints", len(checkpoints(l, t)), t.state.Turn+1) })
}

func atMiddle(l *lab, t saved) trial {
	turn := t.state.Turn / 2
	id := checkpoints(l, t)[turn]
	return repeating(1, 1, func() { expect("the turn", must(t.At(l.ctx, t.id, id)).State.Turn, turn) })
}

func fork(l *lab, t saved) trial {
	return func(w *watch) {
		id := l.id()
		w.time(func() { check(t.Fork(l.ctx, t.id, t.last, id)) })
		expect("that the fork is alike", t.matches(completed(t.Get(l.ctx, id))), true)
		remove(l, t.Graph, id)
	}
}

func runAgain(l *lab, t saved) trial {
	initial := t.state
	initial.Turn = 0
	return repeating(1, 1, func() { expect("the turn", completed(t.Run(l.ctx, t.id, initial)).Turn, t.state.Turn) })
}

func update(l *lab, t saved) trial {
	return func(w *watch) {
		topic := l.id()
		w.time(func() {
			check(t.Update(l.ctx, t.id, func(s *graphs.Chat) error { s.Topic = topic; return nil }))
		})
		expect("the topic", completed(t.Get(l.ctx, t.id)).Topic, topic)
		t.shorten(l)
	}
}

func nextTurn(l *lab, t saved) trial {
	turn := t.state.Turn
	return func(w *watch) {
		turn++
		w.time(func() {
			state := completed(t.Continue(l.ctx, t.id, func(s *graphs.Chat) error { s.Turns++; return nil }))
			expect("the turn", state.Turn, turn)
		})
		t.shorten(l)
	}
}

// shorten undoes the growth of a thread that each trial adds to.
func (t saved) shorten(l *lab) { must(t.Prune(l.ctx, runtime.Retention{KeepLast: 1})) }

// upkeep times what do does to a store that holds one new thread of so many steps.
func upkeep(do func(l *lab, s store, t saved)) workload {
	return func(l *lab, steps int) trial {
		return func(w *watch) {
			check(l.inLab(l.ctx, func(l *lab) {
				s := inMemory(l)
				t := l.save(graphs.NewTalkGraph(new(graphs.Talk), s, roomy, sealed), graphs.Chat{Turns: steps})
				w.time(func() { do(l, s, t) })
			}))
		}
	}
}

func keepLast(l *lab, _ store, t saved) {
	expect("the checkpoints dropped", must(t.Prune(l.ctx, runtime.Retention{KeepLast: 1})).Checkpoints, t.state.Turn)
}

func reseal(l *lab, s store, _ saved) {
	g := graphs.NewTalkGraph(new(graphs.Talk), s, runtime.WithKeys(newKey, oldKey))
	expect("the threads resealed", must(g.Reseal(l.ctx)), 1)
}

func deleting(l *lab, messages int) trial {
	g, initial := graphs.NewTalkGraph(new(graphs.Talk), onSQLite(l)), oneTurn(messages)
	return func(w *watch) {
		t := l.save(g, initial)
		w.time(func() { remove(l, g, t.id) })
		_, err := g.Get(l.ctx, t.id)
		expect("that the thread is gone", errors.Is(err, runtime.ErrNoThread), true)
	}
}

func deletingFinished(l *lab, threads int) trial {
	g := graphs.NewTalkGraph(new(graphs.Talk), onSQLite(l))
	return func(w *watch) {
		inParallel(64, threads, func(int) { l.save(g, graphs.Chat{Turns: 1}) })
		w.time(func() {
			expect("the threads deleted", must(g.Prune(l.ctx, runtime.Retention{DeleteFinished: true})).Deleted, threads)
		})
	}
}

func opening(l *lab, _ int) trial {
	path := l.tempFile()
	check(must(sqlite.Open(l.ctx, path)).Close())
	return repeating(1, 1, func() { check(must(sqlite.OpenExisting(l.ctx, path)).Close()) })
}

func constructing(l *lab, _ int) trial {
	s := inMemory(l)
	return repeating(1, 1, func() { expect("the name", graphs.NewChainGraph(new(graphs.Chain), s).Name(), "graphs.Chain") })
}
