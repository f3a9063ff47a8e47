package main

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/runtime"
)

// neverFull is the limit of a gate, or a DBOS queue, that has room for every thread.
const neverFull = 1000

var gates = section{
	name:    "gates",
	columns: []string{"case", "figure", "target", "result"},
	rows: func() (rows []row) {
		for _, db := range []struct {
			name string
			kind pairKind
		}{{"SQLite", sqlitePair}, {"Postgres", postgresPair}} {
			rows = append(rows,
				keepingBusy("a full gate of 20, calls of 200 ms, "+db.name, db.kind, 200*time.Millisecond, 0.9),
				keepingBusy("a full gate of 20, calls of 20 ms, "+db.name, db.kind, 20*time.Millisecond, 0),
				handingOver("a permit passes to the other process, "+db.name, db.kind))
		}
		return append(rows, row{"100,000 threads at a gate, SQLite", parkedThreads})
	},
}

// A pairKind opens one empty database twice. The two stores share nothing else, as those of two processes would not.
type pairKind func(*lab) [2]checkpoint.Store

func sqlitePair(l *lab) [2]checkpoint.Store {
	path := l.tempFile()
	return [2]checkpoint.Store{l.openSQLite(path).Store, l.openSQLite(path).Store}
}

func postgresPair(l *lab) (pair [2]checkpoint.Store) {
	db := l.newDatabase()
	for i := range pair {
		s := must(postgres.Open(l.ctx, db.url))
		l.closeLater(s.Close)
		pair[i] = s
	}
	return pair
}

// A provider is what is behind a gate. It notes when each call began and ended.
type provider struct {
	length time.Duration
	// open, unless it is nil, holds calls up until it is closed.
	open chan struct{}
	left sync.WaitGroup

	mu           sync.Mutex
	began, ended []time.Time
}

func (p *provider) call(ctx context.Context) {
	note := func(times *[]time.Time) {
		p.mu.Lock()
		defer p.mu.Unlock()
		*times = append(*times, time.Now())
	}
	note(&p.began)
	if p.open != nil {
		select {
		case <-p.open:
		case <-ctx.Done():
		}
	}
	time.Sleep(p.length)
	note(&p.ended)
	p.left.Done()
}

// await returns once all calls have ended, and checks that no more than limit ran at once.
func (p *provider) await(limit int) {
	p.left.Wait()
	for i, began := range p.began[min(limit, len(p.began)):] {
		expect("that a call began within the limit", began.Before(p.ended[i]), false)
	}
}

// detach starts threads that each make a call, with their tenants in rotation.
func (p *provider) detach(l *lab, g *runtime.Graph[graphs.Count], threads int, tenants ...string) {
	p.left.Add(threads)
	inParallel(64, threads, func(i int) {
		must(g.Run(l.ctx, l.id(), graphs.Count{}, runtime.Detach(), runtime.WithTenant(tenants[i%len(tenants)])))
	})
}

// twoServers has each of a pair of stores serve a graph and a tenant of its own, with so many threads at one gate.
func twoServers(l *lab, kind pairKind, p *provider, limit, threads int) {
	pair, caller := kind(l), graphs.Caller{Gate: runtime.Gate{Name: "model", Concurrent: limit}, Call: p.call}
	both := []*runtime.Graph[graphs.Count]{graphs.NewCallerGraph(&caller, pair[0]), graphs.NewRivalGraph((*graphs.Rival)(&caller), pair[1])}
	for _, g := range both {
		p.detach(l, g, threads/2, g.Name())
	}
	for _, g := range both {
		serve(l, g)
	}
	p.await(limit)
}

// keepingBusy measures a gate's use from its first call until its last has begun, while the backlog first comes to it too.
func keepingBusy(name string, kind pairKind, length time.Duration, target float64) row {
	return row{name, func(l *lab, t *table) {
		limit, p := l.size(20), &provider{length: length}
		twoServers(l, kind, p, limit, 2*l.size(500))
		first, last := p.began[0], p.began[len(p.began)-1]
		var busy time.Duration
		for i, began := range p.began {
			busy += min(p.ended[i].Sub(began), last.Sub(began))
		}
		share := float64(busy) / float64(limit) / float64(last.Sub(first))
		var v verdict
		if target > 0 {
			v.require(fmt.Sprintf("≥ %.0f%%", 100*target), share >= target)
		}
		t.add(name, fmt.Sprintf("%.1f%% busy", 100*share), v.target(), v.result())
	}}
}

