package main

import (
	"context"
	"fmt"
	goruntime "runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/takeln/takeln/runtime"
)

const (
	growthRound = 50 * time.Millisecond
	memoryCap   = 512_000_000
	planWidth   = 50

	// At ten times the size, a cost may be so many times as high.
	linear  = 12
	flat    = 2
	anyCost = 0
)

var growth = section{
	name:    "growth",
	columns: []string{"what grows", "size", "time", "allocated", "stored", "target", "result"},
	rows: func() []row {
		long := threadKind(longThread)
		rows := []row{
			tenfold("steps of a thread, memory store", 1000, linear, runningSteps(inMemory)),
			tenfold("steps of a thread, SQLite", 200, linear, runningSteps(onSQLite)),
			tenfold("steps that each add a message, memory store", 200, anyCost, runningChat),
			tenfold("steps before a `Get`, SQLite", 1000, linear, long.call(get)),
			tenfold("steps in a `History`, SQLite", 1000, linear, long.call(history)),
			tenfold("items of an `each` node, memory store", 1000, linear, runningItems(inMemory)),
			tenfold("items of an `each` node, SQLite", 1000, linear, runningItems(onSQLite)),
			tenfold("tasks of a plan 50 wide, memory store", 1000, linear, runningPlan(inMemory, planWidth)),
			tenfold("tasks of a plan 50 wide, SQLite", 1000, linear, runningPlan(onSQLite, planWidth)),
			tenfold("tasks of a plan 1 wide, memory store", 1000, linear, runningPlan(inMemory, 1)),
			tenfold("subgraph calls of a node, memory store", 200, linear, inNode(callSubgraph)),
			tenfold("steps of one node, memory store", 1000, linear, callingSteps(inMemory, false)),
			tenfold("steps of one node, SQLite", 1000, linear, callingSteps(onSQLite, false)),
			tenfold("steps of one node that asks after each, SQLite", 100, anyCost, askingAfterEachStep),
			tenfold("questions opened at once, memory store", 100, linear, surveying(inMemory, false)),
			tenfold("signals queued to waiting items, memory store", 1000, linear, queueing.items(inMemory)),
			tenfold("signals queued to waiting items, SQLite", 1000, linear, queueing.items(onSQLite)),
			tenfold("items woken one by one under `Serve`, memory store", 1000, linear, served.items(inMemory)),
			tenfold("items woken one by one under `Serve`, SQLite", 1000, linear, served.items(onSQLite)),
			tenfold("items woken one by one by `Wake`, SQLite", 1000, linear, woken.items(onSQLite)),
			tenfold("items answered one by one, SQLite", 200, linear, answering.items(onSQLite)),
			tenfold("published events of a thread, memory store", 10_000, linear, streaming(inMemory)),
			tenfold("published events of a thread, SQLite", 10_000, linear, streaming(onSQLite)),
			tenfold("queued messages, memory store", 100, linear, sending(inMemory)),
			tenfold("queued messages, SQLite", 100, linear, sending(onSQLite)),
			tenfold("threads that wait at a gate and pass it, memory store", 1000, linear, passingGate(inMemory, false)),
			tenfold("threads that wait at a gate and pass it, SQLite", 300, linear, passingGate(onSQLite, false)),
			tenfold("the same with a tenant for each two, SQLite", 300, linear, passingGate(onSQLite, true)),
			tenfold("messages in a loaded state, SQLite", 500, linear, largeThread(onSQLite).call(get)),
			tenfold("messages in which no change is found", 1000, linear, findingNoChange),
			tenfold("nodes of a generated package", 200, linear, generating(manyNodes)),
			tenfold("fields of a generated package", 50, linear, generating(manyFields)),
			{"waiting threads, SQLite", waitingThreads},
		}
		for _, s := range []struct {
			name string
			kind storeKind
		}{{"SQLite", onSQLite}, {"Postgres", onPostgres}, {"memory store", inMemory}} {
			for _, p := range probes {
				rows = append(rows, tenfold("finished threads, "+s.name+": "+p.name, 2000, flat, p.in(s.name, s.kind)))
			}
		}
		return append(rows, tenantRows()...)
	},
}

