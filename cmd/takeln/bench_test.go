package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

// BenchmarkCommands times each command, from opening the store to closing it,
// among 100,000 threads in SQLite, one of which has 10,000 stages.
func BenchmarkCommands(b *testing.B) {
	store, path := sample.SQLite(b)
	sample.Crowd(b, store)
	for _, command := range []string{
		"list", "list --status failed", "list --index Owner=owner-7", "list --older-than 1s", "questions",
		"show long", "show long --json", "show long --stage 5000", "history long", "history long --json", "history long --last 20",
		"__complete show job-",
		// By age, pruning visits only the threads that are old enough: here none, and then all. By count it visits all.
		"prune --dry-run --older-than 30d", "prune --dry-run --older-than 30d --delete-finished",
		"prune --dry-run --older-than 1ms --delete-finished", "prune --dry-run --keep-last 2",
	} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				newShell(b, path).run(0, strings.Fields(command)...)
			}
		})
	}

	g, made := sample.NewErrandGraph(&sample.Errand{}, store), 0
	for _, command := range []string{"answer THREAD QUESTION -", "signal THREAD key -", "cancel THREAD", "delete THREAD --force"} {
		b.Run(strings.Fields(command)[0], func(b *testing.B) {
			s := newShell(b, path)
			s.stdin = "true"
			for b.Loop() {
				b.StopTimer()
				made++
				id := "fresh-" + strconv.Itoa(made)
				question := sample.Run(b, g, id, sample.Job{Ask: "?"}, runtime.Yielded).Questions[0].ID
				b.StartTimer()
				s.run(0, strings.Fields(strings.NewReplacer("THREAD", id, "QUESTION", question).Replace(command))...)
			}
		})
	}
}
