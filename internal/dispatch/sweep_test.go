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
		w := Waker{Log: slog.New(slog.NewTextHandler(&log, nil)), Wake: func(_ context.Context, id string, _ <-chan struct{}) Report {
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
