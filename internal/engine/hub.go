package engine

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// subscriberBuffer is how many events wait for a slow subscriber.
const subscriberBuffer = 4096

// A Hub keeps what all of a graph's runs report to: its records and subscribers.
type Hub struct {
	mu sync.Mutex
	// records is a ring, whose oldest entry is at oldest.
	records       []record
	oldest, limit int

	subscribing sync.RWMutex
	// subscribers is keyed by thread, or by "" for all.
	subscribers map[string][]*subscriber
	subscribed  atomic.Int32
}

// A record is an [ExecutionRecord] whose id has not been worked out.
type record struct {
	identity identity
	began    journal.Time
	duration time.Duration
	attempts int
	// details is nil for an execution that succeeded and spent nothing.
	details *details
}

type details struct {
	usage []journal.Usage
	err   error
}

// add counts an attempt.
func (r *record) add(duration time.Duration, usage []journal.Usage, err error) {
	r.duration += duration
	r.attempts++
	if r.details != nil {
		usage = append(r.details.usage, usage...)
	}
	if r.details != nil || usage != nil || err != nil {
		r.details = &details{usage, err}
	}
}

func (h *Hub) record(r *record) {
	h.mu.Lock()
	if len(h.records) < h.limit {
		h.records = append(h.records, *r)
	} else {
		h.records[h.oldest] = *r
		h.oldest++
		if h.oldest == h.limit {
			h.oldest = 0
		}
	}
	h.mu.Unlock()
}

// Records returns the latest executions, oldest first.
func (h *Hub) Records() []ExecutionRecord {
	h.mu.Lock()
	kept := slices.Concat(h.records[h.oldest:], h.records[:h.oldest])
	h.mu.Unlock()
	records := make([]ExecutionRecord, len(kept))
	for i, r := range kept {
		s := cmp.Or(r.details, new(details))
		records[i] = ExecutionRecord{
			Thread: r.identity.origin.thread, Node: r.identity.name, ExecutionID: r.identity.executionID(), Attempts: r.attempts,
			Start: r.began.Go(), Duration: r.duration, Usage: Total(s.usage...), Err: s.err,
		}
	}
	return records
}

type subscriber struct {
	mu     sync.Mutex
	queue  []Event
	missed int
	ready  chan struct{}
}

// offer drops the oldest event to make room, so that a reader always learns how a run ended.
func (s *subscriber) offer(e *Event) {
	s.mu.Lock()
	if len(s.queue) == subscriberBuffer {
		s.queue[0] = Event{}
		s.queue, s.missed = s.queue[1:], s.missed+1
	}
	s.queue = append(s.queue, *e)
	s.mu.Unlock()
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *subscriber) take(thread string) (Event, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if missed := s.missed; missed > 0 {
		s.missed = 0
		return Event{Kind: EventMissed, Time: time.Now(), Thread: thread, Data: missed}, true
	}
	if len(s.queue) == 0 {
		return Event{}, false
	}
	e := s.queue[0]
	s.queue[0], s.queue = Event{}, s.queue[1:]
	return e, true
}

func (h *Hub) publish(e Event) {
	if h.subscribed.Load() == 0 {
		return
	}
	e.Context = nil // a queue must not keep a run's memory alive
	h.subscribing.RLock()
	defer h.subscribing.RUnlock()
	for _, key := range [...]string{e.Thread, ""} {
		for _, s := range h.subscribers[key] {
			s.offer(&e)
		}
	}
}

// Subscribe returns the events from now until ctx ends or the loop is left.
func (h *Hub) Subscribe(ctx context.Context, thread string) iter.Seq[Event] {
	s := &subscriber{ready: make(chan struct{}, 1)}
	h.subscribing.Lock()
	if h.subscribers == nil {
		h.subscribers = map[string][]*subscriber{}
	}
	h.subscribers[thread] = append(h.subscribers[thread], s)
	h.subscribed.Add(1)
	h.subscribing.Unlock()

	leave := sync.OnceFunc(func() { h.unsubscribe(thread, s) })
	stop := context.AfterFunc(ctx, leave)
	// A sequence that is dropped unread must go too, even if ctx never ends.
	read := new(readOnce)
	runtime.AddCleanup(read, func(leave func()) { leave() }, leave)

	return func(yield func(Event) bool) {
		if read.done.Swap(true) {
			return
		}
		defer runtime.KeepAlive(read)
		defer stop()
		defer leave()
		for ending := false; ; {
			if e, ok := s.take(thread); ok {
				if !yield(e) {
					return
				}
				continue
			}
			if ending {
				return
			}
			select {
			case <-s.ready:
			case <-ctx.Done():
				leave()
				ending = true
			}
		}
	}
}

// A readOnce is reachable only from a sequence. Its pointer keeps it out of the
// blocks that tiny objects share, whose cleanups may never run.
type readOnce struct {
	done atomic.Bool
	_    *readOnce
}

func (h *Hub) unsubscribe(thread string, s *subscriber) {
	h.subscribing.Lock()
	defer h.subscribing.Unlock()
	h.subscribed.Add(-1)
	if rest := slices.DeleteFunc(h.subscribers[thread], func(other *subscriber) bool { return other == s }); len(rest) > 0 {
		h.subscribers[thread] = rest
	} else {
		delete(h.subscribers, thread)
	}
}
