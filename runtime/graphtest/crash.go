package graphtest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// A World is all that outlives a crash, apart from the store: the fakes of the
// services that a graph's nodes call.
type World[S any] struct {
	// Graph builds the graph on store, as the program would when it starts. It
	// is called again after the crash.
	Graph func(store checkpoint.Store) *runtime.Graph[S]
	// Effects, if not nil, lists what has been done to the world, in any order.
	Effects func() []string
}

// A CrashOption is given to [Crash]. A [Cue] is one.
type CrashOption interface{ addTo(*plan) }

type plan struct {
	script script
	ignore []string
	// unheeded names the types of the events that are not compared.
	unheeded []string
}

type crashOption func(*plan)

func (o crashOption) addTo(p *plan) { o(p) }
func (c Cue) addTo(p *plan)         { p.script = append(p.script, c) }

// Ignore leaves parts of the state, such as times, out of the comparison. A path
// is a JSON Pointer, in which * stands for any index or key: "/Items/*/AddedAt".
func Ignore(paths ...string) CrashOption {
	return crashOption(func(p *plan) { p.ignore = append(p.ignore, paths...) })
}

// IgnorePublished leaves the events of some types, such as "Text", out of the comparison.
func IgnorePublished(names ...string) CrashOption {
	return crashOption(func(p *plan) { p.unheeded = append(p.unheeded, names...) })
}

// Crash checks that no crash changes what a graph does. It runs the graph as [Play]
// does, until it is complete or cancelled, and then again for each of that run's commits, once
// crashing just before the commit and once just after. Saving an act or a published
// event is a commit too. Each run has a world of its own, and each crash is
// followed by a restart, after which an act that it cut off is repeated under its request id.
//
// The test fails if a run's final state or effects, how a turn ended, or what a reader is left
// with differ from those of the unbroken run, or if a node or a step whose result was saved
// runs again. The message names the one concerned. Execution ids
// count as equal if they are of the same node. A thread that stops with
// [runtime.ErrCrashed] has done what its crash policy says, and passes.
//
// Every question, signal and sleep needs a [Cue], and pauses are passed. Parallel
// nodes, items and branches run one at a time, so that each crash has one suspect. Pauses
// between retries are real, unless Crash is called inside [testing/synctest.Test].
func Crash[S any](t testing.TB, initial S, newWorld func() World[S], opts ...CrashOption) {
	t.Helper()
	var p plan
	for _, opt := range opts {
		opt.addTo(&p)
	}
	try := func(at crashPoint) *outcome {
		t.Helper()
		o, err := newTrial(newWorld(), initial, p, at).run(t.Context())
		if err != nil {
			t.Fatalf("graphtest.Crash: %v", err)
		}
		return o
	}

	unbroken := try(crashPoint{})
	if unbroken.status != runtime.Complete && unbroken.status != runtime.Cancelled {
		t.Fatalf("graphtest.Crash: even with no crash, the run %s", unbroken.ending())
	}
	if unbroken.leftOver != nil {
		t.Fatalf("graphtest.Crash: %v", unbroken.leftOver)
	}
	if differences := try(crashPoint{}).differences(unbroken); differences != "" {
		t.Fatalf("graphtest.Crash: two runs differ even with no crash; make the world predictable, or use graphtest.Ignore:\n%s", differences)
	}

	var findings []finding
	for commit := 1; commit <= unbroken.commits; commit++ {
		for _, at := range [...]crashPoint{{commit, false}, {commit, true}} {
			broken := try(at)
			differences := broken.differences(unbroken)
			if differences == "" || errors.Is(broken.err, runtime.ErrCrashed) {
				continue
			}
			suspects, blame := broken.blame(unbroken)
			findings = addFinding(findings, finding{suspects, fmt.Sprintf("%s, following a crash %v of %d:\n%s", blame, at, unbroken.commits, differences)})
		}
	}
	for _, f := range findings {
		t.Errorf("graphtest.Crash: %s", f.text)
	}
}
