package schedule_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/faulty"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

func TestChangesOfTheClocks(t *testing.T) {
	for _, c := range []struct{ zone, spec, from, want string }{
		{"Europe/Paris", "30 2 * * *", "2027-03-27T00:00", "03-27T01:30 03-28T01:30 03-29T00:30"},
		{"Europe/Paris", "30 2 * * *", "2027-10-30T00:00", "10-30T00:30 10-31T00:30 11-01T01:30"},
		{"Europe/Paris", "30 2,3 * * *", "2027-03-28T00:00", "03-28T01:30 03-29T00:30"},
		{"Europe/Paris", "0 * * * *", "2027-10-30T23:30", "10-31T00:00 10-31T01:00 10-31T02:00"},
		{"Europe/Paris", "*/30 2 * * *", "2027-10-30T23:30", "10-31T00:00 10-31T00:30 11-01T01:00"},
		{"America/New_York", "*/15 * * * *", "2027-11-07T05:40", "11-07T05:45 11-07T06:00 11-07T06:15"},
		{"America/New_York", "*/15 * * * *", "2027-03-14T06:40", "03-14T06:45 03-14T07:00 03-14T07:15"},
		{"America/New_York", "30 1 * * *", "2027-11-07T00:00", "11-07T05:30 11-08T06:30"},
		{"Australia/Lord_Howe", "15 2 * * *", "2027-10-01T00:00", "10-01T15:45 10-02T15:45 10-03T15:15"},
		{"Australia/Lord_Howe", "45 1 * * *", "2027-04-03T00:00", "04-03T14:45 04-04T15:15"},
		{"America/Santiago", "@daily", "2027-09-04T00:00", "09-04T04:00 09-05T04:00 09-06T03:00"},
		{"America/Havana", "@daily", "2027-03-13T00:00", "03-13T05:00 03-14T05:00 03-15T04:00"},
		{"America/Havana", "@daily", "2027-11-07T00:00", "11-07T04:00 11-08T05:00"},
		{"", "@daily", "2027-03-27T00:00", "03-28T00:00 03-29T00:00"},
	} {
		inWorld(t, func(w *world) {
			sleepTo := func(minute string) {
				at, err := time.Parse(time.RFC3339, minute+":01Z")
				ok(w, err)
				time.Sleep(time.Until(at))
			}
			sleepTo(c.from)
			for range 2 {
				w.run(cron{Name: "nightly", Spec: c.spec, Zone: c.zone, Overlap: true, Initial: func(at time.Time) state {
					if at.Location().String() != c.zone && c.zone != "" || !at.Equal(time.Now()) {
						w.Errorf("Initial was given %v at %v", at, time.Now())
					}
					return stateAt(at)
				}})
			}
			var want []string
			for minute := range strings.FieldsSeq(c.want) {
				want = append(want, "nightly/2027-"+minute+":00Z")
				sleepTo("2027-" + minute)
			}
			if got := w.threads(); !slices.Equal(got, want) {
				w.Errorf("%q in %s started %v, want %v", c.spec, c.zone, got, want)
			}
		})
	}
}

func TestOnlyTheLatestMissedTimeRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve()
		w.until("1h30m")
		stop := w.run(job("@hourly"))
		w.until("2h10m")
		stop()
		w.wantShown(report.ScheduleActive)
		w.until("5h30m")
		w.wantShown(report.ScheduleOverdue)
		w.run(job("@hourly"))
		w.until("6h1m")
		w.wantRuns("02:00 05:00@05:30 06:00")
		w.wantShown(report.ScheduleActive, "03:00-04:00 missed")
		if s := w.shown(); s.Last.Thread != "job/2000-01-01T06:00:00Z" || s.Last.Status != runtime.Complete || s.Next.Hour() != 7 || s.Zone != "UTC" {
			w.Errorf("it is shown as %+v with %+v", s, s.Last)
		}
	})
}

func TestYearsOfMissedSeconds(t *testing.T) {
	inWorld(t, func(w *world) {
		c := job("* * * * * *")
		c.Zone = "Europe/Paris"
		w.run(c)()
		time.Sleep(10 * 365 * 24 * time.Hour)
		w.run(c)()
		if got := w.threads(); !slices.Equal(got, []string{"job/2009-12-29T00:00:00Z"}) {
			w.Errorf("it started %v", got)
		}
	})
}

