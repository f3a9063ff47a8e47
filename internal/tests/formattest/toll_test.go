//go:build cgo

package formattest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

const summonedThread, parkedThread = "summoned", "parked"

var everySecond = schedule.Cron[Deal]{Name: "tick", Spec: "* * * * * *", Initial: func(time.Time) Deal { return Deal{} }}

func newToll(store checkpoint.Store, passing func()) *runtime.Graph[Deal] {
	return NewTollGraph(&Toll{Booth: runtime.Gate{Name: "booth", Concurrent: 1, Rate: 100, Per: time.Second}, Passing: passing}, store)
}

// stageToll leaves two threads of a tenant at a gate, of which the first has been summoned.
func stageToll(t *testing.T, store checkpoint.Store) {
	ctx, idle := t.Context(), newToll(store, func() { t.Error("a thread has passed the full gate") })
	_, err := newToll(store, func() {
		for _, id := range []string{summonedThread, parkedThread} {
			_, err := idle.Run(ctx, id, Deal{}, runtime.Detach(), runtime.WithTenant("acme"))
			ok(t, err)
			_, err = idle.Wake(ctx, id)
			ok(t, err)
		}
	}).Run(ctx, "passed", Deal{})
	ok(t, err)
	for summoned := false; !summoned; time.Sleep(time.Millisecond) {
		saved, err := store.Load(ctx, summonedThread, 0)
		ok(t, err)
		summoned = len(saved.Inbox) > 0
	}
	ok(t, thread.Store{Backend: store}.Settle(ctx, summonedThread))
}

// stageSchedule leaves a schedule that has started one thread, and skipped a time for it.
func stageSchedule(t *testing.T, store checkpoint.Store) {
	ctx, stop := context.WithTimeout(t.Context(), 2500*time.Millisecond)
	defer stop()
	ok(t, schedule.Run(ctx, store, newToll(store, nil), everySecond))
}

func TestSavedGatesAndSchedulesGoOn(t *testing.T) {
	for format := 2; format <= journal.Format; format++ {
		eachFixture(t, folderOf(format), func(t *testing.T, store checkpoint.Store) {
			g, reports := newToll(store, func() {}), report.Store{Threads: thread.Store{Backend: store}}
			gates, err := reports.Gates(t.Context())
			if ok(t, err); len(gates) != 1 || gates[0].Waiting != 2 || gates[0].Lines[0].Tenant != "acme" {
				t.Fatalf("the gates are %+v", gates)
			}
			schedules, err := reports.Schedules(t.Context())
			if ok(t, err); len(schedules) != 1 || schedules[0].Last == nil || len(schedules[0].Skipped) != 1 {
				t.Fatalf("the schedules are %+v", schedules)
			}
			saved := schedules[0]
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			var loops sync.WaitGroup
			defer loops.Wait()
			defer stop()
			loops.Go(func() { ok(t, g.Serve(ctx)) })
			for _, id := range []string{summonedThread, parkedThread, saved.Last.Thread} {
				res, err := g.Wait(ctx, id)
				if ok(t, err); !slices.Equal(res.State.Notes, []string{"passed"}) {
					t.Errorf("%s ended with %q", id, res.State.Notes)
				}
			}
			loops.Go(func() { ok(t, schedule.Run(ctx, store, g, everySecond)) })
			for !schedules[0].Last.At.After(saved.Last.At) {
				time.Sleep(5 * time.Millisecond)
				schedules, err = reports.Schedules(ctx)
				ok(t, err)
			}
			if !slices.Contains(schedules[0].Skipped, saved.Skipped[0]) {
				t.Errorf("the skips are %+v, and were %+v", schedules[0].Skipped, saved.Skipped)
			}
		})
	}
}
