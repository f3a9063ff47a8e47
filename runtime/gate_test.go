package runtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

var oneAtATime = runtime.Gate{Name: "model", Concurrent: 1}

func gated(g runtime.Gate) func(*node) {
	return func(n *node) {
		n.Gate = &spec.GateField{Name: "Model", Read: func() spec.Gate { return spec.Gate(g) }}
	}
}

// A meter records what a provider would see of some work.
type meter struct {
	began time.Time

	mu            sync.Mutex
	running, most int
	threads       []string
	starts        []time.Duration
}

func newMeter() *meter { return &meter{began: time.Now()} }

// lasting returns work that takes d.
func (m *meter) lasting(d time.Duration) work {
	return func(ctx context.Context, _ *state) error {
		m.mu.Lock()
		m.running++
		m.most = max(m.most, m.running)
		m.threads, m.starts = append(m.threads, runtime.Info(ctx).ThreadID()), append(m.starts, time.Since(m.began))
		m.mu.Unlock()
		defer func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.running--
		}()
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// order returns the threads whose work has started, once everything in the bubble is idle.
func (m *meter) order() string {
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.threads, " ")
}

func seconds(all ...float64) (durations []time.Duration) {
	for _, s := range all {
		durations = append(durations, time.Duration(s*float64(time.Second)))
	}
	return durations
}

// enqueue starts detached threads, each once the one before has gone as far as it can. A thread's tenant is its name without digits.
func enqueue(t *testing.T, g *graph, threads string) {
	t.Helper()
	for _, id := range names(threads) {
		tenant := runtime.WithTenant(strings.Trim(id, "0123456789"))
		expect(t, runtime.Queued)(g.Run(t.Context(), id, oneItem(), runtime.Detach(), tenant))
		time.Sleep(time.Microsecond)
	}
	synctest.Wait()
}

// occupy has a thread of another graph hold a permit for d.
func occupy(t *testing.T, store checkpoint.Store, g runtime.Gate, d time.Duration) {
	f := newFlow("Hold").node("Hold", "END", newMeter().lasting(d), gated(g))
	f.name = "other"
	var holder sync.WaitGroup
	holder.Go(func() { _, _ = f.on(store).Run(t.Context(), "holder", state{}) })
	t.Cleanup(holder.Wait)
	synctest.Wait()
}

func headOf(t *testing.T, store checkpoint.Store, thread string) checkpoint.Head {
	t.Helper()
	synctest.Wait()
	head, err := store.Head(t.Context(), thread)
	must(t, err)
	return head
}

func wantNoLine(t *testing.T, store checkpoint.Gatekeeper) {
	t.Helper()
	synctest.Wait()
	lined, err := store.Gates(t.Context(), true)
	must(t, err)
	equal(t, "the gates with a line", len(lined), 0)
}

func TestGateLimitsCallsThatRunTheirThreads(t *testing.T) {
	for name, store := range map[string]func() checkpoint.Store{
		"memory": func() checkpoint.Store { return memory.New() }, "discard": func() checkpoint.Store { return checkpoint.Discard },
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				m, store := newMeter(), store()
				f := add(newFlow("A"), "A", "END", m.lasting(time.Second), gated(runtime.Gate{Name: "model", Concurrent: 2}))
				var runs sync.WaitGroup
				for i := range 7 { // graphs know of each other only through the store
					runs.Go(func() { expect(t, runtime.Complete)(f.on(store).Run(t.Context(), fmt.Sprint(i), oneItem())) })
				}
				runs.Wait()
				equal(t, "starts", m.starts, seconds(0, 0, 1, 1, 2, 2, 3))
			})
		})
	}
}

func TestServedThreadGivesUpItsPlaceAtAGate(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		m, store := newMeter(), memory.New()
		g := add(newFlow("A"), "A", "END", m.lasting(time.Second), gated(oneAtATime), policy(spec.Policy{Attempts: 1})).on(store)
		occupy(t, store, oneAtATime, time.Hour)
		serve(t, g)
		enqueue(t, g, "t")
		kind := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
		equal(t, "held at first", headOf(t, store, "t").Held, kind == "child" || kind == "step" || kind == "subgraph")
		time.Sleep(time.Minute)
		if head := headOf(t, store, "t"); kind == "child" {
			equal(t, "the head", []any{head.Status, head.Held}, []any{runtime.Running, true})
		} else {
			equal(t, "the head", []any{head.Status, head.Held, head.Gates}, []any{runtime.Queued, false, []string{"model"}})
			equal(t, "retries", len(settled(t, g, runtime.Queued).Retries), 0)
		}
		seq := lastSeq(t, store, "t")
		time.Sleep(30 * time.Minute)
		equal(t, "the last record, after waiting", lastSeq(t, store, "t"), seq)
		expect(t, runtime.Complete)(g.Wait(t.Context(), "t"))
		equal(t, "starts", m.starts, []time.Duration{time.Hour})
		wantNoLine(t, store)
	})
}