func tenfold(name string, usual int, limit float64, work workload) row {
	return row{name, func(l *lab, t *table) {
		l.capMemory()
		a, b := l.atSizes(growthRound, work, usual, 10*usual)
		if limit == flat {
			a.stored, b.stored = 0, 0 // less than a page, so the database's size does not show it
		}
		var target, result string
		if limit != anyCost {
			var v verdict
			v.require("time", b.nanos <= limit*a.nanos)
			v.require("memory", b.memory <= limit*max(a.memory, 1))
			v.require("storage", b.stored <= limit*a.stored)
			target, result = "≤ "+times(limit), v.result()
		}
		t.add(name, thousands(usual)+" → "+thousands(10*usual), change(duration, a.nanos, b.nanos),
			change(byteSize, a.memory, b.memory), change(byteSize, a.stored, b.stored), target, result)
	}}
}

func change(format func(float64) string, from, to float64) string {
	if from < 1 && to < 1 {
		return ""
	}
	return fmt.Sprintf("%s → %s (%s)", format(from), format(to), times(to/from))
}

// capMemory has the collector keep the process under memoryCap, and fails the row if it cannot.
func (l *lab) capMemory() {
	previous := debug.SetMemoryLimit(memoryCap)
	ctx, cancel := context.WithCancelCause(l.ctx)
	l.ctx = ctx
	l.cleanup(func() {
		cancel(nil)
		debug.SetMemoryLimit(previous)
	})
	goruntime.GC() // or the last row's heap would count
	go every(ctx, 20*time.Millisecond, func() {
		if live := liveHeap(); live > memoryCap {
			cancel(fmt.Errorf("%s of live memory is over the cap of %s", byteSize(live), byteSize(memoryCap)))
		}
	})
}

func every(ctx context.Context, d time.Duration, do func()) {
	for tick := time.Tick(d); ; {
		select {
		case <-tick:
			do()
		case <-ctx.Done():
			return
		}
	}
}

// liveHeap returns what the last collection found in use.
func liveHeap() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// settledHeap collects twice, since pools keep their contents through one collection.
func settledHeap() float64 {
	goruntime.GC()
	goruntime.GC()
	return liveHeap()
}

// waitingThreads measures what a serving process keeps for threads that ask, await or sleep.
func waitingThreads(l *lab, t *table) {
	// Less than any object that could stand for a thread.
	const slackPerThread = 16
	l.capMemory()
	s := onSQLite(l)
	waits := []func(context.Context) error{ask, await, sleep(time.Hour)}
	g := once(s, func(ctx context.Context) error {
		id := runtime.Info(ctx).ThreadID()
		return waits[int(id[0])%len(waits)](ctx)
	}, runtime.WithLimits(runtime.Limits{MaxRecords: 1}))
	serve(l, g)

	type holdings struct{ nanos, heap, stored, goroutines float64 }
	var held holdings
	empty := s.size()
	park := func(threads int) holdings {
		began := time.Now()
		inParallel(64, threads, func(int) { stopped(runtime.Yielded, must(g.Run(l.ctx, l.id(), oneTurn(1)))) })
		held.nanos += float64(time.Since(began))
		held.stored = float64(s.size() - empty)
		held.heap, held.goroutines = settledHeap(), float64(goruntime.NumGoroutine())
		return held
	}
	a, b := park(l.size(1000)), park(l.size(9000))

	var v verdict
	v.require("no goroutine", b.goroutines-a.goroutines < 10) // the store's and the server's come and go
	v.require("no memory", b.heap-a.heap < slackPerThread*9000)
	t.add("waiting threads, SQLite", "1,000 → 10,000", change(duration, a.nanos, b.nanos),
		fmt.Sprintf("live heap %s → %s; goroutines %v → %v", byteSize(a.heap), byteSize(b.heap), a.goroutines, b.goroutines),
		change(byteSize, a.stored, b.stored), v.target(), v.result())
}
