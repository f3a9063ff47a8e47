package browsertest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

// runSchedule runs a schedule until ctx ends.
func runSchedule(ctx context.Context, t *testing.T, store checkpoint.Store, c schedule.Cron[sample.Job]) {
	c.Initial = func(time.Time) sample.Job { return sample.Job{} }
	if err := schedule.Run(ctx, store, sample.NewErrandGraph(&sample.Errand{}, store), c); err != nil {
		t.Error(err)
	}
}

func TestSchedules(t *testing.T) {
	store := memory.New()
	nightly := schedule.Cron[sample.Job]{Name: "nightly", Spec: "30 2 * * *", Zone: "Europe/Paris"}
	synctest.Test(t, func(t *testing.T) { // in the year 2000
		for _, c := range []schedule.Cron[sample.Job]{
			nightly, {Name: "sync <img src=x onerror=window.pwned=1>", Spec: "0 */6 * * *", CatchUp: 12 * time.Hour, Overlap: true},
		} {
			ctx, stop := context.WithTimeout(t.Context(), 72*time.Hour)
			defer stop()
			runSchedule(ctx, t, store, c)
		}
	})
	b := open(t, store)
	b.visit("?")
	b.focus(`#sections a[href="?view=schedules"]`)
	b.press(kb.Enter)
	b.see(".schedule .status.overdue")
	b.visit("?view=schedules")
	b.read(".schedule .line", "30 2 * * * Europe/Paris")
	b.read(".schedule .skips", "the last run had not finished")
	b.see(".schedule .last .status.queued")

	// The page follows a process that comes back.
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	if res, err := g.Wake(t.Context(), "nightly/2000-01-01T01:30:00Z"); res.Status != runtime.Complete {
		t.Fatal(res.Status, err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		runSchedule(ctx, t, store, nightly)
	}()
	defer func() {
		stop()
		<-ended
	}()
	b.see(".schedule .status.active")
	b.read(".schedule .skips", "no process could start it in time")
	b.check(`!window.pwned && !document.querySelector("main img")`)
	for size, width := range map[string]int64{"wide": 1360, "narrow": 390} {
		run(b, chromedp.EmulateViewport(width, 860))
		b.checkSound()
		b.save("schedules-" + size)
	}
	b.focus(".schedule .last a")
	b.press(kb.Enter)
	b.read("#status", "queued")
}
