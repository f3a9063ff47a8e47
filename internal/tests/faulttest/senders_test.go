//go:build cgo && linux

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

func TestSendersShareThreads(t *testing.T) {
	for name, newAddress := range map[string]func(*testing.T) string{
		"SQLite":    newFile,
		"Postgres":  newDatabase,
		"PgBouncer": func(t *testing.T) string { return pgtest.Bouncer(t, pgtest.URL(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shareThreads(t, newAddress(t))
		})
	}
}

// shareThreads has each sender repeat a message until it is acknowledged, while processes are killed.
func shareThreads(t *testing.T, address string) {
	const senders, desks, leastKills = 20, 3, 4
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	store := mustOpen(t, address)
	f := newFleet(t, [processes]string{address, address, address})
	disband := sync.OnceFunc(f.disband)
	defer disband()

	var sent, orphaned, interrupts atomic.Int64
	send := func(ctx context.Context, o order) reply {
		r := f.send(ctx, o)
		if r.Order == 0 {
			orphaned.Add(1)
		}
		return r
	}
	var sending, killing sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			r := rand.New(rand.NewPCG(*seed, uint64(i)))
			for n := 0; ctx.Err() == nil && (sent.Load() < int64(*leastMessages) || f.ledger.count(killed) < leastKills); n++ {
				s := script{initial: Job{Name: fmt.Sprint("desk-", r.IntN(desks))}, rivals: r.IntN(4) == 0}
				o := order{Verb: post, Request: fmt.Sprint(i, "/", n), Detach: r.IntN(3) > 0, Interrupts: r.IntN(8) == 0}
				if r.IntN(5) == 0 {
					o.Request += spoiled
				}
				if o.Interrupts {
					interrupts.Add(1)
				}
				s.insist(ctx, send, o)
				if r.IntN(8) == 0 { // as if the acknowledgement had been lost
					s.insist(ctx, send, o)
				}
				sent.Add(1)
			}
		})
	}
	stormy, calm := context.WithCancel(ctx)
	killing.Go(func() {
		for stormy.Err() == nil {
			for due := sent.Load() + 10 + rand.Int64N(30); sent.Load() < due; {
				if !pause(stormy, time.Millisecond) {
					return
				}
			}
			f.replace(stormy, rand.IntN(processes))
		}
	})
	sending.Wait()
	calm()
	killing.Wait()

	var dossiers []*dossier
	for i := range desks {
		d := &dossier{initial: Job{Name: fmt.Sprint("desk-", i)}}
		var err error
		d.result, err = graphOf("desk", store, Recorder{}).Wait(ctx, d.initial.Name)
		if err != nil && !errors.Is(err, d.result.Err) {
			t.Errorf("%s is %s with %d pending: %v", d.initial.Name, d.result.Status, d.result.Pending, err)
		}
		if d.result.Status == runtime.Cancelled {
			t.Errorf("the last turn of %s was cancelled", d.initial.Name)
		}
		dossiers = append(dossiers, d)
	}
	disband()
	for _, d := range append(dossiers, &dossier{}) { // what concerns no thread has the empty name
		d.events = f.ledger.of(d.initial.Name)
		c := checker{dossier: d, asked: map[string]int{}, held: map[string]int{}}
		c.read()
		c.checkMessages()
		if err := errors.Join(c.findings...); err != nil {
			t.Error(err)
		}
	}
	t.Logf("%d messages, %d of them interrupts, in %d calls of Send; %d kills left %d orders unanswered",
		sent.Load(), interrupts.Load(), f.ledger.count(posting), f.ledger.count(killed), orphaned.Load())
}
