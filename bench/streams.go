package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/runtime"
)

// A speech is the tokens of one thread. Its writer and its reader share it only to time and check them.
type speech struct {
	pause time.Duration

	mu     sync.Mutex
	sent   []time.Time
	delays []float64
}

func token(i int) string { return " w" + strconv.Itoa(i) }

func (s *speech) speak(write func(token string)) {
	for i := range s.sent {
		time.Sleep(s.pause)
		s.mu.Lock()
		s.sent[i] = time.Now()
		s.mu.Unlock()
		write(token(i))
	}
}

func (s *speech) hear(got string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := len(s.delays)
	expect("the token", got, token(i))
	s.delays = append(s.delays, float64(time.Since(s.sent[i])))
}

// A relay has a new thread give a speech to a reader that has connections of its own, as in another process.
type relay func(*speech)

func takelnRelay(l *lab) relay {
	url := l.newDatabase().url
	var speeches sync.Map
	open := func() *runtime.Graph[graphs.Count] {
		s := must(postgres.Open(l.ctx, url))
		l.closeLater(s.Close)
		return graphs.NewInboxGraph(&graphs.Inbox{Do: func(ctx context.Context) error {
			s, _ := speeches.LoadAndDelete(runtime.Info(ctx).ThreadID())
			s.(*speech).speak(func(token string) { runtime.Publish(ctx, runtime.Text(token)) })
			return nil
		}}, s)
	}
	writer, reader := open(), open()
	return func(s *speech) {
		id := l.id()
		speeches.Store(id, s)
		queued := must(writer.Run(l.ctx, id, graphs.Count{}, runtime.Detach()))
		inParallel(2, 2, func(side int) {
			if side == 0 {
				completed(writer.Resume(l.ctx, id))
			} else {
				readTurn(l, reader, id, queued.Cursor, s.hear)
			}
		})
	}
}

func readTurn(l *lab, g *runtime.Graph[graphs.Count], id, cursor string, hear func(token string)) {
	for e, err := range g.Stream(l.ctx, id, cursor) {
		if check(err); e.Kind == runtime.EventRunEnd {
			return
		}
		if e.Kind == runtime.EventEmit {
			hear(must(strconv.Unquote(string(e.JSON))))
		}
	}
}

// dbosRelay has DBOS tell other processes of new tokens once in each interval.
func dbosRelay(l *lab, interval time.Duration) relay {
	const key = "reply"
	url := l.newDatabase().url
	var speeches sync.Map
	// Writing from inside a step saves only the token, and not a step for each.
	speak := func(ctx dbos.Context, id string) (bool, error) {
		s, _ := speeches.LoadAndDelete(id)
		must(dbos.RunAsStep(ctx, func(step context.Context) (bool, error) {
			return true, try(func() {
				s.(*speech).speak(func(token string) { check(dbos.WriteStream(step.(dbos.Context), key, token)) })
			})
		}))
		return true, dbos.CloseStream(ctx, key)
	}
	writer := newDBOS(l, dbos.Config{DatabaseURL: url, NotificationCoalesceInterval: interval})
	dbos.RegisterWorkflow(writer, speak)
	check(dbos.Launch(writer))
	reader := newDBOS(l, dbos.Config{DatabaseURL: url})
	check(dbos.Launch(reader))
	return func(s *speech) {
		id := l.id()
		speeches.Store(id, s)
		run := must(dbos.RunWorkflow(writer, speak, id, dbos.WithWorkflowID(id)))
		for v := range must(dbos.ReadStreamAsync[string](reader, id, key)) {
			if check(v.Err); !v.Closed {
				s.hear(v.Value)
			}
		}
		must(run.GetResult())
	}
}

// delaysOf relays so many tokens, and returns how long each took to arrive.
func (r relay) delaysOf(tokens int, pause time.Duration) []float64 {
	s := &speech{pause: pause, sent: make([]time.Time, tokens)}
	r(s)
	expect("the number of tokens", len(s.delays), tokens)
	return s.delays
}

