package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

func TestSchedules(t *testing.T) {
	t.Parallel()
	store, path := sample.SQLite(t)
	s := newShell(t, path)
	s.says(0, "No schedules.", "schedules")
	s.says(0, "[]", "schedules", "--json")

	g := sample.NewErrandGraph(&sample.Errand{}, store, runtime.WithKeys(sample.Key))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	ended := make(chan error)
	go func() {
		ended <- schedule.Run(ctx, store, g, schedule.Cron[sample.Job]{
			Name: "tick", Spec: "*  * * * * *\n", Zone: "Asia/Tokyo", CatchUp: time.Hour, Initial: func(time.Time) sample.Job { return sample.Job{} },
		})
	}()
	var found []report.Schedule
	for ctx.Err() == nil && (len(found) == 0 || len(found[0].Skipped) == 0) { // nobody serves its first run
		time.Sleep(50 * time.Millisecond)
		found = decode[[]report.Schedule](s, "schedules")
	}
	stop()
	ok(t, <-ended)
	if len(found) != 1 || len(found[0].Skipped) != 1 {
		t.Fatalf("the schedules are %+v", found)
	}
	last := found[0].Last
	if last.Thread != "tick/"+last.At.Format(time.RFC3339) || found[0].CatchUp != 3600 || !found[0].Next.After(found[0].Skipped[0].Last) {
		t.Errorf("it is %+v with %+v", found[0], last)
	}
	for _, want := range []string{"* * * * * * (Asia/Tokyo)", last.Thread + ", queued", "the last run had not finished: " + last.Thread, "Next"} {
		s.says(0, want, "schedules", "--graph", g.Name())
	}
	s.says(0, "No schedules.", "schedules", "--graph", "another")
	s.says(0, `"zone": "Asia/Tokyo"`, "show", "schedule:tick")
	s.run(0, "history", "schedule:tick")

	s.run(0, "delete", "--force", last.Thread)
	s.says(0, last.Thread+", deleted", "schedules")
	s.run(0, "cancel", "schedule:tick")
	if out, _ := s.run(0, "schedules"); !strings.Contains(out, "cancelled: delete the thread schedule:tick") || strings.Contains(out, "Next") {
		t.Errorf("once cancelled, it is:\n%s", out)
	}
	s.run(0, "delete", "schedule:tick")
	s.says(0, "No schedules.", "schedules")
}
