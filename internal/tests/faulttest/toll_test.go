//go:build cgo && linux

package faulttest

import (
	"context"
	"strings"
	"time"

	"github.com/takeln/takeln/runtime"
)

// An activity is something that a kill may fall on.
type activity int

const (
	publishing activity = iota
	undoing
	activities
)

// A toll counts the kills that fell on each activity. It goes by what the dead process had reported, not by the aim.
type toll struct {
	// busy has the runs that are in the middle of each.
	busy  [activities]map[string]bool
	kills [activities]int
}

func processOf(run string) string {
	name, _, _ := strings.Cut(run, ".")
	return name
}

func (t *toll) note(e event) {
	if t.busy[publishing] == nil {
		t.busy = [activities]map[string]bool{{}, {}}
	}
	switch e.Kind {
	case speaking:
		t.busy[publishing][e.Run] = true
	case spoken:
		delete(t.busy[publishing], e.Run)
	case ran:
		if isUndo(e.Step) {
			t.busy[undoing][e.Run] = true
		}
	case ending:
		delete(t.busy[undoing], e.Run)
	case killed:
		for a, runs := range t.busy {
			before := len(runs)
			for run := range runs {
				if processOf(run) == e.Text {
					delete(runs, run)
				}
			}
			t.kills[a] += min(before-len(runs), 1)
		}
	default:
	}
}

func (l *ledger) killsDuring(a activity) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.toll.kills[a]
}

func (l *ledger) isBusy(process string, a activity) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for run := range l.toll.busy[a] {
		if processOf(run) == process {
			return true
		}
	}
	return false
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
type tally struct{ messages, undos, innerUndos, readers, events, resets, overtaken int }

func (t *tally) add(d *dossier) {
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
