package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/internal/report"
)

// What a stage's summary is cut to.
const (
	briefChanges, briefFailures = 12, 12
	briefWidth                  = 100
)

func (a *app) history() *cobra.Command {
	var last int
	var full bool
	cmd := &cobra.Command{
		Use:     "history THREAD",
		Aliases: []string{"log"},
		Short:   "List a thread's stages: what each changed, took and cost",
		Long: `List a thread's stages, oldest first, with each one's time, duration, cost,
failed attempts, questions and changes: + adds, ~ replaces and - removes.
Secret fields are hidden.`,
		Example: `  takeln history draft-7
  takeln history draft-7 --last 5 --full
  takeln history draft-7 --json | jq 'map(.usage.cost)'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if last < 0 {
				return errors.New("--last cannot be negative")
			}
			return a.withThread(cmd.Context(), args[0], func(ctx context.Context, store session, t *report.Thread) error {
				h, err := store.History(ctx, t, report.Window{Count: cmp.Or(last, math.MaxInt), Through: report.Newest})
				if err != nil {
					return err
				}
				return a.print(h.Stages, func() error {
					for i := range h.Stages {
						a.printStage(&h.Stages[i], full)
					}
					return nil
				})
			})
		},
	}
	cmd.Flags().IntVar(&last, "last", 0, "only the last `N` stages")
	cmd.Flags().BoolVar(&full, "full", false, "list every attempt with its steps, and shorten nothing")
	return cmd
}

const stageIndent = "       "

func (a *app) printStage(s *report.Stage, full bool) {
	title, took := s.Title(), ""
	if s.Unfinished() {
		title += " (unfinished)"
	}
	if len(s.Attempts) > 0 {
		took = s.Duration.String()
	}
	a.printf("%-6d %s", s.Number, joinSome("  ", clock(s.At), title, took, s.Usage.String()))

	if full && s.Checkpoint != "" {
		a.printf("%scheckpoint %s", stageIndent, s.Checkpoint)
	}
	for _, p := range s.Branches {
		a.printf("%s%s", stageIndent, p.Text())
	}
	if steps := report.StepsText(s.Attempts...); steps != "" {
		a.printf("%sincluding %s", stageIndent, steps)
	}
	attempts := s.Attempts
	if !full {
		attempts = s.Failures()
		if more := len(attempts) - briefFailures; more > 0 {
			a.printf("%s%d earlier failures; see --full", stageIndent, more)
			attempts = attempts[more:]
		}
	}
	a.printHappenings(attempts, s.Events, full)
	a.printChanges(stageIndent, s.Changes, full)
}

// clipper returns what shortens stored text, unless that is to be shown in full.
func clipper(full bool) func(string) string {
	if full {
		return func(text string) string { return text }
	}
	return func(text string) string { return report.Clip(text, briefWidth) }
}

func (a *app) printChanges(indent string, changes []report.Change, full bool) {
	shown := changes
	if !full {
		shown = changes[:min(len(changes), briefChanges)]
	}
	for _, c := range shown {
		a.printf("%s%s", indent, describeChange(c, clipper(full)))
	}
	if more := len(changes) - len(shown); more > 0 {
		a.printf("%sand %s; see --full", indent, report.Count(more, "more change"))
	}
}

// printHappenings prints attempts and events in order of time. In full, each attempt has its steps under it.
func (a *app) printHappenings(attempts []report.Attempt, events []report.Event, full bool) {
	type happening struct {
		at    time.Time
		text  string
		steps []report.Attempt
	}
	var all []happening
	for i := range attempts {
		try := &attempts[i]
		all = append(all, happening{try.Began, describeAttempt(joinSome(", ", try.Title(), inBranch(try.Branch)), try, clipper(full)), try.Steps})
	}
	for _, e := range events {
		text := e.Text
		if !full {
			text = report.Clip(text, 2*briefWidth)
		}
		all = append(all, happening{at: e.At, text: text})
	}
	slices.SortStableFunc(all, func(a, b happening) int { return a.at.Compare(b.at) })
	for _, h := range all {
		a.write(stageIndent + lines(h.text, stageIndent+"  ") + "\n")
		if full {
			a.printStepAttempts(stageIndent+"  ", h.steps)
		}
	}
}

func (a *app) printStepAttempts(indent string, attempts []report.Attempt) {
	for i := range attempts {
		try := &attempts[i]
		a.write(indent + lines(describeAttempt(try.Label(), try, clipper(true)), indent+"    ") + "\n")
		a.printStepAttempts(indent+"  ", try.Steps)
	}
}

func describeAttempt(title string, try *report.Attempt, clip func(string) string) string {
	facts := joinSome(", ", fmt.Sprintf("%s after %v", try.Outcome, try.Duration), try.Usage.String())
	return joinSome(": ", title, facts, clip(try.Error), string(try.Result))
}

var signs = map[string]string{"add": "+", "replace": "~", "remove": "-"}

func describeChange(c report.Change, clip func(string) string) string {
	value := func(lead string, v json.RawMessage) string {
		if v == nil {
			return ""
		}
		return lead + clip(string(v))
	}
	return signs[c.Op] + " " + clip(cmp.Or(c.Path, "/")) + value(" ", c.Value) + value(", was ", c.Before)
}
