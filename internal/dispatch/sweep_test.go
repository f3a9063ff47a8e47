package dispatch

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
)

// A comeback is a store that is down at first. A thread then looks abandoned, until its holder renews its lease.
type comeback struct {
	checkpoint.Store
	up, renewed time.Time
}

func (c comeback) Due(_ context.Context, _ []string, now time.Time, _ int) (checkpoint.Agenda, error) {
	switch {
	case now.Before(c.up):
		return checkpoint.Agenda{}, checkpoint.ErrUnavailable
	case now.Before(c.renewed):
		return checkpoint.Agenda{Due: []checkpoint.Head{{Thread: "running"}}}, nil
	}
	return checkpoint.Agenda{Due: []checkpoint.Head{{Thread: "due"}}}, nil
}

func TestServeThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		var log strings.Builder
		w := Waker{Log: slog.New(slog.NewTextHandler(&log, nil)), Wake: func(_ context.Context, id string, _ *Places, _ <-chan struct{}) Report {
			if id != "due" {
				t.Error("a thread was taken before its holder could renew")
			}
			stop()
			return Report{}
		}}
		up := time.Now().Add(25 * time.Second)
		if err := w.Serve(ctx, comeback{memory.New(), up, up.Add(800 * time.Millisecond)}, "g", 1, nil); err != nil {
			t.Error(err)
		}
		if n := strings.Count(log.String(), checkpoint.ErrUnavailable.Error()); n != 3 {
			t.Errorf("25 seconds of faults were logged %d times:\n%s", n, &log)
		}
	})
}

func TestServeTendsGatesUntilItDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drain, tended := make(chan struct{}), false
		w := Waker{Uphold: func(context.Context) {}, Tend: func(ctx context.Context) {
			close(drain)
			<-ctx.Done()
			time.Sleep(time.Second)
			tended = true
		}}
		if err := w.Serve(t.Context(), memory.New(), "g", 1, drain); err != nil || !tended {
			t.Errorf("Serve returned %v, and Tend had ended: %v", err, tended)
		}
	})
}

// A thread may take long to get its lease, and is due until then.
func TestSlowStartKeepsNoOtherThreadWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		store := memory.New()
		queue := func(id string) {
			first := checkpoint.Commit{
				Records: []checkpoint.Record{{Seq: 1}}, Release: true,
				Summary: checkpoint.Summary{Status: checkpoint.Queued, UpdatedAt: time.Now()},
			}
			if _, err := store.Create(ctx, id, "g", first, nil); err != nil {
				t.Error(err)
			}
		}
		var queued time.Time
		w := Waker{Wake: func(ctx context.Context, id string, _ *Places, _ <-chan struct{}) Report {
			if id == "slow" {
				time.Sleep(3*settling + time.Millisecond)
				queued = time.Now()
				queue("next")
				<-ctx.Done()
				return Report{}
			}
			if waited := time.Since(queued); waited > 0 {
				t.Errorf("the next thread waited for %v", waited)
			}
			stop()
			return Report{}
		}}
		queue("slow")
		if err := w.Serve(ctx, store, "g", 2, nil); err != nil {
			t.Error(err)
		}
	})
}
