package report_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

const (
	asked = `Sign asked "sign"`
	raced = `Sign waits for whichever comes first: an answer to "sign", or the signal "retracted", or the end of the sleep "late"`
)

func TestARaceTellsWhatCameFirst(t *testing.T) {
	for _, c := range []struct {
		name   string
		decide func(t *testing.T, tool report.Store, question string) error
		events []string
	}{
		{"answer", func(t *testing.T, tool report.Store, question string) error {
			_, err := tool.Answer(t.Context(), "a", thread.Reply{Question: question, Value: []byte(`{"Name":""}`)})
			return err
		}, []string{`"sign" was answered`, `For Sign, an answer to "sign" came first, which withdrew "retracted", "late"`}},
		{"signal in the inbox", func(t *testing.T, tool report.Store, _ string) error {
			return tool.Threads.Signal(t.Context(), "a", thread.Signal{Key: "retracted", Value: []byte(`{"Reason":""}`)})
		}, []string{`Signal "retracted" was sent`, `For Sign, the signal "retracted" came first, which withdrew "sign", "late"`}},
		{"time", func(t *testing.T, tool report.Store, question string) error {
			time.Sleep(time.Hour)
			if _, err := tool.Answer(t.Context(), "a", thread.Reply{Question: question, Value: []byte(`{"Name":""}`)}); !errors.Is(err, thread.ErrNotAsked) {
				t.Errorf("a late answer gave %v", err)
			}
			return nil
		}, []string{`For Sign, the end of the sleep "late" came first, which withdrew "sign", "retracted"`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := memory.New()
				g := deal.NewBrokerGraph(&deal.Broker{}, store)
				sample.Run(t, g, "a", twoParts, runtime.Yielded)
				open := present(t, store)
				if len(open.Races) != 1 || open.Races[0].Text() != raced || len(open.Waits) != 2 || len(open.LoneWaits()) != 0 || open.Questions[0].Branch != "Draft" {
					t.Fatalf("the thread is %+v", open)
				}

				ok(t, c.decide(t, report.Store{Threads: thread.Store{Backend: store}}, open.Questions[0].ID))
				decided := present(t, store)
				if len(decided.Questions) > 0 || decided.Races[0].Text() != c.events[len(c.events)-1] || decided.Revision() == open.Revision() {
					t.Errorf("before the thread runs, it has the questions %+v, and: %s", decided.Questions, decided.Races[0].Text())
				}
				want := append([]string{asked, raced}, c.events...)
				if len(c.events) > 1 { // a time leaves no mark until then
					tells(t, store, want...)
				}
				sample.Run(t, g, "a", twoParts, runtime.Complete)
				tells(t, store, want...)
			})
		})
	}
}

func TestAQueuedSignalWinsAtOnce(t *testing.T) {
	store := memory.New()
	g := deal.NewBrokerGraph(&deal.Broker{}, store)
	sample.Run(t, g, "a", twoParts, runtime.Queued, runtime.Detach())
	ok(t, g.Signal(t.Context(), "a", "retracted", deal.Retraction{}))
	sample.Run(t, g, "a", twoParts, runtime.Complete)
	events := read(t, store, everything).Stages[2].Events
	if last := events[len(events)-1]; len(events) != 3 || last.Kind != "won" || last.Key != "retracted" {
		t.Errorf("the events are %+v", events)
	}
}
