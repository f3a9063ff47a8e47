//go:build cgo && linux

package faulttest

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
)

// A fault is one kind of mishap.
type fault struct {
	name string
	// gap is the mean number of runs of nodes from one to the next. Counting
	// those, not time, gives a slow machine no more faults than it can bear.
	gap int
	// strike returns once the fault is over.
	strike  func(context.Context, *rand.Rand)
	strikes atomic.Int64
	// sprung, if not nil, counts the faults, as a strike only sets a trap.
	sprung func() int
}

func (k *fault) count() int {
	if k.sprung != nil {
		return k.sprung()
	}
	return int(k.strikes.Load())
}

// recur strikes until ctx ends.
func (k *fault) recur(ctx context.Context, r *rand.Rand, l *ledger) {
	for {
		for due := l.count(ran) + 1 + r.IntN(2*k.gap); l.count(ran) < due; {
			if !pause(ctx, 5*time.Millisecond) {
				return
			}
		}
		if k.strike(ctx, r); ctx.Err() == nil {
			k.strikes.Add(1)
		}
	}
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

// aim returns the place to strike. Three times in four it aims at what has been struck least, as few faults would fall on an undo or a race by chance.
func (f *fleet) aim(ctx context.Context, r *rand.Rand, kind eventKind) int {
	place := r.IntN(processes)
	if r.IntN(4) == 0 {
		return place
	}
	struck := f.ledger.struck(kind)
	return f.findBusy(ctx, activity(slices.Index(struck[:], slices.Min(struck[:]))), place)
}

func (f *fleet) kills() *fault {
	return &fault{name: "kill", gap: 200, strike: func(ctx context.Context, r *rand.Rand) {
		f.replace(ctx, f.aim(ctx, r, killed))
	}}
}

func (f *fleet) stops(least, most time.Duration) *fault {
	return &fault{name: "stop", gap: 250, strike: func(ctx context.Context, r *rand.Rand) {
		p := f.places[f.aim(ctx, r, stopped)].Load()
		_ = p.Signal(syscall.SIGSTOP) // it may be killed at any time
		must(f.pipe.Write(event{Kind: stopped, Text: p.name}.line()))
		pause(ctx, between(r, least, most))
		_ = p.Signal(syscall.SIGCONT)
	}}
}

func sqliteFaults(f *fleet, path string) []*fault {
	setLimit := func(ctx context.Context, size uint64) {
		var all sync.WaitGroup
		defer all.Wait()
		for place := range processes {
			all.Go(func() { f.sendTo(ctx, f.places[place].Load(), order{Verb: limit, Size: size}) })
		}
	}
	fill := func(ctx context.Context, r *rand.Rand) {
		defer setLimit(context.WithoutCancel(ctx), math.MaxUint64)
		size := uint64(r.IntN(20_000))
		// A limit near the end of the WAL tears a commit. The lowest ones fail them all.
		if wal, err := os.Stat(path + "-wal"); err == nil {
			setLimit(ctx, uint64(wal.Size())+size)
			pause(ctx, 30*time.Millisecond)
		}
		setLimit(ctx, size)
		pause(ctx, between(r, 20*time.Millisecond, 150*time.Millisecond))
	}
	return []*fault{f.kills(), f.stops(20*time.Millisecond, 400*time.Millisecond), {name: "full disk", gap: 250, strike: fill}}
}

// fullDisk makes the store's writes fail while the table full_disk has a row. Under
// the store's ban on scans, the look at that table would seem so costly as to be compiled each time.
const fullDisk = `
	CREATE TABLE full_disk ();
	CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = on AS $$
	BEGIN
		IF EXISTS (SELECT FROM public.full_disk) THEN
			RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER refuse AFTER INSERT OR UPDATE ON takeln.takeln_log EXECUTE FUNCTION refuse();
	CREATE TRIGGER refuse AFTER INSERT OR UPDATE ON takeln.takeln_threads EXECUTE FUNCTION refuse();
	CREATE TRIGGER refuse AFTER INSERT OR UPDATE ON takeln.takeln_owners EXECUTE FUNCTION refuse()`

func postgresFaults(t *testing.T, f *fleet, server *pgtest.Server, proxies [processes]*pgtest.Proxy) []*fault {
	var up sync.Mutex // keeps the server from restarting
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	restart := func(context.Context, *rand.Rand) {
		up.Lock()
		defer up.Unlock()
		check(server.Restart())
	}
	fill := func(ctx context.Context, r *rand.Rand) {
		up.Lock()
		defer up.Unlock()
		check(pgtest.Exec(server.URL(), `INSERT INTO full_disk DEFAULT VALUES`))
		pause(ctx, between(r, 50*time.Millisecond, lease))
		check(pgtest.Exec(server.URL(), `DELETE FROM full_disk`))
	}
	trap := func(_ context.Context, r *rand.Rand) {
		writes := []string{"commit", "commit", "write", "step", "take", "hand", "post", "rewrite"}
		proxies[r.IntN(processes)].CutAfterCommit("takeln_" + writes[r.IntN(len(writes))])
	}
	cuts := func() (n int) {
		for _, proxy := range proxies {
			n += proxy.Cuts()
		}
		return n
	}
	isolate := func(ctx context.Context, r *rand.Rand) {
		proxy := proxies[r.IntN(processes)]
		proxy.SetDown(true)
		pause(ctx, between(r, lease/4, 2*lease))
		proxy.SetDown(false)
	}
	return []*fault{
		f.kills(), f.stops(lease*5/4, 2*lease),
		{name: "full disk", gap: 500, strike: fill},
		{name: "restart", gap: 1200, strike: restart},
		{name: "cut after commit", gap: 60, strike: trap, sprung: cuts},
		{name: "cut off", gap: 500, strike: isolate},
	}
}
