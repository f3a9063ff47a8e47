// Package schedule starts threads at the times of a cron line.
//
//	err := schedule.Run(ctx, store, g, schedule.Cron[Report]{
//		Name: "nightly", Spec: "30 2 * * *", Zone: "Europe/Paris",
//		Initial: func(at time.Time) Report { return Report{Day: at} },
//	})
//
// Each time starts one thread, such as nightly/2027-03-28T01:30:00Z, however many
// processes run the schedule, and whichever of them die or stall. The thread is
// detached: [runtime.Graph.Serve] or a worker runs it.
//
// The schedule is itself a small thread in the store, schedule:nightly. Cancelling
// that stops the schedule in every process, and deleting it makes the schedule new.
// The command takeln schedules and the inspector show what it has done.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/ledger"
	"github.com/takeln/takeln/runtime"
)

// maxName leaves room in a thread's id for the time.
const maxName = 256

// A Cron says when to start threads, and with what.
//
// Processes that differ over Spec, Zone, CatchUp or Overlap all follow the one that
// started last, for as long as any process that agrees with it is running.
type Cron[S any] struct {
	// Name is the schedule's in the whole store, and begins the ids of its threads. It is 1 to 256 bytes of printable text.
	Name string
	// Spec is a cron line: minute, hour, day of month, month and weekday, with or
	// without seconds before them, or a shorthand such as @daily.
	Spec string
	// Zone names the time zone of Spec, such as Europe/Paris. The default is UTC.
	//
	// A time that the clocks skip runs once, after the jump: 02:30 at 03:30. One that they
	// repeat runs once, the first time round, unless Spec is for every hour of the day.
	Zone string
	// Initial returns the state to start a thread with, for a time that is given in Zone.
	// Several processes may call it for one time, and the result of one is used. If it
	// panics, or its result cannot be saved, the time is skipped.
	Initial func(at time.Time) S
	// CatchUp makes all the missed times that are this recent run after an outage,
	// one after another. Without it only the latest does.
	CatchUp time.Duration
	// Overlap lets a time start its thread while the last one still runs or waits. Without it the time is skipped.
	Overlap bool
}

// Run starts a thread of g at each of the schedule's times, until ctx ends, and then
// returns nil. store is the one that g was made with. A new schedule does not look back.
//
// The options are those of each thread's [runtime.Graph.Run], such as a tenant, a
// budget or a queue. Run adds [runtime.Detach].
//
// A bad schedule, option or store is refused at once, with an error that wraps
// [runtime.ErrInvalidInput] if it is the arguments that are wrong. A name that is the
// schedule of another graph is [runtime.ErrWrongGraph]. After that, Run logs faults and
// skipped times to [slog.Default] and goes on, unless the store can no longer be used at all.
func Run[S any](ctx context.Context, store checkpoint.Store, g *runtime.Graph[S], c Cron[S], opts ...runtime.Option) error {
	r, err := newRunner(store, g, c, opts)
	if err == nil {
		err = r.run(ctx)
	}
	if err != nil {
		return fmt.Errorf("schedule %.60q: %w", c.Name, err)
	}
	return nil
}

func newRunner[S any](store checkpoint.Store, g *runtime.Graph[S], c Cron[S], opts []runtime.Option) (*runner, error) {
	terms := ledger.Terms{Spec: tidyLine(c.Spec), Zone: cmp.Or(strings.TrimSpace(c.Zone), "UTC"), CatchUp: c.CatchUp, Overlap: c.Overlap}
	times, err := newTimetable(terms)
	if err = errors.Join(err, c.check(), checkTarget(store, g)); err != nil {
		return nil, fmt.Errorf("%w: %w", runtime.ErrInvalidInput, err)
	}
	starter, err := newStarter(store, g, c, opts)
	if err != nil {
		return nil, err
	}
	return &runner{
		name: c.Name, graph: g.Name(), terms: terms, times: times,
		book: newBook(store, c.Name), starter: starter, log: slog.With("schedule", c.Name),
	}, nil
}

func (c *Cron[S]) check() error {
	var errs []error
	if len(c.Name) > maxName || strings.TrimSpace(c.Name) == "" || checkpoint.CheckThreadID(c.Name) != nil {
		errs = append(errs, fmt.Errorf("the Name is not 1 to %d bytes of printable text", maxName))
	}
	if c.Initial == nil {
		errs = append(errs, errors.New("the Initial function is nil"))
	}
	if c.CatchUp < 0 {
		errs = append(errs, fmt.Errorf("the CatchUp of %v is negative", c.CatchUp))
	}
	return errors.Join(errs...)
}

func checkTarget[S any](store checkpoint.Store, g *runtime.Graph[S]) error {
	switch {
	case g == nil:
		return errors.New("the graph is nil")
	case store == nil:
		return errors.New("the store is nil")
	case store == checkpoint.Discard:
		return errors.New("checkpoint.Discard keeps nothing, and a schedule needs a store")
	}
	return nil
}
