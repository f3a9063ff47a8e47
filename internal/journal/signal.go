package journal

import (
	"cmp"
	"slices"
)

// A Signal is a value sent to a thread under a key.
type Signal struct {
	Key   string
	Value []byte
	Actor string
	At    Time
	// Type is that of the wait that the sender found it to fit, if there was one.
	Type string

	// number orders the thread's signals.
	number int64
}

// A channel has the unread signals of one key, oldest first, and the waits for them.
type channel struct {
	unread  []*Signal
	waiting queue[*Wait, byTask]
}

func (t *Thread) channel(key string) *channel {
	c := t.channels[key]
	if c == nil {
		if t.channels == nil {
			t.channels = map[string]*channel{}
		}
		c = new(channel)
		t.channels[key] = c
	}
	return c
}

func bySignalNumber(a, b *Signal) int { return cmp.Compare(a.number, b.number) }

func (t *Thread) queueSignal(s *Signal) {
	c := t.channel(s.Key)
	i, _ := slices.BinarySearchFunc(c.unread, s, bySignalNumber)
	c.unread = slices.Insert(c.unread, i, s)
	t.Unread++
	t.unmatched = append(t.unmatched, s.Key)
}

// inTime reports whether s can end w. One that came after a deadline of its race is left for a later wait.
func (s *Signal) inTime(w *Wait) bool {
	first := w.soonest()
	return first.Deadline == 0 || s.At <= first.Deadline || first == w && s.At <= w.Since
}

// taker returns the first wait that s is in time for, and of those the first of its type.
func (c *channel) taker(s *Signal) (taker *Wait) {
	typed := func(w *Wait) bool { return s.Type == "" || s.Type == w.Type }
	for i, w := range c.waiting.elements {
		switch {
		case !s.inTime(w):
		case i == 0 && typed(w):
			return w
		case taker == nil, typed(w) && !typed(taker), typed(w) == typed(taker) && precedes(w, taker):
			taker = w
		}
	}
	return taker
}

// matchSignals gives unread signals to the waits for them, for each key at which something has changed.
func (t *Thread) matchSignals() {
	for i := 0; i < len(t.unmatched); i++ { //nolint:intrange // a delivery adds to the list
		key := t.unmatched[i]
		c := t.channels[key]
		for n := 0; c != nil && !t.Legacy && n < len(c.unread) && c.waiting.Len() > 0; {
			if w := c.taker(c.unread[n]); w != nil {
				t.deliver(t.oldestSignal(w, n))
			} else {
				n++
			}
		}
		if c != nil && len(c.unread)+c.waiting.Len() == 0 {
			delete(t.channels, key)
		}
	}
	t.unmatched = t.unmatched[:0]
}

// deliver ends w with the nth signal of its key.
func (t *Thread) deliver(w *Wait, n int) {
	c := t.channels[w.Key]
	w.Signal = c.unread[n]
	copy(c.unread[1:], c.unread[:n])
	c.unread = c.unread[1:]
	t.Unread--
	t.endWait(w, Answered, w.Signal.Value)
}

// Withholder returns the wait that has the signal which w should have, or nil. An update may have
// made w's node stop calling a subgraph or a step that has one in hand, and would give it back too late.
func (t *Thread) Withholder(w *Wait) (holder *Wait) {
	if w.Kind != Await || t.Edits == 0 {
		return nil
	}
	winner := w.winner()
	if winner.Claimed || winner.Outcome != Open && winner.Signal == nil {
		return nil
	}
	oldest := winner.Signal
	for call := w.Task; call.Parent != nil; call = call.Parent {
		for i := 0; call.Parent.Group == nil && i < len(call.Parent.Children); i++ {
			for task := range call.Parent.Children[i].All {
				if task == call {
					break
				}
				for _, other := range task.Waits {
					if s := other.Signal; s != nil && other.Edits < t.Edits && s.Key == w.Key && s.inTime(w) && (oldest == nil || s.number < oldest.number) {
						holder, oldest = other, s
					}
				}
			}
		}
	}
	return holder
}

// claim lets w's node have its signal.
func (t *Thread) claim(w *Wait) {
	if holder := t.Withholder(w); holder != nil {
		winner := w.winner()
		if winner.Signal != nil {
			t.queueSignal(winner.Signal)
		}
		if winner != w {
			t.retract(winner)
		}
		t.endWait(w, Answered, holder.Value)
		t.retract(holder)
	}
	w.Claimed, w.Signal = true, nil
}

// Awaiting returns the open waits for a signal with key. The caller does not change the list.
func (t *Thread) Awaiting(key string) []*Wait {
	if c := t.channels[key]; c != nil {
		return c.waiting.elements
	}
	return nil
}

// Signals returns those that no wait has taken, oldest first.
func (t *Thread) Signals() []*Signal {
	var unread []*Signal
	for _, c := range t.channels {
		unread = append(unread, c.unread...)
	}
	slices.SortFunc(unread, bySignalNumber)
	return unread
}
