package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/dispatch"
	"github.com/takeln/takeln/internal/ledger"
	"github.com/takeln/takeln/runtime"
)

const (
	// nap is the longest sleep. A timer knows nothing of a clock that is set or a machine that is suspended, nor of the ledger.
	nap = 30 * time.Second
	// retryPause is the time between two tries after a fault.
	retryPause = time.Second
	// shortestPoll and longestPoll bound the time between two looks at a run that is waited for.
	shortestPoll, longestPoll = 20 * time.Millisecond, 5 * time.Second
)

// errOtherGraph ends Run whenever it is found.
var errOtherGraph = fmt.Errorf("%w", runtime.ErrWrongGraph)

// A runner is one process's part in a schedule. All processes do the same: each reads the ledger,
// works out the next move and tries to save it. There is no leader to die or stall.
type runner struct {
	name, graph string
	// terms and times are this process's own.
	terms ledger.Terms
	times timetable

	book    *book
	starter *starter
	log     *slog.Logger

	// began says that the ledger has been read, and declared that it has had this process's terms.
	began, declared bool
	dissent         dissent
	// last is the last run that the ledger has had.
	last ledger.Run
	// awaited is the thread that it has been waiting for since awaitedSince.
	awaited      string
	awaitedSince time.Time
	// warned is the last warning about the schedule's standing.
	warned string
}

func (r *runner) run(ctx context.Context) error {
	outage := dispatch.Outage{Log: r.log}
	for ctx.Err() == nil {
		until, err := r.step(ctx)
		if err == nil {
			err = r.book.prune(ctx)
		}
		switch {
		case ctx.Err() != nil, errors.Is(err, errOvertaken):
		case err == nil:
			outage.End()
			r.sleep(ctx, until)
		case r.hopeless(ctx, err):
			return err
		default:
			outage.Note(ctx, err)
			r.dissent = dissent{} // the fault may have kept others from answering
			r.sleep(ctx, time.Now().Add(retryPause))
		}
	}
	return nil
}

// hopeless reports whether trying again is of no use. Once the schedule has begun, that takes a store that refuses even to be read.
func (r *runner) hopeless(ctx context.Context, err error) bool {
	passing := func(err error) bool {
		return err == nil || ctx.Err() != nil || errors.Is(err, checkpoint.ErrUnavailable) ||
			errors.Is(err, checkpoint.ErrLeaseLost) || errors.Is(err, runtime.ErrNoThread)
	}
	if r.began && !passing(err) && !errors.Is(err, errOtherGraph) {
		_, err = r.book.threads.Head(ctx, r.book.id)
	}
	return !passing(err)
}

// sleep returns at until, or sooner if the ledger changes.
func (r *runner) sleep(ctx context.Context, until time.Time) {
	for time.Now().Before(until) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(time.Until(until), nap)):
		}
		if time.Now().Before(until) && r.book.changed(ctx) {
			return
		}
	}
}

// step makes one move, and returns when to try for the next. A zero time is at once.
func (r *runner) step(ctx context.Context) (until time.Time, err error) {
	l, cancelled, err := r.book.read(ctx)
	if err != nil {
		return until, err
	}
	if l.Saves > 0 && l.Graph != r.graph {
		return until, fmt.Errorf("%w: the name is that of a schedule of %q; choose another, or delete the thread %q", errOtherGraph, l.Graph, r.book.id)
	}
	r.began = true
	if l.Saves > 0 {
		r.last = l.Last
	}
	last, settled, err := r.lastRun(ctx, l.Last)
	if err != nil || !settled {
		return r.poll(l.Last), err
	}
	if cancelled {
		r.warn(ctx, "takeln starts no threads for a schedule that was cancelled; delete its thread to begin again", "thread", r.book.id)
		return time.Now().Add(nap), nil
	}

	p, now := &plan{Ledger: l, times: r.times}, time.Now()
	if r.agree(ctx, p, now) {
		err = r.save(ctx, p)
		r.declared = r.declared || err == nil
		return until, err
	}
	r.declared = true
	if p.Terms != r.terms {
		p.times, err = newTimetable(p.Terms)
		if err != nil { // a later release may read more than this one
			r.warn(ctx, "takeln cannot follow another release's schedule", "error", err)
			return r.dissent.review, nil
		}
	}
	p.advance(p.Through)
	if p.Next.After(now) {
		return r.dissent.before(p.Next), r.rest(ctx, p, now)
	}
	return r.seeToDue(ctx, p, last, now)
}

