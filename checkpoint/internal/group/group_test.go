package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
)

var errBad = errors.New("bad item")

// A rig holds its first batch until it is let go, so that others queue behind it.
type rig struct {
	Group[int]
	gate    chan struct{}
	batches [][]int
	errs    [8]error
}

func newRig() *rig {
	r := &rig{gate: make(chan struct{})}
	r.Lanes = 1
	r.Batch = func(ctx context.Context, items []int) error {
		<-r.gate
		if r.batches = append(r.batches, items); slices.Contains(items, 7) {
			return ErrSplit
		}
		return ctx.Err()
	}
	r.Alone = func(_ context.Context, item int) error {
		if item == 7 {
			return errBad
		}
		return nil
	}
	return r
}

func (r *rig) start(ctx context.Context, size int, items ...int) {
	for _, item := range items {
		go func() { r.errs[item] = r.Commit(ctx, item, size) }()
		synctest.Wait()
	}
}

func (r *rig) finish(t *testing.T, batches string, errs [8]error) {
	t.Helper()
	close(r.gate)
	synctest.Wait()
	if got := fmt.Sprint(r.batches); got != batches || r.errs != errs || r.busy != 0 {
		t.Fatalf("got batches %s, errors %v and %d busy lanes; want %s and %v", got, r.errs, r.busy, batches, errs)
	}
}

func TestWaitersShareABatchOfBoundedSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.start(t.Context(), maxBytes/3, 0, 1, 2, 3, 4)
		r.start(t.Context(), 2*maxBytes, 5)
		r.finish(t, "[[0] [1 2 3] [4] [5]]", [8]error{})
	})
}

func TestABadItemFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.start(t.Context(), 1, 0, 1, 7, 2)
		r.finish(t, "[[0] [1 7 2]]", [8]error{7: errBad})
	})
}

func TestAWaiterCanLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		ctx, cancel := context.WithCancel(t.Context())
		r.start(t.Context(), 1, 0)
		r.start(ctx, 1, 1)
		r.start(t.Context(), 1, 2)
		cancel()
		synctest.Wait()
		r.finish(t, "[[0] [2]]", [8]error{1: context.Canceled})
	})
}

func TestALeaderThatIsCancelledFinishesForTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		ctx, cancel := context.WithCancel(t.Context())
		r.start(t.Context(), 1, 0)
		r.start(ctx, 1, 1)
		r.start(t.Context(), 1, 2)
		r.gate <- struct{}{}
		synctest.Wait()
		cancel()
		r.finish(t, "[[0] [1 2]]", [8]error{})
	})
}
