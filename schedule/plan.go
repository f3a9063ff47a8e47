package schedule

import (
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/ledger"
)

// keptSkips is how many skips a ledger remembers.
const keptSkips = 20

// A plan is a copy of a ledger with the timetable of its terms. Its methods move the copy, and touch no store.
type plan struct {
	ledger.Ledger
	times timetable
	// missed has the times that it has noted as that, if any.
	missed ledger.Skip
}

// declare gives the schedule other terms. Another line or zone looks back only so far, and to a time that is owed under both.
func (p *plan) declare(terms ledger.Terms, times timetable, now time.Time, back time.Duration) {
	through := now.Add(-back).Truncate(time.Second).UTC()
	switch {
	case p.Saves == 0:
		p.Since = now.UTC()
	case p.Next.After(now):
	case times.has(p.Next):
		through = p.Next.Add(-time.Second)
	default:
		last := p.Next
		if old, err := newTimetable(p.Terms); err == nil { // a later release may read more than this one
			last = old.lastUpTo(now, p.Next)
		}
		p.note(ledger.Skip{First: p.Next, Last: last, Reason: ledger.Missed})
		p.Through = last
	}
	if p.Through.After(through) { // as when this machine's clock is behind
		through = p.Through
	}
	p.Terms, p.times, p.Doubt = terms, times, 0
	p.advance(through)
	p.CatchingUp = p.CatchingUp && terms.CatchUp > 0 && !p.Next.After(now)
}

func (p *plan) advance(through time.Time) { p.Through, p.Next = through, p.times.after(through) }

// waitsFor reports whether the due times wait for an unfinished run, and are not skipped. An outage that kept them
// from starting may also have kept that run from ending. Without CatchUp they wait only until a time comes punctually.
func (p *plan) waitsFor(run checkpoint.Status, now time.Time) bool {
	arrival := p.Next
	switch {
	case p.CatchingUp && p.Terms.CatchUp > 0:
		return true
	case run == checkpoint.Yielded, run == checkpoint.Interrupted:
		return false
	case p.CatchingUp:
		arrival = p.times.after(p.Next)
	}
	return arrival.After(now) || now.Sub(arrival) >= ledger.Overdue || !p.times.after(arrival).After(now)
}

// dropMissed skips the due times that are too old to run: those before the latest, and before CatchUp.
func (p *plan) dropMissed(now time.Time) {
	oldest := p.times.lastUpTo(now, p.Next)
	if recent := now.Add(-p.Terms.CatchUp); recent.Before(oldest) {
		oldest = recent
	}
	if p.Next.Before(oldest) {
		p.skip(oldest.Add(-time.Nanosecond), ledger.Missed)
	}
}

// skip passes over the times from the next up to t.
func (p *plan) skip(t time.Time, why ledger.Reason) {
	s := ledger.Skip{First: p.Next, Last: p.times.lastUpTo(t, p.Next), Reason: why}
	if why == ledger.Overlap {
		s.Thread = p.Last.Thread
	}
	p.note(s)
	p.advance(s.Last)
}

// note remembers a skip, as part of the one before it if it carries that on.
func (p *plan) note(s ledger.Skip) {
	if s.Reason == ledger.Missed {
		p.missed = s
	}
	kept := p.Skipped
	if len(kept) > 0 {
		last := kept[len(kept)-1]
		if last.Reason == s.Reason && last.Last.Equal(p.Through) {
			s.First, kept = last.First, kept[:len(kept)-1]
		}
	}
	p.Skipped = append(slices.Clone(kept[max(0, len(kept)+1-keptSkips):]), s)
}

// start records the run of the next time.
func (p *plan) start(run ledger.Run, now time.Time) {
	p.Last = run
	p.advance(run.At)
	p.CatchingUp = p.Terms.CatchUp > 0 && !p.Next.After(now)
}
