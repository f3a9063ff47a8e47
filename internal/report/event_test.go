package report_test

import (
	"context"
	"slices"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

// tells checks the events of thread "a", and that none of its attempts failed.
func tells(t *testing.T, store checkpoint.Store, want ...string) {
	t.Helper()
	var got []string
	for _, s := range read(t, store, everything).Stages {
		for _, e := range s.Events {
			got = append(got, e.Text)
		}
		if failed := s.Failures(); len(failed) > 0 {
			t.Errorf("stage %d has failed attempts: %+v", s.Number, failed)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
}

func TestAnOverrunIsNoFailureOfItsNode(t *testing.T) {
	store := memory.New()
	g := sample.NewNewsroomGraph(&sample.Newsroom{Work: func(ctx context.Context, _ string) error {
		return runtime.Spend(ctx, runtime.Usage{Cost: 2})
	}}, store)
	sample.Run(t, g, "a", sample.Article{}, runtime.Failed)

	tells(t, store, "Plan succeeded, but went over its budget", "The run stopped, as Plan had gone over its budget")
	present, err := report.Store{Threads: thread.Store{Backend: store}}.Thread(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if title := present.Failure.Title(); title != "Plan went over its budget" {
		t.Errorf("the failure is %q", title)
	}
}

func TestItemsThatStartAfreshAreTold(t *testing.T) {
	store := memory.New()
	g := sample.NewNewsroomGraph(&sample.Newsroom{}, store)
	sample.Run(t, g, "a", sample.Article{}, runtime.Interrupted, runtime.WithInterruptBefore(sample.NewsroomNodeSearch))
	if err := g.Update(t.Context(), "a", func(a *sample.Article) error { a.Queries = a.Queries[1:]; return nil }); err != nil {
		t.Fatal(err)
	}
	tells(t, store, "Paused", "The items of Search start afresh")
}

func TestWhatACrashCutOffIsTold(t *testing.T) {
	for _, c := range []struct {
		policy runtime.CrashPolicy
		status runtime.Status
		events []string
	}{
		{runtime.SkipAndContinue, runtime.Complete, []string{"Recovered after a crash", "Finish was cut off by a crash, and was skipped"}},
		{runtime.FailOnCrash, runtime.Failed, []string{
			"Recovered after a crash", "Finish was cut off by a crash, and runs again only if resumed", "The run stopped, as Finish had failed",
		}},
	} {
		doomed, path := sample.SQLite(t)
		policy := runtime.WithCrashRecovery(c.policy)
		dying := &sample.Errand{Also: func(context.Context) error { return doomed.Close() }}
		if _, err := sample.NewErrandGraph(dying, doomed, policy).Run(t.Context(), "a", sample.Job{}); err == nil {
			t.Fatal("the run outlived its store")
		}
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { store.Close() })
		sample.Run(t, sample.NewErrandGraph(&sample.Errand{}, store, policy), "a", sample.Job{}, c.status)
		tells(t, store, c.events...)
	}
}
