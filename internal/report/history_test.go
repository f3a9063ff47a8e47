package report_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

// read returns the history of thread "a".
func read(t *testing.T, store checkpoint.Store, w report.Window) *report.History {
	t.Helper()
	keys, err := journal.NewKeys(sample.Key)
	ok(t, err)
	s := report.Store{Threads: thread.Store{Backend: store, Keys: keys}}
	present, err := s.Thread(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	h, err := s.History(t.Context(), present, w)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

var everything = report.Window{Count: report.Newest, Through: report.Newest}

func TestHistoryTellsTheStory(t *testing.T) {
	store := memory.New()
	g := sample.NewNewsroomGraph(&sample.Newsroom{Work: func(ctx context.Context, node string) error {
		if node == "Facts" && runtime.Info(ctx).Attempt() == 0 {
			return runtime.Retryable(errors.New("busy"))
		} else if node == "Publish" {
			return errors.New("the press is down")
		}
		return nil
	}}, store)
	res := sample.Run(t, g, "a", sample.Article{Topic: "tides"}, runtime.Yielded)
	if _, err := g.ResumeWithInput(t.Context(), "a", res.Questions[0].ID, sample.Approval{Verdict: sample.Accept}, runtime.WithActor("editor")); err != nil {
		t.Fatal(err)
	}

	h := read(t, store, everything)
	var story []string
	for _, s := range h.Stages {
		line := fmt.Sprintf("%d %s: %v, %d attempts, %d failed", s.Number, s.Title(), s.Usage.Cost, len(s.Attempts), len(s.Failures()))
		for _, e := range s.Events {
			line += "; " + e.Text
		}
		story = append(story, line)
	}
	for _, n := range h.Graph.Nodes {
		story = append(story, n.Name+" "+string(n.Status))
	}
	for _, e := range h.Graph.Edges {
		if !e.Taken {
			story = append(story, "not "+e.From+">"+e.To)
		}
	}
	want := []string{
		"0 Started: 0, 0 attempts, 0 failed", "1 Plan: 0.004, 1 attempts, 0 failed", "2 Search: 0.002, 2 attempts, 0 failed",
		"3 Write: 0.032, 1 attempts, 0 failed", "4 Facts, Tone: 0.028, 3 attempts, 1 failed",
		`5 Review: 0, 2 attempts, 0 failed; Review asked "publish"; "publish" was answered by editor`,
		"6 Publish: 0, 1 attempts, 1 failed", "7 Alert: 0, 1 attempts, 0 failed",
		"Plan done", "Search done", "Write done", "Facts done", "Tone done", "Review done", "Publish failed", "Alert done",
		"not Review>Write", "not Review>END", "not Publish>END",
	}
	if !slices.Equal(slices.Sorted(slices.Values(story)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the story is\n%s", strings.Join(story, "\n"))
	}
	for stage := range h.Total {
		w := everything
		w.Focus = &stage
		if all, _ := json.Marshal(read(t, store, w)); strings.Contains(string(all), sample.Secret) {
			t.Errorf("stage %d shows a secret: %s", stage, all)
		}
	}
}

// The runtime is the reference, across snapshots, an update, a new turn and pruning.
func TestStagesMatchTheRuntimesCheckpoints(t *testing.T) {
	store := memory.New()
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	sample.Run(t, g, "a", sample.Job{Steps: 150}, runtime.Complete)
	err := g.Update(t.Context(), "a", func(j *sample.Job) error { j.Log = j.Log[140:]; return nil })
	if err == nil {
		_, err = g.Continue(t.Context(), "a", func(j *sample.Job) error { j.Steps = 12; return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	compare := func(first report.StageKind) {
		stage := 0
		for meta, err := range g.History(t.Context(), "a") {
			at, atErr := g.At(t.Context(), "a", meta.ID)
			if err := errors.Join(err, atErr); err != nil {
				t.Fatal(err)
			}
			h := read(t, store, report.Window{Count: 3, Through: stage, Focus: &stage})
			want, _ := json.Marshal(at.State)
			if h.Focus.Checkpoint != meta.ID || string(h.Focus.State) != string(want) || stage == 0 && h.Focus.Kind != first {
				t.Fatalf("stage %d is %+v, want checkpoint %s with %s", stage, h.Focus, meta.ID, want)
			}
			if len(h.Stages) != min(stage+1, 3) || h.Stages[len(h.Stages)-1].Number != stage {
				t.Fatalf("the window through %d has %+v", stage, h.Stages)
			}
			stage++
		}
		if total := read(t, store, report.Window{}).Total; total != stage {
			t.Errorf("there are %d stages and %d checkpoints", total, stage)
		}
	}
	compare(report.Start)
	if _, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 10}); err != nil {
		t.Fatal(err)
	}
	compare(report.Pruned)
}

func TestAFieldThatBecameSecretIsHiddenInEarlierStages(t *testing.T) {
	store := memory.New()
	sample.Run(t, sample.NewErrandGraph(&sample.Errand{}, store), "a", sample.Job{Steps: 2, Got: "line"}, runtime.Complete)
	shows := func() bool {
		w := everything
		w.Focus = new(1)
		all, _ := json.Marshal(read(t, store, w))
		return strings.Contains(string(all), "line 1")
	}
	if !shows() {
		t.Fatal("the log is not shown to begin with")
	}
	// One edition marks the field secret, and the next drops it.
	for _, secrets := range [][]string{{"/Log"}, nil} {
		err := thread.Store{Backend: store}.Holding(t.Context(), "a", false, func(h *thread.Hold) error {
			h.Add(&journal.Rebased{Level: h.Thread.Root, Edition: journal.NewEdition("errand", 1, journal.Description{Secrets: secrets}), State: []byte(`{}`)})
			return h.Release()
		})
		if err != nil {
			t.Fatal(err)
		}
		if shows() {
			t.Errorf("the log is shown when the newest secrets are %q", secrets)
		}
	}
}

func TestASubgraphShowsItsAttemptsButNotItsState(t *testing.T) {
	store := memory.New()
	newsroom := sample.NewNewsroomGraph(&sample.Newsroom{}, store)
	sample.Run(t, sample.NewErrandGraph(&sample.Errand{Also: func(ctx context.Context) error {
		_, err := runtime.Call(ctx, "story", newsroom, sample.Article{Desk: sample.Secret})
		return err
	}}, store), "a", sample.Job{}, runtime.Yielded)

	w := everything
	w.Focus = new(report.Newest)
	h := read(t, store, w)
	wrote := func(a report.Attempt) bool { return a.Title() == "newsroom › Write" && a.Usage.Cost == 0.032 }
	all, _ := json.Marshal(h)
	if h.Total != 3 || h.Focus.Usage.Cost != 0.055 || !slices.ContainsFunc(h.Focus.Attempts, wrote) || strings.Contains(string(all), sample.Secret) {
		t.Errorf("the history is %s", all)
	}
}
