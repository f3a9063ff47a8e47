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

// What a step's summary is cut to.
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
		Short:   "List a thread's steps: what each changed, took and cost",
		Long: `List a thread's steps, oldest first, with each one's time, duration, cost,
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
				return a.print(h.Steps, func() error {
					for i := range h.Steps {
						a.printStep(&h.Steps[i], full)
					}
					return nil
				})
			})
		},
	}
	cmd.Flags().IntVar(&last, "last", 0, "only the last `N` steps")
	cmd.Flags().BoolVar(&full, "full", false, "list every attempt, and shorten nothing")
	return cmd
}

const stepIndent = "       "

func (a *app) printStep(s *report.Step, full bool) {
	title, took := s.Title(), ""
	if s.Kind == report.Pending && len(s.Nodes) > 0 {
		title += " (unfinished)"
	}
	if len(s.Attempts) > 0 {
		took = s.Duration.String()
	}
	a.printf("%-6d %s", s.Number, joinSome("  ", clock(s.At), title, took, s.Usage.String()))

	clip := func(text string) string { return report.Clip(text, briefWidth) }
	attempts, changes := s.Attempts, s.Changes
	if full {
		clip = func(text string) string { return text }
		if s.Checkpoint != "" {
			a.printf("%scheckpoint %s", stepIndent, s.Checkpoint)
		}
	} else {
		attempts, changes = s.Failures(), changes[:min(len(changes), briefChanges)]
		if more := len(attempts) - briefFailures; more > 0 {
			a.printf("%s%d earlier failures; see --full", stepIndent, more)
			attempts = attempts[more:]
		}
	}
	a.printHappenings(attempts, s.Events, clip)
	for _, c := range changes {
		a.printf("%s%s", stepIndent, describeChange(c, clip))
	}
	if more := len(s.Changes) - len(changes); more > 0 {
		a.printf("%sand %s; see --full", stepIndent, report.Count(more, "more change"))
	}
}

// printHappenings prints attempts and events in order of time.
func (a *app) printHappenings(attempts []report.Attempt, events []report.Event, clip func(string) string) {
	type happening struct {
		at   time.Time
		text string
	}
	var all []happening
	for _, try := range attempts {
		text := joinSome(", ", fmt.Sprintf("%s: %s after %v", try.Title(), try.Outcome, try.Duration), try.Usage.String())
		all = append(all, happening{try.Began, joinSome(": ", text, clip(try.Error))})
	}
	for _, e := range events {
		all = append(all, happening{e.At, clip(e.Text)})
	}
	slices.SortStableFunc(all, func(a, b happening) int { return a.at.Compare(b.at) })
	for _, h := range all {
		a.write(stepIndent + lines(h.text, stepIndent+"  ") + "\n")
	}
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
