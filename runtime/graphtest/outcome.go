package graphtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// An outcome is what came of a trial.
type outcome struct {
	status runtime.Status
	err    error
	// waiting describes the waits that had no cue, and leftOver the cues that had no wait.
	waiting  []string
	leftOver error

	// stages has at least the checkpoint of the initial state.
	stages  []stage
	effects []string
	ignore  []string
	// stream says how each turn ended, and what it left published.
	stream []string

	// commits counts those since the last start.
	commits int
	// repeated has the nodes and steps that ran again because of the crash, callers last.
	repeated []suspect
	// redone has a line for each of them whose result had been saved.
	redone []string
}

// A stage is a checkpoint: the state as JSON, the nodes that were due, and the waves of branches that followed it.
type stage struct {
	state string
	next  []string
	waves []wave
}

// A wave is one of a branch, with the branch's state after it.
type wave struct {
	nodes []string
	state string
}

func (o *outcome) ending() string {
	switch {
	case o.err != nil:
		return fmt.Sprintf("ends %s: %v", o.status, o.err)
	case o.status == runtime.Yielded:
		return fmt.Sprintf("ends %s: %s", o.status, strings.Join(o.waiting, "; "))
	default:
		return fmt.Sprintf("ends %s", o.status)
	}
}

// differences lists what o lacks or has beyond want, or is empty.
func (o *outcome) differences(want *outcome) string {
	const shown = 10
	var lines []string
	if o.status != want.status {
		lines = []string{"the run " + o.ending()}
	} else {
		lines = diff(want.facts(want.stages[len(want.stages)-1].state), o.facts(o.stages[len(o.stages)-1].state))
		lines = append(lines, diff(want.effects, o.effects)...)
		lines = append(lines, diff(want.stream, o.stream)...)
		lines = append(lines, o.redone...)
		if o.leftOver != nil {
			lines = append(lines, o.leftOver.Error())
		}
	}
	if len(lines) > shown {
		lines = append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	return strings.Join(lines, "\n")
}

// firstToDiffer returns the wave that took o off the path of want, if any did.
func (o *outcome) firstToDiffer(want *outcome) []string {
	for i := 1; i < len(want.stages); i++ {
		if nodes := o.firstInBranches(want, i-1); nodes != nil {
			return nodes
		}
		failure, failed := errors.AsType[*runtime.NodeError](o.err)
		if failed && i == len(o.stages) && len(want.stages[i-1].waves) > 0 { // its branch's first node says little
			return []string{failure.Node}
		}
		if i == len(o.stages) || !slices.Equal(o.stages[i].next, want.stages[i].next) ||
			diff(want.facts(want.stages[i].state), o.facts(o.stages[i].state)) != nil {
			return want.stages[i-1].next
		}
	}
	return nil
}

// firstInBranches is firstToDiffer for the waves that follow one checkpoint.
func (o *outcome) firstInBranches(want *outcome, stage int) []string {
	got, wanted := o.stages[stage].waves, want.stages[stage].waves
	for i := range min(len(got), len(wanted)) {
		switch {
		case !slices.Equal(got[i].nodes, wanted[i].nodes) && i > 0:
			return wanted[i-1].nodes
		case diff(want.facts(wanted[i].state), o.facts(got[i].state)) != nil:
			return wanted[i].nodes
		}
	}
	return nil
}

// diff compares two lists whatever their order, counting repeats.
func diff(want, got []string) (lines []string) {
	surplus := map[string]int{}
	for _, fact := range got {
		surplus[fact]++
	}
	for _, fact := range want {
		if surplus[fact]--; surplus[fact] < 0 {
			lines = append(lines, fmt.Sprintf("missing: %.300s", fact))
		}
	}
	for _, fact := range got {
		if surplus[fact] > 0 {
			surplus[fact]--
			lines = append(lines, fmt.Sprintf("  extra: %.300s", fact))
		}
	}
	return lines
}

// facts lists the values in a state with their paths, but for those that are ignored.
func (o *outcome) facts(state string) []string {
	f := flattener{Decoder: json.NewDecoder(strings.NewReader(state)), text: state}
	for _, path := range o.ignore {
		f.ignore = append(f.ignore, strings.Split(strings.TrimPrefix(path, "/"), "/"))
	}
	f.UseNumber()
	f.value(nil)
	return f.facts
}

// A flattener reads token by token, since keys that were execution ids may now
// repeat. It takes values from the text, where invalid UTF-8 is still intact.
type flattener struct {
	*json.Decoder
	text   string
	ignore [][]string
	facts  []string
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (f *flattener) value(path []string) {
	start := f.InputOffset()
	token, _ := f.Token() // the text is the codec's own
	if open, ok := token.(json.Delim); ok {
		members := 0
		for ; f.More(); members++ {
			name := strconv.Itoa(members)
			if open == '{' {
				key, _ := f.Token()
				name = pointerEscaper.Replace(fmt.Sprint(key))
			}
			f.value(append(path, name))
		}
		if _, _ = f.Token(); members > 0 {
			return
		}
	}
	within := func(ignored []string) bool {
		return len(ignored) <= len(path) &&
			slices.EqualFunc(ignored, path[:len(ignored)], func(a, b string) bool { return a == "*" || a == b })
	}
	if !slices.ContainsFunc(f.ignore, within) {
		value := strings.TrimLeft(f.text[start:f.InputOffset()], ":, \n")
		f.facts = append(f.facts, fmt.Sprintf("state /%s = %s", strings.Join(path, "/"), value))
	}
}
