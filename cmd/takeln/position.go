package main

import (
	"fmt"
	"strings"

	"github.com/takeln/takeln/internal/report"
)

// What show cuts its lists to.
const briefCallers, briefSteps = 12, 12

func inBranch(name string) string {
	if name == "" {
		return ""
	}
	return "in the branch " + name
}

func describeWait(w *report.Wait) string {
	text := w.Node + " sleeps"
	switch {
	case w.Kind == "signal":
		text = fmt.Sprintf("%s awaits the signal %q", w.Node, w.Key)
	case w.Kind == "gate":
		text = fmt.Sprintf("%s waits at the gate %q since %s", w.Node, w.Key, when(w.Since))
		if w.Others > 0 {
			text += fmt.Sprintf(", with %d more of its items or calls", w.Others)
		}
	case w.Kind == "retry" && w.Key != "":
		text = fmt.Sprintf("%s(%q) failed with %q, and pauses", w.Node, w.Key, w.Error)
	case w.Kind == "retry":
		text = fmt.Sprintf("%s failed with %q, and pauses", w.Node, w.Error)
	}
	if !w.Until.IsZero() {
		text += " until " + when(w.Until)
	}
	return joinSome(", ", text, inBranch(w.Branch))
}

// raceRows gives each entrant of an open race a row of its own.
func raceRows(r *report.Race) [][]string {
	if r.Winner != nil {
		return [][]string{{"Decided", r.Text()}}
	}
	rows := [][]string{{"Waiting", joinSome(", ", r.Node+" waits for whichever comes first", inBranch(r.Branch)) + ":"}}
	for _, e := range r.Entrants {
		text := "  " + e.Text()
		if !e.Until.IsZero() && e.Kind == "sleep" {
			text += ", at " + when(e.Until)
		} else if !e.Until.IsZero() {
			text += ", until " + when(e.Until)
		}
		rows = append(rows, []string{"", text})
	}
	return rows
}

func (a *app) printBranch(b *report.Branch, full bool) {
	a.printf("")
	a.printf("%s", joinSome("  ", b.Title(), string(b.Status), report.Usage{Cost: b.Cost}.String()))
	if progress := b.Progress(); progress != "" {
		a.printf("  %s", progress)
	}
	a.printChanges("  ", b.Changes, full)
}

func (a *app) printCallers(callers []report.Caller, full bool) {
	shown := callers
	if !full {
		shown = callers[:min(len(callers), briefCallers)]
	}
	for _, c := range shown {
		a.printf("")
		a.printf("%s", joinSome(", ", "Steps of "+c.Title(), inBranch(c.Branch)))
		a.printSteps("  ", c.Steps, full)
	}
	if more := len(callers) - len(shown); more > 0 {
		a.printf("")
		a.printf("and the steps of %s; see --full", report.Count(more, "more caller"))
	}
}

func (a *app) printSteps(indent string, steps []report.Step, full bool) {
	limit, clip := briefSteps, clipper(full)
	if full {
		limit = len(steps)
	}
	shown := report.Abridge(steps, limit, func(s *report.Step) bool { return s.Status != report.Done })
	if len(shown) < len(steps) {
		a.printf("%s%d of %d; see --full", indent, len(shown), len(steps))
	}
	for _, s := range shown {
		facts := joinSome(", ", string(s.Status), report.Count(s.Attempts, "attempt"), s.Usage.String())
		a.printf("%s%s", indent, joinSome(": ", clip(s.Label()), facts, clip(strings.TrimSpace(s.Error)), clip(string(s.Result))))
		a.printSteps(indent+"  ", s.Steps, full)
	}
}
