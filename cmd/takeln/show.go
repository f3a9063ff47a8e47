package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/internal/report"
)

func (a *app) show() *cobra.Command {
	var step int
	cmd := &cobra.Command{
		Use:   "show THREAD",
		Short: "Show where a thread stands, and its state",
		Long: `Show where a thread stands, what it waits for, what it has spent, and its state.
With --step, show one step in full, and the state that it left.
Secret fields are hidden.`,
		Example: `  takeln show draft-7
  takeln show draft-7 --step 3
  takeln show draft-7 --json | jq .state`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withThread(cmd.Context(), args[0], func(ctx context.Context, store session, t *report.Thread) error {
				if cmd.Flags().Changed("step") {
					return a.showStep(ctx, store, t, step)
				}
				state, err := t.State()
				if err != nil {
					return err
				}
				return a.print(struct {
					*report.Thread
					State json.RawMessage `json:"state"`
				}{t, state}, func() error { return a.printThread(t, state) })
			})
		},
	}
	cmd.Flags().IntVar(&step, "step", 0, "show step `N`, as history numbers it")
	return cmd
}

func (a *app) withThread(ctx context.Context, id string, do func(context.Context, session, *report.Thread) error) error {
	return a.with(ctx, reading, func(ctx context.Context, store session) error {
		t, err := store.Thread(ctx, id)
		if err != nil {
			return err
		}
		return do(ctx, store, t)
	})
}

func (a *app) showStep(ctx context.Context, store session, t *report.Thread, step int) error {
	h, err := store.History(ctx, t, report.Window{Focus: &step})
	if err != nil {
		return err
	}
	return a.print(h.Focus, func() error {
		a.printStep(&h.Focus.Step, true)
		return a.printState(h.Focus.State)
	})
}

func (a *app) printState(state json.RawMessage) error {
	a.printf("")
	a.printf("State")
	return a.printValue("  ", state)
}

func (a *app) printThread(t *report.Thread, state json.RawMessage) error {
	var facts [][]string
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, []string{name, value})
		}
	}
	add("Thread", t.Thread)
	add("Graph", fmt.Sprintf("%s, version %d", t.Graph, t.Version))
	add("Status", string(t.Status))
	add("Turn", t.TurnText())
	add("Declined", t.Declined)
	add("Undo", t.UndoText())
	add("Messages", t.MessagesText())
	add("Next", strings.Join(t.Next, ", "))
	for _, w := range t.Waits {
		wait := fmt.Sprintf("%s sleeps", w.Node)
		switch w.Kind {
		case "signal":
			wait = fmt.Sprintf("%s awaits the signal %q", w.Node, w.Key)
		case "retry":
			wait = fmt.Sprintf("%s failed with %q, and pauses", w.Node, w.Error)
		}
		if !w.Until.IsZero() {
			wait += " until " + when(w.Until)
		}
		add("Waiting", wait)
	}
	for _, sig := range t.Signals {
		add("Queued", joinSome(" from ", fmt.Sprintf("the signal %q", sig.Key), sig.Actor)+", "+relative(sig.At))
	}
	add("Created", when(t.CreatedAt))
	add("Updated", when(t.UpdatedAt))
	add("Spent", t.Usage.String())
	for _, u := range t.UsageByModel {
		if u.Model != "" {
			add("", u.Model+": "+u.String())
		}
	}
	if t.Budget != nil {
		add("Budget", report.Amount(*t.Budget))
	}
	add("Index", pairs(t.Index))
	add("Checkpoint", t.Checkpoint)
	a.printTable(facts)

	if f := t.Failure; f != nil {
		a.printf("")
		a.printf("%s", f.Title())
		a.printText("  ", f.Message)
	}
	for i := range t.Questions {
		a.printf("")
		if err := a.printQuestion(&t.Questions[i]); err != nil {
			return err
		}
	}
	return a.printState(state)
}
