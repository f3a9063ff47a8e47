package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

const (
	// offerPatience is how long a permit is set aside for a thread.
	offerPatience = time.Second
	// mostOffers is how many permits, or empty offers, one party has at once.
	mostOffers = 64
	// longestAbsence is how long a lapsed offer is held against its party.
	longestAbsence = 10 * time.Minute
	// slots is how many parts of Per the starts are counted in. Each part lasts as long as its last start.
	slots = 128
)

// An instant is a time by the store's clock, in microseconds since 1970.
type instant int64

func instantOf(t time.Time) instant { return instant(t.UnixMicro()) }

// add rounds up, and stops short of overflowing.
func (t instant) add(d time.Duration) instant {
	return t + instant(d/time.Microsecond) + instant(min(d%time.Microsecond, 1))
}

// A book is all of a gate but its line. It is saved as JSON.
type book struct {
	Limits
	Holds  []hold  `json:"holds,omitempty"`
	Offers []offer `json:"offers,omitempty"`
	// Starts are in order of time.
	Starts []starts `json:"starts,omitempty"`
	// Turns has, for each priority, the lane that last got a permit.
	Turns    map[string]string  `json:"turns,omitempty"`
	Absences map[string]absence `json:"absences,omitempty"`
}

// A hold is the permits that a thread has under one lease.
type hold struct {
	Thread  string `json:"thread"`
	Lease   int64  `json:"lease"`
	Graph   string `json:"graph"`
	Tenant  string `json:"tenant,omitzero"`
	Permits int    `json:"permits"`
	// Unstarted counts those whose starts are not in the book. Each may yet start at any moment.
	Unstarted int `json:"unstarted,omitzero"`
}

// An offer sets permits aside for a thread, whose ticket stays in the line meanwhile. An empty one only calls it.
type offer struct {
	waiter
	Permits int     `json:"permits"`
	Until   instant `json:"until"`
	// Lapsed says that the thread has not come. Once it is known to have its summons it is
	// due, and needs no ticket: whenever it runs, it goes back to its old place.
	Lapsed bool `json:"lapsed,omitzero"`
}

// starts are those of one slot.
type starts struct {
	Last  instant `json:"last"`
	Count int     `json:"count"`
}

// An absence is that of a party that has let offers lapse. It gets only empty ones, or
// else the threads of a graph that nobody serves would each keep a permit idle for a second.
type absence struct {
	// Since is when an offer last lapsed.
	Since instant `json:"since"`
	// Misses is how many offers it may have at once. Each thread that comes takes one away. Each
	// lapse adds two, so that a tenant whose threads cannot run does not keep the next to its own pace.
	Misses int `json:"misses"`
}

func readBook(g *checkpoint.Gate) (*book, error) {
	b := &book{Turns: map[string]string{}, Absences: map[string]absence{}}
	if g.Version == 0 {
		return b, nil
	}
	if err := json.Unmarshal(g.Data, b); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return b, nil
}

func (b *book) encode() []byte {
	data, _ := json.Marshal(b) // it has nothing that could fail
	return data
}

// setHold replaces what a thread has under h's lease.
func (b *book) setHold(h hold) {
	i := slices.IndexFunc(b.Holds, func(old hold) bool { return old.Lease == h.Lease && old.Thread == h.Thread })
	if b.Rate == 0 {
		h.Unstarted = 0
	}
	switch keep := h.Unstarted > 0 || h.Permits > 0 && b.counts(); {
	case keep && i >= 0:
		b.Holds[i] = h
	case keep:
		b.Holds = append(b.Holds, h)
	case i >= 0:
		b.Holds = slices.Delete(b.Holds, i, i+1)
	}
}

// takeOffer removes a thread's offer, and returns it.
func (b *book) takeOffer(thread string) (o offer, found bool) {
	i := b.offerTo(thread)
	if i >= 0 {
		o = b.Offers[i]
		b.Offers = slices.Delete(b.Offers, i, i+1)
	}
	return o, i >= 0
}

func (b *book) offerTo(thread string) int {
	return slices.IndexFunc(b.Offers, func(o offer) bool { return o.Thread == thread })
}

func (b *book) addStarts(at instant, count int) {
	if b.Rate == 0 || count == 0 {
		return
	}
	width := instant(0).add(b.Per / slots)
	i, found := slices.BinarySearchFunc(b.Starts, at, func(s starts, at instant) int { return cmp.Compare(s.Last/width, at/width) })
	if !found {
		b.Starts = slices.Insert(b.Starts, i, starts{})
	}
	b.Starts[i] = starts{max(b.Starts[i].Last, at), b.Starts[i].Count + count}
}

// age forgets what no longer counts. A time far ahead of now is from before the clock was put back.
func (b *book) age(now instant) {
	b.Starts = slices.DeleteFunc(b.Starts, func(s starts) bool { return b.Rate == 0 || s.Last.add(b.Per) <= now })
	for i, s := range b.Starts {
		if s.Last > now.add(time.Second) {
			b.Starts[i].Last = now
		}
	}
	for i, o := range b.Offers {
		b.Offers[i].Until = min(o.Until, now.add(2*offerPatience))
	}
	for party, a := range b.Absences {
		if a.Since.add(longestAbsence) < now || a.Since > now.add(longestAbsence) {
			delete(b.Absences, party)
		}
	}
}

// missed notes that an offer to a party has lapsed.
func (b *book) missed(party string, now instant) {
	b.Absences[party] = absence{now, min(b.Absences[party].Misses+2, mostOffers)}
}

// came notes that a thread of a party has come for a permit, and reports whether the party was absent.
func (b *book) came(party string) bool {
	a, absent := b.Absences[party]
	a.Misses--
	if a.Misses > 0 {
		b.Absences[party] = a
	} else {
		delete(b.Absences, party)
	}
	return absent
}

// A tally counts what a book has given out, offers included.
type tally struct {
	permits, starts int
	// tenants counts permits, and parties offers.
	tenants, parties map[string]int
}

func (b *book) tally() tally {
	t := tally{tenants: map[string]int{}, parties: map[string]int{}}
	for _, s := range b.Starts {
		t.starts += s.Count
	}
	for _, h := range b.Holds {
		t.permits, t.starts = t.permits+h.Permits, t.starts+h.Unstarted
		t.tenants[h.Tenant] += h.Permits
	}
	for _, o := range b.Offers {
		t.add(o.Tenant, o.Permits)
		if !o.Lapsed {
			t.parties[o.Party] += max(o.Permits, 1)
		}
	}
	return t
}

func (t *tally) add(tenant string, permits int) {
	t.permits, t.starts = t.permits+permits, t.starts+permits
	t.tenants[tenant] += permits
}

func under(count, limit int) bool { return limit == 0 || count < limit }

func (t *tally) hasRoom(l Limits) bool {
	return under(t.permits, l.Concurrent) && under(t.starts, l.Rate)
}

func (t *tally) hasRoomFor(tenant string, l Limits) bool {
	return tenant == "" || under(t.tenants[tenant], l.PerTenant)
}
