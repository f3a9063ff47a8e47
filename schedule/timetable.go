package schedule

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // so that a zone that is found in development is also found in a bare container

	cron "github.com/netresearch/go-cron"

	"github.com/takeln/takeln/internal/ledger"
)

// A timetable is the instants of a cron line in a zone. They are whole seconds, and it returns them in UTC.
//
// The parser only says which readings of a clock match the line. What a change of the clocks does to those is decided here.
type timetable struct {
	line *cron.SpecSchedule
	zone *time.Location
}

func newTimetable(terms ledger.Terms) (timetable, error) {
	line, err := parseLine(terms.Spec)
	if err == nil && line.Next(time.Now().UTC()).IsZero() {
		err = errors.New("no date matches it")
	}
	if err != nil {
		return timetable{}, fmt.Errorf("the Spec %.100q: %w", terms.Spec, err)
	}
	zone, err := time.LoadLocation(terms.Zone)
	if err == nil && (zone == time.Local || strings.EqualFold(terms.Zone, "localtime")) {
		err = errors.New("it differs between machines")
	}
	if err != nil {
		return timetable{}, fmt.Errorf("the Zone %.100q: %w; give a name such as Europe/Paris", terms.Zone, err)
	}
	return timetable{line, zone}, nil
}

// after returns the first instant that is later than t.
func (tt timetable) after(t time.Time) time.Time {
	for from := t.Truncate(time.Second).Add(time.Second); ; {
		p := tt.periodAt(from)
		first := tt.firstIn(p, from)
		if p.end.IsZero() || first.Before(p.end) {
			return first.UTC()
		}
		from = p.end
	}
}

// lastUpTo returns the last instant that is not later than t, given one that is not. It does not visit those between.
func (tt timetable) lastUpTo(t, known time.Time) time.Time {
	second := func(n int) time.Time { return known.Add(time.Duration(n) * time.Second) }
	return second(sort.Search(int(t.Sub(known)/time.Second), func(n int) bool { return tt.after(second(n)).After(t) }))
}

// has reports whether t is one of the instants.
func (tt timetable) has(t time.Time) bool { return tt.after(t.Add(-time.Second)).Equal(t) }

// A period is a time in which the zone's clocks do not change. Its end is zero if they never do again.
type period struct {
	start, end time.Time
	// offset is how far the clocks are ahead of UTC, and jump how far they were put forward at the start.
	offset, jump time.Duration
}

func (tt timetable) periodAt(t time.Time) (p period) {
	p.start, p.end = t.In(tt.zone).ZoneBounds()
	if !p.end.IsZero() && !p.end.After(t) { // package time may end a leap year a day early
		p.end = p.end.Add(24 * time.Hour)
	}
	p.offset = tt.offsetAt(t)
	p.jump = p.offset - tt.offsetAt(p.start.Add(-time.Second))
	return p
}

func (tt timetable) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(tt.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstIn returns the first instant at or after from, which is in p, as if p did not end.
func (tt timetable) firstIn(p period, from time.Time) time.Time {
	settled := p.start.Add(p.jump.Abs())
	switch {
	case !from.Before(settled):
	case p.jump > 0: // a skipped reading comes when it would have, had the clocks not changed
		skipped := tt.match(from, p.offset-p.jump)
		if skipped.Before(settled) && skipped.Before(tt.match(from, p.offset)) {
			return skipped
		}
	case !tt.everyHour(): // the repeated readings have had their turn
		from = settled
	}
	return tt.match(from, p.offset)
}

// match returns the first instant, at or after from, at which a clock with a fixed offset matches the line.
func (tt timetable) match(from time.Time, offset time.Duration) time.Time {
	return tt.line.Next(from.UTC().Add(offset - time.Second)).Add(-offset)
}

// everyHour reports whether the line is a rhythm, which must not stop for a repeated hour, and not a time of day.
func (tt timetable) everyHour() bool {
	const all = 1<<24 - 1
	return tt.line.Hour&all == all
}
