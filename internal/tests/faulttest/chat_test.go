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

	"github.com/takeln/takeln/runtime"
)

// The nodes of a chat, in the order of its trail.
var (
	turnNodes    = strings.Fields("Greet Speak Reserve Pay Book Part")
	undoNodes    = strings.Fields("Apologise Tidy")
	bookingNodes = strings.Fields("Reserve Pay Release")
)

func isUndo(task string) bool {
	_, node := parseTask(task)
	return node == "Release" || node == "Refund" || slices.Contains(undoNodes, node)
}

// An act is a message or a cancel.
type act struct {
	order
	// cue, if not empty, is the task that it is to come during.
	cue string
}

func newActs(r *rand.Rand, thread string) (acts []act) {
	cue := ""
	for turn := range 2 + r.IntN(3) {
		message := order{Verb: post, Request: fmt.Sprint(messagePrefix, thread, "/", turn), Interrupts: r.IntN(2) == 0}
		acts = append(acts, act{message, cue})
		cue = fmt.Sprint(turn+1, "/", turnNodes[r.IntN(len(turnNodes))])
		switch r.IntN(5) {
		case 0:
			cue = ""
		case 1:
			acts = append(acts, act{order{Verb: cancel, Request: fmt.Sprint(turn)}, cue})
			cue = fmt.Sprint(turn+1, "/Apologise")
		}
	}
	return acts
}

func (s script) turns() (n int) {
	for _, a := range s.acts {
		if a.Verb == post {
			n++
		}
	}
	return max(n, 1)
}

// converse does not wait for one act to be acknowledged before the next, so they may overtake each other.
func (s script) converse(ctx context.Context, send sender, l *ledger, read <-chan struct{}) error {
	thread := s.initial.Name
	cues := make([]<-chan struct{}, len(s.acts))
	for i, a := range s.acts {
		if a.cue != "" {
			cues[i] = l.watch(thread, a.cue)
		}
	}
	var acting sync.WaitGroup
	for i, a := range s.acts {
		if cues[i] != nil {
			select {
			case <-cues[i]:
			case <-time.After(time.Second): // an act that was overtaken may have cancelled the task
			}
		}
		a.Detach = s.served && a.Verb == post
		acting.Go(func() { s.insist(ctx, send, a.order) })
		<-read
		if s.pruned && i > 0 {
			acting.Go(func() { s.insist(ctx, send, order{Verb: prune}) })
		}
	}
	acting.Wait()
	for wait := time.Duration(0); pause(ctx, wait); wait = min(2*wait+20*time.Millisecond, 250*time.Millisecond) {
		r := send(ctx, order{Verb: look, Thread: thread})
		if r.Status == runtime.Complete || r.Status == runtime.Cancelled {
			return nil
		}
		if r.Status == runtime.Failed { // ten crashes in a row fail a thread
			send(ctx, order{Verb: resume, Thread: thread})
		}
	}
	return fmt.Errorf("thread %s was left unfinished: %w", thread, ctx.Err())
}

// checkMessages counts on every message having been repeated until it was acknowledged.
func (c *checker) checkMessages() {
	heard := c.result.State.Heard
	// after has, for each message, the highest turn that had been acknowledged before it was first sent.
	after, highest := map[string]int{}, 0
	for _, e := range c.events {
		_, tried := after[e.Text]
		switch {
		case e.Kind == posting && !tried:
			after[e.Text] = highest
		case e.Kind != posted:
		case e.Round > len(heard) || heard[e.Round-1] != e.Text:
			c.find(errMessage, "%s was given turn %d, and was heard in turn %d", e.Text, e.Round, slices.Index(heard, e.Text)+1)
		case e.Round <= after[e.Text]:
			c.find(errMessage, "%s has turn %d, though it was sent after turn %d was saved", e.Text, e.Round, after[e.Text])
		default:
			highest = max(highest, e.Round)
		}
	}
	if res := c.result; len(heard) != len(after) || res.Turn != len(after) || res.Pending > 0 {
		c.find(errMessage, "of %d messages it heard %d in %d turns, and %d are pending", len(after), len(heard), res.Turn, res.Pending)
	}
}

