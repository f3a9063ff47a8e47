//go:build cgo && linux

package faulttest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// never is a deadline that no test lives to see.
const never = 24 * time.Hour

// A part is one execution of a deal's node or item.
type part struct {
	name string
	// steps are those that it may call, and needs the parts that end before it begins.
	steps, needs []string
	branched     bool
	// adds is what it adds to the total.
	adds int
}

// parts is in the order of a deal's trail, in which each part follows its steps.
var parts = []part{
	{name: "Open", steps: strings.Fields("Pay1 Pay2 Pay3")},
	{name: "Shop", steps: strings.Fields("Charge Invoice Quote1 Quote2 Dial Hold"), needs: []string{"Open"}},
	{name: "Race", needs: []string{"Shop", "Ship1", "Ship2"}},
	{name: "Collect", needs: []string{"Race"}},
	{name: "Consult", steps: []string{"Fee"}, needs: []string{"Collect"}, branched: true},
	{name: "Heed", needs: []string{"Consult"}, branched: true, adds: 1},
	{name: "Polish1", needs: []string{"Collect"}, branched: true, adds: 10},
	{name: "Polish2", needs: []string{"Polish1"}, branched: true, adds: 10},
	{name: "Polish3", needs: []string{"Polish2"}, branched: true, adds: 10},
	{name: "Inspect", needs: []string{"Collect"}, branched: true},
	{name: "Weigh", needs: []string{"Inspect"}, branched: true, adds: 100},
	{name: "Audit", needs: []string{"Inspect"}, branched: true},
	{name: "Close", needs: []string{"Heed", "Polish3", "Weigh", "Audit"}},
	{name: "Abort", needs: []string{"Audit"}},
	{name: "Refund"},
	{name: "Ship1", steps: []string{"Pack1"}, needs: []string{"Open"}},
	{name: "Ship2", steps: []string{"Pack2"}, needs: []string{"Open"}},
}

// partOf returns the part that has the name or calls the step, or else the zero part.
func partOf(name string) part {
	for _, p := range parts {
		if p.name == name || slices.Contains(p.steps, name) {
			return p
		}
	}
	return part{}
}

func mayDecline(task string) bool { return task == "1/Charge" || task == "1/Audit" }

func newDeal(r *rand.Rand, name string) script {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	j := Job{Name: name, Round: 1, Loud: oneIn(3), Risk: 0.5, Deadline: never, Crooked: oneIn(4)}
	if oneIn(2) {
		j.Deadline = between(r, 20*time.Millisecond, 400*time.Millisecond)
	}
	if oneIn(3) {
		cues := strings.Fields("Pay2 Pay3 Invoice Quote1 Dial Pack2 Race Fee Heed Polish1 Polish2 Polish3 Weigh Audit Abort")
		j.Slow = "1/" + cues[r.IntN(len(cues))]
	}
	leads := []string{byAnswer, bySignal, "", "", "", ""}
	return script{initial: j, served: oneIn(2), rivals: oneIn(4), early: oneIn(2), pruned: oneIn(4), lead: leads[r.IntN(len(leads))]}
}

// negotiate takes a deal to its end. Unless one has the lead, it sends the race's answer and
// its signal at once, each through any process, and if it can at about the time of the deadline.
func (s script) negotiate(ctx context.Context, send sender, l *ledger) error {
	var aside sync.WaitGroup
	defer aside.Wait()
	going, end := context.WithCancel(ctx)
	defer end()
	cue, decided := make(chan struct{}), l.watch(s.initial.Name, "1/Collect")
	sendSignals := sync.OnceFunc(func() {
		s.insist(ctx, send, order{Verb: signal, Key: bySignal})
		s.insist(ctx, send, order{Verb: signal, Key: allSent})
	})
	aside.Go(func() {
		select {
		case <-cue:
			sendSignals()
		case <-decided:
			sendSignals()
		case <-going.Done():
		}
	})

	done := map[string]bool{}
	return s.drive(ctx, send, l, func(r reply) bool {
		o := order{Verb: answer, Key: r.Question.Key, Question: r.Question.ID, Detach: s.served}
		if done[o.Key] || o.Key == fmt.Sprint(advice) && !s.early && !r.rests() {
			return false
		}
		done[o.Key] = true
		if s.pruned {
			aside.Go(func() { s.insist(ctx, send, order{Verb: prune}) })
		}
		switch o.Key {
		case fmt.Sprint(terms):
			o.Round = terms
			if s.lead == bySignal {
				sendSignals()
			}
		case fmt.Sprint(advice):
			o.Round = advice
		case byAnswer:
			o.Round, o.Detach = offer, true // so that it is acknowledged as soon as it is saved
			if s.initial.Deadline != never {
				pause(ctx, time.Until(r.Question.AskedAt.Add(s.initial.Deadline-rand.N(30*time.Millisecond))))
			}
			if s.lead == byAnswer {
				defer close(cue)
			} else {
				close(cue)
			}
		}
		s.insist(ctx, send, o)
		return true
	})
}
