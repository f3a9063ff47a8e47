package inspector

import (
	"slices"
	"time"

	"github.com/takeln/takeln/internal/report"
)

// How many attempts of steps a page shows: under one caller's, and in all.
const stepsPerAttempt, stepsInDetail = 20, 200

// An attemptList is some of a stage's attempts, or of those that an attempt's steps made.
type attemptList struct {
	Rows []attemptRow
	More int
}

type attemptRow struct {
	*report.Attempt
	// Left and Width place the attempt within its stage, in percent.
	Left, Width string
	Result      *value
	// Summary covers all its steps, shown or not.
	Summary string
	Steps   attemptList
}

// A chart places attempts on their stage's time, until it has used up its allowance of steps.
type chart struct {
	began   time.Time
	span    time.Duration
	steps   int
	results *tree
}

// chartAttempts takes attempts in the order in which they began.
func chartAttempts(attempts []report.Attempt) attemptList {
	if len(attempts) == 0 {
		return attemptList{}
	}
	c := chart{began: attempts[0].Began, steps: stepsInDetail, results: newTree(changeValues)}
	for i := range attempts {
		c.span = max(c.span, attempts[i].Began.Sub(c.began)+attempts[i].Duration.Go())
	}
	return c.list(report.Abridge(attempts, attemptsInDetail, troubled), len(attempts))
}

func (c *chart) list(shown []*report.Attempt, of int) attemptList {
	list := attemptList{Rows: make([]attemptRow, len(shown)), More: of - len(shown)}
	for i, a := range slices.Backward(shown) { // the latest have first call on the allowance
		left, width := a.Began.Sub(c.began), max(a.Duration.Go(), c.span/100)
		steps := report.Abridge(a.Steps, min(stepsPerAttempt, c.steps), troubled)
		c.steps -= len(steps)
		list.Rows[i] = attemptRow{
			Attempt: a, Left: percent(min(left, c.span-width), c.span), Width: percent(width, c.span),
			Result: c.results.value(a.Result, openDepth), Summary: report.StepsText(*a), Steps: c.list(steps, len(a.Steps)),
		}
	}
	return list
}

// troubled reports whether an attempt has failed, or one of its steps has. Those matter most.
func troubled(a *report.Attempt) bool {
	return a.Failed() || slices.ContainsFunc(a.Steps, func(step report.Attempt) bool { return troubled(&step) })
}