func tokenRows() []row {
	beside := func(work func(*lab, relay) trial) func(*lab) field {
		return func(l *lab) field {
			return field{ours: work(l, takelnRelay(l)), peers: []peer{
				{"DBOS", work(l, dbosRelay(l, 0))}, {"DBOS, notifying each ms", work(l, dbosRelay(l, time.Millisecond))},
			}}
		}
	}
	return []row{
		race("a token, 64 threads at once", goal{faster: 30}, beside(func(l *lab, r relay) trial {
			threads, tokens := l.size(64), l.size(200)
			return repeating(1, threads*tokens, func() { inParallel(threads, threads, func(int) { r.delaysOf(tokens, 0) }) })
		})),
		race("a token's delay, one every 10 ms", goal{slower: 2}, beside(func(l *lab, r relay) trial {
			return func(w *watch) {
				tokens := l.size(100)
				w.start()
				delay := median(r.delaysOf(tokens, 10*time.Millisecond))
				w.began = time.Now().Add(-time.Duration(delay) * time.Duration(tokens)) // the figure is the delay, not the time taken
				w.stop(tokens)
			}
		})),
	}
}

// publishing returns a graph whose node publishes n tokens.
func publishing(s store, n int) *runtime.Graph[graphs.Count] {
	return graphs.NewInboxGraph(&graphs.Inbox{Do: func(ctx context.Context) error {
		for i := range n {
			runtime.Publish(ctx, runtime.Text(token(i)))
		}
		return nil
	}}, s.Store)
}

// streaming times a thread that publishes n tokens, and a reader that then reads them.
func streaming(kind storeKind) workload {
	return func(l *lab, n int) trial {
		s := kind(l)
		g := publishing(s, n)
		return func(w *watch) {
			id, heard := l.id(), 0
			w.timeStoring(s, func() {
				completed(g.Run(l.ctx, id, graphs.Count{}))
				readTurn(l, g, id, "", func(string) { heard++ })
			})
			expect("the number of tokens", heard, n)
			remove(l, g, id)
		}
	}
}

// sending times n messages that are all queued, and then heard.
func sending(kind storeKind) workload {
	return func(l *lab, n int) trial {
		s := kind(l)
		g := publishing(s, 0)
		return func(w *watch) {
			id := l.id()
			w.timeStoring(s, func() {
				for i := range n {
					expect("the turn", must(g.Send(l.ctx, id, graphs.Note{Text: fmt.Sprint("note ", i)}, runtime.Detach())).Turn, i+1)
				}
				expect("the messages heard", completed(g.Wake(l.ctx, id)).N, n)
			})
			remove(l, g, id)
		}
	}
}

// afterTurns times a call on a chat that has had n turns of ten tokens.
func afterTurns(call func(*lab, *runtime.Graph[graphs.Count], string)) workload {
	return func(l *lab, n int) trial {
		g, id := publishing(onSQLite(l), 10), l.id()
		for range n {
			sendNote(l, g, id)
		}
		return func(w *watch) { w.time(func() { call(l, g, id) }) }
	}
}

func sendNote(l *lab, g *runtime.Graph[graphs.Count], id string) {
	completed(g.Send(l.ctx, id, graphs.Note{Text: "hello"}))
}

func conversationRows() []row {
	return []row{
		span("`Publish` and `Stream`, SQLite", 10, 100_000, "tokens", streaming(onSQLite)),
		span("`Send` a message and run its turn, SQLite", 1, 1000, "turns before", afterTurns(sendNote)),
		span("`Stream` the last turn, SQLite", 1, 1000, "turns before", afterTurns(func(l *lab, g *runtime.Graph[graphs.Count], id string) {
			heard := 0
			readTurn(l, g, id, "", func(string) { heard++ })
			expect("the number of tokens", heard, 10)
		})),
		span("`Wait` for a thread at rest, SQLite", 1, 1000, "turns before", afterTurns(func(l *lab, g *runtime.Graph[graphs.Count], id string) {
			completed(g.Wait(l.ctx, id))
		})),
	}
}