func TestWaitingAtAGateUsesNoTimeout(t *testing.T) {
	limit := policy(spec.Policy{Timeout: 3 * time.Second, Attempts: 1})
	inEachKind(t, func(t *testing.T, add workKind) {
		store := memory.New()
		f := add(newFlow("A"), "A", "END", newMeter().lasting(2*time.Second), gated(oneAtATime), limit)
		for i := range f.nodes { // its caller's too
			limit(&f.nodes[i])
		}
		occupy(t, store, oneAtATime, 20*time.Second)
		expect(t, runtime.Complete)(f.on(store).Run(t.Context(), "t", oneItem()))
	})
	bubble(t, "the rest of it still counts", func(t *testing.T) {
		store, began := memory.New(), time.Now()
		f := newFlow("A").step("Pay", gated(oneAtATime))
		f.node("A", "END", inTurn(ignoringContext(time.Second), f.calling("Pay", "k", func(ctx context.Context, _ *state) error {
			deadline, _ := ctx.Deadline()
			equal(t, "the step's deadline", deadline.Sub(began), 22*time.Second)
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			<-derived.Done()
			equal(t, "its error", derived.Err(), context.DeadlineExceeded)
			return derived.Err()
		})), limit)
		occupy(t, store, oneAtATime, 20*time.Second)
		expect(t, runtime.Failed, context.DeadlineExceeded)(f.on(store).Run(t.Context(), "t", state{}))
		equal(t, "the time", time.Since(began), 22*time.Second)
	})
	bubble(t, "a step that hangs with the permit is timed out", func(t *testing.T) {
		f := newFlow("A").step("Pay", gated(oneAtATime))
		f.node("A", "END", underErrgroup(f.calling("Pay", "a", untilCancelled), f.calling("Pay", "b", untilCancelled)), limit)
		expect(t, runtime.Failed, context.DeadlineExceeded)(f.inMemory().Run(t.Context(), "t", state{}))
	})
}

func TestGateRate(t *testing.T) {
	bubble(t, "no stretch has more starts", func(t *testing.T) {
		m := newMeter()
		g := newFlow("A").node("A", "END", m.lasting(time.Hour), gated(runtime.Gate{Name: "model", Rate: 2, Per: time.Minute})).inMemory()
		serve(t, g)
		for i, at := range seconds(0, 40, 50, 50, 50, 200) {
			time.Sleep(at - time.Since(m.began))
			expect(t, runtime.Queued)(g.Run(t.Context(), fmt.Sprint(i), state{}, runtime.Detach()))
		}
		time.Sleep(time.Minute)
		m.order()
		equal(t, "starts", m.starts, seconds(0, 40, 60, 100, 120, 200))
	})
	bubble(t, "each retry is a start", func(t *testing.T) {
		m := newMeter()
		retries := policy(spec.Policy{RetryAll: true, Attempts: 3, Backoff: time.Millisecond})
		f := newFlow("A").node("A", "END", inTurn(m.lasting(0), failing(2, errBoom)), retries, gated(runtime.Gate{Name: "model", Rate: 1, Per: time.Second}))
		expect(t, runtime.Complete)(f.inMemory().Run(t.Context(), "t", state{}))
		equal(t, "starts", m.starts, seconds(0, 1, 2))
	})
	bubble(t, "for a program that wakes its own threads", func(t *testing.T) {
		store := memory.New()
		g := newFlow("A").node("A", "END", nil, gated(runtime.Gate{Name: "model", Rate: 1, Per: time.Minute})).on(store)
		enqueue(t, g, "1 2")
		expect(t, runtime.Complete)(g.Wake(t.Context(), "1"))
		expect(t, runtime.Queued)(g.Wake(t.Context(), "2"))
		time.Sleep(time.Minute)
		synctest.Wait()
		expect(t, runtime.Complete)(g.Wake(t.Context(), "2"))
	})
}