// lastRun returns the status of the last run, having queued it if the process that recorded it did not.
// It is not settled while that process may still be about to.
func (r *runner) lastRun(ctx context.Context, run ledger.Run) (status checkpoint.Status, settled bool, err error) {
	head, err := r.starter.head(ctx, run)
	if err != nil || !r.starter.staged(&head) {
		return head.Status, true, err
	}
	if r.awaited != run.Thread {
		return "", false, nil
	}
	err = r.starter.queue(ctx, run)
	if errors.Is(err, checkpoint.ErrHeld) {
		return "", false, nil
	}
	if err == nil {
		err = r.starter.sweep(ctx, run.At) // it may have been a latecomer with the same id
	}
	if err == nil {
		head, err = r.starter.head(ctx, run)
	}
	return head.Status, !r.starter.staged(&head), err
}

// poll returns when to look again at a run that is waited for: soon at first, and then less and less often.
func (r *runner) poll(run ledger.Run) time.Time {
	if r.awaited != run.Thread {
		r.awaited, r.awaitedSince = run.Thread, time.Now()
	}
	return time.Now().Add(min(max(time.Since(r.awaitedSince)/8, shortestPoll), longestPoll))
}

// rest does the upkeep, when no time is due.
func (r *runner) rest(ctx context.Context, p *plan, now time.Time) error {
	if p.Through.After(now.Add(time.Minute)) {
		r.warn(ctx, "takeln finds a schedule ahead of this machine's clock; if another's clock was wrong, delete the schedule's thread", "thread", r.book.id, "through", p.Through)
	}
	return r.starter.sweep(ctx, p.Through)
}

// seeToDue starts or skips the times that have come.
func (r *runner) seeToDue(ctx context.Context, p *plan, lastRun checkpoint.Status, now time.Time) (until time.Time, err error) {
	switch {
	case p.Terms.Overlap || !ledger.Unfinished(lastRun):
		p.dropMissed(now)
		return until, r.start(ctx, p, now)
	case p.waitsFor(lastRun, now):
		return r.await(ctx, p, now)
	default:
		p.skip(now, ledger.Overlap)
		return until, r.saveSkip(ctx, p, slog.LevelWarn, "thread", p.Last.Thread)
	}
}

// await has the due times wait for the last run, and drops those that have grown too old meanwhile.
func (r *runner) await(ctx context.Context, p *plan, now time.Time) (until time.Time, err error) {
	first := p.Next
	p.dropMissed(now)
	if !p.CatchingUp || p.Next.After(first) || now.Sub(r.book.seen.UpdatedAt) >= ledger.Pulse {
		p.CatchingUp = true
		err = r.save(ctx, p)
	}
	until = r.poll(p.Last)
	if arrival := p.times.after(now); arrival.Before(until) {
		until = arrival
	}
	return until, err
}

// start starts the thread of the next time.
func (r *runner) start(ctx context.Context, p *plan, now time.Time) error {
	fail := func(cause error) error {
		p.skip(p.Next, ledger.Failed)
		return r.saveSkip(ctx, p, slog.LevelError, "error", cause)
	}
	at := p.Next.In(p.times.zone)
	d, err := r.starter.draft(ctx, at)
	if err != nil {
		return fail(err)
	}
	if r.book.changed(ctx) { // Initial may have been slow
		return errOvertaken
	}
	run, err := r.starter.stage(ctx, at, d)
	switch {
	case errors.Is(err, runtime.ErrWrongGraph):
		return fail(err)
	case errors.Is(err, runtime.ErrNoThread): // it has been swept, or has run and been deleted
		return errOvertaken
	case err != nil:
		return err
	}
	p.start(run, now)
	if err := r.save(ctx, p); err != nil {
		return err
	}
	err = r.starter.queue(ctx, run)
	if errors.Is(err, checkpoint.ErrHeld) {
		return nil // the next step sees to it
	}
	return err
}

func (r *runner) save(ctx context.Context, p *plan) error {
	err := r.book.save(ctx, p.Ledger)
	if err == nil && p.missed.Reason != "" {
		r.log.WarnContext(ctx, "takeln missed scheduled times", "first", p.missed.First, "last", p.missed.Last)
	}
	return err
}

func (r *runner) saveSkip(ctx context.Context, p *plan, level slog.Level, details ...any) error {
	p.CatchingUp = p.CatchingUp && !p.Next.After(time.Now())
	if err := r.save(ctx, p); err != nil {
		return err
	}
	r.log.With("at", p.Through, "reason", p.Skipped[len(p.Skipped)-1].Reason).Log(ctx, level, "takeln skipped a scheduled time", details...)
	return nil
}

// warn logs a message unless it was the last.
func (r *runner) warn(ctx context.Context, message string, details ...any) {
	if r.warned != message {
		r.warned = message
		r.log.WarnContext(ctx, message, details...)
	}
}