func TestCatchUp(t *testing.T) {
	for _, c := range []struct {
		catchUp    time.Duration
		overlap    bool
		runs, skip string
		midway     report.ScheduleStatus
	}{
		{3 * time.Hour, false, "03:00@05:30 04:00@05:50 05:00@06:10 06:00@06:30 07:00", "01:00-02:00 missed", report.ScheduleCatchingUp},
		{150 * time.Minute, true, "03:00@05:30 04:00@05:30 05:00@05:30 06:00 07:00", "01:00-02:00 missed", report.ScheduleActive},
		{time.Minute, false, "05:00@05:30 06:00 07:00", "01:00-04:00 missed", report.ScheduleActive},
	} {
		inWorld(t, func(w *world) {
			hourly := job("@hourly")
			hourly.CatchUp, hourly.Overlap, w.work = c.catchUp, c.overlap, takes(20*time.Minute)
			w.serve()
			w.run(hourly)()
			w.until("5h30m")
			stop := w.run(hourly)
			w.until("5h45m")
			slices.Sort(w.ran)
			w.wantShown(c.midway, c.skip)
			stop() // another process carries on
			w.run(hourly)
			w.until("7h1m")
			w.wantRuns(c.runs)
			w.wantShown(report.ScheduleActive, c.skip)
		})
	}
}

func TestUnfinishedRunsBlockAndFailedOnesDoNot(t *testing.T) {
	for _, catchUp := range []time.Duration{0, 24 * time.Hour} {
		inWorld(t, func(w *world) {
			w.work = func(ctx context.Context, s *state) error {
				switch s.Times[0].Hour() {
				case 1:
					return takes(150*time.Minute)(ctx, s)
				case 4:
					return errors.New("no luck")
				case 5, 7:
					return runtime.Sleep(ctx, "long", 100*time.Hour)
				}
				return nil
			}
			c := job("@hourly")
			c.CatchUp = catchUp
			w.serve()
			w.run(c)
			w.until("6h30m")
			ok(w, w.g.Cancel(w.Context(), "job/2000-01-01T05:00:00Z"))
			w.until("7h30m")
			ok(w, w.g.Delete(w.Context(), "job/2000-01-01T07:00:00Z"))
			w.until("8h30m")
			w.wantRuns("01:00 04:00 05:00 07:00 08:00")
			w.wantShown(report.ScheduleActive, "02:00-03:00 overlap", "06:00-06:00 overlap")
			if got := w.shown().Skipped[0].Thread; got != "job/2000-01-01T05:00:00Z" {
				w.Errorf("the skip blames %q", got)
			}
		})
	}
}

func TestATimeWithNoStateIsSkipped(t *testing.T) {
	inWorld(t, func(w *world) {
		c := job("@hourly")
		c.Initial = func(at time.Time) state {
			switch at.Hour() {
			case 1:
				panic("no state")
			case 3:
				return state{Secret: strings.Repeat("x", 2000)}
			}
			return stateAt(at)
		}
		_, err := sample.NewErrandGraph(&sample.Errand{}, w.store).Run(w.Context(), "job/2000-01-01T04:00:00Z", sample.Job{})
		ok(w, err)
		w.serve()
		w.run(c, runtime.WithLimits(runtime.Limits{MaxCheckpointBytes: 1000}))
		w.until("5h1m")
		w.wantRuns("02:00 05:00")
		w.wantShown(report.ScheduleActive, "01:00-01:00 failed", "03:00-04:00 failed")
	})
}

func TestThreadsHaveTheOptionsAndTheirOwnIndex(t *testing.T) {
	inWorld(t, func(w *world) {
		g := sample.NewErrandGraph(&sample.Errand{}, w.store)
		c := schedule.Cron[sample.Job]{Name: "job", Spec: "@hourly", Initial: func(time.Time) sample.Job { return sample.Job{Owner: "ann", Steps: 9} }}
		w.background(func(ctx context.Context) error {
			return schedule.Run(ctx, w.store, g, c, runtime.WithTenant("acme"), runtime.WithLimits(runtime.Limits{MaxSteps: 2}))
		})
		w.until("1h")
		head, err := w.store.Head(w.Context(), "job/2000-01-01T01:00:00Z")
		if err != nil || head.Status != runtime.Queued || head.Tenant != "acme" || len(head.Index) != 1 || head.Index["Owner"] != "ann" {
			w.Errorf("its head is %+v, %v", head, err)
		}
		if _, err := g.Wake(w.Context(), head.Thread); !errors.Is(err, runtime.ErrStepLimit) {
			w.Errorf("it ran to %v", err)
		}
	})
}

