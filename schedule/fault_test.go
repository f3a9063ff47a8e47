package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

// A link is one process's way to the store. It has none of the optional interfaces, like a user's own store.
type link struct {
	checkpoint.Store
	// pass is called before and after each call, and its error is the call's.
	pass func() error

	mu     sync.Mutex
	leases []checkpoint.Lease
}

func through[T any](l *link, call func() (T, error)) (v T, err error) {
	if err := l.pass(); err != nil {
		return v, err
	}
	v, err = call()
	if lost := l.pass(); lost != nil {
		return *new(T), lost
	}
	return v, err
}

// expire ends the process's leases, as the store does when it has not heard from it.
func (l *link) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lease := range l.leases {
		lease.Release(context.Background())
	}
}

func (l *link) lease(take func() (checkpoint.Lease, error)) (checkpoint.Lease, error) {
	return through(l, func() (checkpoint.Lease, error) {
		lease, err := take()
		if lease == nil {
			return nil, err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.leases = append(l.leases, lease)
		return linkedLease{lease, l}, err
	})
}

func (l *link) Create(ctx context.Context, id, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	return l.lease(func() (checkpoint.Lease, error) { return l.Store.Create(ctx, id, graph, first, h) })
}

func (l *link) Acquire(ctx context.Context, id string, h checkpoint.Holder) (checkpoint.Lease, error) {
	return l.lease(func() (checkpoint.Lease, error) { return l.Store.Acquire(ctx, id, h) })
}

func (l *link) Head(ctx context.Context, id string) (checkpoint.Head, error) {
	return through(l, func() (checkpoint.Head, error) { return l.Store.Head(ctx, id) })
}

func (l *link) Load(ctx context.Context, id string, upTo int64) (checkpoint.Thread, error) {
	return through(l, func() (checkpoint.Thread, error) { return l.Store.Load(ctx, id, upTo) })
}

func (l *link) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	return through(l, func() (checkpoint.Page, error) { return l.Store.List(ctx, q) })
}

type linkedLease struct {
	checkpoint.Lease
	link *link
}

func (l linkedLease) Append(ctx context.Context, c checkpoint.Commit) error {
	_, err := through(l.link, func() (struct{}, error) { return struct{}{}, l.Lease.Append(ctx, c) })
	return err
}

// A process stops, and loses its leases, before or after each of its calls to the store in turn. Another runs
// the time, whose thread is then deleted. The first comes back, and then dies at each later call in turn.
func TestAStalledProcessStartsNothingAgain(t *testing.T) {
	stalls := 0
	for stallAt, stalled := 1, true; stalled && !t.Failed(); stallAt++ {
		for _, deathAt := range []int{0, 2, 3, 1000} {
			t.Run(fmt.Sprint(stallAt, "+", deathAt), func(t *testing.T) { stalled = stallAndDie(t, stallAt, stallAt+deathAt) })
		}
		stalls++
	}
	if stalls < 20 {
		t.Errorf("it stalled at only %d points", stalls)
	}
}

func stallAndDie(t *testing.T, stallAt, deathAt int) (stalled bool) {
	inWorld(t, func(w *world) {
		const id = "job/2000-01-01T00:01:00Z"
		var calls atomic.Int64
		first, woken := &link{Store: w.store}, make(chan struct{})
		first.pass = func() error {
			if time.Now().UTC().Minute() == 0 && calls.Load() == 0 {
				return nil
			}
			n := int(calls.Add(1))
			if n == stallAt && time.Now().UTC().Second() == 0 && time.Now().UTC().Minute() == 1 {
				stalled = true
				first.expire()
				<-woken
			}
			if stalled { // as would a server that found the first thread due, and stalled too
				_, _ = w.g.Wake(w.Context(), id) // the runs are checked below
			}
			if stalled && n >= deathAt {
				first.expire()
				return checkpoint.ErrUnavailable
			}
			return nil
		}
		w.until("50s")
		w.serve()
		w.runOn(first, job("* * * * *"))
		w.until("1m10s")
		w.run(job("* * * * *"))
		w.until("1m20s")
		ok(w, w.g.Delete(w.Context(), id))
		close(woken)
		w.until("2m30s")
		w.wantRuns("00:01 00:02")
		w.wantShown(report.ScheduleActive)
		if left := w.threads(); len(left) != 1 {
			w.Errorf("the threads are %v", left)
		}
	})
	return stalled
}

