//go:build cgo && linux

package gatetest

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

var (
	leastFaults  = flag.Int("faults", 0, "go on until each database has had this many faults")
	leastThreads = flag.Int("threads", 36, "run at least this many threads on each database")
	seed         = flag.Uint64("seed", 1, "seed of the threads' scripts and of the faults")
)

const (
	// clients is how many threads are under way at once.
	clients = 18
	// patience is how long the gates may let nothing in, or keep the permits of the dead. It is for the busiest of machines.
	patience = 45 * time.Second
)

var gates = []runtime.Gate{model, search, files, mail}

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // outages are warned of, and any output of an app fails the test
	if name := os.Getenv(nameVariable); name != "" {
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

func TestGatesOnSQLite(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.ArtifactDir(), "threads.db")
	f := newFleet(t, mustOpen(t, path), func(int, string) string { return path })
	f.judge(f.run(f.processFaults()))
}

func TestGatesOnPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	store := mustOpen(t, server.URL())
	ok(t, pgtest.Exec(server.URL(), recordHandovers))
	var proxies [processes]*pgtest.Proxy
	for place := range processes {
		proxies[place] = pgtest.NewProxy(t, server.URL())
	}
	f := newFleet(t, store, func(place int, name string) string { return proxies[place].URL() + "&application_name=" + name })
	endings := f.run(postgresFaults(t, f, server, proxies))
	ok(t, f.evidence.readHandovers(t.Context(), server.URL()))
	f.judge(endings)
}

var errStuck = errors.New("the gates have let nothing in for " + patience.String())

// run plays threads among the faults, probes the gates, and ends the processes.
func (f *fleet) run(faults []*fault) []ending {
	ctx, abort := context.WithCancelCause(f.t.Context())
	defer abort(nil)
	go func() {
		for total := 0; pause(ctx, patience); total = f.evidence.total() {
			if f.evidence.total() == total {
				abort(errStuck)
			}
		}
	}()
	endings := f.endure(ctx, abort, faults)
	for i := 0; i < len(gates) && ctx.Err() == nil; i++ {
		probes, err := f.probe(ctx, gates[i])
		endings = append(endings, probes...)
		if err != nil {
			abort(err)
		}
	}
	signal := syscall.SIGKILL
	if err := context.Cause(ctx); err != nil {
		f.t.Error(err)
		for _, g := range gates {
			f.t.Log(f.leftAt(f.t.Context(), g))
		}
		if errors.Is(err, errStuck) {
			signal = syscall.SIGQUIT // which prints their goroutines
		}
	}
	f.disband(signal)
	return endings
}

// endure starts threads until there have been enough of them and of every kind of fault. It then lets the last ones finish.
func (f *fleet) endure(ctx context.Context, abort func(error), faults []*fault) (endings []ending) {
	stormy, calm := context.WithCancel(ctx)
	defer calm()
	var running sync.WaitGroup
	for i, k := range faults {
		running.Go(func() { k.recur(stormy, rand.New(rand.NewPCG(^*seed, uint64(i))), f.evidence) })
	}
	enough := func(threads int) bool {
		total := 0
		for _, k := range faults {
			total += k.count()
		}
		return threads >= *leastThreads && total >= *leastFaults && !slices.ContainsFunc(faults, func(k *fault) bool { return k.count() == 0 })
	}
	var mu sync.Mutex
	began, busy := time.Now(), make(chan struct{}, clients)
	for n := 0; !enough(n) && ctx.Err() == nil && !f.t.Failed(); n++ {
		busy <- struct{}{}
		running.Go(func() {
			defer func() { <-busy }()
			end, err := f.perform(ctx, newScript(*seed, n))
			if err != nil {
				abort(fmt.Errorf("thread %s: %w", end.Thread, err))
			}
			mu.Lock()
			defer mu.Unlock()
			endings = append(endings, end)
		})
	}
	calm()
	running.Wait()

	var counts []string
	for _, k := range faults {
		counts = append(counts, fmt.Sprint(k.name, " ", k.count()))
	}
	f.t.Logf("seed %d, %d threads in %v; faults: %s", *seed, len(endings), time.Since(began).Round(time.Second/10), strings.Join(counts, ", "))
	return endings
}

// probe shows that no permit of a gate was lost. It fills the gate, for each tenant that has a limit
// and for none, with more waiting behind. A gate looks for dead holders only while it has
// a line, so this goes on until it has found them all, and nothing is left.
func (f *fleet) probe(ctx context.Context, g runtime.Gate) (endings []ending, err error) {
	for began := time.Now(); ; {
		for _, tenant := range tenants {
			room := g.Concurrent
			if tenant != "" {
				room = g.PerTenant
			}
			if room == 0 && (tenant != "" || g.Rate == 0) {
				continue
			}
			job := Job{Gate: g.Name, Room: room, Crowd: max(room, g.Rate) + 1, Pace: 5 * time.Millisecond}
			thread := fmt.Sprint("probe-", g.Name, "-", len(endings))
			end, err := f.perform(ctx, script{Thread: thread, Graph: probe, Initial: job, Tenant: tenant, Fate: completed})
			endings = append(endings, end)
			if err != nil {
				return endings, fmt.Errorf("thread %s: %w", thread, err)
			}
		}
		if err := insist(ctx, func() error { return f.leftAt(ctx, g) }); err == nil || time.Since(began) > patience {
			return endings, err
		}
	}
}

// leftAt returns an error that shows a gate's holds, offers and tickets, unless it has none.
func (f *fleet) leftAt(ctx context.Context, g runtime.Gate) error {
	saved, err := f.store.Gate(ctx, g.Name)
	if err != nil {
		return err
	}
	var book struct{ Holds, Offers []any }
	if err := json.Unmarshal(saved.Data, &book); err != nil {
		return err
	}
	tickets, err := f.store.Line(ctx, g.Name, "", 2*clients)
	if err != nil || len(book.Holds)+len(book.Offers)+len(tickets) == 0 {
		return err
	}
	return fmt.Errorf("gate %s is left with %s and the tickets %s", g.Name, saved.Data, tickets)
}

func (f *fleet) judge(endings []ending) {
	t, v := f.t, f.evidence.check(gates, endings)
	if err := v.err(); err != nil {
		t.Errorf("%d checks failed:\n%v", len(v.faults), err)
	}
	fates, inLine := map[fate]int{}, 0
	for _, end := range endings {
		if end.Graph != probe {
			fates[end.Fate]++
		}
		if end.inLine {
			inLine++
		}
	}
	t.Logf("%d threads completed, %d were cancelled and %d deleted, %d of them in a line", fates[completed], fates[cancelled], fates[deleted], inLine)
	t.Logf("%d attempts, of which %d shared a permit, %d lost their holder as they ran, and %d began after that", f.evidence.total(), v.shared, v.cutShort, v.late)
	t.Logf("the most that each gate let in: %+v", v.peaks)
}
