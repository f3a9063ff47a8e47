package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

func (a *app) delete() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "delete THREAD...",
		Aliases: []string{"rm"},
		Short:   "Delete threads and their histories",
		Long: `Delete complete or cancelled threads, and their histories. This cannot be undone.
It needs no keys, and works on a damaged thread.`,
		Example: `  takeln delete draft-7
  takeln delete --force draft-8`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.eachThread(cmd.Context(), args, func(ctx context.Context, store session, head checkpoint.Head) (string, error) {
				if !finished(head) && !force {
					return "", fmt.Errorf("thread %q is %s, not finished; cancel it and let the application finish with it, or use --force", head.Thread, head.Status)
				}
				if head.Held {
					a.note("Waiting for the process that is running %s to stop.", head.Thread)
				}
				return "deleted", store.Threads.Delete(ctx, head.Thread)
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "delete unfinished threads too")
	return cmd
}

func (a *app) prune() *cobra.Command {
	var r thread.Retention
	var graph, age string
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Drop old checkpoints and finished threads",
		Long: `Drop old checkpoints and, with --delete-finished, old finished threads.

It is safe beside a running application. A shortened thread keeps its newest
checkpoint, its spend and its open questions, and can still be resumed.`,
		Example: `  takeln prune --keep-last 20 --dry-run
  takeln prune --older-than 30d --delete-finished --graph writer.Writer`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if age != "" {
				if r.OlderThan, err = report.ParseAge(age); err != nil {
					return err
				}
			}
			switch {
			case cmd.Flags().Changed("keep-last") && r.KeepLast < 1:
				return errors.New("--keep-last must be at least 1")
			case r.DeleteFinished && age == "":
				return errors.New("--delete-finished needs --older-than; use 0s for every finished thread")
			case age != "" && r.OlderThan == 0 && !r.DeleteFinished:
				return errors.New("--older-than must be more than 0s; to drop all but the newest checkpoints, use --keep-last 1")
			case r.KeepLast == 0 && age == "":
				return errors.New("say what to drop, with --keep-last or --older-than")
			}
			how := writing
			if r.DryRun {
				how = reading
			}
			return a.with(cmd.Context(), how, func(ctx context.Context, store session) error {
				threads, err := onlyGraph(ctx, store, graph)
				if err != nil {
					return err
				}
				progress := a.newProgress()
				r.Progress = func(p thread.Pruned) { progress.update(func() string { return describePruned(p, r.DryRun) }) }
				done, err := threads.Prune(ctx, r)
				progress.clear()
				return errors.Join(err, a.say(struct {
					DryRun      bool `json:"dryRun"`
					Threads     int  `json:"threads"`
					Deleted     int  `json:"deleted"`
					Trimmed     int  `json:"trimmed"`
					Checkpoints int  `json:"checkpoints"`
				}{r.DryRun, done.Threads, done.Deleted, done.Trimmed, done.Checkpoints}, "%s", describePruned(done, r.DryRun)))
			})
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&r.KeepLast, "keep-last", 0, "drop all but each thread's last `N` checkpoints")
	flags.StringVar(&age, "older-than", "", "drop checkpoints older than this `AGE`, such as 12h or 30d")
	flags.BoolVar(&r.DeleteFinished, "delete-finished", false, "delete complete and cancelled threads unchanged for that age")
	flags.StringVar(&graph, "graph", "", "only threads of the graph with this `NAME`")
	flags.BoolVar(&r.DryRun, "dry-run", false, "count what would go, and change nothing")
	return cmd
}

// onlyGraph narrows the store to a graph, if one is named. A mistyped name is
// an error, or the command would seem to have done its work.
func onlyGraph(ctx context.Context, store session, graph string) (thread.Store, error) {
	threads := store.Threads
	if threads.Graph = graph; graph == "" {
		return threads, nil
	}
	page, err := threads.List(ctx, checkpoint.Query{Limit: 1})
	if err == nil && len(page.Heads) == 0 {
		err = fmt.Errorf("the store has no thread of a graph named %q", graph)
	}
	return threads, err
}

func describePruned(p thread.Pruned, dryRun bool) string {
	format := "Looked at %s: deleted %d, and dropped %s from %d."
	if dryRun {
		format = "Looked at %s: would delete %d, and drop %s from %d."
	}
	return fmt.Sprintf(format, report.Count(p.Threads, "thread"), p.Deleted, report.Count(p.Checkpoints, "checkpoint"), p.Trimmed)
}

func (a *app) reseal() *cobra.Command {
	var graph string
	var all bool
	cmd := &cobra.Command{
		Use:   "reseal",
		Short: "Rewrite threads under the current key",
		Long: `Rewrite threads under the first of the keys, so that older keys can be retired.

Threads that were in the clear are sealed too, and from then on only a process
with that key can run them. So give every process the new key first.`,
		Example: `  takeln reseal --key-file keys.txt --graph writer.Writer
  takeln reseal --key-file keys.txt --all`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if all == (graph != "") {
				return errors.New("say which threads to seal, with either --graph or --all")
			}
			return a.with(cmd.Context(), writing, func(ctx context.Context, store session) error {
				if store.keys == nil {
					return errors.New("resealing needs keys; give --key-file or set " + envKeys)
				}
				threads, err := onlyGraph(ctx, store, graph)
				if err != nil {
					return err
				}
				changed, err := threads.Reseal(ctx, nil)
				return errors.Join(err, a.say(struct {
					Resealed int `json:"resealed"`
				}{changed}, "Resealed %s.", report.Count(changed, "thread")))
			})
		},
	}
	cmd.Flags().StringVar(&graph, "graph", "", "the threads of the graph with this `NAME`")
	cmd.Flags().BoolVar(&all, "all", false, "every thread in the store")
	return cmd
}
