// Package fair answers a [checkpoint.Round] from a store's indexes.
//
// It first reads the threads that have waited longest. Mostly those are all that
// are due, or all due threads have the same share, and it need only order them.
// Otherwise it hops from key to key in an index of the free threads that have work to do.
//
// A thread that becomes due by the clock or by its holder's death is not written to, so
// it is not in that index until it has been gathered. Tenants that only sleep thus cost nothing.
package fair

import (
	"cmp"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// An Entry is a due thread.
type Entry struct {
	Key Key
	// Place has the time since when it has been due, which is zero if it was summoned from a gate.
	Place search.Place
	Head  checkpoint.Head
}

func (e *Entry) summoned() bool { return e.Place.Time == 0 }

// Agenda returns the agenda that has these threads.
func Agenda(due []Entry, nextWake time.Time) checkpoint.Agenda {
	agenda := checkpoint.Agenda{NextWake: nextWake}
	for i := range due {
		agenda.Due = append(agenda.Due, due[i].Head)
	}
	return agenda
}

// A Catalog is a store's indexes of the threads of a round's graphs that are due at its time.
type Catalog interface {
	// LeaveOut has later calls treat threads as if they were not due.
	LeaveOut(threads []string)
	// Oldest returns what [checkpoint.Store.Due] would.
	Oldest(limit int) (due []Entry, nextWake time.Time, err error)
	// Gather completes the index that Keys and Fronts read, and reports whether any due
	// thread may have a key other than zero. If none has, it need do nothing unless it is forced.
	Gather(force bool) (mixed bool, err error)
	// Keys returns, in order, the first limit keys from from through through that Fronts has threads for.
	Keys(from, through Key, limit int) ([]Key, error)
	// Fronts returns, in any order, entries that include the oldest depth of each key. None was summoned.
	Fronts(keys []Key, depth int) ([]Entry, error)
}

// Due implements [checkpoint.Sharer.DueInTurn].
func Due(c Catalog, r *checkpoint.Round) (checkpoint.Agenda, string, error) {
	at, err := parseCursor(r.Cursor)
	if err != nil {
		return checkpoint.Agenda{}, "", err
	}
	limit := min(max(r.Limit, 0), 1<<30)
	c.LeaveOut(r.Except)
	oldest, nextWake, err := c.Oldest(limit + 1)
	if err != nil {
		return checkpoint.Agenda{}, "", err
	}
	d := dealer{catalog: c, cursor: at}
	var summoned []checkpoint.Head
	for i := range oldest {
		if e := &oldest[i]; e.summoned() {
			summoned = append(summoned, e.Head)
		} else {
			d.known = append(d.known, e)
		}
	}

	room, backlog, crowded := limit-len(summoned), len(oldest) > limit, len(summoned) >= limit
	switch {
	case crowded && at.owed:
		room = (limit + 1) / 2
	case crowded:
		room = limit / 2
	}
	if backlog && room > 0 {
		hidden := len(d.known) < room
		mixed, err := c.Gather(hidden)
		if err != nil {
			return checkpoint.Agenda{}, "", err
		}
		d.hops = mixed || hidden
	}
	others, err := d.deal(room)
	if err != nil {
		return checkpoint.Agenda{}, "", err
	}
	summoned = summoned[:min(len(summoned), limit-len(others))]
	if len(summoned) != len(others) {
		d.cursor.owed = backlog && crowded && len(summoned) > len(others)
	}
	return checkpoint.Agenda{Due: slices.Insert(others, 0, summoned...), NextWake: nextWake}, d.cursor.String(), nil
}

// A dealer gives places to tenants in turn.
type dealer struct {
	catalog Catalog
	cursor  cursor
	// known are the threads that have waited longest, and hops says that others may come before them.
	known []*Entry
	hops  bool
}

func (d *dealer) deal(room int) ([]checkpoint.Head, error) {
	heads := make([]checkpoint.Head, 0, min(room, len(d.known)))
	for len(heads) < room {
		entries, depth, err := d.candidates(room - len(heads))
		if err != nil {
			return nil, err
		}
		dealt := make([]string, 0, len(entries))
		for _, e := range d.inTurn(entries, depth) {
			if len(heads) < room {
				d.cursor.pass(e.Key)
				heads, dealt = append(heads, e.Head), append(dealt, e.Head.Thread)
			}
		}
		if len(dealt) == 0 || len(heads) == room {
			break
		}
		slices.Sort(dealt)
		d.catalog.LeaveOut(dealt)
		d.known = slices.DeleteFunc(d.known, func(e *Entry) bool {
			_, found := slices.BinarySearch(dealt, e.Head.Thread)
			return found
		})
	}
	return heads, nil
}

// candidates returns entries that include the next depth turns of each tenant that could get one of the places.
func (d *dealer) candidates(places int) (entries []*Entry, depth int, err error) {
	entries = slices.Clone(d.known)
	if !d.hops {
		return entries, places, nil
	}
	keys, err := d.nextKeys(places)
	if err != nil || len(keys) == 0 {
		return entries, places, err
	}
	depth = (places + len(keys) - 1) / len(keys)
	fronts, err := d.catalog.Fronts(keys, depth)
	for i := range fronts {
		entries = append(entries, &fronts[i])
	}
	// A thread may have been read twice, and may have changed in between.
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Compare(a.Place.ID, b.Place.ID) })
	entries = slices.CompactFunc(entries, func(a, b *Entry) bool { return a.Place.ID == b.Place.ID })
	return entries, depth, err
}

// nextKeys returns the keys whose turns come next, in the first rank that has any.
func (d *dealer) nextKeys(limit int) ([]Key, error) {
	lowest, err := d.catalog.Keys(before+1, beyond, 1)
	if err != nil || len(lowest) == 0 {
		return nil, err
	}
	first, start := lowest[0], d.cursor.start(lowest[0])
	keys, err := d.catalog.Keys(start, first.last(), limit)
	if err != nil || len(keys) == limit || start <= first {
		return keys, err
	}
	wrapped, err := d.catalog.Keys(first, start-1, limit-len(keys))
	return append(keys, wrapped...), err
}

// inTurn orders the entries of the first rank among them, and keeps at most depth of each key.
func (d *dealer) inTurn(entries []*Entry, depth int) []*Entry {
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Key.rank(), b.Key.rank()), cmp.Compare(d.cursor.distance(a.Key), d.cursor.distance(b.Key)), a.Place.Compare(b.Place))
	})
	var turns [][]*Entry
	for i, turn := 0, 0; i < len(entries) && entries[i].Key.rank() == entries[0].Key.rank(); i, turn = i+1, turn+1 {
		if i > 0 && entries[i].Key != entries[i-1].Key {
			turn = 0
		}
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], entries[i])
	}
	return slices.Concat(turns[:min(depth, len(turns))]...)
}
