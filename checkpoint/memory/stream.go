package memory

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

type chunk struct {
	checkpoint.Chunk
	expires int64
}

// Tail implements [checkpoint.Streamer].
func (s *Store) Tail(ctx context.Context, id string, after checkpoint.Place) (checkpoint.Tail, error) {
	t, err := s.lock(ctx, id)
	if err != nil {
		return checkpoint.Tail{}, err
	}
	defer s.mu.Unlock()
	return s.tail(t, after)
}

// Follow implements [checkpoint.Streamer].
func (s *Store) Follow(ctx context.Context, id string, after checkpoint.Place) (checkpoint.Tail, error) {
	t, err := s.lock(ctx, id)
	if err != nil {
		return checkpoint.Tail{}, err
	}
	if t.followers == nil {
		t.followers = new(bell.Bell)
	}
	s.mu.Unlock()

	var tail checkpoint.Tail
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	_ = t.followers.Watch(waiting, func() { // it fails only as waiting ends
		s.mu.Lock()
		defer s.mu.Unlock()
		tail, err = s.tail(t, after)
		if err != nil || !contract.Empty(tail) {
			stop()
		}
	})
	if err == nil && contract.Empty(tail) {
		err = ctx.Err()
	}
	return tail, err
}

func (s *Store) tail(t *thread, after checkpoint.Place) (checkpoint.Tail, error) {
	var tail checkpoint.Tail
	switch {
	case s.threads == nil:
		return tail, contract.ErrClosed
	case s.threads[t.head.Thread] != t:
		return tail, checkpoint.ErrNotFound
	case after.Seq > t.head.Seq:
		return tail, checkpoint.ErrStale
	}
	s.sweep()
	next, found := t.seek(after)
	if found {
		next++
	}
	records, chunks := t.log[t.offset(after.Seq+1):], t.chunks[next:]
	for size := 0; size < contract.TailBytes && len(records)+len(chunks) > 0; {
		if len(chunks) == 0 || len(records) > 0 && records[0].Seq <= chunks[0].Seq {
			size += len(records[0].Data)
			tail.Records, records = append(tail.Records, records[0]), records[1:]
		} else {
			size += len(chunks[0].Data)
			tail.Chunks, chunks = append(tail.Chunks, chunks[0].Chunk), chunks[1:]
		}
	}
	return tail, nil
}

// seek returns where among the chunks p is, or would be.
func (t *thread) seek(p checkpoint.Place) (i int, found bool) {
	return slices.BinarySearchFunc(t.chunks, p, func(c chunk, p checkpoint.Place) int { return contract.Compare(c.Place, p) })
}

func (t *thread) wakeFollowers() {
	if t.followers != nil {
		t.followers.Ring()
	}
}

// publish applies the part of c that is about chunks.
func (s *Store) publish(t *thread, c *checkpoint.Commit) {
	for _, given := range c.Chunks {
		given.Data = bytes.Clone(given.Data)
		t.chunks = append(t.chunks, chunk{given, contract.Never})
	}
	if !c.Expires.IsZero() {
		expires := search.Micros(c.Expires)
		for i := len(t.chunks) - 1; i >= 0 && t.chunks[i].expires == contract.Never; i-- {
			t.chunks[i].expires = expires
			s.catalog.expireBy(t, expires)
		}
	}
	if c.Release {
		s.sweep()
	}
	t.wakeFollowers()
}

// sweep removes every thread's expired chunks. With no timer to do it, it is done as the store is used.
func (s *Store) sweep() {
	if s.catalog.expiring.empty() {
		return
	}
	now := time.Now().UnixMicro()
	for _, e := range slices.Collect(s.catalog.expiring.down(search.Place{Time: now + 1}, math.MinInt64)) {
		t := e.thread
		t.chunks = clone(slices.DeleteFunc(t.chunks, func(c chunk) bool { return c.expires <= now }))
		t.filed.expiring.move(t, slot{})
		for _, c := range t.chunks {
			s.catalog.expireBy(t, c.expires)
		}
	}
}

func (t *thread) rewriteChunks(chunks []checkpoint.Chunk) {
	for _, c := range chunks {
		if i, found := t.seek(c.Place); found {
			t.chunks[i].Data = bytes.Clone(c.Data)
		}
	}
}
