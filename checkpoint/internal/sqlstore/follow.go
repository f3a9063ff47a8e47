package sqlstore

import (
	"context"
	"errors"
	"hash/crc32"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// A follower reads again only when it is woken: by a commit of this store, by news
// of another's, or by one poll of all the followed threads. News only saves time.
// The poll alone finds everything, including the records of threads that send none.

const (
	// pollRest is how many times as long as a poll took the next one waits, if that is over watchInterval.
	pollRest = 3
	// pollAnyway is how long the poll takes the database's word that nothing has changed.
	pollAnyway = time.Second
)

// A Topic stands for a thread's stream, or for its records alone. Threads may share one.
type Topic uint32

func topics(thread string) (stream, records Topic) {
	stream = Topic(crc32.ChecksumIEEE([]byte(thread))) &^ 1
	return stream, stream | 1
}

// Topics returns the topics whose followers the commit has something for.
func (c *Commit) Topics() []Topic {
	stream, records := topics(c.Thread)
	if len(c.Records) == 0 {
		return []Topic{stream}
	}
	return []Topic{stream, records}
}

// A follower is one call of Follow.
type follower struct {
	thread string
	after  checkpoint.Place
	woken  chan struct{}
	seen   atomic.Pointer[Version] // nil until its first read
}

type followers struct {
	joined chan struct{} // holds a token once there is a new one
	count  atomic.Int64  // lets a commit skip the lock

	mu      sync.Mutex
	byTopic map[Topic]map[*follower]bool
}

func (fs *followers) join(f *follower) (leave func()) {
	topic, records := topics(f.thread)
	if f.after.Chunk == math.MaxInt64 {
		topic = records
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.byTopic[topic] == nil {
		fs.byTopic[topic] = map[*follower]bool{}
	}
	fs.byTopic[topic][f] = true
	fs.count.Add(1)
	bell.Nudge(fs.joined)
	return func() {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		fs.count.Add(-1)
		delete(fs.byTopic[topic], f)
		if len(fs.byTopic[topic]) == 0 {
			delete(fs.byTopic, topic)
		}
	}
}

func (fs *followers) all() []*follower {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	all := make([]*follower, 0, fs.count.Load())
	for _, some := range fs.byTopic {
		for f := range some {
			all = append(all, f)
		}
	}
	return all
}

// Wake has the followers of these topics read again.
func Wake(s *Store, topics []Topic) {
	s.followers.mu.Lock()
	defer s.followers.mu.Unlock()
	for _, topic := range topics {
		for f := range s.followers.byTopic[topic] {
			bell.Nudge(f.woken)
		}
	}
}

// Follow implements [checkpoint.Streamer].
func (s *Store) Follow(ctx context.Context, thread string, after checkpoint.Place) (checkpoint.Tail, error) {
	if err := contract.Call(ctx, thread); err != nil {
		return checkpoint.Tail{}, err
	}
	f := &follower{thread: thread, after: after, woken: make(chan struct{}, 1)}
	leave := s.followers.join(f)
	defer leave()
	tail, seen, err := s.tail(ctx, thread, after, Version{})
	if err != nil || !contract.Empty(tail) {
		return tail, err
	}
	f.seen.Store(&seen)
	bell.Nudge(s.demand)
	for retry := (<-chan time.Time)(nil); ; {
		select {
		case <-f.woken:
		case <-retry:
		case <-s.closing:
			return checkpoint.Tail{}, contract.ErrClosed
		case <-ctx.Done():
			return checkpoint.Tail{}, ctx.Err()
		}
		tail, _, err = s.tail(ctx, thread, after, seen)
		if errors.Is(err, checkpoint.ErrUnavailable) {
			// A new call could not tell whether the thread had been replaced meanwhile.
			retry = time.After(retryInterval)
		} else if err != nil || !contract.Empty(tail) {
			return tail, err
		}
	}
}

// keepPolling polls the followed threads, while there are any and the database is being written to.
func (s *Store) keepPolling(ctx context.Context) {
	var polled time.Time
	for pause := time.Duration(0); s.followers.count.Load() > 0 || wait(ctx, s.followers.joined, nil); {
		if !Sleep(ctx, max(pause, watchInterval)) {
			return
		}
		changed, err := s.backend.Changed(ctx)
		pause = 0
		if err == nil && (changed || time.Since(polled) > pollAnyway) {
			polled = time.Now()
			err = s.poll(ctx)
			pause = min(pollRest*time.Since(polled), pollAnyway)
		}
		if err == nil {
			continue
		}
		polled, pause = time.Time{}, retryInterval
		if !errors.Is(err, checkpoint.ErrUnavailable) {
			for _, f := range s.followers.all() {
				bell.Nudge(f.woken) // to meet the error itself
			}
		}
	}
}

// poll wakes the followers that have something to return.
func (s *Store) poll(ctx context.Context) error {
	all := s.followers.all()
	if len(all) == 0 {
		return nil
	}
	looks := make([]*Look, len(all))
	for i, f := range all {
		looks[i] = &Look{Thread: f.thread, After: f.after}
	}
	if err := s.backend.Look(ctx, looks, 0); err != nil {
		return err
	}
	for i, f := range all {
		if seen := f.seen.Load(); looks[i].More || seen == nil || !looks[i].continues(*seen) {
			bell.Nudge(f.woken)
		}
	}
	return nil
}
