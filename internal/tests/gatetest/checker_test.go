//go:build cgo && linux

package gatetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/runtime"
)

func at(ms int) time.Time { return time.UnixMilli(int64(ms)) }

// stayed returns the lines of an attempt, whose name is also that of its process, its thread and its task.
func stayed(name string, from, until int, edits ...func(*line)) []line {
	start := line{Kind: began, At: at(from), Readied: at(from), Run: at(from), Process: name, Thread: name, Attempt: name, Execution: name, Gate: "g"}
	for _, edit := range edits {
		edit(&start)
	}
	return []line{start, {Kind: ended, At: at(until), Process: name, Attempt: name}}
}

// Each case that breaks a rule is beside one that just keeps it.
func TestChecker(t *testing.T) {
	one, each, rate := runtime.Gate{Concurrent: 1}, runtime.Gate{PerTenant: 1}, runtime.Gate{Rate: 1, Per: 100 * time.Millisecond}
	a, b := stayed("a", 10, 50), stayed("b", 30, 60)
	killed := func(ms int) []line { return []line{{Kind: killing, Process: "a", At: at(ms)}} }
	taken := func(ms int) map[string][]handover {
		return map[string][]handover{"a": {{To: "a", At: at(0)}, {To: "b", At: at(ms)}, {To: "a", At: at(40)}}, "b": {{To: "b", At: at(0)}}}
	}
	readied := func(ms int) func(*line) { return func(l *line) { l.Readied = at(ms) } }
	below := func(l *line) { l.Shares = "a" }
	again := func(l *line) { l.Thread, l.Execution = "a", "a" }
	saved := func(ids ...string) []line { return []line{{Kind: wasSaved, Thread: "a", Saved: ids}} }
	for name, c := range map[string]struct {
		gate      runtime.Gate
		log       [][]line
		handovers map[string][]handover
		tenant    string
		want      string
	}{
		"in turn":             {gate: one, log: [][]line{a, stayed("b", 50, 60)}},
		"at once":             {gate: one, log: [][]line{a, b}, want: "Concurrent of 1"},
		"killed before":       {gate: one, log: [][]line{a[:1], killed(29), b}},
		"killed after":        {gate: one, log: [][]line{a[:1], killed(31), b}, want: "Concurrent of 1"},
		"lease taken before":  {gate: one, log: [][]line{a, b}, handovers: taken(29)},
		"lease taken after":   {gate: one, log: [][]line{a, b}, handovers: taken(31), want: "Concurrent of 1"},
		"no lease":            {log: [][]line{a}, handovers: map[string][]handover{}, want: "without a lease"},
		"within its caller":   {gate: one, log: [][]line{a, stayed("b", 30, 50, below)}},
		"outlasts its caller": {gate: one, log: [][]line{a, stayed("b", 30, 51, below)}, want: "Concurrent of 1"},
		"no tenant":           {gate: each, log: [][]line{a, b}},
		"one tenant":          {gate: each, log: [][]line{a, b}, tenant: "acme", want: "PerTenant of 1"},
		"a Per apart":         {gate: rate, log: [][]line{a, stayed("b", 110, 111)}},
		"less":                {gate: rate, log: [][]line{a, stayed("b", 109, 111)}, want: "Rate of 1"},
		"slow to write":       {gate: rate, log: [][]line{stayed("a", 10, 50, readied(9)), stayed("b", 109, 111)}},
		"last run saved":      {log: [][]line{a, stayed("b", 60, 70, again), saved("b")}},
		"first run saved":     {log: [][]line{a, stayed("b", 60, 70, again), saved("a")}, want: "ran again"},
		"both saved":          {log: [][]line{a, stayed("b", 30, 70, again), saved("a", "b")}, want: "twice"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEvidence()
			e.killed["a"], e.killed["b"], e.handovers, c.gate.Name = at(1000), at(1000), c.handovers, "g"
			for _, lines := range c.log {
				for _, l := range lines {
					e.add(l)
				}
			}
			gone := func(thread string) ending {
				return ending{script: script{Thread: thread, Tenant: c.tenant, Fate: deleted}}
			}
			err := e.check([]runtime.Gate{c.gate}, []ending{gone("a"), gone("b")}).err()
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
