//go:build cgo && linux

package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// A reader follows a thread as a browser on a bad line would.
type reader struct {
	events []runtime.Event
	// begun is closed once it has a cursor. Until then it starts with whichever turn is the current one.
	begun chan struct{}
}

func endsTurn(e runtime.Event, turn int) bool {
	return e.Kind == runtime.EventRunEnd && e.Turn == turn && (e.Status == runtime.Complete || e.Status == runtime.Cancelled)
}

// follow reads to the end of the last turn. It hangs up after a random time or number of events, and goes on from its cursor.
func (r *reader) follow(ctx context.Context, g *runtime.Graph[Job], thread string, lastTurn int) error {
	begin := sync.OnceFunc(func() { close(r.begun) })
	defer begin()
	cursor := ""
	connect := func(limit time.Duration, most int) (over bool, err error) {
		ctx, hangUp := context.WithTimeout(ctx, limit)
		defer hangUp()
		for e, err := range g.Stream(ctx, thread, cursor) {
			if err != nil {
				return false, err
			}
			r.events, cursor = append(r.events, e), e.Cursor
			begin()
			most--
			if most == 0 || endsTurn(e, lastTurn) {
				return endsTurn(e, lastTurn), nil
			}
		}
		return false, nil
	}
	away := func() time.Duration {
		if cursor != "" && rand.IntN(8) == 0 { // long enough for pruning to overtake it
			return rand.N(400 * time.Millisecond)
		}
		return rand.N(20 * time.Millisecond)
	}
	for pause(ctx, away()) {
		over, err := connect(rand.N(time.Second), 1+rand.IntN(40))
		early := cursor == "" && errors.Is(err, runtime.ErrNoThread)
		if over || err != nil && !early && !errors.Is(err, checkpoint.ErrUnavailable) {
			return err
		}
	}
	return fmt.Errorf("the reader of thread %s was left after %d events: %w", thread, len(r.events), ctx.Err())
}

// addStream gives the dossier what its reader had, and reads the same stretch again unless some of that is pruned.
func (d *dossier) addStream(ctx context.Context, store checkpoint.Store, streamed []runtime.Event) error {
	d.streamed = streamed
	if len(streamed) < 2 || d.first(trimming) < len(d.events) {
		return nil
	}
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	d.replayed = streamed[:1:1]
	for e, err := range graphOf(d.initial.Name, store, Recorder{}).Stream(ctx, d.initial.Name, streamed[0].Cursor) {
		d.replayed = append(d.replayed, e)
		if err != nil || endsTurn(e, d.result.Turn) {
			return err
		}
	}
	return ctx.Err()
}

func (d *dossier) overtaken() bool {
	return slices.ContainsFunc(d.streamed, func(e runtime.Event) bool { return e.Kind == runtime.EventMissed })
}

// A speech is what a reader shows of one execution. first and last are places among its events.
type speech struct {
	text, stamp       string
	turn, first, last int
}

// speeches obeys each reset.
func (d *dossier) speeches() map[string]*speech {
	shown := map[string]*speech{}
	for now, e := range d.streamed {
		if e.Kind == runtime.EventReset {
			delete(shown, e.ExecutionID)
		}
		if e.Kind != runtime.EventEmit {
			continue
		}
		if shown[e.ExecutionID] == nil {
			shown[e.ExecutionID] = &speech{turn: e.Turn, first: now}
		}
		s := shown[e.ExecutionID]
		var word string
		var signature Signature
		if e.Name == "Text" {
			_ = json.Unmarshal(e.JSON, &word) // the text is then wrong
		} else {
			_ = json.Unmarshal(e.JSON, &signature)
		}
		s.text, s.stamp, s.last = s.text+word, s.stamp+signature.Stamp, now
	}
	return shown
}

// checkStream wants the reader to show the whole text of each run that was saved, and nothing else.
func (c *checker) checkStream() {
	if c.overtaken() && c.trimmed == 0 {
		c.find(errStream, "it missed events, though nothing was pruned")
	}
	if !c.initial.Loud || c.overtaken() {
		return
	}
	same := func(a, b runtime.Event) bool {
		return a.Cursor == b.Cursor && a.Kind == b.Kind && a.ExecutionID == b.ExecutionID && string(a.JSON) == string(b.JSON)
	}
	if c.replayed != nil && !slices.EqualFunc(c.streamed, c.replayed, same) {
		c.find(errStream, "its %d events are not the %d of a reader that never hung up", len(c.streamed), len(c.replayed))
	}
	byStamp := map[string]*speech{}
	for execution, s := range c.speeches() {
		byStamp[s.stamp] = s
		task, run := parseStamp(s.stamp)
		genuine := slices.ContainsFunc(c.events, func(e event) bool { return e.Run == run && e.Execution == execution })
		switch {
		case !genuine || s.text != strings.Join(wordsOf(c.initial.Name, task), ""):
			c.find(errStream, "execution %s shows %q, signed %q", execution, s.text, s.stamp)
		case c.lost(s.stamp) || c.trimmed == 0 && !slices.Contains(c.stored, s.stamp):
			c.find(errStream, "it shows %s, which was not saved", s.stamp)
		case isChat(c.initial.Name) && !strings.HasPrefix(task, fmt.Sprint(s.turn, "/")):
			c.find(errStream, "it shows %s in turn %d", s.stamp, s.turn)
		}
	}
	saved := slices.Concat(c.result.State.Trail, c.stored)
	slices.Sort(saved)
	for _, stamp := range slices.Compact(saved) {
		if byStamp[stamp] == nil && !mayDecline(taskOf(stamp)) {
			c.find(errStream, "it does not show %s", stamp)
		}
	}
	for _, e := range c.events {
		later := byStamp[stampOf(e.Task, e.Run)]
		for _, stamp := range e.After {
			if earlier := byStamp[stamp]; later != nil && earlier != nil && later.first < earlier.last {
				c.find(errStream, "%s began before %s, on which it built, had ended", later.stamp, stamp)
			}
		}
	}
}
