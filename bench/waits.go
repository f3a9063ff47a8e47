package main

import (
	"context"
	"sync"
	"time"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/runtime"
)

var yes = graphs.Approval{OK: true}

func ask(ctx context.Context) error {
	_, err := runtime.Ask[graphs.Approval](ctx, "approve", "Go on?")
	return err
}

func await(ctx context.Context) error {
	_, err := runtime.Await[graphs.Approval](ctx, "approved")
	return err
}

func yield(ctx context.Context) error {
	if runtime.Info(ctx).ResumedInput() != nil {
		return nil
	}
	return runtime.Yield(runtime.YieldRequest{Key: "approve", Message: "Go on?", Schema: []byte(`{"type":"object"}`)})
}

func sleep(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error { return runtime.Sleep(ctx, "nap", d) }
}

func idle(context.Context) error { return nil }

// stopped returns the result of a call that must leave its thread with the given status.
func stopped[S any](status runtime.Status, res runtime.Result[S]) runtime.Result[S] {
	expect("the status", res.Status, status)
	return res
}

// A waiter is a thread that has stopped short of its end.
type waiter struct {
	*runtime.Graph[graphs.Chat]
	ctx       context.Context
	id        string
	questions []runtime.Question
}

// A wait is one way for a thread to stop, and a call that then acts on it.
type wait struct {
	node          func(context.Context) error
	options       []runtime.Option
	before, after runtime.Status
	act           func(waiter)
}

// acting times the call alone, on SQLite, on a state of so many messages.
func (c wait) acting(l *lab, messages int) trial {
	g, initial := once(onSQLite(l), c.node), oneTurn(messages)
	return func(w *watch) {
		id := l.id()
		res := stopped(c.before, must(g.Run(l.ctx, id, initial, c.options...)))
		w.time(func() { c.act(waiter{g, l.ctx, id, res.Questions}) })
		stopped(c.after, must(g.Get(l.ctx, id)))
		remove(l, g, id)
	}
}

func (t waiter) answer() { completed(t.ResumeWithInput(t.ctx, t.id, t.questions[0].ID, yes)) }
func (t waiter) resume() { must(t.Resume(t.ctx, t.id)) }
func (t waiter) wake()   { completed(t.Wake(t.ctx, t.id)) }
func (t waiter) cancel() { check(t.Cancel(t.ctx, t.id)) }

func (t waiter) signal() {
	check(t.Signal(t.ctx, t.id, "approved", yes))
	t.resume()
}

var (
	answered = wait{ask, nil, runtime.Yielded, runtime.Complete, waiter.answer}
	untyped  = wait{yield, nil, runtime.Yielded, runtime.Complete, waiter.answer}
	signaled = wait{await, nil, runtime.Yielded, runtime.Complete, waiter.signal}
	asleep   = wait{sleep(time.Hour), nil, runtime.Yielded, runtime.Yielded, waiter.resume}
	dropped  = wait{ask, nil, runtime.Yielded, runtime.Cancelled, waiter.cancel}
	detached = wait{idle, []runtime.Option{runtime.Detach()}, runtime.Queued, runtime.Complete, waiter.wake}
	paused   = wait{
		idle, []runtime.Option{runtime.WithInterruptBefore(graphs.OnceNodeAct)},
		runtime.Interrupted, runtime.Complete, waiter.resume,
	}
)

// signalling times the last of n signals that nobody reads.
func signalling(l *lab, n int) trial {
	g := once(inMemory(l), ask)
	return func(w *watch) {
		id := l.id()
		stopped(runtime.Yielded, must(g.Run(l.ctx, id, graphs.Chat{})))
		for range n - 1 {
			check(g.Signal(l.ctx, id, "news", yes))
		}
		w.time(func() { check(g.Signal(l.ctx, id, "news", yes)) })
		remove(l, g, id)
	}
}

