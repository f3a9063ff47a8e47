package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// A Race is a node's wait for whichever of several things comes first.
type Race struct {
	Node     string    `json:"node"`
	Branch   string    `json:"branch,omitempty"`
	Entrants []Entrant `json:"entrants"`
	// Winner is set once one has come. The others are then withdrawn.
	Winner *Entrant `json:"winner,omitempty"`
}

// An Entrant is one of the waits of a [Race].
type Entrant struct {
	// Kind is question, signal or sleep.
	Kind  string    `json:"kind"`
	Key   string    `json:"key"`
	Until time.Time `json:"until,omitzero"`
	// Expired says that it is a question or a signal that has won by running out of time.
	Expired bool `json:"expired,omitempty"`
}

var waitKinds = map[journal.WaitKind]string{
	journal.Question: "question", journal.Await: "signal", journal.Sleep: "sleep", journal.Backoff: "retry", journal.Gate: "gate",
}

func newEntrant(w *journal.Wait) Entrant {
	return Entrant{Kind: waitKinds[w.Kind], Key: w.Key, Until: utc(w.Deadline)}
}

// Text names what is waited for.
func (e Entrant) Text() string {
	switch {
	case e.Expired:
		return fmt.Sprintf("the deadline of %q", e.Key)
	case e.Kind == "question":
		return fmt.Sprintf("an answer to %q", e.Key)
	case e.Kind == "signal":
		return fmt.Sprintf("the signal %q", e.Key)
	default:
		return fmt.Sprintf("the end of the sleep %q", e.Key)
	}
}

// Text says what the node waits for, or else what came.
func (r *Race) Text() string {
	if r.Winner == nil {
		return fmt.Sprintf("%s waits for whichever comes first: %s", r.Node, listEntrants(r.Entrants, Entrant.Text, ", or "))
	}
	key := func(e Entrant) string { return strconv.Quote(e.Key) }
	return fmt.Sprintf("For %s, %s came first, which withdrew %s", r.Node, r.Winner.Text(), listEntrants(r.rivals(r.Winner.Key), key, ", "))
}

// RivalsText names what may come before the entrant with key.
func (r *Race) RivalsText(key string) string {
	return listEntrants(r.rivals(key), Entrant.Text, ", or ")
}

func (r *Race) rivals(key string) []Entrant {
	return slices.DeleteFunc(slices.Clone(r.Entrants), func(e Entrant) bool { return e.Key == key })
}

func listEntrants(entrants []Entrant, name func(Entrant) string, separator string) string {
	const shown = 10
	var names []string
	for _, e := range entrants[:min(len(entrants), shown)] {
		names = append(names, name(e))
	}
	if more := len(entrants) - shown; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, separator)
}

// raceOf returns the race that w is in. A wait whose time has come by now has won, though the thread has yet to notice.
func raceOf(w *journal.Wait, now journal.Time) *Race {
	r := &Race{Node: w.Node, Branch: branchOf(w.Task)}
	for _, other := range w.Task.Waits {
		if other.Race != w.Race {
			continue
		}
		e := newEntrant(other)
		r.Entrants = append(r.Entrants, e)
		lapsed := other.Outcome == journal.Expired || other.Outcome == journal.Open && other.Overdue(now) && !other.Outrun(now)
		if lapsed || other.Outcome == journal.Answered {
			e.Expired = lapsed && other.Kind != journal.Sleep
			r.Winner = &e
		}
	}
	return r
}

// addRaces adds a task's open races, and its last if that is decided and the node has yet to go on. It returns them by number.
func (t *Thread) addRaces(task *journal.Task, now journal.Time) (races map[int64]*Race) {
	for i, w := range task.Waits {
		unheard := i == len(task.Waits)-1 && task.State < journal.Done
		if w.Race == 0 || races[w.Race] != nil || w.Outcome != journal.Open && !unheard {
			continue
		}
		r := raceOf(w, now)
		if w.Outcome != journal.Open && r.Winner == nil {
			continue
		}
		if races == nil {
			races = map[int64]*Race{}
		}
		races[w.Race], t.Races = r, append(t.Races, r)
	}
	return races
}

// raced tells of the race that e opens, unless e only changes the times of one.
func raced(t *journal.Thread, e *journal.Retimed) Event {
	var r Race
	var newest *journal.Wait
	for _, timing := range e.Waits {
		w := t.Wait(timing.Wait)
		if w == nil {
			return Event{}
		}
		r.Node, r.Entrants = w.Node, append(r.Entrants, newEntrant(w))
		if w.Race == 0 {
			newest = w
		}
	}
	if len(r.Entrants) < 2 || newest == nil {
		return Event{}
	}
	return Event{Kind: "raced", At: utc(newest.Since), Text: r.Text()}
}

// An umpire finds which wait has won a race. No entry says so: it follows from applying one.
type umpire struct {
	// watched are the waits whose races the last entry may have decided, and at is when that entry was sent, if it was.
	watched []*journal.Wait
	at      journal.Time
	// told has the races of this wave whose winners have been told.
	told map[int64]bool
}

// watch sees t as it is just before e.
func (u *umpire) watch(t *journal.Thread, e journal.Entry) {
	u.at = 0
	watch := func(id journal.ID) {
		if w := t.Wait(id); w != nil {
			u.watched = append(u.watched, w)
		}
	}
	switch e := e.(type) {
	case *journal.Replied:
		u.at = e.At
		watch(e.Question)
	case *journal.Signalled:
		u.at, u.watched = e.At, append(u.watched, t.Awaiting(e.Key)...)
	case *journal.Lapsed:
		watch(e.Wait)
	case *journal.Claimed: // a signal that another node has given back
		watch(e.Wait)
	case *journal.Retimed: // a signal that was queued
		if len(e.Waits) > 1 {
			watch(e.Waits[0].Wait)
		}
	case *journal.Refused: // the race goes on
		if w := t.Wait(e.Wait); w != nil && w.Race != 0 {
			delete(u.told, w.Race)
			watch(e.Wait)
		}
	}
}

// verdicts tells of the races that the last entry has decided.
func (u *umpire) verdicts() (events []Event) {
	for _, w := range u.watched {
		if w.Race == 0 || w.Outcome == journal.Open || u.told[w.Race] {
			continue
		}
		if r := raceOf(w, 0); r.Winner != nil {
			u.told[w.Race] = true
			events = append(events, Event{Kind: "won", At: utc(u.at), Key: r.Winner.Key, Text: r.Text()})
		}
	}
	u.watched = u.watched[:0]
	return events
}