// Nothing but its id tells a scheduled thread from one that Run has detached.
func TestThreadsBeginLikeAnyOther(t *testing.T) {
	inWorld(t, func(w *world) {
		const id = "job/2000-01-01T01:00:00Z"
		w.run(job("@hourly"), runtime.WithInterruptBefore(faulty.DiamondNodeFirst), runtime.WithActor("cron"))
		w.until("1h")
		v, err := thread.Store{Backend: w.store}.Load(w.Context(), id)
		if err != nil || !v.Untouched || v.Actor != "cron" { // so a cancel has nothing to undo
			w.Fatalf("it began as %+v, %v", v, err)
		}
		if res, err := w.g.Run(w.Context(), id, stateAt(time.Now().UTC())); err != nil || res.Status != runtime.Interrupted {
			w.Errorf("it ran to %s, %v", res.Status, err)
		}
		w.wantRuns("")
		_, err = w.g.Resume(w.Context(), id)
		ok(w, err)
		var rests []runtime.Status
		for e, err := range w.g.Stream(w.Context(), id, "") {
			ok(w, err)
			if e.Kind == runtime.EventRunEnd {
				rests = append(rests, e.Status)
			}
			if e.Status == runtime.Complete {
				break
			}
		}
		if !slices.Equal(rests, []runtime.Status{runtime.Interrupted, runtime.Complete}) {
			w.Errorf("its stream came to rest as %v", rests)
		}
	})
}

func TestAChangedLine(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve()
		w.run(job("0 * * * *"))()
		w.until("2h40m")
		stop := w.run(job("30 * * * *")) // does not look back to 02:30
		w.until("4h")
		stop()
		w.until("4h35m")
		w.run(job("30 4,5 * * *")) // 04:30 is owed under both
		w.until("7h")
		w.wantRuns("03:30 04:30@04:35 05:30")
		w.wantShown(report.ScheduleActive, "01:00-02:00 missed")
	})
}

func TestTwoReleases(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve()
		w.run(job("0 * * * *"))
		w.run(job("0 * * * *"))
		w.until("1h10m")
		stopCanary := w.run(job("30 * * * *"))
		for range 150 {
			time.Sleep(time.Minute)
			if got := w.shown().Spec; got != "30 * * * *" {
				w.Fatalf("the line became %q", got)
			}
		}
		if records, err := w.store.Read(w.Context(), "schedule:job", 1, 1000); err != nil || len(records) > 40 {
			w.Errorf("their doubts have left %d records, %v", len(records), err)
		}
		stopCanary()
		w.until("3h45m")
		if got := w.shown().Spec; got != "0 * * * *" {
			w.Errorf("the line is still %q", got)
		}
		w.until("5h1m")
		w.wantRuns("01:00 01:30 02:30 03:30 04:00 05:00")
	})
}

func TestCancelStopsAndDeleteBeginsAnew(t *testing.T) {
	inWorld(t, func(w *world) {
		tools := report.Store{Threads: thread.Store{Backend: w.store}}
		w.serve()
		stop := w.run(job("@hourly"))
		w.until("1h59m59s")
		_, err := tools.Cancel(w.Context(), "schedule:job")
		ok(w, err)
		w.until("2h30m")
		stop()
		w.run(job("@hourly"))
		w.until("3h30m")
		w.wantShown(report.ScheduleCancelled)
		ok(w, tools.Threads.Delete(w.Context(), "schedule:job"))
		w.until("4h1m")
		w.wantRuns("01:00 04:00")
		w.wantShown(report.ScheduleActive)
	})
}

func TestTheLedgerStaysSmall(t *testing.T) {
	inWorld(t, func(w *world) {
		c := job("* * * * *")
		c.Overlap, c.Initial = true, func(at time.Time) state {
			if at.Minute()%2 == 0 {
				panic("to fill the list of skips")
			}
			return stateAt(at)
		}
		w.run(c)
		w.run(c)
		for range 1500 {
			time.Sleep(time.Minute)
			records, err := w.store.Read(w.Context(), "schedule:job", 1, 1000)
			ok(w, err)
			size := 0
			for _, r := range records {
				size += len(r.Data)
			}
			if len(records) > 40 || size > 100<<10 {
				w.Fatalf("at %v it has %d records with %d bytes", time.Now(), len(records), size)
			}
		}
		if s := w.shown(); len(s.Skipped) != 20 || time.Since(s.Skipped[0].Last) > 2*time.Minute {
			w.Errorf("the skips are %v", s.Skipped)
		}
	})
}

