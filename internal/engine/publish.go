package engine

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

const (
	largestEvent     = 1 << 20
	defaultRetention = time.Hour
)

// Emit reports v to observers and subscribers.
func (a *Attempt) Emit(v any) { a.emit(v, "", nil) }

// emit needs no lock.
func (a *Attempt) emit(v any, name string, data []byte) {
	if events := &a.level.r.events; events.observed() {
		e := a.event(EventEmit)
		e.Data, e.Name, e.JSON = v, name, data
		if _, text := v.(string); !text && name != TextEvent {
			a.level.emitted.Store(true)
		}
		events.emit(e)
	}
}

// TextEvent is the name of runtime.Text.
const TextEvent = "Text"

// Characters returns a piece of text as valid UTF-8. A character that it breaks off in is held back for the next piece.
func (a *Attempt) Characters(piece string) string {
	defer a.lock().hold.Unlock()
	text := a.note().partial + piece
	end := len(text)
	for i := max(end-utf8.UTFMax+1, 0); i < end; i++ {
		if !utf8.FullRuneInString(text[i:]) {
			end = i
		}
	}
	a.notes.partial = text[end:]
	return strings.ToValidUTF8(text[:end], string(utf8.RuneError))
}

// Publish saves v, whose JSON is data unless unencodable says why it has none, and emits it. An event
// that cannot be saved fails the node, or its readers would go without it and never know.
func (a *Attempt) Publish(v any, name string, data []byte, unencodable error) {
	r := a.lock()
	err := unencodable
	if len(data) > largestEvent {
		err = fmt.Errorf("%w: it has %d bytes, and the limit is %d", thread.ErrTooLarge, len(data), largestEvent)
	}
	if err == nil && r.hold.Saves() && a.void() == nil {
		err = r.hold.AwaitRoom()
	}
	counts := a.void() == nil && r.hold.Err() == nil && !a.unwinding
	switch {
	case !counts:
	case err != nil:
		_ = a.overrule(Fatal(fmt.Errorf("publishing a %s: %w", name, err))) // the attempt ends with it
	case r.hold.Saves():
		n := a.note()
		if n.source == nil {
			n.source = journal.SourceOf(a.task, int(a.number))
			r.hold.Add(&journal.Published{Task: a.task, Retention: cmp.Or(r.op.settings.Retention, defaultRetention)})
		}
		r.hold.Publish(&journal.Event{Source: n.source, At: journal.Now(), Name: name, JSON: data})
	}
	r.hold.Unlock()
	if counts && err == nil {
		a.emit(v, name, data)
	}
}