// stageOnly leaves the first thread of an hourly schedule recorded and not queued, and no process running.
func stageOnly(w *world) (id string) {
	id = "job/2000-01-01T01:00:00Z"
	ctx, die := context.WithCancel(w.Context())
	defer die()
	store := &link{Store: w.store, pass: func() error {
		if head, err := w.store.Head(w.Context(), id); err == nil && !head.Held && w.shown().Last != nil {
			die()
		}
		return ctx.Err()
	}}
	ok(w, schedule.Run(ctx, store, w.graphOn(store), job("@hourly")))
	store.expire()
	if head, err := w.store.Head(w.Context(), id); err != nil || head.Seq != 1 {
		w.Fatalf("it was left as %+v, %v", head, err)
	}
	return id
}

func TestWhatPeopleDoToAStagedThread(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(w *world, id string) error
		runs string
		want runtime.Status
	}{
		"nothing": {func(*world, string) error { return nil }, "01:00 02:00", runtime.Complete},
		"cancel":  {func(w *world, id string) error { return w.g.Cancel(w.Context(), id) }, "02:00", runtime.Cancelled},
		"update": {func(w *world, id string) error {
			return w.g.Update(w.Context(), id, func(s *state) error { s.Secret = "new"; return nil })
		}, "01:00 02:00", runtime.Complete},
		"resume": {func(w *world, id string) error {
			_, first := w.g.Resume(w.Context(), id)
			_, second := w.g.Resume(w.Context(), id)
			return errors.Join(first, second)
		}, "01:00 02:00", runtime.Complete},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				id := stageOnly(w)
				w.serve()
				waited := make(chan runtime.Status, 1)
				go func() {
					res, _ := w.g.Wait(w.Context(), id) // the status is checked below
					waited <- res.Status
				}()
				synctest.Wait()
				ok(w, c.act(w, id))
				w.run(job("@hourly"))
				w.until("2h1m")
				w.wantRuns(c.runs)
				if head, err := w.store.Head(w.Context(), id); err != nil || head.Status != c.want || len(head.Index) > 0 {
					w.Errorf("it ended as %+v, %v", head, err)
				}
				if got := <-waited; got != c.want && name != "resume" { // the first Resume comes to rest at the pause
					w.Errorf("Wait returned %s", got)
				}
			})
		})
	}
}

func TestASlowInitialHoldsUpNoOtherProcess(t *testing.T) {
	inWorld(t, func(w *world) {
		slow := job("0 1 * * *")
		slow.Initial = func(at time.Time) state {
			time.Sleep(time.Hour)
			return stateAt(at)
		}
		w.serve()
		w.run(slow)
		w.run(job("0 1 * * *"))
		w.until("1h30m")
		_, err := w.g.Prune(w.Context(), runtime.Retention{DeleteFinished: true})
		ok(w, err)
		w.until("2h30m")
		w.wantRuns("01:00")
	})
}

func TestAnOutageOfTheStore(t *testing.T) {
	inWorld(t, func(w *world) {
		var down atomic.Bool
		down.Store(true)
		store := &link{Store: w.store, pass: func() error {
			if down.Load() {
				return checkpoint.ErrUnavailable
			}
			return nil
		}}
		w.serve()
		w.runOn(store, job("*/10 * * * *"))
		for _, offset := range []string{"5m", "15m", "45m"} {
			w.until(offset)
			down.Store(!down.Load())
			synctest.Wait()
		}
		w.until("51m")
		w.wantRuns("00:10 00:40@00:45 00:50")
		w.wantShown(report.ScheduleActive, "00:20-00:30 missed")
	})
}

func TestAStoreThatCannotBeCompared(t *testing.T) {
	inWorld(t, func(w *world) {
		type tagged struct {
			checkpoint.Store
			tags []string
		}
		w.runOn(tagged{w.store, []string{"mine"}}, job("@hourly"))
		w.until("1h")
		if got := w.threads(); len(got) != 1 {
			w.Errorf("it started %v", got)
		}
	})
}
