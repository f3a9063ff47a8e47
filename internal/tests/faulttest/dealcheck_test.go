//go:build cgo && linux

package faulttest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// has reports whether a deal's task is on the trail.
func (d *dossier) has(name string) bool { return slices.Contains(d.nodesOf(1), name) }

// outcomes returns, by name, the first that a node was given of each step and of the race.
func (d *dossier) outcomes() map[string]string {
	outcomes := map[string]string{}
	for _, e := range slices.Backward(d.all(seen)) {
		_, name := parseTask(e.Task)
		outcomes[name] = e.Text
	}
	return outcomes
}

// winner is empty if no node has seen the end of the race.
func (d *dossier) winner() (key, text string) {
	key, text, _ = strings.Cut(d.outcomes()["Race"], " ")
	return key, text
}

func (d *dossier) wasDeclined() bool {
	return strings.HasPrefix(d.outcomes()["Charge"], errDeclined.Error())
}

// mayBeCutShort reports whether a cancel or a catch may have kept a part from ending.
func (d *dossier) mayBeCutShort(p part) bool {
	return d.wasCancelled() || d.initial.Crooked && p.branched
}

// leftWithCaller reports whether the task is a step whose caller was cut short, or a failed audit whose catch was.
func (d *dossier) leftWithCaller(name string) bool {
	if name == "Audit" && d.initial.Crooked {
		return d.wasCancelled() && !d.has("Abort")
	}
	p := partOf(name)
	return p.name != name && !d.has(p.name) && d.mayBeCutShort(p)
}

func (c *checker) checkDeal() {
	c.checkParts()
	c.checkOutcomes()
	c.checkRace()
	c.checkRefusals()
	c.checkPace()
	if c.wasCancelled() && c.first(gaveUp) == len(c.events) { // or else a repeated cancel may have given up on the undo
		c.checkRefund()
	}
}

// wants reports whether a part belongs on the trail. One that may have been cut short does if it is there.
func (c *checker) wants(p part) bool {
	switch {
	case p.name == "Refund":
		return c.wasCancelled()
	case p.name == "Close" && c.initial.Crooked, p.name == "Abort" && !c.initial.Crooked:
		return false
	case p.name == "Audit" && c.initial.Crooked:
		return c.wants(partOf("Abort"))
	default:
		return !c.mayBeCutShort(p) || c.has(p.name) && !slices.ContainsFunc(p.needs, func(need string) bool { return !c.has(need) })
	}
}

// checkParts holds the state against what the parts that ended make of it.
func (c *checker) checkParts() {
	if res := c.result; res.Status != runtime.Complete && !c.wasCancelled() {
		c.find(errState, "it is %s at %v (%v)", res.Status, res.Next, res.Err)
	}
	var want []string
	var total, drafts, answers int
	for _, p := range parts {
		if !c.wants(p) {
			continue
		}
		want, total = append(append(want, p.steps...), p.name), total+p.adds
		switch {
		case strings.HasPrefix(p.name, "Polish"):
			drafts++
		case p.name == "Open", p.name == "Consult":
			answers++
		}
	}
	if !c.wasDeclined() {
		want = slices.DeleteFunc(want, func(name string) bool { return name == "Invoice" })
	}
	if got := c.nodesOf(1); !slices.Equal(got, want) {
		c.find(errState, "its tasks are %v, not %v", got, want)
	}
	if got := c.result.State; got.Total != total || got.Drafts != drafts || len(got.Answers) != answers {
		c.find(errState, "it has the total %d, %d drafts and %d answers, not %d, %d and %d", got.Total, got.Drafts, len(got.Answers), total, drafts, answers)
	}
}

// checkOutcomes wants every run of a node to be given the same, and to take the same path.
// It leaves it to checkRuns that a step does not start again.
func (c *checker) checkOutcomes() {
	outcomes := c.outcomes()
	for now, e := range c.events {
		if e.Kind != seen {
			continue
		}
		_, name := parseTask(e.Task)
		if e.Text != outcomes[name] {
			c.find(errOutcome, "%s gave %s, and then %s", e.Task, outcomes[name], e.Text)
		}
		for _, stamp := range e.Stamps {
			if c.lost(stamp) {
				c.find(errLost, "%s, which its caller was given", stamp)
			}
			if m := c.firstWith(stamp); m != nil && m.sent > now && !c.byWorker(stamp) {
				c.find(errLost, "%s, which its caller was given before it was saved", stamp)
			}
		}
	}
	if len(c.reports(ran, 1, "Invoice")) > 0 && !c.wasDeclined() {
		c.find(errOutcome, "the fallback ran, though the charge gave %q", outcomes["Charge"])
	}
}

// byWorker reports whether a stamp is of a run whose commit was not witnessed.
func (d *dossier) byWorker(stamp string) bool {
	return slices.ContainsFunc(d.events, func(e event) bool { return e.Tenure == unseen && stampOf(e.Task, e.Run) == stamp })
}

