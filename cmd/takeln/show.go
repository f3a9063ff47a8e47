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
	var stage int
	var full bool
	cmd := &cobra.Command{
		Use:   "show THREAD",
		Short: "Show where a thread stands, and its state",
		Long: `Show where a thread stands, what it waits for, what it has spent, and its state.
Each branch that has not merged is shown with what it has changed so far, and each
unfinished node with its steps.
With --stage, show one stage in full, and the state that it left.
Secret fields are hidden.`,
		Example: `  takeln show draft-7
  takeln show draft-7 --stage 3
  takeln show draft-7 --json | jq .state`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withThread(cmd.Context(), args[0], func(ctx context.Context, store session, t *report.Thread) error {
				if cmd.Flags().Changed("stage") || cmd.Flags().Changed("step") {
					return a.showStage(ctx, store, t, stage)
				}
				return a.showThread(ctx, store, t, full)
			})
		},
	}
	cmd.Flags().BoolVar(&full, "full", false, "list every step and every change of a branch, and shorten nothing")
	cmd.Flags().IntVar(&stage, "stage", 0, "show stage `N`, as history numbers it")
	cmd.Flags().IntVar(&stage, "step", 0, "the earlier name of --stage")
	cobra.CheckErr(cmd.Flags().MarkHidden("step"))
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

// A position is all that show says of a thread.
type position struct {
	*report.Thread
	Branches []report.Branch `json:"branches,omitempty"`
	Callers  []report.Caller `json:"callers,omitempty"`
	State    json.RawMessage `json:"state"`
}

func (a *app) showThread(ctx context.Context, store session, t *report.Thread, full bool) (err error) {
	p := position{Thread: t}
	if p.State, err = t.State(); err != nil {
		return err
	}
	if p.Branches, err = t.Branches(); err != nil {
		return err
	}
	if p.Callers, err = store.Callers(ctx, t); err != nil {
		return err
	}
	return a.print(p, func() error {
		if err := a.printThread(t); err != nil {
			return err
		}
		for i := range p.Branches {
			a.printBranch(&p.Branches[i], full)
		}
		a.printCallers(p.Callers, full)
		return a.printState(t.StateTitle(), p.State)
	})
}

func (a *app) showStage(ctx context.Context, store session, t *report.Thread, stage int) error {
	h, err := store.History(ctx, t, report.Window{Focus: &stage})
	if err != nil {
		return err
	}
	return a.print(h.Focus, func() error {
		a.printStage(&h.Focus.Stage, true)
		return a.printState("State", h.Focus.State)
	})
}

func (a *app) printState(title string, state json.RawMessage) error {
	a.printf("")
	a.printf("%s", title)
	return a.printValue("  ", state)
}

func (a *app) printThread(t *report.Thread) error {
	var facts [][]string
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, []string{name, value})
		}
	}
	add("Thread", t.Thread)
	add("Graph", fmt.Sprintf("%s, version %d", t.Graph, t.Version))
	add("Tenant", t.Tenant)
	add("Status", string(t.Status))
	add("Turn", t.TurnText())
	add("Declined", t.Declined)
	add("Undo", t.UndoText())
	add("Messages", t.MessagesText())
	add("Next", strings.Join(t.Next, ", "))
	for _, w := range t.LoneWaits() {
		add("Waiting", describeWait(&w))
	}
	for _, r := range t.Races {
		facts = append(facts, raceRows(r)...)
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
	for _, s := range t.NodeSettings {
		add("Setting", s.Node+": "+s.Text())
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
	return nil
}
