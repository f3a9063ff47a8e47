//go:build cgo && linux

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// A dealCase alters the dossier of a faultless deal as one kind of fault would. The checker must say so in the given words.
type dealCase struct {
	alter func(*dossier)
	want  error
	says  string
}

// tryDeal plays a deal whose charge is declined, and tries each case on a copy of its dossier. If
// cancels is set, the deal is cancelled once its other branches have ended and one still asks.
func tryDeal(t *testing.T, s script, cancels bool, cases map[string]dealCase) {
	t.Parallel()
	ctx, store, l := t.Context(), memory.New(), newLedger()
	a := newApp("only", store, l.add)
	go a.serve(ctx, a.deal)
	s.initial, s.served = Job{Name: "sealed-deal", Round: 1, Risk: 1, Deadline: never, Crooked: s.initial.Crooked}, true
	send := func(ctx context.Context, o order) reply {
		if cancels && o.Round == advice {
			o.Verb = cancel
		}
		r := a.obey(ctx, o)
		l.add(event{Kind: replied, Thread: o.Thread, Reply: &r})
		return r
	}
	ok(t, errorOf(s.perform(ctx, send, l, store)))
	events := l.of(s.initial.Name)
	examine := func(t *testing.T, alter func(*dossier)) error {
		d, err := investigate(ctx, store, s.initial, slices.Clone(events))
		ok(t, err)
		alter(d)
		return d.check()
	}
	ok(t, examine(t, func(*dossier) {}))
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if err := examine(t, c.alter); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %v and %q", err, c.want, c.says)
			}
		})
	}
}

// lastOf returns the last event of a kind about a deal's task.
func lastOf(d *dossier, kind eventKind, name string) *event {
	for i, e := range slices.Backward(d.events) {
		if e.Kind == kind && e.Task == "1/"+name {
			return &d.events[i]
		}
	}
	panic(fmt.Sprint(name, " has no event that is ", kind))
}

// runAgain has a task start once more, under a new lease.
func runAgain(name, execution string) func(*dossier) {
	return func(d *dossier) {
		e := *lastOf(d, ran, name)
		e.Tenure, e.Run, e.Execution = "late", "again", e.Execution+execution
		d.events = append(d.events, event{Kind: asking, Tenure: "late"}, event{Kind: holds, Tenure: "late"}, e)
	}
}

func prepend(e event) func(*dossier) {
	return func(d *dossier) { d.events = slices.Insert(d.events, 0, e) }
}

func unstamp(name string) func(*dossier) {
	return func(d *dossier) { d.result.State.Trail = slices.DeleteFunc(d.result.State.Trail, hasPart(name)) }
}

// showAlways has every run be given the same outcome for a task.
func showAlways(name, outcome string) func(*dossier) {
	return func(d *dossier) {
		for i, e := range d.events {
			if e.Kind == seen && e.Task == "1/"+name {
				d.events[i].Text = outcome
			}
		}
	}
}

func TestCheckerCatchesEachFaultOfAStep(t *testing.T) {
	tryDeal(t, script{}, false, map[string]dealCase{
		"repeated in a loop":   {runAgain("Pay2", ""), errRanAgain, "1/Pay2"},
		"repeated in a group":  {runAgain("Quote1", ""), errRanAgain, "1/Quote1"},
		"repeated in an item":  {runAgain("Pack2", ""), errRanAgain, "1/Pack2"},
		"repeated after retry": {runAgain("Dial", ""), errRanAgain, "1/Dial"},
		"failure repeated":     {runAgain("Charge", ""), errRanAgain, "1/Charge"},
		"execution changed":    {runAgain("Pay1", "other"), errState, "execution ids"},
		"result changed":       {func(d *dossier) { lastOf(d, seen, "Pay1").Text += "0" }, errOutcome, "and then"},
		"result forgotten":     {func(d *dossier) { lastOf(d, seen, "Pay1").Stamps = []string{stampOf("1/Pay1", "other")} }, errLost, "its caller was given"},
		"returned too early":   {func(d *dossier) { prepend(*lastOf(d, seen, "Pay3"))(d) }, errLost, "before it was saved"},
		"fallback left out":    {unstamp("Invoice"), errState, "its tasks are"},
		"fallback for nothing": {showAlways("Charge", "paid"), errOutcome, "the fallback ran"},
	})
}

