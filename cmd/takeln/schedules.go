package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/internal/report"
)

// skipsShown is how many of a schedule's skips are printed as text.
const skipsShown = 5

func (a *app) schedules() *cobra.Command {
	var graph string
	cmd := &cobra.Command{
		Use:   "schedules",
		Short: "List schedules, with their last and next times",
		Long: `List schedules, with their last and next times, and the times that they skipped.
One is overdue if its next time has passed and no process has seen to it.

A schedule is the thread schedule:NAME. Cancel that to stop it in every process,
and delete it to remove the schedule or, if your code still runs it, to begin anew.`,
		Example: `  takeln schedules
  takeln schedules --graph reports.Nightly --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.with(cmd.Context(), reading, func(ctx context.Context, store session) error {
				store.Threads.Graph = graph
				found, err := store.Schedules(ctx)
				if err != nil {
					return err
				}
				return a.print(found, func() error {
					if len(found) == 0 {
						a.note("No schedules.")
					}
					for i := range found {
						if i > 0 {
							a.write("\n")
						}
						a.printSchedule(&found[i])
					}
					return nil
				})
			})
		},
	}
	cmd.Flags().StringVar(&graph, "graph", "", "only schedules that start the graph with this `NAME`")
	return cmd
}

// whenAndWhere names the reader's zone, which may not be the line's.
func whenAndWhere(t time.Time) string {
	return clock(t) + t.Local().Format(" MST") + " (" + relative(t) + ")"
}

func (a *app) printSchedule(s *report.Schedule) {
	rows := [][]string{{"Schedule", s.Name}}
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	switch s.Status {
	case report.ScheduleUnreadable:
		add("Status", "unreadable: "+s.Problem)
		a.printTable(rows)
		return
	case report.ScheduleOverdue:
		add("Status", "overdue: no process is running it")
	case report.ScheduleCancelled:
		add("Status", "cancelled: delete the thread "+s.Thread+" to begin again")
	default:
		add("Status", string(s.Status))
	}
	add("Graph", s.Graph)
	add("Line", s.Spec+" ("+s.Zone+")")
	if s.CatchUp > 0 {
		add("Catch up", s.CatchUp.String())
	}
	if s.Overlap {
		add("Overlap", "allowed")
	}
	if s.Last == nil {
		add("Last", "none yet")
	} else {
		add("Last", whenAndWhere(s.Last.At)+": "+s.Last.Thread+", "+cmp.Or(string(s.Last.Status), "deleted"))
	}
	if !s.Next.IsZero() {
		add("Next", whenAndWhere(s.Next))
	}
	for _, skip := range s.Skipped[:min(len(s.Skipped), skipsShown)] {
		times := clock(skip.First)
		if skip.Last.After(skip.First) {
			times += " to " + clock(skip.Last)
		}
		add("Skipped", joinSome(": ", times, skip.Why(), skip.Thread))
	}
	if len(s.Skipped) > skipsShown {
		add("Skipped", "earlier times too; --json has them")
	}
	a.printTable(rows)
}
