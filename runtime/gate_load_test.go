package runtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// numbered returns so many threads of a tenant, for enqueue.
func numbered(tenant string, count int) (threads string) {
	for i := range count {
		threads += fmt.Sprint(tenant, i, " ")
	}
	return threads
}

func TestRateHoldsForThreadsThatHaveGivenUpTheirPlaces(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		m := newMeter()
		g := add(newFlow("A"), "A", "END", m.lasting(time.Millisecond), gated(runtime.Gate{Name: "model", Rate: 5, Per: time.Minute})).inMemory()
		serve(t, g)
		enqueue(t, g, numbered("", 30))
		time.Sleep(6 * time.Minute)
		m.order()
		equal(t, "starts", len(m.starts), 30)
		for i, start := range m.starts[5:] {
			if start-m.starts[i] < time.Minute {
				t.Fatalf("the starts are %v", m.starts)
			}
		}
	})
}

func TestLowerLimitOfASubgraphsGateTakesHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, drain := memory.New(), make(chan struct{})
		release := func(m *meter, concurrent int) *graph {
			return asSubgraph(newFlow("A"), "A", "END", m.lasting(time.Hour), gated(runtime.Gate{Name: "model", Concurrent: concurrent})).on(store)
		}
		old, m := release(newMeter(), 4), newMeter()
		serve(t, old, runtime.WithDrain(drain))
		enqueue(t, old, numbered("", 12))
		close(drain)
		serve(t, release(m, 1))
		time.Sleep(150 * time.Minute)
		m.order()
		equal(t, "what runs", m.running, 1)
	})
}

func TestTenantsBacklogAtAGateLeavesPlacesFree(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		m := newMeter()
		g := add(newFlow("A"), "A", "END", m.lasting(10*time.Second), gated(runtime.Gate{Name: "model", Concurrent: 20, PerTenant: 2})).inMemory()
		serve(t, g)
		enqueue(t, g, numbered("big", 400)+"small")
		time.Sleep(200 * time.Millisecond)
		equal(t, "what has started", m.order(), "big0 big1 small")
	})
}

// The gate lets through more than the places can run, so the backlog is called long before it can come.
func TestThreadsThatAreLateAtAGateTakeTurnsByTenant(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		m, store, limits := newMeter(), memory.New(), runtime.Gate{Name: "model", Rate: 8, Per: time.Second}
		occupy(t, store, oneAtATime, 5*time.Second)
		parking := add(newFlow("A"), "A", "END", nil, atGate).on(store)
		drain := make(chan struct{})
		serve(t, parking, runtime.WithDrain(drain))
		enqueue(t, parking, numbered("big", 200)+"small")
		time.Sleep(time.Second)
		close(drain)
		synctest.Wait()

		serve(t, add(newFlow("A"), "A", "END", m.lasting(3*time.Second), gated(limits)).on(store), runtime.WithMaxThreads(1))
		time.Sleep(time.Minute)
		if started := names(m.order()); !slices.Contains(started[:min(len(started), 6)], "small") {
			t.Errorf("these have started: %v", started)
		}
	})
}

func TestSubgraphsGateWithNoLimitsLetsItsLineGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, drain, m := memory.New(), make(chan struct{}), newMeter()
		release := func(limits runtime.Gate) *graph {
			return asSubgraph(newFlow("A"), "A", "END", m.lasting(time.Second), gated(limits)).on(store)
		}
		old := release(runtime.Gate{Name: "model", Rate: 1, Per: time.Hour})
		serve(t, old, runtime.WithDrain(drain))
		enqueue(t, old, numbered("", 10))
		time.Sleep(2 * time.Minute)
		close(drain)
		g := release(runtime.Gate{Name: "model"})
		serve(t, g)
		enqueue(t, g, "new")
		time.Sleep(time.Second)
		equal(t, "starts", len(names(m.order())), 11)
	})
}

func TestHolderWaitsInPlaceAtASecondGate(t *testing.T) {
	inJam(t, "however long that takes", func(t *testing.T, j *jam) {
		f := newFlow("A").step("Pay", atGate)
		g := j.graph(f.node("A", "END", f.calling("Pay", "k", nil), gated(runtime.Gate{Name: "search", Concurrent: 1})))
		enqueue(t, g, "t")
		expect(t, runtime.Complete)(j.finish(g))
		f.wantCalls(t, calls{"A": 1, "Pay/k": 1})
	})
}

func TestThreadsThatCannotRunDoNotHoldUpTheirGraph(t *testing.T) {
	for _, stuck := range []int{1, 100} {
		bubble(t, fmt.Sprint(stuck), func(t *testing.T) {
			m, store, quiet := newMeter(), memory.New(), runtime.LogTo(slog.New(slog.DiscardHandler))
			occupy(t, store, oneAtATime, time.Second)
			sealed := newFlow("A").node("A", "END", nil, atGate).on(store, runtime.WithKeys(key(1)))
			for _, id := range names(numbered("sealed", stuck)) {
				enqueue(t, sealed, id)
				expect(t, runtime.Queued)(sealed.Wake(t.Context(), id))
			}
			g := newFlow("A").node("A", "END", m.lasting(time.Second), gated(runtime.Gate{Name: "model", Concurrent: 4})).on(store, quiet)
			serve(t, g)
			enqueue(t, g, numbered("live", 400))
			time.Sleep(101 * time.Second)
			equal(t, "how many of 100 s of work have started", len(names(m.order())), 400)

			serve(t, sealed)
			for _, id := range names(numbered("sealed", stuck)) {
				expect(t, runtime.Complete)(sealed.Wait(t.Context(), id))
			}
			wantNoLine(t, store)
		})
	}
}

// Its server has a place only now and then, so every offer to it lapses. Another graph keeps the gate full.
func TestThreadThatIsAlwaysLateGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, m := memory.New(), newMeter()
		rival := newFlow("A").node("A", "END", newMeter().lasting(700*time.Millisecond), atGate)
		rival.name = "rival"
		busy := rival.on(store)
		serve(t, busy)
		enqueue(t, busy, numbered("rival", 1000))

		f := newFlow("S").node("A", "END", m.lasting(time.Second), atGate).pick("S", "A END", func(ctx context.Context, _ *state) (string, error) {
			if runtime.Info(ctx).ThreadID() == "slow" {
				return "A", nil
			}
			return "END", after(10*time.Second, nil)(ctx, nil)
		})
		g := f.on(store)
		serve(t, g, runtime.WithMaxThreads(1))
		enqueue(t, g, "slow "+numbered("filler", 100))
		time.Sleep(time.Minute)
		if !slices.Contains(names(m.order()), "slow") {
			t.Error("it has not started")
		}
	})
}
