package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

func tenantRows() (rows []row) {
	for _, s := range []struct {
		name string
		kind storeKind
	}{{"memory store", inMemory}, {"SQLite", onSQLite}, {"Postgres", onPostgres}} {
		rows = append(rows,
			tenfold("tenants whose threads are served, "+s.name, 200, linear, servingTenants(s.kind)),
			tenfold("queued threads of one tenant, "+s.name+": a sweep", 1000, flat, sweeping(s.kind, false, false)),
			tenfold("tenants with a queued thread, "+s.name+": a sweep", 1000, flat, sweeping(s.kind, true, false)),
			tenfold("tenants with a sleeping thread, "+s.name+": a sweep", 1000, flat, sweeping(s.kind, true, true)),
			tenfold("other tenants' threads, "+s.name+": `List` by tenant", 1000, flat, listingTenant(s.kind)),
			overtaking("`Serve` on "+s.name, s.kind, func(l *lab, _ store, g *runtime.Graph[graphs.Chat]) {
				serve(l, g, runtime.WithMaxThreads(1))
			}))
	}
	return append(rows, overtaking("a worker", onPostgres, func(l *lab, s store, g *runtime.Graph[graphs.Chat]) {
		w := worker.New(s.Store.(*postgres.Store), worker.Config{Queues: map[string]int{worker.DefaultQueue: 1}})
		worker.Register(w, g)
		ctx, stop := context.WithCancel(l.ctx)
		done := make(chan error, 1)
		go func() { done <- w.Run(ctx) }()
		l.closeLater(func() error {
			stop()
			return <-done
		})
	}))
}

// queue makes a detached thread of a tenant.
func queue(l *lab, g *runtime.Graph[graphs.Chat], tenant string) (id string) {
	id = tenant + "/" + l.id()
	must(g.Run(l.ctx, id, graphs.Chat{}, runtime.Detach(), runtime.WithTenant(tenant)))
	return id
}

// servingTenants times a server until it has finished two threads of each tenant.
func servingTenants(kind storeKind) workload {
	return func(l *lab, tenants int) trial {
		g := once(kind(l).Store, idle)
		return servingFrom(l, g, 2*tenants, func(i int) string { return queue(l, g, strconv.Itoa(i/2)) })
	}
}

// sweeping times the search for eight threads among two tenants' backlogs and n more threads,
// which are of one tenant or each of its own. Those sleep if asleep is set, and are otherwise queued.
func sweeping(kind storeKind, apart, asleep bool) workload {
	const room = 8
	return func(l *lab, n int) trial {
		s := kind(l).Store
		g := once(s, sleep(time.Hour))
		inParallel(64, 2*room, func(i int) { queue(l, g, []string{"a", "b"}[i%2]) })
		inParallel(64, n, func(i int) {
			tenant := "a"
			if apart {
				tenant = strconv.Itoa(i)
			}
			if asleep {
				stopped(runtime.Yielded, must(g.Run(l.ctx, l.id(), graphs.Chat{}, runtime.WithTenant(tenant))))
			} else {
				queue(l, g, tenant)
			}
		})
		r := checkpoint.Round{Graphs: []string{g.Name()}, Now: time.Now(), Limit: room}
		return repeating(1, 1, func() {
			agenda, cursor, err := s.(checkpoint.Sharer).DueInTurn(l.ctx, r)
			check(err)
			expect("the threads found", len(agenda.Due), room)
			r.Cursor = cursor
		})
	}
}

func listingTenant(kind storeKind) workload {
	return func(l *lab, others int) trial {
		g := once(kind(l).Store, idle)
		queue(l, g, "small")
		inParallel(64, others, func(int) { queue(l, g, "big") })
		return repeating(1, 1, func() {
			expect("the threads listed", len(must(g.List(l.ctx, checkpoint.Query{Tenant: "small"})).Heads), 1)
		})
	}
}

// overtaking counts how many threads of a backlog start between the queueing of another tenant's
// thread and its start. There is one place, which each thread keeps for as long as a quick call to a model.
func overtaking(who string, kind storeKind, run func(*lab, store, *runtime.Graph[graphs.Chat])) row {
	const backlog, newcomers, stay = 10_000, 5, 200 * time.Millisecond
	name := "a new tenant behind a backlog, " + who
	return row{name, func(l *lab, t *table) {
		s := kind(l)
		var starts atomic.Int64
		began, arrived := make(chan struct{}, 1), make(chan int64, 1)
		g := once(s.Store, func(ctx context.Context) error {
			if !strings.HasPrefix(runtime.Info(ctx).ThreadID(), "big/") {
				arrived <- starts.Load()
				return nil
			}
			if starts.Add(1) == 1 {
				began <- struct{}{}
			}
			time.Sleep(stay)
			return nil
		})
		inParallel(64, l.size(backlog), func(int) { queue(l, g, "big") })
		run(l, s, g)
		receive(l, began) // a worker has then given few of the backlog their jobs

		var most int64
		for i := range l.size(newcomers) {
			queue(l, g, strconv.Itoa(i))
			before := starts.Load()
			most = max(most, receive(l, arrived)-before)
			time.Sleep(stay / 4) // for the backlog to take the place again
		}
		var v verdict
		v.require("the next free place", most == 0)
		t.add(name, thousands(backlog), fmt.Sprintf("at most %d start before it", most), "", "", v.target(), v.result())
	}}
}

func receive[T any](l *lab, c <-chan T) (v T) {
	select {
	case v = <-c:
	case <-l.ctx.Done():
		check(context.Cause(l.ctx))
	}
	return v
}