// nodesOf returns the nodes of a round that are on the trail.
func (d *dossier) nodesOf(round int) (nodes []string) {
	for _, stamp := range d.result.State.Trail {
		task := taskOf(stamp)
		if r, node := parseTask(task); r == round {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// reports returns the events of one kind about a node in a turn.
func (d *dossier) reports(kind eventKind, turn int, node string) []event {
	task := fmt.Sprint(turn, "/", node)
	return slices.DeleteFunc(d.all(kind), func(e event) bool { return e.Task != task })
}

// mayBeCancelled reports whether there was a cancel, or an interrupt with a later turn.
func (d *dossier) mayBeCancelled(turn int) bool {
	return slices.ContainsFunc(d.events, func(e event) bool { return e.Kind == cancelling || e.Kind == posted && e.Interrupts && e.Round > turn })
}

func (c *checker) checkTurns() {
	for turn := 1; turn <= c.result.Turn; turn++ {
		nodes := c.nodesOf(turn)
		undone := slices.ContainsFunc(c.events, func(e event) bool {
			return e.Kind == ran && isUndo(e.Task) && strings.HasPrefix(e.Task, fmt.Sprint(turn, "/"))
		})
		status := runtime.Complete
		if undone || !slices.Equal(nodes, turnNodes) {
			status = runtime.Cancelled
		}
		switch {
		case status == runtime.Complete:
		case !c.mayBeCancelled(turn):
			c.find(errState, "nobody cancelled turn %d, whose tasks are %v", turn, nodes)
		case c.first(gaveUp) == len(c.events): // or else a later cancel may have given up on the undo
			c.checkUndo(turn, nodes)
		}
		ends := slices.DeleteFunc(slices.Clone(c.streamed), func(e runtime.Event) bool { return !endsTurn(e, turn) })
		if !c.overtaken() && (len(ends) != 1 || ends[0].Status != status) {
			c.find(errStream, "turn %d did not end once as %s, but with %v", turn, status, ends)
		}
		if turn == c.result.Turn && c.result.Status != status {
			c.find(errState, "it is %s after the tasks %v", c.result.Status, nodes)
		}
	}
}

// checkUndo leaves it to checkRuns that every run of a task has the same execution id, under which its effect happens once.
func (c *checker) checkUndo(turn int, nodes []string) {
	began := func(node string) bool { return len(c.reports(ran, turn, node)) > 0 }
	if len(nodes) == 0 && !began("Greet") && !began("Apologise") {
		return // no holder took it up
	}
	done := slices.DeleteFunc(slices.Clone(turnNodes), func(node string) bool { return !slices.Contains(nodes, node) })
	if !slices.Equal(nodes, append(done, undoNodes...)) || !began("Apologise") {
		c.find(errUndo, "the tasks of turn %d are %v", turn, nodes)
		return
	}
	for _, undo := range c.reports(ran, turn, "Apologise") {
		for _, node := range []string{"Greet", "Speak", "Book", "Part"} {
			for _, e := range c.reports(ran, turn, node) {
				if told, finished := slices.Contains(undo.Unfinished, e.Execution), slices.Contains(nodes, node); told == finished {
					c.find(errUndo, "%s ran; finished: %v, and among the unfinished work: %v", e.Task, finished, told)
				}
			}
		}
		// A booking that was begun is in the state, or is left to the root's undo, or has been released.
		ends := 0
		for _, ended := range []bool{slices.Contains(nodes, "Book"), len(undo.Calls) > 0, c.releasedBefore(turn, undo)} {
			if ended {
				ends++
			}
		}
		if ends > 1 || ends == 0 && began("Reserve") {
			c.find(errUndo, "the booking of turn %d came to %d ends before %s", turn, ends, undo.Run)
		}
	}
}

func (d *dossier) releasedBefore(turn int, undo event) bool {
	began := slices.IndexFunc(d.events, func(e event) bool { return e.Run == undo.Run })
	return slices.ContainsFunc(d.events[:began], func(e event) bool { return e.Kind == ending && e.Task == fmt.Sprint(turn, "/Release") })
}
