package engine

import (
	"slices"

	"github.com/takeln/takeln/internal/journal"
)

// tidy withdraws the waits and calls at and below task that the attempt of its owner did not come to, and sets aside
// the answers that can no longer be used.
func (a *Attempt) tidy(task *journal.Task, finishing bool) {
	r, n := a.level.r, a.note()
	for _, w := range slices.Clone(task.Waits) {
		_, reached := n.reached[w]
		replaces := func(other *journal.Wait) bool {
			_, reached := n.reached[other]
			return reached && other.Kind == w.Kind && other.Key == w.Key && other.Count == w.Count
		}
		if !reached && (w.Outcome == journal.Open || w.Signal != nil || unusedAnswer(w) && (finishing || slices.ContainsFunc(task.Waits, replaces))) {
			r.hold.Add(&journal.Dropped{Wait: w.ID})
		}
	}
	for _, call := range task.Children {
		if call.Kind == journal.Child {
			a.tidy(call, finishing)
		} else if !n.called[call] && call.State != journal.Done {
			r.withdraw(call, finishing || call.State != journal.Failed)
		}
	}
}

// roused reports whether something that the attempt was left waiting for has come since.
func (a *Attempt) roused() bool {
	for w, leftOpen := range a.notes.reached {
		if leftOpen && w.Outcome != journal.Open {
			return true
		}
	}
	for call, waitedFor := range a.notes.called {
		if waitedFor && call.State == journal.Due {
			return true
		}
	}
	return false
}

func unusedAnswer(w *journal.Wait) bool {
	return w.Kind == journal.Question && w.Outcome == journal.Answered && w.Count > 0
}

// withdraw ends the waits of a subgraph or a step that its caller does not wait for, and perhaps sets its answers aside.
func (r *runner) withdraw(call *journal.Task, answersToo bool) {
	waiting := call.State < journal.Done
	for task := range call.All {
		for _, w := range slices.Clone(task.Waits) {
			waiting = waiting || w.Outcome == journal.Open || w.Signal != nil
			if answersToo && unusedAnswer(w) {
				r.hold.Add(&journal.Dropped{Wait: w.ID})
			}
		}
	}
	if waiting {
		r.setState(call, journal.Withdrawn)
	}
}
