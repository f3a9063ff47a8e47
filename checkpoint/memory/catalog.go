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
	fields  labelled[field]
	tenants labelled[string]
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
	gathered shelf   // those of them that a round has found due, in its place
	// shares holds the ready and the gathered again, but for those that were summoned.
	shares shareShelf
	// shared says that some thread's share has had a key other than zero.
	shared bool
}

func (g *graphShelves) status(s checkpoint.Status) *shelf {
	return &g.statuses[slices.Index(contract.Statuses, s)]
}

// A filing says where a thread stands on each shelf, bar those of its index fields.
type filing struct {
	graph                                       *graphShelves
	status, asking, period, mail, due, expiring slot
	// waiting says that it is among the shares, at the time of due.
	waiting bool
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
		to.shelf.add(entry{search.Place{Time: to.time, ID: t.place.ID}, t})
	}
	*s = to
}

func newCatalog() catalog {
	return catalog{graphs: map[string]*graphShelves{}, fields: labelled[field]{}, tenants: labelled[string]{}}
}

// file brings the shelves up to date with a thread that has changed.
func (c *catalog) file(t *thread) {
	f := &t.filed
	if f.graph == nil {
		if c.graphs[t.head.Graph] == nil {
			c.graphs[t.head.Graph] = &graphShelves{statuses: make([]shelf, len(contract.Statuses))}
		}
		f.graph = c.graphs[t.head.Graph]
		f.graph.shared = f.graph.shared || t.share != 0
		if t.head.Tenant != "" {
			c.tenants.add(t.head.Tenant, t)
		}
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
		t.gathered = false
	case len(t.inbox) == 1 && len(t.head.Gates) > 0 && string(t.inbox[0].Data) == checkpoint.Summons:
		due = slot{&f.graph.ready, 0}
	case t.ready():
		due = slot{&f.graph.ready, updated}
	case t.gathered:
		due = slot{&f.graph.gathered, search.Micros(t.head.WakeAt)}
	case !t.head.WakeAt.IsZero():
		due = slot{&f.graph.sleeping, search.Micros(t.head.WakeAt)}
	}
	f.status.move(t, slot{f.graph.status(t.head.Status), created})
	f.asking.move(t, asking)
	f.period.move(t, period)
	f.mail.move(t, mail)
	f.moveDue(t, due)
}

func (f *filing) moveDue(t *thread, to slot) {
	if f.due == to {
		return
	}
	if f.waiting {
		f.graph.shares.remove(sharePlace{t.share, search.Place{Time: f.due.time, ID: t.place.ID}})
	}
	f.due.move(t, to)
	if f.waiting = to.time != 0 && to.shelf != &f.graph.sleeping; f.waiting {
		f.graph.shares.add(entry{search.Place{Time: to.time, ID: t.place.ID}, t})
	}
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
		c.fields.remove(field{key, value}, t)
	}
	t.head.Index = nil
	if len(index) > 0 {
		t.head.Index = maps.Clone(index)
	}
	for key, value := range index {
		c.fields.add(field{key, value}, t)
	}
}

func (c *catalog) remove(t *thread) {
	c.setIndex(t, nil)
	if t.head.Tenant != "" {
		c.tenants.remove(t.head.Tenant, t)
	}
	t.filed.moveDue(t, slot{})
	for _, s := range []*slot{&t.filed.status, &t.filed.asking, &t.filed.period, &t.filed.mail, &t.filed.expiring} {
		s.move(t, slot{})
	}
}
