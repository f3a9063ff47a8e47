//go:build cgo && linux

package faulttest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/runtime"
)

// An activity is something that a fault may fall on.
type activity int

const (
	publishing activity = iota
	undoing
	stepping
	racing
	branching
	activities
)

// activitiesOf says what a task is part of while it runs.
func activitiesOf(task string) [activities]bool {
	_, name := parseTask(task)
	p := partOf(name)
	return [activities]bool{undoing: isUndo(task), stepping: slices.Contains(p.steps, name), racing: name == "Race", branching: p.branched}
}

// hits counts the faults that fell on each activity.
type hits [activities]int

func (h hits) String() string {
	return fmt.Sprintf("%d fell in a step, %d in a race, %d in branches and %d in an undo", h[stepping], h[racing], h[branching], h[undoing])
}

// A toll counts the faults that fell on each activity. A kill or a stop goes by what its process
// had reported, not by the aim. A failed write goes by the task that its thread last began.
type toll struct {
	// busy has the runs that are in the middle of each. Sending an entrant to a race counts as a run.
	busy [activities]map[string]bool
	// latest has the task that each thread last began.
	latest map[string]string
	struck map[eventKind]hits
}

func newToll() toll {
	t := toll{latest: map[string]string{}, struck: map[eventKind]hits{}}
	for a := range activities {
		t.busy[a] = map[string]bool{}
	}
	return t
}

func processOf(run string) string {
	name, _, _ := strings.Cut(run, ".")
	return name
}

func (t *toll) note(e event) {
	switch e.Kind {
	case speaking:
		t.busy[publishing][e.Run] = true
	case spoken:
		delete(t.busy[publishing], e.Run)
	case entering:
		t.busy[racing][e.Run] = true
	case ran:
		t.latest[e.Thread] = e.Task
		for a, is := range activitiesOf(e.Task) {
			if is {
				t.busy[a][e.Run] = true
			}
		}
	case ending, failing, entered:
		for _, runs := range t.busy {
			delete(runs, e.Run)
		}
	case balked:
		if task := t.latest[e.Thread]; task != "" {
			t.count(balked, activitiesOf(task))
		}
	case stopped:
		t.count(stopped, t.doing(e.Text))
	case killed:
		t.count(killed, t.doing(e.Text))
		for _, runs := range t.busy {
			maps.DeleteFunc(runs, func(run string, _ bool) bool { return processOf(run) == e.Text })
		}
	default:
	}
}

func (t *toll) count(kind eventKind, during [activities]bool) {
	h := t.struck[kind]
	for a, is := range during {
		if is {
			h[a]++
		}
	}
	t.struck[kind] = h
}

// doing says what a process is in the middle of.
func (t *toll) doing(process string) (is [activities]bool) {
	for a, runs := range t.busy {
		for run := range runs {
			is[a] = is[a] || processOf(run) == process
		}
	}
	return is
}

func (l *ledger) struck(kind eventKind) hits {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.toll.struck[kind]
}

func (l *ledger) isBusy(process string, a activity) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.toll.doing(process)[a]
}

// findBusy returns the place of a process that is in the middle of an activity or, if there is none soon, otherwise.
func (f *fleet) findBusy(ctx context.Context, a activity, otherwise int) int {
	for until := time.Now().Add(time.Second); time.Now().Before(until) && pause(ctx, time.Millisecond); {
		for place := range processes {
			if f.ledger.isBusy(f.places[place].Load().name, a) {
				return place
			}
		}
	}
	return otherwise
}

// A tally says how much a run has put to the test.
type tally struct {
	messages, undos, innerUndos, readers, events, resets, overtaken    int
	deals, refunds, aborts, steps, fallbacks, replays, rests, setAside int
	// winners counts the races by the key that won.
	winners map[string]int
}

func (t *tally) add(d *dossier) {
	if isDeal(d.initial.Name) {
		t.addDeal(d)
	}
	t.messages += len(d.result.State.Heard)
	for turn := 1; turn <= len(d.result.State.Heard); turn++ {
		t.undos += min(len(d.reports(ending, turn, "Tidy")), 1)
		t.innerUndos += min(len(d.reports(ending, turn, "Release")), 1)
	}
	t.readers += min(len(d.streamed), 1)
	t.events += len(d.streamed)
	for _, e := range d.streamed {
		if e.Kind == runtime.EventReset {
			t.resets++
		}
	}
	if d.overtaken() {
		t.overtaken++
	}
}

func (t *tally) addDeal(d *dossier) {
	t.deals++
	t.refunds += min(len(d.reports(ending, 1, "Refund")), 1)
	t.aborts += min(len(d.reports(ending, 1, "Abort")), 1)
	t.fallbacks += min(len(d.reports(ending, 1, "Invoice")), 1)
	outcomes := d.outcomes()
	t.replays += len(d.all(seen)) - len(outcomes)
	delete(outcomes, "Race")
	t.steps += len(outcomes)
	if slices.ContainsFunc(d.events, restsOnAdvice) {
		t.rests++
	}
	key, _ := d.winner()
	t.winners[key]++
	if slices.ContainsFunc(d.all(offering), func(e event) bool { return e.Round == offer && slices.Contains(d.result.SetAside, e.Question) }) {
		t.setAside++
	}
}

func TestTollCountsOnlyFaultsThatFellOnARun(t *testing.T) {
	sum := newToll()
	for _, e := range []event{
		{Kind: ran, Task: "1/Release", Run: "p1.1"}, {Kind: speaking, Run: "p1.1"}, {Kind: spoken, Run: "p1.1"},
		{Kind: ran, Task: "1/Greet", Run: "p11.1"}, {Kind: speaking, Run: "p11.1"}, {Kind: speaking, Run: "p11.2"},
		{Kind: ran, Task: "1/Dial", Run: "p2.1"}, {Kind: failing, Run: "p2.1"}, {Kind: entering, Run: "p2.2"}, {Kind: entered, Run: "p2.2"},
		{Kind: ran, Thread: "t", Task: "1/Fee", Run: "p3.1"}, {Kind: balked, Thread: "t"}, {Kind: balked, Thread: "new"},
		{Kind: stopped, Text: "p3"}, {Kind: ending, Run: "p3.1"}, {Kind: entering, Run: "p3.2"},
		{Kind: killed, Text: "p2"}, {Kind: killed, Text: "p1"}, {Kind: killed, Text: "p11"}, {Kind: killed, Text: "p3"},
	} {
		sum.note(e)
	}
	want := map[eventKind]hits{killed: {publishing: 1, undoing: 1, racing: 1}, stopped: {stepping: 1, branching: 1}, balked: {stepping: 1, branching: 1}}
	if !maps.Equal(sum.struck, want) {
		t.Errorf("got %v, want %v", sum.struck, want)
	}
}