func TestGateTakesTenantsInTurn(t *testing.T) {
	start := func(t *testing.T, limits runtime.Gate) (*meter, *graph) {
		m := newMeter()
		g := newFlow("A").node("A", "END", m.lasting(time.Minute), gated(limits)).inMemory()
		serve(t, g)
		return m, g
	}
	bubble(t, "a newcomer is next", func(t *testing.T) {
		m, g := start(t, oneAtATime)
		enqueue(t, g, "a1 a2 a3 a4 a5 b1 b2")
		time.Sleep(time.Hour)
		equal(t, "order", m.order(), "a1 b1 a2 b2 a3 a4 a5")
	})
	bubble(t, "each of many has one in each turn", func(t *testing.T) {
		m, g := start(t, oneAtATime)
		for tenant := range 'z' - 'a' {
			enqueue(t, g, fmt.Sprintf("%[1]c1 %[1]c2 %[1]c3", 'a'+tenant))
		}
		time.Sleep(2 * time.Hour)
		for turn, threads := range slices.Collect(slices.Chunk(names(m.order()), 25)) {
			equal(t, "the threads of a turn", strings.Count(strings.Join(threads, ""), fmt.Sprint(turn+1)), 25)
		}
	})
	bubble(t, "PerTenant ignores threads with none", func(t *testing.T) {
		m, g := start(t, runtime.Gate{Name: "model", PerTenant: 2})
		enqueue(t, g, "a1 a2 a3 b1 1 2 3")
		equal(t, "at first", m.order(), "a1 a2 b1 1 2 3")
		time.Sleep(time.Minute)
		equal(t, "then", m.order(), "a1 a2 b1 1 2 3 a3")
	})
}

func TestFreedPermitWakesOneThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		var runs tally
		g := newFlow("A").node("A", "END", newMeter().lasting(time.Minute), gated(oneAtATime)).on(store, runtime.WithObserver(func(e runtime.Event) {
			if e.Kind == runtime.EventRunStart {
				runs.n.Add(1)
			}
		}))
		serve(t, g, runtime.WithMaxThreads(2))
		for i := range 200 {
			enqueue(t, g, fmt.Sprint(i))
		}
		equal(t, "runs", runs.count(), 200)
		time.Sleep(3 * time.Minute)
		synctest.Wait()
		equal(t, "runs after three permits", runs.count(), 203)
	})
}

func TestItemsShareAGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeter()
		g := newFlow("A").each("A", "END", false, 0, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
			return it.ID, m.lasting(time.Second)(ctx, s)
		}, gated(runtime.Gate{Name: "model", Concurrent: 10})).inMemory()
		serve(t, g)
		var ids []string
		for i := range 200 {
			ids = append(ids, fmt.Sprint(i))
		}
		for _, id := range names("a b") {
			expect(t, runtime.Queued)(g.Run(t.Context(), id, state{Items: itemsNamed(strings.Join(ids, " "))}, runtime.Detach(), runtime.WithTenant(id)))
			synctest.Wait()
		}
		for _, id := range names("a b") {
			equal(t, "results", expect(t, runtime.Complete)(g.Wait(t.Context(), id)).State.Results, ids)
		}
		equal(t, "the most at once, and the time", []any{m.most, time.Since(m.began)}, []any{10, 40 * time.Second})
		equal(t, "b's part of the next hundred", strings.Count(strings.Join(m.threads[10:110], ""), "b"), 50)
	})
}

func TestWorkBelowAHolderSharesItsPermit(t *testing.T) {
	scarce := runtime.Gate{Name: "model", Concurrent: 1, Rate: 1, Per: time.Hour}
	inEachKind(t, func(t *testing.T, add workKind) {
		began := time.Now()
		f := add(newFlow("A"), "A", "END", newMeter().lasting(0), gated(scarce))
		for i := range f.nodes {
			if f.nodes[i].Name == "A" {
				gated(scarce)(&f.nodes[i])
			}
		}
		expect(t, runtime.Complete)(f.inMemory().Run(t.Context(), "t", oneItem()))
		equal(t, "the time", time.Since(began), 0)
	}, "branch")
	bubble(t, "a thread that it runs", func(t *testing.T) {
		store := memory.New()
		inner := newFlow("B").node("B", "END", nil, gated(oneAtATime)).on(store)
		g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
			_, err := inner.Run(ctx, "inner", state{})
			return err
		}, gated(oneAtATime)).on(store)
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
	})
}