// handingOver times the gaps at a gate of one, where two tenants, and so two stores, take turns.
func handingOver(name string, kind pairKind) row {
	return row{name, func(l *lab, t *table) {
		p := &provider{length: 7 * time.Millisecond}
		twoServers(l, kind, p, 1, 2*l.size(200))
		var gaps []float64
		for i, began := range p.began[1:] {
			gaps = append(gaps, float64(began.Sub(p.ended[i])))
		}
		var v verdict
		v.require("≤ 100 ms", slices.Max(gaps) <= float64(100*time.Millisecond))
		t.add(name, "median "+duration(median(gaps))+"; longest "+duration(slices.Max(gaps)), v.target(), v.result())
	}}
}

// awaitParked returns once a served graph has nothing to start, and holds only so many threads.
func awaitParked(l *lab, s store, g *runtime.Graph[graphs.Count], held int) {
	for ; ; time.Sleep(time.Millisecond) {
		due := must(s.Due(l.ctx, []string{g.Name()}, time.Now(), 1)).Due
		if len(due) == 0 && len(must(g.List(l.ctx, checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Running}})).Heads) == held {
			return
		}
	}
}

// parkedThreads measures what a serving process keeps for threads at a gate, and how many of them one permit wakes.
func parkedThreads(l *lab, t *table) {
	const slackPerThread = 16
	var runs atomic.Int64
	s, p := onSQLite(l), &provider{open: make(chan struct{})}
	g := graphs.NewCallerGraph(&graphs.Caller{Gate: runtime.Gate{Name: "model", Concurrent: 1}, Call: p.call}, s.Store,
		runtime.WithLimits(runtime.Limits{MaxRecords: 1}), runtime.WithObserver(func(e runtime.Event) {
			if e.Kind == runtime.EventRunStart {
				runs.Add(1)
			}
		}))
	serve(l, g)
	park := func(threads int) (heap float64, goroutines int) {
		p.detach(l, g, threads, "")
		awaitParked(l, s, g, 1)
		return settledHeap(), goruntime.NumGoroutine()
	}
	heap, goroutines := park(l.size(1000))
	began := time.Now()
	moreHeap, moreGoroutines := park(l.size(99_000))
	took, before := time.Since(began), runs.Load()
	p.open <- struct{}{}
	time.Sleep(time.Duration(l.size(2000)) * time.Millisecond)
	woken := runs.Load() - before

	var v verdict
	v.require("no goroutine", moreGoroutines-goroutines < 10) // the store's and the server's come and go
	v.require("no memory", moreHeap-heap < slackPerThread*99_000)
	v.require("one woken", woken == 1)
	t.add("100,000 threads at a gate, SQLite", fmt.Sprintf("beside 1,000: live heap %s → %s; goroutines %d → %d; started and parked in %s; a freed permit woke %d",
		byteSize(heap), byteSize(moreHeap), goroutines, moreGoroutines, duration(float64(took)), woken), v.target(), v.result())
}

// passingGate times n threads that all come to wait at a gate, and then pass it. manyTenants gives each two a tenant.
func passingGate(kind storeKind, manyTenants bool) workload {
	return func(l *lab, n int) trial {
		limit, tenants := l.size(8), []string{""}
		for i := 1; manyTenants && i < n/2; i++ {
			tenants = append(tenants, strconv.Itoa(i))
		}
		return func(w *watch) {
			s, p := kind(l), &provider{open: make(chan struct{})}
			g := graphs.NewCallerGraph(&graphs.Caller{Gate: runtime.Gate{Name: "model", Concurrent: limit}, Call: p.call}, s.Store)
			stop := serve(l, g)
			w.timeStoring(s, func() {
				p.detach(l, g, n, tenants...)
				awaitParked(l, s, g, min(limit, n))
				close(p.open)
				p.await(limit)
			})
			check(stop())
		}
	}
}

func (m matchup) gatedChain(l *lab) field {
	f := m.field(l, nil, func(e engine) trial { return repeating(1, graphs.Nodes, e.gated()) })
	return m.withFloor(l, f, `{"N":1}`)
}

func (m matchup) gatedCrowd(l *lab) field {
	threads := l.size(128)
	return m.field(l, nil, func(e engine) trial {
		chain := e.gated()
		return repeating(1, threads*graphs.Nodes, func() { inParallel(64, threads, func(int) { chain() }) })
	})
}
