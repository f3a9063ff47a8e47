package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// A crowd is a store that holds one paused thread, and many finished ones with different topics.
type crowd struct {
	store  store
	sample saved
}

// A probe is a call that should not slow down as a store fills.
type probe struct {
	name    string
	prepare func(*lab, crowd) trial
}

var probes = []probe{
	{"`Get`", func(l *lab, c crowd) trial { return get(l, c.sample) }},
	{"`Run`", func(l *lab, c crowd) trial { return running(l, c.store, c.sample.Graph, oneTurn(0), tookAllTurns) }},
	{"`List` a page", listing(checkpoint.Query{Limit: 2}, 2)},
	{"`List` by status", listing(checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Interrupted}}, 1)},
	{"`List` by index field", listing(checkpoint.Query{Index: map[string]string{"topic": "1"}}, 1)},
	{"`Serve` one due thread", func(l *lab, c crowd) trial { return serving(l, c.sample.Graph, 1) }},
	{"`Prune` when none is old enough", func(l *lab, c crowd) trial {
		return repeating(1, 1, func() {
			pruned := must(c.sample.Prune(l.ctx, runtime.Retention{DeleteFinished: true, OlderThan: 24 * time.Hour}))
			expect("the threads deleted", pruned.Deleted, 0)
		})
	}},
}

func listing(q checkpoint.Query, want int) func(*lab, crowd) trial {
	return func(l *lab, c crowd) trial {
		return repeating(1, 1, func() { expect("the threads listed", len(must(c.sample.List(l.ctx, q)).Heads), want) })
	}
}

// in makes a workload of the probe. Probes with the same store name share their crowds.
func (p probe) in(name string, kind storeKind) workload {
	return func(l *lab, threads int) trial {
		return p.prepare(l, fixture(l, fmt.Sprint(name, " with ", threads), func(l *lab) crowd {
			s := kind(l)
			g := graphs.NewTalkGraph(new(graphs.Talk), s)
			pause := runtime.WithInterruptBefore(graphs.TalkNodeSpeak)
			stopped(runtime.Interrupted, must(g.Run(l.ctx, l.id(), graphs.Chat{}, pause)))
			sample := l.save(g, oneTurn(0))
			inParallel(256, threads-1, func(i int) { l.save(g, graphs.Chat{Topic: strconv.Itoa(i), Turns: 1}) })
			if !l.tiny {
				// List looks two seconds back for threads that have changed, and a store finds those by periods of eight.
				time.Sleep(11 * time.Second)
			}
			return crowd{s, sample}
		}))
	}
}
