package engine

import (
	"slices"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// These say for how long a thread that is being served keeps its place while it waits at a gate.

// crowdedPause is how long a call waits in place when others want that place, and how often it looks whether they do.
const crowdedPause = 100 * time.Millisecond

// staysAtGate reports whether a step, or a task in a subgraph, is to go on waiting in place.
func (r *runner) staysAtGate(pause *journal.Wait) bool {
	// A caller that gave up a permit would be back in its own line when this one's turn came, again and again.
	holdsPermit := func(a *Attempt) bool { return a.permit != nil && pause.Task.Under(a.task) }
	return !r.op.served || journal.Now() < r.stayEnds(pause.Since) || slices.ContainsFunc(r.attempts, holdsPermit)
}

func (r *runner) stayEnds(since journal.Time) journal.Time {
	if r.gates != nil && r.gates.crowded {
		return since.Add(crowdedPause)
	}
	return since.Add(longestPauseInCall)
}

// lateAtGate reports whether the thread waits in place because it came too late for its turn.
func (r *runner) lateAtGate() bool {
	return r.gates != nil && journal.Now() < r.gates.lateUntil && r.t.Open(journal.Gate) > 0
}

// remindOfStay has the run look again when a wait in a call may have to end.
func (r *runner) remindOfStay(since journal.Time) {
	now, ends := journal.Now(), r.stayEnds(since)
	if ends > now && r.op.places != nil {
		r.remind(min(ends, now.Add(crowdedPause)))
	} else if ends > now {
		r.remind(ends)
	}
}

// reviewStay sees whether the thread's place is wanted, and sets the reminder again.
func (r *runner) reviewStay() {
	g := r.gates
	if r.lateAtGate() {
		r.remind(g.lateUntil)
	}
	for pause := range r.t.Root.PausesBelow {
		if r.op.served && pause.Kind == journal.Gate && isCalled(pause.Task) {
			g.crowded = g.crowded || r.op.places != nil && r.op.places.Crowded()
			r.remindOfStay(pause.Since)
		}
	}
}

// isCalled reports whether a task is a step or in a subgraph, so that a node runs again if it gives way.
func isCalled(task *journal.Task) bool { return task.Kind == journal.Step || task.Graph().Call != nil }
