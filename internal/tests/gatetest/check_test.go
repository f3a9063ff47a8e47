//go:build cgo && linux

package gatetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/runtime"
)

// timeoutGrace is how long after its deadline the engine may leave an attempt behind, and take back its permit.
const timeoutGrace = time.Second

// A stay is an attempt of a living holder, which counts from At until it ends or its holder is lost.
type stay struct {
	*attempt
	tenant string
	until  time.Time
}

func (s stay) String() string {
	const clock = "15:04:05.000000"
	return fmt.Sprintf("%s, %s of %s, from %s until %s", s.Attempt, s.Node, s.Thread, s.At.Format(clock), s.until.Format(clock))
}

func earlier(t, other time.Time) time.Time {
	if other.IsZero() || t.Before(other) {
		return t
	}
	return other
}

// holderLost returns when an attempt's holder ceased to live: when its process was about to be killed or,
// if that came first, when the database took away the lease that the process had as the attempt's run began.
func (e *evidence) holderLost(a *attempt) (time.Time, error) {
	lost, handovers := e.killed[a.Process], e.handovers[a.Thread]
	if e.handovers == nil {
		return lost, nil
	}
	for i, h := range slices.Backward(handovers) {
		if h.To != a.Process || h.At.After(a.Run) {
			continue
		}
		if i+1 < len(handovers) {
			lost = earlier(lost, handovers[i+1].At)
		}
		return lost, nil
	}
	return lost, fmt.Errorf("attempt %s ran in thread %s without a lease", a.Attempt, a.Thread)
}

// A verdict is what the checker found.
type verdict struct {
	faults []error
	// cutShort counts the attempts whose holders were lost as they ran, late those that began
	// after that, and shared those that ran on another's permit.
	cutShort, late, shared int
	peaks                  map[string]peak
}

// A peak has the most that a gate let through, in the terms of its limits.
type peak struct{ Concurrent, PerTenant, Rate int }

func (v *verdict) failf(format string, args ...any) {
	v.faults = append(v.faults, fmt.Errorf(format, args...))
}

// err returns the first few faults.
func (v *verdict) err() error { return errors.Join(v.faults[:min(len(v.faults), 10)]...) }

// check holds the log against the gates' limits, and against how the threads ended.
func (e *evidence) check(gates []runtime.Gate, endings []ending) *verdict {
	v := &verdict{peaks: map[string]peak{}}
	atGate := map[string][]stay{}
	for _, end := range endings {
		stays := e.stays(v, end)
		e.checkThread(v, end, stays)
		for _, s := range stays {
			if e.sharesPermit(s) {
				v.shared++
			} else {
				atGate[s.Gate] = append(atGate[s.Gate], s)
			}
		}
	}
	for _, g := range gates {
		v.checkGate(g, atGate[g.Name])
	}
	return v
}

// stays returns those of a thread.
func (e *evidence) stays(v *verdict, end ending) (stays []stay) {
	for _, a := range e.byThread[end.Thread] {
		lost, err := e.holderLost(a)
		if err != nil {
			v.faults = append(v.faults, err)
		}
		if !a.Deadline.IsZero() {
			lost = earlier(lost, a.Deadline.Add(timeoutGrace))
		}
		if lost.Before(a.At) {
			v.late++
			continue
		}
		s := stay{a, end.Tenant, earlier(lost, a.ended)}
		if !s.until.Equal(a.ended) {
			v.cutShort++
		}
		stays = append(stays, s)
	}
	return stays
}

// sharesPermit reports whether all of a stay lies within an attempt above it at the same gate.
func (e *evidence) sharesPermit(s stay) bool {
	above := e.byID[s.Shares]
	return above != nil && (above.ended.IsZero() || !above.ended.Before(s.until))
}

func (v *verdict) checkGate(g runtime.Gate, stays []stay) {
	var p peak
	note := func(most *int, limit int, name string, found []stay) {
		*most = max(*most, len(found))
		if limit > 0 && len(found) > limit {
			var list strings.Builder
			for _, s := range found {
				fmt.Fprint(&list, "\n\t", s)
			}
			v.failf("gate %s has a %s of %d, and let in %d:%s", g.Name, name, limit, len(found), &list)
		}
	}
	slices.SortFunc(stays, func(a, b stay) int { return a.At.Compare(b.At) })
	var inside []stay
	for i, s := range stays {
		inside = append(slices.DeleteFunc(inside, func(other stay) bool { return !other.until.After(s.At) }), s)
		note(&p.Concurrent, g.Concurrent, "Concurrent", inside)
		if s.tenant != "" {
			note(&p.PerTenant, g.PerTenant, "PerTenant", slices.DeleteFunc(slices.Clone(inside), func(other stay) bool { return other.tenant != s.tenant }))
		}
		note(&p.Rate, g.Rate, "Rate", startedWithin(stays[:i+1], s.At.Add(-g.Per)))
	}
	v.peaks[g.Name] = p
}

// startedWithin returns the stays that surely started after a time. They are in order of At. A permit
// starts between Readied and At, so this needs no allowance for a process that was slow to write its line.
func startedWithin(stays []stay, since time.Time) (found []stay) {
	for i := len(stays) - 1; i >= 0 && stays[i].At.After(since); i-- {
		if stays[i].Readied.After(since) {
			found = append(found, stays[i])
		}
	}
	return found
}

// checkThread checks that a thread met its fate, and that no saved work ran again.
func (e *evidence) checkThread(v *verdict, end ending, stays []stay) {
	want := map[fate]runtime.Status{completed: runtime.Complete, cancelled: runtime.Cancelled}[end.Fate]
	if end.status != want {
		v.failf("thread %s was to be %s, and is %q", end.Thread, end.Fate, end.status)
	}
	saved := map[string]*attempt{}
	for _, id := range slices.Concat(e.saved[end.Thread], end.trail) {
		a := e.byID[id]
		if a == nil || a.ended.IsZero() {
			v.failf("thread %s saved attempt %q, which never ended", end.Thread, id)
			return
		}
		if other := saved[a.Execution]; other != nil && other != a {
			v.failf("thread %s saved %s twice, from attempts %s and %s", end.Thread, a.Node, other.Attempt, id)
		}
		saved[a.Execution] = a
	}
	for _, s := range stays {
		if a := saved[s.Execution]; a != nil && s.At.After(a.ended) {
			v.failf("attempt %s was saved, and yet its task ran again: %v", a.Attempt, s)
		}
	}
	var tasks []string
	for _, id := range end.trail {
		tasks = append(tasks, e.byID[id].Node)
	}
	slices.Sort(tasks)
	if end.status == runtime.Complete && !slices.Equal(tasks, end.tasks()) {
		v.failf("thread %s did %v, and was to do %v", end.Thread, tasks, end.tasks())
	}
}
