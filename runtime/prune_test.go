package runtime_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// An overtakenStore calls before ahead of each read.
type overtakenStore struct {
	*memory.Store
	before func()
}

func (s overtakenStore) Load(ctx context.Context, thread string, upTo int64) (checkpoint.Thread, error) {
	s.before()
	return s.Store.Load(ctx, thread, upTo)
}

func (s overtakenStore) Read(ctx context.Context, thread string, from int64, limit int) ([]checkpoint.Record, error) {
	s.before()
	return s.Store.Read(ctx, thread, from, limit)
}

func TestPruneThatAnotherOvertakesFindsNoDamage(t *testing.T) {
	for n, overtaken := 0, true; overtaken; n++ {
		left := n
		t.Run(fmt.Sprint("before read ", n), func(t *testing.T) {
			store, f, ctx := memory.New(), abc(asking("ok")), t.Context()
			g := f.on(store)
			q := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0]
			_, err := f.on(overtakenStore{store, func() {
				if left--; left == -1 {
					expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{}))
					must(t, errorOf(g.Prune(ctx, runtime.Retention{KeepLast: 1})))
				}
			}}).Prune(ctx, runtime.Retention{KeepLast: 1})
			must(t, err)
			equal(t, "checkpoints", len(history(t, g, "t")), 1)
		})
		overtaken = left < 0
	}
}

func TestAtThatAPruneOvertakesFindsNoDamage(t *testing.T) {
	for n, overtaken := 0, true; overtaken; n++ {
		left := n
		t.Run(fmt.Sprint("before read ", n), func(t *testing.T) {
			store, f, ctx := memory.New(), abc(nil), t.Context()
			g := f.on(store)
			expect(t, runtime.Complete)(g.Run(ctx, "t", state{}))
			res, err := f.on(overtakenStore{store, func() {
				if left--; left == -1 {
					must(t, errorOf(g.Prune(ctx, runtime.Retention{KeepLast: 1})))
				}
			}}).At(ctx, "t", history(t, g, "t")[1].ID)
			if err != nil {
				wantError(t, err, runtime.ErrNoCheckpoint)
			} else {
				wantTrail(t, res, "A")
			}
		})
		overtaken = left < 0
	}
}