func TestPermitIsNotHeldWhileWaiting(t *testing.T) {
	for name, waits := range map[string]work{"question": asking("ok"), "retry": returning(runtime.RetryAfter(errBoom, time.Hour)), "failure": returning(errBoom)} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				m := newMeter()
				g := add(newFlow("A"), "A", "END", inTurn(m.lasting(0), waits), gated(oneAtATime)).inMemory(runtime.LogTo(slog.New(slog.DiscardHandler)))
				serve(t, g)
				enqueue(t, g, "1 2 3")
				equal(t, "order", m.order(), "1 2 3")
			})
		})
	}
}

func TestThreadAtAGate(t *testing.T) {
	park := func(t *testing.T, f *flow) (*graph, *memory.Store) {
		store := memory.New()
		g := f.on(store)
		occupy(t, store, oneAtATime, time.Hour)
		serve(t, g)
		enqueue(t, g, "t")
		time.Sleep(time.Minute)
		equal(t, "its gates", headOf(t, store, "t").Gates, []string{"model"})
		return g, store
	}
	t.Run("cancelled", func(t *testing.T) {
		inEachSavedKind(t, func(t *testing.T, add workKind) {
			var ran tally
			g, store := park(t, add(newFlow("A"), "A", "END", ran.of(nil), gated(oneAtATime)))
			must(t, g.Cancel(t.Context(), "t"))
			settled(t, g, runtime.Cancelled)
			wantNoLine(t, store)
			time.Sleep(2 * time.Hour)
			equal(t, "runs", ran.count(), 0)
		})
	})
	bubble(t, "is not work to undo", func(t *testing.T) {
		f := newFlow("A").node("A", "END", nil, gated(oneAtATime)).node("Undo", "END", func(ctx context.Context, s *state) error {
			s.N = len(runtime.Info(ctx).Unfinished())
			return nil
		})
		f.onCancel = "Undo"
		g, _ := park(t, f)
		must(t, g.Cancel(t.Context(), "t"))
		equal(t, "unfinished work", settled(t, g, runtime.Cancelled).State.N, 0)
	})
	bubble(t, "deleted", func(t *testing.T) {
		g, store := park(t, newFlow("A").node("A", "END", nil, gated(oneAtATime)))
		must(t, g.Delete(t.Context(), "t"))
		wantNoLine(t, store)
	})
	bubble(t, "updated, it keeps its place", func(t *testing.T) {
		m := newMeter()
		g, _ := park(t, asItem(newFlow("A"), "A", "END", m.lasting(time.Second), gated(oneAtATime)))
		enqueue(t, g, "t2")
		edited(t, g, func(s *state) { s.Text = "new" })
		must(t, g.Signal(t.Context(), "t", "note", approval{}))
		settled(t, g, runtime.Queued)
		time.Sleep(2 * time.Hour)
		equal(t, "order", m.order(), "t t2")
	})
	bubble(t, "has its list changed", func(t *testing.T) {
		g, _ := park(t, asItem(newFlow("A"), "A", "END", returning(nil), gated(oneAtATime)))
		edited(t, g, func(s *state) { s.Items = itemsNamed("x y") })
		equal(t, "results", expect(t, runtime.Complete)(g.Wait(t.Context(), "t")).State.Results, names("x y"))
	})
	bubble(t, "goes on beside the gate", func(t *testing.T) {
		f := newFlow("A B C").node("A", "END", nil, gated(oneAtATime)).node("B", "END", asking("ok")).node("C", "END", sleeping(10*time.Minute))
		g, store := park(t, f)
		expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, settled(t, g, runtime.Queued), "ok").ID, approval{}, runtime.Detach()))
		time.Sleep(10 * time.Minute)
		equal(t, "next", headOf(t, store, "t").Next, []string{"A"})
		expect(t, runtime.Complete)(g.Wait(t.Context(), "t"))
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 2})
	})
	bubble(t, "is waited for by Resume", func(t *testing.T) {
		g, _ := park(t, newFlow("A").node("A", "END", nil, gated(oneAtATime)))
		expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
	})
	bubble(t, "is forked", func(t *testing.T) {
		g, store := park(t, newFlow("A").node("A", "END", nil, gated(oneAtATime)))
		must(t, g.Fork(t.Context(), "t", settled(t, g, runtime.Queued).CheckpointID, "fork"))
		equal(t, "its tenant", headOf(t, store, "fork").Tenant, "t")
		expect(t, runtime.Complete)(g.Resume(t.Context(), "fork"))
	})
}

func TestCallThatEndsAtAGateLeavesItsLine(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		store := memory.New()
		g := add(newFlow("A"), "A", "END", returning(nil), gated(oneAtATime)).on(store)
		occupy(t, store, oneAtATime, time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(t, runtime.Abandoned, context.DeadlineExceeded)(g.Run(ctx, "t", oneItem()))
		wantNoLine(t, store)
		expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
	})
}

