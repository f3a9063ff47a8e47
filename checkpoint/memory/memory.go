// Package memory keeps threads in the memory of one process.
//
// It suits tests, and programs whose threads need not outlive them. It starts
// no goroutine and sets no timer, so it works under testing/synctest.
package memory

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/fair"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A Store is a [checkpoint.Store] in memory.
type Store struct {
	bell bell.Bell

	mu      sync.Mutex
	threads map[string]*thread // nil once the store is closed
	gates   map[string]*gate
	catalog catalog
	serial  int64 // the source of ids, stamps and leases' numbers, so that none is used twice
}

var (
	_ checkpoint.Gatekeeper = (*Store)(nil)
	_ checkpoint.Sharer     = (*Store)(nil)
	_ checkpoint.Streamer   = (*Store)(nil)
)

// New returns an empty store.
func New() *Store {
	return &Store{threads: map[string]*thread{}, gates: map[string]*gate{}, catalog: newCatalog()}
}

// Close forgets every thread. Later calls fail.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.threads {
		t.wakeFollowers()
	}
	s.threads, s.gates, s.catalog = nil, nil, catalog{}
	s.bell.Close()
	return nil
}

// Durable implements [checkpoint.Store]. It reports false.
func (s *Store) Durable() bool { return false }

// KnowsQueued implements [checkpoint.Queuer].
func (s *Store) KnowsQueued() {}

// Watch implements [checkpoint.Store].
func (s *Store) Watch(ctx context.Context, changed func()) error { return s.bell.Watch(ctx, changed) }

// Create implements [checkpoint.Store].
func (s *Store) Create(ctx context.Context, id, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	if err := contract.Create(ctx, id, graph, &first); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.threads == nil {
		return nil, contract.ErrClosed
	}
	if s.threads[id] != nil {
		return nil, checkpoint.ErrExists
	}
	created := first.Summary.UpdatedAt.UTC()
	t := &thread{
		head:  checkpoint.Head{Summary: checkpoint.Summary{Share: first.Summary.Share}, Thread: id, Graph: graph, CreatedAt: created, Stamp: s.next()},
		place: search.Place{Time: search.Micros(created), ID: s.next()},
		share: fair.KeyOf(first.Summary.Share),
		log:   make([]checkpoint.Record, 0, 12),
	}
	s.threads[id] = t
	l := &lease{store: s, thread: t, holder: h, number: s.next()}
	t.lease = l
	l.apply(&first)
	if first.Release {
		return nil, nil
	}
	return l, nil
}

// Acquire implements [checkpoint.Store].
func (s *Store) Acquire(ctx context.Context, id string, h checkpoint.Holder) (checkpoint.Lease, error) {
	t, err := s.lock(ctx, id)
	if err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	if t.lease != nil {
		return nil, checkpoint.ErrHeld
	}
	t.lease = &lease{store: s, thread: t, holder: h, number: s.next()}
	s.catalog.file(t)
	return t.lease, nil
}

// Head implements [checkpoint.Store].
func (s *Store) Head(ctx context.Context, id string) (checkpoint.Head, error) {
	t, err := s.lock(ctx, id)
	if err != nil {
		return checkpoint.Head{}, err
	}
	defer s.mu.Unlock()
	return t.copyHead(time.Now()), nil
}

// Load implements [checkpoint.Store].
func (s *Store) Load(ctx context.Context, id string, upTo int64) (checkpoint.Thread, error) {
	t, err := s.lock(ctx, id)
	if err != nil {
		return checkpoint.Thread{}, err
	}
	defer s.mu.Unlock()
	end := t.offset(min(upTo, t.head.Seq) + 1)
	start := max(end-1, 0)
	for start > 0 && !t.log[start].Snapshot {
		start--
	}
	return checkpoint.Thread{Head: t.copyHead(time.Now()), Records: clone(t.log[start:end]), Inbox: clone(t.inbox)}, nil
}

// Read implements [checkpoint.Store].
func (s *Store) Read(ctx context.Context, id string, from int64, limit int) ([]checkpoint.Record, error) {
	t, err := s.lock(ctx, id)
	if err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	rest := t.log[t.offset(from):]
	return clone(rest[:min(len(rest), max(limit, 0))]), nil
}

// Post implements [checkpoint.Store].
func (s *Store) Post(ctx context.Context, id string, stamp int64, key string, data []byte) error {
	t, err := s.lock(ctx, id)
	if err != nil {
		return err
	}
	if t.head.Stamp != stamp || slices.ContainsFunc(t.inbox, func(m checkpoint.Message) bool { return m.Key == key }) {
		s.mu.Unlock()
		return checkpoint.ErrStale
	}
	t.inbox = append(t.inbox, checkpoint.Message{ID: s.next(), Key: key, Data: bytes.Clone(data)})
	s.catalog.file(t)
	l := t.lease
	s.mu.Unlock()

	if l != nil && l.holder != nil {
		l.holder.Mail()
	}
	s.bell.Ring()
	return nil
}

// Rewrite implements [checkpoint.Store].
func (s *Store) Rewrite(ctx context.Context, id string, r checkpoint.Rewrite) error {
	if err := contract.Rewrite(ctx, id, &r); err != nil {
		return err
	}
	t, err := s.lock(ctx, id)
	if err != nil {
		return err
	}
	defer s.mu.Unlock()
	if len(r.Chunks) > 0 {
		t.rewriteChunks(r.Chunks)
		return nil
	}
	first := r.Records[0].Seq
	rest := t.log[t.offset(first):]
	if len(rest) < len(r.Records) || rest[0].Seq != first || !bytes.Equal(rest[0].Data, r.Was) {
		return checkpoint.ErrStale
	}
	for i, record := range r.Records {
		rest[i] = t.keep(record)
	}
	if r.Trim {
		kept, _ := t.seek(checkpoint.Place{Seq: first})
		t.log, t.chunks = clone(rest), clone(t.chunks[kept:])
	}
	return nil
}

// lock finds a thread and, unless it fails, leaves the store locked.
func (s *Store) lock(ctx context.Context, id string) (*thread, error) {
	if err := contract.Call(ctx, id); err != nil {
		return nil, err
	}
	s.mu.Lock()
	if t := s.threads[id]; t != nil {
		return t, nil
	}
	defer s.mu.Unlock()
	if s.threads == nil {
		return nil, contract.ErrClosed
	}
	return nil, checkpoint.ErrNotFound
}

func (s *Store) next() int64 {
	s.serial++
	return s.serial
}
