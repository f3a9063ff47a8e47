//go:build cgo && linux

package faulttest

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

var (
	leastFaults   = flag.Int("faults", 0, "go on until each database has had this many faults")
	leastThreads  = flag.Int("threads", 100, "run at least this many threads on each database")
	leastMessages = flag.Int("messages", 100, "have the senders that share threads send at least this many messages")
	seed          = flag.Uint64("seed", 1, "seed of the threads' scripts and of the faults")
)

// clients is how many threads are under way at once.
const clients = 48

func TestMain(m *testing.M) {
	if name := os.Getenv(nameVariable); name != "" {
		slog.SetLogLoggerLevel(slog.LevelError) // outages are warned of, and any other output fails the test
		work(name, os.Getenv(storeVariable))
		return
	}
	pgtest.Main(m)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, address string) closingStore {
	t.Helper()
	store, err := open(t.Context(), address)
	ok(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func TestFaultsOnSQLite(t *testing.T) {
	path := newFile(t)
	f := newFleet(t, [processes]string{path, path, path})
	scripts := f.endure(sqliteFaults(f, path))
	f.judge(path, scripts, true)
}

func TestFaultsOnPostgres(t *testing.T) {
	server := pgtest.New(t)
	ok(t, mustOpen(t, server.URL()).Close())
	ok(t, pgtest.Exec(server.URL(), fullDisk))
	var proxies [processes]*pgtest.Proxy
	var urls [processes]string
	for place := range processes {
		proxies[place] = pgtest.NewProxy(t, server.URL())
		urls[place] = proxies[place].URL()
	}
	f := newFleet(t, urls)
	scripts := f.endure(postgresFaults(t, f, server, proxies))
	f.judge(server.URL(), scripts, false)
}

// endure plays scripts among the faults until there have been enough of both, and
// every kind of fault. It then lets the last threads finish, and ends the processes.
func (f *fleet) endure(faults []*fault) (scripts []script) {
	t, began := f.t, time.Now()
	defer f.disband()
	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	stormy, calm := context.WithCancel(ctx)
	defer calm()

	readers := mustOpen(t, f.addresses[0])
	defer readers.Close()

	var running sync.WaitGroup
	for i, k := range faults {
		running.Go(func() { k.recur(stormy, rand.New(rand.NewPCG(^*seed, uint64(i))), f.ledger) })
	}
	enough := func() bool {
		total := 0
		for _, k := range faults {
			total += k.count()
		}
		kills := f.ledger.struck(killed)
		return len(scripts) >= *leastThreads && total >= *leastFaults && f.ledger.count(balked) > 0 && f.ledger.count(cancelled) > 0 &&
			slices.Min(kills[:]) > 0 && !slices.ContainsFunc(faults, func(k *fault) bool { return k.count() == 0 })
	}
	for busy := make(chan struct{}, clients); !enough() && !t.Failed(); {
		busy <- struct{}{}
		s := newScript(*seed, len(scripts))
		scripts = append(scripts, s)
		running.Go(func() {
			defer func() { <-busy }()
			streamed, err := s.perform(ctx, f.send, f.ledger, readers)
			f.streams.Store(s.initial.Name, streamed)
			if err != nil && ctx.Err() == nil {
				t.Error(err)
				abort()
			}
		})
	}
	calm()
	running.Wait()

	var counts []string
	for _, k := range faults {
		counts = append(counts, fmt.Sprint(k.name, " ", k.count()))
	}
	t.Logf("seed %d, %d threads in %v; faults: %s", *seed, len(scripts), time.Since(began).Round(time.Second), strings.Join(counts, ", "))
	t.Logf("of %d kills, %v; %d fell while the process published", f.ledger.count(killed), f.ledger.struck(killed), f.ledger.struck(killed)[publishing])
	t.Logf("of %d stops, %v", f.ledger.count(stopped), f.ledger.struck(stopped))
	t.Logf("of %d failed writes, %v", f.ledger.count(balked), f.ledger.struck(balked))
	return scripts
}

// judge checks every thread, and shows the evidence of the first that fails.
func (f *fleet) judge(address string, scripts []script, tenured bool) {
	t, l := f.t, f.ledger
	err := checkSealed(t.Context(), address)
	if err != nil {
		t.Error(err)
	}
	store := mustOpen(t, address)
	for _, e := range l.of("") {
		if e.Kind == broke {
			t.Error(e.Text)
		}
	}
	failed, tasks, late := 0, 0, 0
	sum := tally{winners: map[string]int{}}
	for _, s := range scripts {
		events := l.of(s.initial.Name)
		d, err := investigate(t.Context(), store, s.initial, events)
		if err == nil {
			streamed, _ := f.streams.Load(s.initial.Name)
			err = d.addStream(t.Context(), store, streamed.([]runtime.Event))
		}
		if err == nil {
			sum.add(d)
			d.tenured, tasks, late = tenured, tasks+len(d.result.State.Trail), late+len(d.lateStamps())
			err = d.check()
		}
		if err == nil {
			continue
		}
		if failed++; failed <= 10 {
			t.Error(err)
		}
		if failed == 1 {
			for _, e := range events[:min(len(events), 500)] {
				_, _ = t.Output().Write(e.line())
			}
		}
	}
	t.Logf("%d threads failed the check; %d tasks, %d answers, %d leases, %d prunings; commits: %d saved, %d met a fault, %d fenced out",
		failed, tasks, l.count(answered), l.count(holds), l.count(trimming), l.count(saved), l.count(balked), l.count(fenced))
	t.Logf("%d cancels, after which %d running tasks ended; %d workers could not start", l.count(cancelled), late, l.count(relaunching))
	t.Logf("%d messages, %d undos and %d of subgraphs; %d readers had %d events and %d resets, and %d were overtaken by pruning",
		sum.messages, sum.undos, sum.innerUndos, sum.readers, sum.events, sum.resets, sum.overtaken)
	t.Logf("%d deals, of which %d were undone and %d left their branches; %d steps, %d fallbacks and %d replayed outcomes; %d rested while a branch asked",
		sum.deals, sum.refunds, sum.aborts, sum.steps, sum.fallbacks, sum.replays, sum.rests)
	t.Logf("races won by an answer %d, a signal %d and a timer %d; %d answers were set aside, and %d refused",
		sum.winners[byAnswer], sum.winners[bySignal], sum.winners[byTimer], sum.setAside, l.count(refused))
}