// surveying opens n questions in one thread and answers one. It times the one or the other.
func surveying(kind storeKind, timeAnswer bool) workload {
	return func(l *lab, n int) trial {
		s := kind(l)
		g, initial := graphs.NewSurveyGraph(new(graphs.Survey), s), tasks(n, n)
		return func(w *watch) {
			asking, answering := w, new(watch)
			if timeAnswer {
				asking, answering = answering, asking
			}
			id := l.id()
			var open []runtime.Question
			asking.timeStoring(s, func() { open = must(g.Run(l.ctx, id, initial)).Questions })
			expect("the number of questions", len(open), n)
			answering.time(func() { open = must(g.ResumeWithInput(l.ctx, id, open[n/2].ID, yes)).Questions })
			expect("the number of questions left", len(open), n-1)
			remove(l, g, id)
		}
	}
}

// A waking is a way to end the waits of a thread's items, one after another.
type waking uint8

const (
	// queueing only sends each item's signal.
	queueing waking = iota
	// served has Serve run each item before the next signal is sent, and woken has Wake.
	served
	woken
	// answering answers each item's question.
	answering
)

// items times all n of them.
func (how waking) items(kind storeKind) workload {
	return func(l *lab, n int) trial {
		s, initial := kind(l), tasks(n, n)
		g := graphs.NewHooksGraph(new(graphs.Hooks), s)
		if how == answering {
			g = graphs.NewSurveyGraph(new(graphs.Survey), s)
		}
		ran := make(chan struct{}, 1)
		if how == served {
			serve(l, g, runtime.WithObserver(func(e runtime.Event) {
				if e.Kind == runtime.EventNodeEnd {
					ran <- struct{}{}
				}
			}))
		}
		return func(w *watch) {
			id := l.id()
			open := stopped(runtime.Yielded, must(g.Run(l.ctx, id, initial))).Questions
			w.timeStoring(s, func() {
				for i, task := range initial.Tasks {
					if how == answering {
						must(g.ResumeWithInput(l.ctx, id, open[i].ID, yes))
						continue
					}
					switch check(g.Signal(l.ctx, id, task.ID, yes)); how {
					case served:
						<-ran
					case woken:
						must(g.Wake(l.ctx, id))
					}
				}
			})
			expect("the number of results", len(completed(g.Resume(l.ctx, id)).Results), n)
			remove(l, g, id)
		}
	}
}

// serve serves g until the function that it returns is called, or else until the row ends.
func serve[S any](l *lab, g *runtime.Graph[S], opts ...runtime.Option) (stop func() error) {
	ctx, cancel := context.WithCancel(l.ctx)
	done := make(chan error, 1)
	go func() { done <- g.Serve(ctx, opts...) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	l.closeLater(stop)
	return stop
}

// serving times a server from its start until it has finished so many detached threads.
func serving(l *lab, g *runtime.Graph[graphs.Chat], threads int) trial {
	return servingFrom(l, g, threads, func(int) string {
		id := l.id()
		must(g.Run(l.ctx, id, graphs.Chat{Turns: 1}, runtime.Detach()))
		return id
	})
}

// servingFrom is serving for the threads that detach makes.
func servingFrom(l *lab, g *runtime.Graph[graphs.Chat], threads int, detach func(i int) (id string)) trial {
	return func(w *watch) {
		ids := make([]string, threads)
		inParallel(64, threads, func(i int) { ids[i] = detach(i) })
		ended := make(chan runtime.Status, threads)
		w.start()
		stop := serve(l, g, runtime.WithObserver(func(e runtime.Event) {
			if e.Kind == runtime.EventRunEnd {
				ended <- e.Status
			}
		}))
		for range threads {
			select {
			case status := <-ended:
				expect("the status", status, runtime.Complete)
			case <-l.ctx.Done():
				check(context.Cause(l.ctx))
			}
		}
		w.stop(1)
		check(stop())
		inParallel(64, threads, func(i int) { remove(l, g, ids[i]) })
	}
}

func servingMany(l *lab, threads int) trial { return serving(l, once(onSQLite(l), idle), threads) }
