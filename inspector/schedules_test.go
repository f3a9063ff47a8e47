package inspector_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/inspector"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/schedule"
)

func TestSchedules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const page = "?view=schedules"
		store := memory.New()
		s := newSite(t, store)
		s.shows(http.StatusOK, page, "no schedules")

		g := sample.NewErrandGraph(&sample.Errand{}, store)
		ctx, stop := context.WithTimeout(t.Context(), 150*time.Minute)
		defer stop()
		c := schedule.Cron[sample.Job]{Name: "<b>&", Spec: "@hourly", Zone: "Asia/Tokyo", Initial: func(time.Time) sample.Job { return sample.Job{} }}
		if err := schedule.Run(ctx, store, g, c); err != nil {
			t.Fatal(err)
		}
		body := s.shows(http.StatusOK, page, "status active", "@hourly", "Asia/Tokyo", "status queued", "the last run had not finished",
			"2000-01-01 03:00:00 UTC", `href="?thread=%3Cb%3E%26%2F2000-01-01T01%3A00%3A00Z"`)
		if strings.Contains(body, "<b>&") {
			t.Errorf("the name is not escaped:\n%s", body)
		}
		s.shows(http.StatusOK, "?thread=schedule:%3Cb%3E%26", "takeln.Schedule")
		time.Sleep(time.Hour)
		newSite(t, store, inspector.WithGraph(g.Name())).shows(http.StatusOK, page, "status overdue")
		newSite(t, store, inspector.WithGraph("another")).shows(http.StatusOK, page, "no schedules")
	})
}