func TestUpkeepOfTheWholeStore(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
		keys, err := journal.NewKeys(first)
		ok(w, err)
		everything := thread.Store{Backend: w.store, Keys: keys}
		wake := func(hour string) {
			_, err := w.g.Wake(w.Context(), "job/2000-01-01T"+hour+":00:00Z")
			ok(w, err)
		}
		w.g = w.graphOn(w.store, runtime.WithKeys(first))
		stop := w.run(job("@hourly"))
		w.until("1h")
		if _, err := w.graphOn(w.store).Get(w.Context(), "job/2000-01-01T01:00:00Z"); !errors.Is(err, journal.ErrKey) {
			w.Errorf("without the key, the run gives %v", err)
		}
		wake("01")
		w.wantShown(report.ScheduleActive) // with no key

		pruned, err := everything.Prune(w.Context(), thread.Retention{KeepLast: 1, DeleteFinished: true})
		if err != nil || pruned.Deleted != 1 || w.shown().Last.Status != "" {
			w.Errorf("pruning did %+v, %v", pruned, err)
		}
		_, err = everything.Reseal(w.Context(), nil)
		ok(w, err)
		w.until("2h")
		wake("02")
		w.wantShown(report.ScheduleActive)

		stop()
		w.g = w.graphOn(w.store, runtime.WithKeys(second))
		w.run(job("@hourly"))
		w.until("3h")
		wake("03")
		w.wantRuns("01:00 02:00 03:00")
	})
}

func TestRefusals(t *testing.T) {
	inWorld(t, func(w *world) {
		refuses := func(kind error, want string, err error) {
			w.Helper()
			if !errors.Is(err, kind) || !strings.Contains(err.Error(), want) {
				w.Errorf("got %v, want %v with %q", err, kind, want)
			}
		}
		ctx, bad, good := w.Context(), runtime.ErrInvalidInput, job("@daily")
		for want, spoil := range map[string]func(*cron){
			`"0 0 30 2 *"`:             func(c *cron) { c.Spec = "0 0 30 2 *" },
			"unknown time zone Mars":   func(c *cron) { c.Zone = "Mars" },
			"differs between machines": func(c *cron) { c.Zone = "Local" },
			`"localtime"`:              func(c *cron) { c.Zone = "localtime" },
			`" ": invalid input`:       func(c *cron) { c.Name = " " },
			`"": invalid input`:        func(c *cron) { c.Name = "" },
			"printable":                func(c *cron) { c.Name = "a\nb" },
			"256 bytes":                func(c *cron) { c.Name = strings.Repeat("n", 257) },
			"-1s is negative":          func(c *cron) { c.CatchUp = -time.Second },
			"Initial function is nil":  func(c *cron) { c.Initial = nil },
		} {
			c := good
			spoil(&c)
			refuses(bad, want, schedule.Run(ctx, w.store, w.g, c))
		}
		refuses(bad, "graph is nil", schedule.Run(ctx, w.store, nil, good))
		refuses(bad, "store is nil", schedule.Run(ctx, nil, w.g, good))
		refuses(bad, "keeps nothing", schedule.Run(ctx, checkpoint.Discard, w.graphOn(checkpoint.Discard), good))
		refuses(bad, "not on the schedule's store", schedule.Run(ctx, memory.New(), w.g, good))
		refuses(bad, "WithBudget", schedule.Run(ctx, w.store, w.g, good, runtime.WithBudget(-1)))
		refuses(bad, "WithMaxThreads", schedule.Run(ctx, w.store, w.g, good, runtime.WithMaxThreads(1)))
		if page, _ := w.store.List(ctx, checkpoint.Query{}); len(page.Heads) > 0 {
			w.Errorf("a refused schedule left %v", page.Heads)
		}

		w.run(good)()
		other := schedule.Cron[sample.Job]{Name: "job", Spec: "@daily", Initial: func(time.Time) sample.Job { return sample.Job{} }}
		refuses(runtime.ErrWrongGraph, w.g.Name(), schedule.Run(ctx, w.store, sample.NewErrandGraph(&sample.Errand{}, w.store), other))

		time.AfterFunc(time.Hour, func() { w.store.(*memory.Store).Close() })
		refuses(runtime.ErrCheckpoint, "closed", schedule.Run(ctx, w.store, w.g, good))
	})
}