func TestCheckerCatchesEachFaultOfARaceThatAnAnswerWon(t *testing.T) {
	setAside := func(d *dossier) { d.result.SetAside = []string{d.all(answered)[1].Question} }
	tryDeal(t, script{lead: byAnswer}, false, map[string]dealCase{
		"winner changed":       {func(d *dossier) { lastOf(d, seen, "Race").Text = byTimer }, errOutcome, "and then"},
		"another winner saved": {func(d *dossier) { d.result.State.Winner = byTimer }, errOutcome, "the state has"},
		"answer made up":       {showAlways("Race", byAnswer+" other"), errRace, "never came"},
		"timer too early":      {showAlways("Race", byTimer), errRace, "never came"},
		"timer beat an answer": {func(d *dossier) { d.initial.Deadline = 0; showAlways("Race", byTimer)(d) }, errRace, "was in time"},
		"later answer won":     {prepend(event{Kind: signalled}), errRace, "after its rival"},
		"winner set aside":     {setAside, errLost, "won: true, and set aside: true"},
		"signal lost":          {func(d *dossier) { d.result.State.Signals = nil }, errLost, "the signal that lost"},
		"refused for nothing":  {prepend(event{Kind: refused, Round: offer}), errUnexpected, "was refused"},
	})
}

func TestCheckerCatchesEachFaultOfARaceThatASignalWon(t *testing.T) {
	accept := event{Kind: answered, Round: offer, Question: "q", Text: "other"}
	tryDeal(t, script{lead: bySignal}, false, map[string]dealCase{
		"answer lost":        {func(d *dossier) { d.events = append(d.events, accept) }, errLost, "won: false, and set aside: false"},
		"later signal won":   {prepend(accept), errRace, "after its rival"},
		"signal taken twice": {func(d *dossier) { d.result.State.Signals = []string{"again"} }, errState, "still queued"},
	})
}

func TestCheckerCatchesEachFaultOfBranches(t *testing.T) {
	rest := event{Kind: replied, Reply: &reply{Done: true, Status: runtime.Yielded, Question: &checkpoint.Question{Key: fmt.Sprint(advice)}}}
	// inLockstep has the thread rest after the looping branch's first node.
	inLockstep := func(d *dossier) {
		d.events = slices.Insert(d.events, d.firstThat(func(e event) bool { return e.Task == "1/Polish2" }), rest)
	}
	tryDeal(t, script{}, false, map[string]dealCase{
		"node repeated":       {runAgain("Polish2", ""), errRanAgain, "1/Polish2"},
		"inner node repeated": {runAgain("Weigh", ""), errRanAgain, "1/Weigh"},
		"branch dropped":      {unstamp("Heed"), errState, "its tasks are"},
		"merged out of order": {func(d *dossier) { slices.Reverse(d.result.State.Trail[14:19]) }, errState, "its tasks are"},
		"merged twice":        {func(d *dossier) { d.result.State.Total += 10 }, errState, "the total"},
		"write dropped":       {func(d *dossier) { d.result.State.Drafts = 0 }, errState, "0 drafts"},
		"answer replaced":     {func(d *dossier) { d.result.State.Answers[1] = "other" }, errLost, "in round 2"},
		"lockstep":            {inLockstep, errHeldUp, "1/Polish3"},
	})
}

func TestCheckerCatchesEachFaultOfACatch(t *testing.T) {
	join := func(d *dossier) { d.result.State.Trail = append(d.result.State.Trail, stampOf("1/Close", "other")) }
	tryDeal(t, script{initial: Job{Crooked: true}}, false, map[string]dealCase{
		"failure repeated":   {runAgain("Audit", ""), errRanAgain, "1/Audit"},
		"saved node dropped": {unstamp("Inspect"), errLost, "1/Inspect"},
		"catch left out":     {unstamp("Abort"), errState, "its tasks are"},
		"join ran":           {join, errState, "its tasks are"},
	})
}

func TestCheckerCatchesEachFaultOfARefund(t *testing.T) {
	// tell replaces what the undo was told of steps with one step's result.
	tell := func(step, result string) func(*dossier) {
		return func(d *dossier) {
			lastOf(d, ran, "Refund").Steps = map[string]string{lastOf(d, ran, step).Execution: result}
		}
	}
	tryDeal(t, script{}, true, map[string]dealCase{
		"node left out":     {func(d *dossier) { lastOf(d, ran, "Refund").Unfinished = nil }, errUndo, "1/Consult ran"},
		"step left out":     {func(d *dossier) { lastOf(d, ran, "Refund").Steps = nil }, errUndo, "1/Fee ran"},
		"result left out":   {tell("Fee", ""), errUndo, "told that Fee gave"},
		"ended node's step": {tell("Pay1", ""), errUndo, "1/Pay1 ran"},
		"branch dropped":    {unstamp("Polish"), errLost, "1/Polish"},
		"undo left out":     {unstamp("Refund"), errState, "its tasks are"},
	})
}
