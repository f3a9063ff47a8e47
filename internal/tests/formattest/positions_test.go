//go:build cgo

package formattest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/tests/graphs/tour"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

// allPositions returns the positions of every format that has recordings.
func allPositions(t *testing.T) (all []position) {
	paths, err := filepath.Glob(filepath.Join("testdata", "format*", recordingsFile))
	ok(t, err)
	for _, path := range paths {
		for _, r := range readRecordings(t, path) {
			all = append(all, r.positions()...)
		}
	}
	if len(all) == 0 {
		t.Fatal("there are no recordings")
	}
	return all
}

func (p position) name() string { return fmt.Sprint(p.Thread, "/", len(p.Writes)) }

func anywhere(position) bool { return true }

func unfinished(p position) bool {
	return p.shown["status"] != string(runtime.Complete) && p.shown["status"] != string(runtime.Cancelled)
}

func answerable(p position) bool {
	for _, question := range p.shown.only("question ") {
		if !strings.Contains(question, tour.Unanswered) {
			return true
		}
	}
	return false
}

func eachPosition(t *testing.T, where func(position) bool, test func(*visitor)) {
	t.Parallel()
	for _, p := range allPositions(t) {
		if where(p) {
			t.Run(p.name(), func(t *testing.T) { p.inBubble(t, test) })
		}
	}
}

// checkFinish finishes the thread, and compares that with how its own release did.
func (v *visitor) checkFinish() { v.finish().check(v.t, v.outcome) }

// checkPastKept shows that going on has changed no checkpoint.
func (v *visitor) checkPastKept() {
	want := v.shown.only("checkpoint ", "before ", "stop at ")
	got := v.past()
	for name := range got.since(want) {
		if want[name] == "" {
			delete(got, name)
		}
	}
	got.check(v.t, want)
}

// checkQuestionsKept shows that the same questions are open.
func (v *visitor) checkQuestionsKept() {
	v.present().only("question ").check(v.t, v.shown.only("question "))
}

// checkCancelled shows that the turn is over, and that the next one runs whole.
func (v *visitor) checkCancelled() {
	res, err := v.graph.Wake(v.t.Context(), v.Thread)
	if ok(v.t, err); res.Status != runtime.Cancelled || len(res.Questions) > 0 || len(v.done) > 0 {
		v.t.Fatalf("it is %s, asks %v and ran %v", res.Status, res.Questions, v.done)
	}
	v.checkPastKept()
	for work := range v.finish().only("ran ") {
		if !strings.HasPrefix(work, "ran "+res.State.Path+"+/") {
			v.t.Errorf("the next turn %s", work)
		}
	}
}

// mended removes the facts that release 17ac4b4 got wrong: it left finished work
// out of a cancelled thread's state, and showed a stuck thread as waiting.
func (p position) mended() facts {
	switch {
	case p.shown["status"] == string(runtime.Cancelled):
		return facts{"state": ""}
	case p.Graph == "pair" || p.Graph == "rekeyed":
		return facts{"status": ""}
	default:
		return nil
	}
}

func TestPositionsReadAsTheyDidAndFinish(t *testing.T) {
	eachPosition(t, anywhere, func(v *visitor) {
		mended := v.mended()
		v.show().with(mended).check(v.t, v.shown.with(mended))
		v.checkFinish()
		v.checkPastKept()
		v.steps()
		if _, err := v.graph.Run(v.t.Context(), v.Thread, firstTurn()); err != nil && !strings.HasSuffix(v.Thread, "forked") {
			v.t.Errorf("it no longer knows its initial state: %v", err)
		}
	})
}

func TestApprovedWorkGoesOnWithoutItsSibling(t *testing.T) {
	eachPosition(t, func(p position) bool { return p.Graph == "pair" }, func(v *visitor) {
		res, err := v.graph.Resume(v.t.Context(), v.Thread)
		if ok(v.t, err); v.done["ran first/a/Work@0"] == "" || res.Status != runtime.Yielded {
			v.t.Errorf("it is %s, and ran only %v", res.Status, v.done)
		}
		v.checkQuestionsKept()
	})
}

func TestPositionsFinishAfterAnUntypedAnswer(t *testing.T) {
	eachPosition(t, answerable, func(v *visitor) {
		_, err := v.tool.Answer(v.t.Context(), v.Thread, thread.Reply{Question: v.nextQuestion(v.get().Questions), Value: []byte(word)})
		ok(v.t, err)
		v.checkFinish()
		v.checkPastKept()
	})
}

func TestPositionsFinishAfterAnUntypedSignal(t *testing.T) {
	eachPosition(t, unfinished, func(v *visitor) {
		ok(v.t, v.tool.Signal(v.t.Context(), v.Thread, thread.Signal{Key: "word", Value: []byte(word), Request: request(v.get().State, 0)}))
		v.checkQuestionsKept()
		v.checkFinish()
	})
}

func TestPositionsEndAfterAnUntypedCancel(t *testing.T) {
	eachPosition(t, unfinished, func(v *visitor) {
		_, err := v.tool.Cancel(v.t.Context(), v.Thread)
		ok(v.t, err)
		v.checkCancelled()
	})
}

func TestPositionsFinishAfterPruning(t *testing.T) {
	eachPosition(t, anywhere, func(v *visitor) {
		before := v.present()
		_, err := v.tool.Threads.Prune(v.t.Context(), thread.Retention{KeepLast: 1})
		ok(v.t, err)
		v.present().check(v.t, before)
		newest := "checkpoint " + before["newest checkpoint"]
		v.past().only("checkpoint ").check(v.t, v.shown.only(newest))
		v.steps()
		v.checkFinish()
	})
}

func TestPositionsFinishAfterResealing(t *testing.T) {
	eachPosition(t, anywhere, func(v *visitor) {
		v = v.visit(v.t, v.tool.Threads.Backend, true)
		_, err := v.tool.Threads.Reseal(v.t.Context(), nil)
		ok(v.t, err)
		v.checkQuestionsKept()
		v.checkPastKept()
		v.checkFinish()
	})
}
