package thread

import (
	"container/list"
	"sync"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// A position is worth keeping if reading it costs more than the second query that checks a kept one.
// Both limits count saved bytes.
const (
	smallestKept = 4 << 10
	mostKept     = 64 << 20
)

// longestLoan is how long one borrower is waited for. It may itself be waiting for
// a connection, while the pool's are all in the transactions of those behind it.
const longestLoan = 250 * time.Millisecond

// A Cache keeps large positions between calls, with their decoded states, so that a turn, an answer or a
// wake-up reads only what is new. It drops the least recently used. A nil Cache keeps nothing.
type Cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	order   list.List
	size    int
	// lent has a channel for each position that is out, which is closed when it is back.
	lent map[cacheKey]chan struct{}
	// Until turns is set, the one finished thread that is kept is lastFinished.
	turns        bool
	lastFinished cacheKey
}

// Senders and waiters keep a position of their own, as a holder may have its one out for hours.
type cacheKey struct {
	id     string
	holder bool
}

type cached struct {
	key    cacheKey
	thread *journal.Thread
	cost   int
}

func cost(t *journal.Thread) int { return t.SnapshotSize + t.Tail }

func (c *Cache) wants(t *journal.Thread) bool {
	return c != nil && smallestKept <= cost(t) && cost(t) <= mostKept && !t.Legacy
}

// ExpectTurns says that finished threads may go on, and so are worth keeping.
func (c *Cache) ExpectTurns() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turns = true
}

func (c *Cache) forget(id string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(cacheKey{id: id})
	c.remove(cacheKey{id: id, holder: true})
}

func (c *Cache) remove(key cacheKey) *journal.Thread {
	element := c.entries[key]
	if element == nil {
		return nil
	}
	kept := c.order.Remove(element).(cached)
	delete(c.entries, key)
	c.size -= kept.cost
	return kept.thread
}

func (c *Cache) put(key cacheKey, t *journal.Thread) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.remove(key); other != nil && other.Time > t.Time { // a holder has moved on while a reader had t
		t = other
	}
	if t.Finished() && !c.turns {
		c.remove(c.lastFinished)
		c.lastFinished = key
	}
	if c.entries == nil {
		c.entries, c.lent = map[cacheKey]*list.Element{}, map[cacheKey]chan struct{}{}
	}
	c.entries[key] = c.order.PushBack(cached{key, t, cost(t)})
	for c.size += cost(t); c.size > mostKept; {
		c.remove(c.order.Front().Value.(cached).key)
	}
}

// borrow takes a position out, or returns nil. Callers wait their turn rather than each read the whole thread.
// The caller gives back what it then has, or nil.
func (c *Cache) borrow(key cacheKey, giveUp <-chan struct{}) (t *journal.Thread, giveBack func(*journal.Thread)) {
	var mine chan struct{}
	for waiting := c != nil; waiting; {
		c.mu.Lock()
		other := c.lent[key]
		waiting = other != nil
		if !waiting {
			t = c.remove(key)
			if t != nil {
				mine = make(chan struct{})
				c.lent[key] = mine
			}
		}
		c.mu.Unlock()
		if waiting {
			select {
			case <-other:
			case <-time.After(longestLoan):
				waiting = false
			case <-giveUp:
				waiting = false
			}
		}
	}
	return t, func(t *journal.Thread) {
		if t != nil && c.wants(t) {
			c.put(key, t)
		}
		if mine != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.lent, key)
			close(mine)
		}
	}
}
