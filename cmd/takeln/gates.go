package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/internal/report"
)

// briefGateRows is how many lines and holders of a gate are printed without --full.
const briefGateRows = 10

func (a *app) gates() *cobra.Command {
	var graph string
	var full bool
	cmd := &cobra.Command{
		Use:   "gates",
		Short: "List gates, with what runs and waits at each",
		Long: `List gates: how much of each limit is in use, which threads have permits, and how
many of each tenant wait. A gate is listed from the first time that it is used. It needs no keys.`,
		Example: `  takeln gates
  takeln gates --graph agent.Agent --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.with(cmd.Context(), reading, func(ctx context.Context, store session) error {
				store.Threads.Graph = graph
				found, err := store.Gates(ctx)
				if err != nil {
					return err
				}
				return a.print(found, func() error {
					if len(found) == 0 {
						a.note("No gates.")
					}
					for i := range found {
						if i > 0 {
							a.printf("")
						}
						a.printGate(&found[i], full)
					}
					return nil
				})
			})
		},
	}
	cmd.Flags().StringVar(&graph, "graph", "", "only the gates and threads of the graph with this `NAME`")
	cmd.Flags().BoolVar(&full, "full", false, "list every tenant that waits, and every thread that runs")
	return cmd
}

func (a *app) printGate(g *report.Gate, full bool) {
	a.printf("%s: %s; %s waiting", g.Name, g.Use(), report.Count(g.Waiting, "thread"))
	clip := func(name string) string {
		if full {
			return name
		}
		return report.Clip(name, 40)
	}
	lines := [][]string{{"", "WAITING", "TENANT", "PRIORITY", "GRAPH", "FIRST", "SINCE"}}
	for _, l := range g.Lines {
		lines = append(lines, []string{"", strconv.Itoa(l.Threads), cmp.Or(clip(l.Tenant), "-"), strconv.Itoa(l.Priority), l.Graph, clip(l.First), relative(l.Since)})
	}
	holders := [][]string{{"", "RUNNING", "TENANT", "GRAPH", "THREAD"}}
	for _, h := range g.Holders {
		holders = append(holders, []string{"", strconv.Itoa(h.Permits), cmp.Or(clip(h.Tenant), "-"), h.Graph, clip(h.Thread)})
	}
	for _, table := range [][][]string{lines, holders} {
		if more := len(table) - 1 - briefGateRows; more > 0 && !full {
			a.printTable(table[:1+briefGateRows])
			a.printf("  and %d more; see --full", more)
		} else if len(table) > 1 {
			a.printTable(table)
		}
	}
}
