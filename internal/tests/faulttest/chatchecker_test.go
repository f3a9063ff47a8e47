//go:build cgo && linux

package faulttest

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

// interruptedChat returns the dossier of a faultless chat, whose second message came as its first turn began a booking.
func interruptedChat(t *testing.T) *dossier {
	ctx, store, l := t.Context(), memory.New(), newLedger()
	a := newApp("only", store, func(e event) {
		l.add(e)
		for e.Kind == ran && e.Task == "1/Reserve" && l.count(posted) < 2 {
			time.Sleep(time.Millisecond)
		}
	})
	go a.serve(ctx, a.chat)
	s := script{initial: Job{Name: "sealed-chat", Loud: true}, served: true, acts: []act{
		{order{Verb: post, Request: "first"}, ""},
		{order{Verb: post, Request: "second", Interrupts: true}, "1/Reserve"},
	}}
	streamed, err := s.perform(ctx, a.obey, l, store)
	ok(t, err)
	d, err := investigate(ctx, store, s.initial, slices.Clone(l.of(s.initial.Name)))
	ok(t, err)
	ok(t, d.addStream(ctx, store, streamed))
	return d
}

// Each case alters the dossier as one kind of fault would.
func TestCheckerCatchesEachFaultOfAChat(t *testing.T) {
	// A fault in what was saved misleads every reader alike.
	unstream := func(kind runtime.EventKind, node string) func(*dossier) {
		return func(d *dossier) {
			d.streamed, d.replayed = slices.DeleteFunc(d.streamed, func(e runtime.Event) bool { return e.Kind == kind && e.Node == node }), nil
		}
	}
	firstWordOf := func(d *dossier, node string) int {
		d.replayed = nil
		return slices.IndexFunc(d.streamed, func(e runtime.Event) bool { return e.Kind == runtime.EventEmit && e.Node == node && e.Turn == 2 })
	}
	report := func(d *dossier, kind eventKind, task string) *event {
		return &d.events[slices.IndexFunc(d.events, func(e event) bool { return e.Kind == kind && e.Task == task })]
	}
	add := func(events ...event) func(*dossier) {
		return func(d *dossier) { d.events = append(d.events, events...) }
	}
	for name, c := range map[string]struct {
		alter func(*dossier)
		want  error
	}{
		"nothing":    {func(*dossier) {}, nil},
		"reset lost": {unstream(runtime.EventReset, "Book"), errStream},
		"text lost":  {unstream(runtime.EventEmit, "Release"), errStream},
		"end lost":   {unstream(runtime.EventRunEnd, ""), errStream},
		"word lost": {func(d *dossier) {
			i := firstWordOf(d, "Part")
			d.streamed = slices.Delete(d.streamed, i, i+1)
		}, errStream},
		"word repeated": {func(d *dossier) {
			i := firstWordOf(d, "Part")
			d.streamed = slices.Insert(d.streamed, i, d.streamed[i])
		}, errStream},
		"word too early": {func(d *dossier) {
			i := firstWordOf(d, "Part")
			d.streamed = slices.Concat(d.streamed[i:i+1], d.streamed[:i], d.streamed[i+1:])
		}, errStream},
		"word in another turn": {func(d *dossier) { d.streamed[firstWordOf(d, "Part")].Turn-- }, errStream},
		"unsaved text shown":   {func(d *dossier) { d.stored = slices.DeleteFunc(d.stored, hasPart("Release")) }, errStream},
		"cursor skips":         {func(d *dossier) { d.streamed = slices.Delete(slices.Clone(d.streamed), 1, 2) }, errStream},
		"missed for nothing":   {func(d *dossier) { d.streamed[0].Kind = runtime.EventMissed }, errStream},

		"message lost":     {add(event{Kind: posting, Text: "third"}), errMessage},
		"heard twice":      {func(d *dossier) { d.result.State.Heard = append(d.result.State.Heard, "second") }, errMessage},
		"heard in reverse": {func(d *dossier) { slices.Reverse(d.result.State.Heard) }, errMessage},
		"given two turns":  {add(event{Kind: posted, Text: "first", Round: 2}), errMessage},
		"overtaken": {func(d *dossier) {
			d.events = slices.Insert(d.events, 0, event{Kind: posting, Text: "second"}, event{Kind: posted, Text: "second", Round: 2})
		}, errMessage},
		"cancelled unasked": {func(d *dossier) {
			for i := range d.events {
				d.events[i].Interrupts = false
			}
		}, errState},

		"undo cut short":           {func(d *dossier) { d.result.State.Trail = slices.DeleteFunc(d.result.State.Trail, hasPart("Tidy")) }, errUndo},
		"subgraph not undone":      {func(d *dossier) { report(d, ending, "1/Release").Kind = spoken }, errUndo},
		"ended subgraph undone":    {func(d *dossier) { report(d, ran, "1/Apologise").Calls = []string{"paid"} }, errUndo},
		"unfinished work left out": {func(d *dossier) { report(d, ran, "1/Apologise").Unfinished = nil }, errUndo},
		"effect under two ids": {func(d *dossier) {
			again := *report(d, ran, "1/Release")
			again.Execution = "other"
			d.events = slices.Insert(d.events, 0, again)
		}, errState},
		"text in the clear": {func(d *dossier) {
			w := witness{report: func(e event) { add(e)(d) }}
			w.inspect(d.initial.Name, []byte(wordsOf(d.initial.Name, "1/Greet")[0]))
		}, errExposed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := interruptedChat(t)
			c.alter(d)
			if err := d.check(); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func hasPart(part string) func(string) bool {
	return func(stamp string) bool { return strings.Contains(stamp, part) }
}

func TestSearchFindsTextThatWasNotSealed(t *testing.T) {
	for name, newAddress := range map[string]func(*testing.T) string{"SQLite": newFile, "Postgres": newDatabase} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := newAddress(t)
			store := mustOpen(t, address)
			ok(t, errorOf(graphOf("desk", store, Recorder{}).Send(t.Context(), "t", Note{Text: messagePrefix + "sealed"})))
			ok(t, store.Close())
			err := checkSealed(t.Context(), address)
			if !errors.Is(err, errExposed) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func newFile(t *testing.T) string { return filepath.Join(t.ArtifactDir(), "threads.db") }

func newDatabase(t *testing.T) string { return pgtest.URL(t) }
