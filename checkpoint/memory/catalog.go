package memory

import (
	"maps"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A catalog holds the indexes that List and Due read.
type catalog struct {
	graphs  map[string]*graphShelves
	fields  map[field]*shelf
	asking  shelf
	periods shelf
	mail    shelf
	// expiring holds the threads whose chunks expire, by the earliest such time.
	expiring shelf
}

type field struct{ key, value string }

type graphShelves struct {
	statuses []shelf // in the order of contract.Statuses
	ready    shelf   // free threads with work to do, by the time of their last record
	sleeping shelf   // other free threads that have a WakeAt, by that
}

func (g *graphShelves) status(s checkpoint.Status) *shelf {
	return &g.statuses[slices.Index(contract.Statuses, s)]
}

// A filing says where a thread stands on each shelf, bar those of its index fields.
type filing struct {
	graph                                       *graphShelves
	status, asking, period, mail, due, expiring slot
}

// A slot is a time on a shelf. Its zero value is on no shelf.
type slot struct {
	shelf *shelf
	time  int64
}

func (s *slot) move(t *thread, to slot) {
	if *s == to {
		return
	}
	if s.shelf != nil {
		s.shelf.remove(search.Place{Time: s.time, ID: t.place.ID})
	}
	if to.shelf != nil {
		to.shelf.add(search.Place{Time: to.time, ID: t.place.ID}, t)
	}
	*s = to
}

func newCatalog() catalog {
	return catalog{graphs: map[string]*graphShelves{}, fields: map[field]*shelf{}}
}

// file brings the shelves up to date with a thread that has changed.
func (c *catalog) file(t *thread) {
	f := &t.filed
	if f.graph == nil {
		if c.graphs[t.head.Graph] == nil {
			c.graphs[t.head.Graph] = &graphShelves{statuses: make([]shelf, len(contract.Statuses))}
		}
		f.graph = c.graphs[t.head.Graph]
	}
	created, updated := t.place.Time, search.Micros(t.head.UpdatedAt)
	var asking, period, mail, due slot
	if t.head.Questions > 0 {
		asking = slot{&c.asking, created}
	}
	if p := search.Period(updated); p > created {
		period = slot{&c.periods, p}
	}
	if len(t.inbox) > 0 {
		mail = slot{&c.mail, created}
	}
	switch {
	case t.lease != nil:
	case t.ready():
		due = slot{&f.graph.ready, updated}
	case !t.head.WakeAt.IsZero():
		due = slot{&f.graph.sleeping, search.Micros(t.head.WakeAt)}
	}
	f.status.move(t, slot{f.graph.status(t.head.Status), created})
	f.asking.move(t, asking)
	f.period.move(t, period)
	f.mail.move(t, mail)
	f.due.move(t, due)
}

// expireBy has the thread swept no later than the given time.
func (c *catalog) expireBy(t *thread, micros int64) {
	if s := &t.filed.expiring; micros != contract.Never && (s.shelf == nil || micros < s.time) {
		s.move(t, slot{&c.expiring, micros})
	}
}

func (c *catalog) setIndex(t *thread, index map[string]string) {
	if maps.Equal(t.head.Index, index) {
		return
	}
	for key, value := range t.head.Index {
		f := field{key, value}
		if c.fields[f].remove(t.place); c.fields[f].empty() {
			delete(c.fields, f)
		}
	}
	t.head.Index = nil
	if len(index) > 0 {
		t.head.Index = maps.Clone(index)
	}
	for key, value := range index {
		f := field{key, value}
		if c.fields[f] == nil {
			c.fields[f] = new(shelf)
		}
		c.fields[f].add(t.place, t)
	}
}

func (c *catalog) remove(t *thread) {
	c.setIndex(t, nil)
	for _, s := range []*slot{&t.filed.status, &t.filed.asking, &t.filed.period, &t.filed.mail, &t.filed.due, &t.filed.expiring} {
		s.move(t, slot{})
	}
}