func TestDrainAtAGate(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		store, drain := memory.New(), make(chan struct{})
		g := add(newFlow("A"), "A", "END", returning(nil), gated(oneAtATime)).on(store)
		occupy(t, store, oneAtATime, time.Hour)
		serve(t, g, runtime.WithDrain(drain))
		enqueue(t, g, "t")
		close(drain)
		equal(t, "held", headOf(t, store, "t").Held, false)
		serve(t, g)
		expect(t, runtime.Complete)(g.Wait(t.Context(), "t"))
	})
}

func TestGraphThatNobodyServesDoesNotHoldUpAGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, limits := memory.New(), runtime.Gate{Name: "model", Concurrent: 4}
		idle := newFlow("A").node("A", "END", nil, gated(oneAtATime))
		idle.name = "idle"
		unserved := idle.on(store)
		occupy(t, store, oneAtATime, time.Second)
		for i := range 100 {
			enqueue(t, unserved, fmt.Sprint(1000+i))
			expect(t, runtime.Queued)(unserved.Wake(t.Context(), fmt.Sprint(1000+i)))
		}
		m := newMeter()
		g := newFlow("A").node("A", "END", m.lasting(time.Second), gated(limits)).on(store)
		serve(t, g)
		for i := range 400 {
			enqueue(t, g, fmt.Sprint(i))
		}
		expect(t, runtime.Complete)(g.Wait(t.Context(), "399"))
		if took := time.Since(m.began); took > 106*time.Second {
			t.Fatalf("100 s of work took %v", took)
		}
		serve(t, unserved)
		time.Sleep(time.Second)
		wantNoLine(t, store)
	})
}

func TestLatestLimitsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, store := newMeter(), memory.New()
		release := func(concurrent int) *graph {
			return newFlow("A").node("A", "END", m.lasting(time.Minute), gated(runtime.Gate{Name: "model", Concurrent: concurrent})).on(store)
		}
		old, drain := release(3), make(chan struct{})
		serve(t, old, runtime.WithDrain(drain))
		enqueue(t, old, "1 2 3 4 5 6")
		close(drain)
		serve(t, release(1))
		time.Sleep(time.Hour)
		m.order()
		for i := range m.starts {
			m.starts[i] = m.starts[i].Round(time.Second)
		}
		equal(t, "starts", m.starts, seconds(0, 0, 0, 60, 120, 180))
	})
}

func TestBadGates(t *testing.T) {
	for want, g := range map[string]runtime.Gate{
		"has no Name":         {Concurrent: 1},
		"printable":           {Name: "a\nb"},
		"Concurrent is -1":    {Name: "g", Concurrent: -1},
		"PerTenant is -2":     {Name: "g", PerTenant: -2},
		"Rate is -3":          {Name: "g", Rate: -3, Per: time.Second},
		"Per is -1s":          {Name: "g", Per: -time.Second},
		"Rate is 5 and its P": {Name: "g", Rate: 5},
		"Per 60ns":            {Name: "g", Rate: 5, Per: 60},
	} {
		bad := newFlow("A").node("A", "END", nil, gated(g)).inMemory()
		_, err := bad.Run(t.Context(), "t", state{})
		wantError(t, err, runtime.ErrInvalidInput)
		wantText(t, err, "gate Model of flow", want)
		wantText(t, bad.Serve(t.Context()), want)
	}
	run := func(f *flow, store checkpoint.Store) error {
		_, err := f.on(store).Run(t.Context(), "t", oneItem())
		return err
	}
	twice := newFlow("A").node("A", "B", nil, gated(oneAtATime)).node("B", "END", nil, gated(runtime.Gate{Name: "model", Concurrent: 2}))
	wantText(t, run(twice, memory.New()), `both named "model"`)
	var missing *spec.Gate
	unreadable := newFlow("A").node("A", "END", nil, func(n *node) {
		n.Gate = &spec.GateField{Name: "Model", Read: func() spec.Gate { return *missing }}
	})
	wantText(t, run(unreadable, memory.New()), "is nil")
	for _, add := range []workKind{(*flow).node, asSubgraph} {
		plain := struct{ checkpoint.Store }{memory.New()}
		wantText(t, run(add(newFlow("A"), "A", "END", nil, gated(oneAtATime)), plain), "no checkpoint.Gatekeeper")
	}
}