// checkRace knows that one entrant was saved before another only if it was acknowledged before that was sent.
func (c *checker) checkRace() {
	key, text := c.winner()
	if key == "" {
		return
	}
	sent := func(key string) int {
		return c.firstThat(func(e event) bool { return e.Kind == entering && e.Key == key })
	}
	accepted := c.firstThat(func(e event) bool { return e.Kind == answered && e.Round == offer })
	offered := slices.ContainsFunc(c.all(offering), func(e event) bool { return e.Round == offer && e.Text == text })
	signal := signalText(c.initial.Name, 0)
	switch {
	case key == byAnswer && !offered, key == bySignal && text != signal, key == byTimer && c.initial.Deadline == never:
		c.find(errRace, "%s won with %q, which never came", key, text)
	case key == byAnswer && c.first(signalled) < sent(byAnswer), key == bySignal && accepted < sent(bySignal):
		c.find(errRace, "%s won, though it was sent after its rival was saved", key)
	case key == byTimer && accepted < len(c.events):
		c.find(errRace, "the timer won, though an answer was in time")
	}
	if got := c.result.State.Winner; c.has("Race") && got != c.outcomes()["Race"] {
		c.find(errOutcome, "the race gave %s, and the state has %s", c.outcomes()["Race"], got)
	}
	for _, e := range c.all(answered) {
		if won, setAside := e.Text == text, slices.Contains(c.result.SetAside, e.Question); e.Round == offer && won == setAside {
			c.find(errLost, "answer %s to the race; won: %v, and set aside: %v", e.Text, won, setAside)
		}
	}
	if !c.has("Collect") {
		return
	}
	switch queued := c.result.State.Signals; {
	case key == bySignal && len(queued) > 0:
		c.find(errState, "the signal won, and %v was still queued", queued)
	case key != bySignal && !slices.Equal(queued, []string{signal}):
		c.find(errLost, "the signal that lost the race; a later wait had %v", queued)
	}
}

// checkRefusals wants a reason for each question that was found withdrawn.
func (c *checker) checkRefusals() {
	key, _ := c.winner()
	for now, e := range c.events {
		// One answer may find that the time has come while another, which was in time, is still on its way.
		outrun := e.Round == offer && (key != byAnswer || c.initial.Deadline != never)
		left := e.Round == advice && c.initial.Crooked
		if e.Kind == refused && !outrun && !left && c.first(cancelling) > now {
			c.find(errUnexpected, "answer %s was refused, though nothing had withdrawn its question", e.Text)
		}
	}
}

// restsOnAdvice reports whether a call found that nothing could run until a branch had its answer.
func restsOnAdvice(e event) bool {
	return e.Kind == replied && e.Reply.rests() && e.Reply.Question != nil && e.Reply.Question.Key == fmt.Sprint(advice)
}

// checkPace wants the other branches to have ended by the time that the thread rests on the one that asks.
func (c *checker) checkPace() {
	rested := c.firstThat(restsOnAdvice)
	for _, task := range []string{"1/Polish3", "1/Weigh", "1/Audit"} {
		if c.firstThat(func(e event) bool { return e.Kind == ending && e.Task == task }) > rested {
			c.find(errHeldUp, "the thread rested before %s had ended", task)
		}
	}
}

// checkRefund wants the undo to be told of each part that began and did not end, and of each step that such a part began.
func (c *checker) checkRefund() {
	for _, undo := range c.reports(ran, 1, "Refund") {
		for _, e := range c.all(ran) {
			_, name := parseTask(e.Task)
			p := partOf(name)
			unfinished := !c.has(p.name)
			result, told := undo.Steps[e.Execution]
			if name == p.name {
				told = slices.Contains(undo.Unfinished, e.Execution)
			}
			switch {
			case name == "Refund":
			case unfinished && !told && c.initial.Crooked && p.branched: // the catch may have left it before the cancel
			case told != unfinished:
				c.find(errUndo, "%s ran; %s is unfinished: %v, and the undo was told of it: %v", e.Task, p.name, unfinished, told)
			case told && name != p.name:
				c.checkResult(name, result)
			}
		}
	}
}

// checkResult holds what the undo was told of a step against what was saved.
func (c *checker) checkResult(step, told string) {
	saved, given := c.outcomes()[step]
	if step == "Charge" && (!given || c.wasDeclined()) {
		if given && told != "" {
			c.find(errUndo, "it was told that the declined charge gave %s", told)
		}
		return // the log does not say which a stamp is, a result or a failure
	}
	isOfStep := func(stamp string) bool { return taskOf(stamp) == "1/"+step }
	if i := slices.IndexFunc(c.stored, isOfStep); i >= 0 {
		saved = c.stored[i]
	}
	if pruned := saved == "" && c.trimmed > 0; told != saved && !pruned {
		c.find(errUndo, "it was told that %s gave %q, and not %q", step, told, saved)
	}
}
