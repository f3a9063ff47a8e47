//go:build cgo && linux

package gatetest

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
)

// A fault is one kind of mishap.
type fault struct {
	name string
	// gap is the mean number of attempts from one to the next. Counting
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

// recur strikes until ctx ends. The first strike comes early, so that a short run has some of each.
func (k *fault) recur(ctx context.Context, r *rand.Rand, e *evidence) {
	for gap := 20 + r.IntN(min(k.gap, 200)); ; gap = k.gap/2 + r.IntN(k.gap) {
		for due := e.total() + gap; e.total() < due; {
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

// aim returns the place of a process that is inside a gate.
func (f *fleet) aim(ctx context.Context, r *rand.Rand) int {
	place := r.IntN(processes)
	for !f.evidence.busy(f.places[place].Load().name) && pause(ctx, time.Millisecond) {
		place = (place + 1) % processes
	}
	return place
}

// processFaults are those of both databases. A long stop outlasts the lease, and the second for which a gate then waits.
func (f *fleet) processFaults() []*fault {
	kill := func(ctx context.Context, r *rand.Rand) {
		place := f.aim(ctx, r)
		f.kill(place, syscall.SIGKILL)
		f.spawn(place)
	}
	stop := func(least, most time.Duration) func(context.Context, *rand.Rand) {
		return func(ctx context.Context, r *rand.Rand) {
			p := f.places[f.aim(ctx, r)].Load()
			p.stop(ctx, between(r, least, most))
		}
	}
	return []*fault{
		{name: "kill", gap: 150, strike: kill},
		{name: "short stop", gap: 100, strike: stop(20*time.Millisecond, lease/2)},
		{name: "long stop", gap: 400, strike: stop(3*lease, 4*lease)},
	}
}

// stop holds the process still for a while. It may be killed meanwhile.
func (p *process) stop(ctx context.Context, d time.Duration) {
	p.stopping.Lock() // or a short stop would end a long one
	defer p.stopping.Unlock()
	_ = p.Signal(syscall.SIGSTOP)
	pause(ctx, d)
	_ = p.Signal(syscall.SIGCONT)
}

func postgresFaults(t *testing.T, f *fleet, server *pgtest.Server, proxies [processes]*pgtest.Proxy) []*fault {
	restart := func(context.Context, *rand.Rand) {
		if err := server.Restart(); err != nil {
			t.Error(err)
		}
	}
	trap := func(_ context.Context, r *rand.Rand) {
		writes := []string{"save_gate", "save_gate", "save_gate", "commit", "take", "hand", "post"}
		proxies[r.IntN(processes)].CutAfterCommit("takeln_" + writes[r.IntN(len(writes))])
	}
	cuts := func() (n int) {
		for _, proxy := range proxies {
			n += proxy.Cuts()
		}
		return n
	}
	isolate := func(ctx context.Context, r *rand.Rand) {
		proxy := proxies[f.aim(ctx, r)]
		proxy.SetDown(true)
		pause(ctx, between(r, lease/4, 3*lease))
		proxy.SetDown(false)
	}
	return append(f.processFaults(),
		&fault{name: "restart", gap: 1000, strike: restart},
		&fault{name: "lost reply", gap: 20, strike: trap, sprung: cuts},
		&fault{name: "cut off", gap: 400, strike: isolate},
	)
}
