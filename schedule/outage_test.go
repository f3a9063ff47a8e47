package schedule_test

import (
	"context"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

func sleeping(ctx context.Context, _ *state) error { return runtime.Sleep(ctx, "long", 1000*time.Hour) }

func TestAnOutageThatBeginsDuringARun(t *testing.T) {
	for name, c := range map[string]struct {
		catchUp time.Duration
		work    func(context.Context, *state) error
		runs    string
		skips   []string
	}{
		"the latest waits for it": {0, takes(10 * time.Minute), "01:00 01:00@04:30 04:00@04:40 05:00", []string{"02:00-03:00 missed"}},
		"all wait for it":         {24 * time.Hour, takes(5 * time.Minute), "01:00 01:00@04:30 02:00@04:35 03:00@04:40 04:00@04:45 05:00", nil},
		"it outlasts the next":    {0, takes(45 * time.Minute), "01:00 01:00@04:30", []string{"02:00-03:00 missed", "04:00-05:00 overlap"}},
		"it was waiting anyway":   {24 * time.Hour, sleeping, "01:00", []string{"02:00-05:00 overlap"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				hourly := job("@hourly")
				hourly.CatchUp, w.work = c.catchUp, c.work
				stopServing, stop := w.background(func(ctx context.Context) error { return w.g.Serve(ctx) }), w.run(hourly)
				w.until("1h2m")
				stop()
				stopServing()
				w.until("4h30m")
				w.run(hourly)
				w.serve()
				w.until("5h30m")
				w.wantRuns(c.runs)
				w.wantShown(report.ScheduleActive, c.skips...)
			})
		})
	}
}

func TestACatchUpThatIsStuck(t *testing.T) {
	inWorld(t, func(w *world) {
		hourly := job("@hourly")
		hourly.CatchUp, w.work = 2*time.Hour, sleeping
		w.run(hourly)()
		w.until("2h30m")
		w.serve()
		stop := w.run(hourly)
		w.until("6h30m")
		w.wantRuns("01:00@02:30")
		w.wantShown(report.ScheduleCatchingUp, "02:00-04:00 missed")
		stop()
		w.until("6h32m")
		w.wantShown(report.ScheduleOverdue, "02:00-04:00 missed")
	})
}

func TestAnotherLineAfterAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.run(job("0 * * * *"))()
		w.until("3h10m")
		w.run(job("30 * * * *"))()
		w.wantShown(report.ScheduleActive, "01:00-03:00 missed")
	})
}

func TestABriefCanaryLosesNoTime(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve()
		w.run(job("0 2 * * *"))
		w.until("1h57m")
		w.run(job("0 1 * * *"))()
		w.until("3h")
		w.wantRuns("02:00@02:01")
	})
}

func TestARunBlocksAcrossAPause(t *testing.T) {
	inWorld(t, func(w *world) {
		tools := report.Store{Threads: thread.Store{Backend: w.store}}
		w.work = takes(90 * time.Minute)
		w.serve()
		w.run(job("@hourly"))
		w.until("1h10m")
		_, err := tools.Cancel(w.Context(), "schedule:job")
		ok(w, err)
		w.until("1h20m")
		ok(w, tools.Threads.Delete(w.Context(), "schedule:job"))
		w.until("3h1m")
		w.wantRuns("01:00 03:00")
		w.wantShown(report.ScheduleActive, "02:00-02:00 overlap")
	})
}
