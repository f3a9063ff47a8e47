package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/report"
)

// A selection is the flags that pick threads.
type selection struct {
	report.Filter
	limit int
}

func (s *selection) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.Graph, "graph", "", "only threads of the graph with this `NAME`")
	flags.StringVar(&s.Tenant, "tenant", "", "only threads of the tenant with this `NAME`")
	flags.StringArrayVar(&s.Index, "index", nil, "only threads whose index field has a value, as `FIELD=VALUE` (repeatable)")
	flags.StringVar(&s.OlderThan, "older-than", "", "only threads unchanged for this `AGE`, such as 90m or 30d")
	flags.StringVar(&s.NewerThan, "newer-than", "", "only threads changed within this `AGE`")
	flags.IntVar(&s.limit, "limit", 50, "at most `N` threads, or 0 for all")
}

func (s *selection) query() (checkpoint.Query, error) {
	if s.limit < 0 {
		return checkpoint.Query{}, errors.New("--limit cannot be negative")
	}
	return s.Query()
}

// A pager returns one page of what a query finds, and the cursor of the next.
type pager[T any] func(context.Context, checkpoint.Query) ([]T, string, error)

// collect gathers pages up to limit, if that is not 0, and reports whether more follow.
func collect[T any](ctx context.Context, q checkpoint.Query, limit int, page pager[T]) (found []T, more bool, err error) {
	const largestPage = 1000
	if limit == 0 {
		limit = math.MaxInt
	}
	found = []T{}
	for more = true; more && err == nil && len(found) < limit; more = q.Cursor != "" {
		var some []T
		q.Limit = min(limit-len(found), largestPage)
		some, q.Cursor, err = page(ctx, q)
		found = append(found, some...)
	}
	return found, more, err
}

func (a *app) noteMore(more bool, limit int) {
	if more {
		a.note("Only the newest %s shown; use --limit 0 for all.", report.Count(limit, "thread"))
	}
}

func (a *app) list() *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List threads, newest first",
		Long:    "List threads, last created first. It needs no keys.",
		Example: `  takeln list --store drafts.db
  takeln list --status failed,abandoned --newer-than 1d
  takeln list --graph writer.Writer --index Customer=acme --limit 0 --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			q, err := s.query()
			if err != nil {
				return err
			}
			return a.with(cmd.Context(), reading, func(ctx context.Context, store session) error {
				rows, more, err := collect(ctx, q, s.limit, store.List)
				if err != nil {
					return err
				}
				defer a.noteMore(more, s.limit)
				return a.print(rows, func() error {
					a.printRows(rows)
					return nil
				})
			})
		},
	}
	cmd.Flags().StringSliceVar(&s.Statuses, "status", nil, fmt.Sprintf("only threads with a `STATUS` in this list: %s", strings.Join(statusNames(), ",")))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statusNames(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.Flags().BoolVar(&s.Asking, "asking", false, "only threads with open questions")
	s.define(cmd)
	return cmd
}

func statusNames() (names []string) {
	for _, status := range report.Statuses {
		names = append(names, string(status))
	}
	return names
}

func (a *app) printRows(rows []report.Row) {
	if len(rows) == 0 {
		a.note("No threads.")
		return
	}
	table := [][]string{{"THREAD", "GRAPH", "STATUS", "NEXT", "ASKING", "UPDATED", "INDEX"}}
	for _, r := range rows {
		asking := "-"
		if r.Asking > 0 {
			asking = strconv.Itoa(r.Asking)
		}
		next := cmp.Or(report.Clip(strings.Join(r.Next, ","), 40), "-")
		next = joinSome(" at gate ", next, report.Clip(strings.Join(r.Gates, ","), 40))
		table = append(table, []string{r.Thread, r.Graph, string(r.Status), next, asking, relative(r.UpdatedAt), report.Clip(pairs(r.Index), 60)})
	}
	if slices.ContainsFunc(rows, func(r report.Row) bool { return r.Tenant != "" }) {
		table[0] = slices.Insert(table[0], 2, "TENANT")
		for i, r := range rows {
			table[i+1] = slices.Insert(table[i+1], 2, cmp.Or(report.Clip(r.Tenant, 40), "-"))
		}
	}
	a.printTable(table)
}

func pairs(index map[string]string) string {
	var all []string
	for _, field := range slices.Sorted(maps.Keys(index)) {
		all = append(all, field+"="+index[field])
	}
	return strings.Join(all, " ")
}
