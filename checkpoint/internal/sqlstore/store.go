package sqlstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/group"
)

// A Store is a [checkpoint.Store] on a [Backend].
type Store struct {
	reader
	backend Backend
	owner   int64
	bell    bell.Bell

	looks     group.Group[*Look]
	followers followers

	closing <-chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error
	// Each of these wakes one of the store's goroutines.
	demand, news, litter, writable chan struct{}

	mu       sync.Mutex
	leases   map[int64]*lease // by token, from before each is written
	doubts   map[string]doubt // by thread
	watchers int
	lastHeld time.Time // when a lease last ended
}

type reader = Reader

// A doubt is a Create that may have been applied.
type doubt struct {
	mark int64
	data int64 // the part of the mark that comes from the records alone
	at   time.Time
}

// New returns a store that is the given owner, and renews and audits its leases once in every beat.
func New(b Backend, d *Dialect, owner int64, beat time.Duration) *Store {
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		reader: Reader{b, newQueries(d)}, backend: b, owner: owner, stop: stop, closing: ctx.Done(),
		demand: make(chan struct{}, 1), news: make(chan struct{}, 1), litter: make(chan struct{}, 1), writable: make(chan struct{}, 1),
		leases: map[int64]*lease{}, doubts: map[string]doubt{},
		followers: followers{joined: make(chan struct{}, 1), byTopic: map[Topic]map[*follower]bool{}},
	}
	s.looks = group.Group[*Look]{Lanes: lookLanes, Batch: s.look}
	s.close = sync.OnceValue(func() error {
		s.stop()
		s.running.Wait()
		s.bell.Close()
		return b.Close()
	})
	s.running.Go(func() { s.tend(ctx, beat, nil, b.Renew) })
	s.running.Go(func() { s.tend(ctx, beat, s.litter, s.audit) })
	s.running.Go(func() { s.tend(ctx, beat, s.news, s.deliverMail) })
	s.running.Go(func() { s.keepPolling(ctx) })
	s.running.Go(func() { s.keepSweeping(ctx, beat) })
	s.running.Go(func() {
		if wait(ctx, s.demand, nil) {
			b.Listen(ctx, s)
		}
	})
	return s
}

// Close frees the threads that the store holds and ends its connections. Later calls fail.
func (s *Store) Close() error { return s.close() }

// Durable implements [checkpoint.Store]. It reports true.
func (s *Store) Durable() bool { return true }

// Create implements [checkpoint.Store].
func (s *Store) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	if err := contract.Create(ctx, thread, graph, &first); err != nil {
		return nil, err
	}
	l := s.newLease(thread, h)
	c := FirstCommit(&first, thread, graph, l.token)
	data := c.Mark ^ c.Token

	// A repeated call bears the mark of the first, so either may be the one applied.
	s.mu.Lock()
	d, repeated := s.doubts[thread]
	if repeated = repeated && d.data == data; repeated {
		delete(s.doubts, thread)
		c.Mark = d.mark
	}
	s.mu.Unlock()

	err := s.backend.Commit(ctx, c)
	if err == nil && !c.Done {
		err = checkpoint.ErrExists
		if repeated {
			err = l.adopt(ctx, c)
		}
	}
	if errors.Is(err, checkpoint.ErrUnavailable) {
		s.mu.Lock()
		s.doubts[thread] = doubt{c.Mark, data, time.Now()}
		s.mu.Unlock()
	}
	if err != nil {
		l.drop(err)
		return nil, err
	}
	l.applied(c)
	if c.Release {
		return nil, nil
	}
	return l, nil
}

// Acquire implements [checkpoint.Store].
func (s *Store) Acquire(ctx context.Context, thread string, h checkpoint.Holder) (checkpoint.Lease, error) {
	if err := contract.Call(ctx, thread); err != nil {
		return nil, err
	}
	l := s.newLease(thread, h)
	if _, err := l.take(ctx); err != nil {
		l.drop(err)
		return nil, err
	}
	l.settled.Store(true)
	return l, nil
}

// Post implements [checkpoint.Store].
func (s *Store) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error {
	if err := contract.Call(ctx, thread); err != nil {
		return err
	}
	token, err := s.backend.Post(ctx, thread, stamp, key, data)
	if err != nil {
		return err
	}
	if l := s.lease(token); l != nil && l.holder != nil {
		l.holder.Mail()
	}
	s.bell.Ring()
	return nil
}

// Rewrite implements [checkpoint.Store].
func (s *Store) Rewrite(ctx context.Context, thread string, r checkpoint.Rewrite) error {
	if err := contract.Rewrite(ctx, thread, &r); err != nil {
		return err
	}
	if len(r.Chunks) > 0 {
		return s.backend.RewriteChunks(ctx, thread, r.Chunks)
	}
	return s.backend.Rewrite(ctx, thread, &r)
}

// Watch implements [checkpoint.Store].
func (s *Store) Watch(ctx context.Context, changed func()) error {
	count := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers += n
	}
	count(1)
	defer count(-1)
	bell.Nudge(s.demand)
	return s.bell.Watch(ctx, changed)
}

func (s *Store) newLease(thread string, h checkpoint.Holder) *lease {
	l := &lease{store: s, thread: thread, token: NewToken(), holder: h}
	s.mu.Lock()
	s.leases[l.token] = l
	s.mu.Unlock()
	bell.Nudge(s.demand)
	return l
}

// lease returns the lease that has a token, or nil if it has ended or is not this store's.
func (s *Store) lease(token int64) *lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leases[token]
}

func (s *Store) hand(ctx context.Context, h *Handover) error {
	err := s.backend.Hand(ctx, h)
	if err == nil && h.Rings() {
		s.bell.Ring()
	}
	return err
}
