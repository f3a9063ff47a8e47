package graphtest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
)

var errCrash = errors.New("graphtest has crashed the process")

// A crashPoint is a moment just before or after a commit. Commits count from 1,
// so the zero value is never reached.
type crashPoint struct {
	commit int
	after  bool
}

func (p crashPoint) String() string {
	if p.after {
		return fmt.Sprintf("just after commit %d", p.commit)
	}
	return fmt.Sprintf("just before commit %d", p.commit)
}

// A doomedStore is one process's way to a store. From its crash point on, every
// commit and post fails. Leases can still be released, as a dead holder's would be.
type doomedStore struct {
	// Store is no interface, so that the optional ones that it meets show through.
	*memory.Store
	at crashPoint

	mu      sync.Mutex
	commits int
	crashed bool
}

func (s *doomedStore) commit(apply func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.commits+1 == s.at.commit
	if s.crashed || last && !s.at.after {
		s.crashed = true
		return errCrash
	}
	if err := apply(); err != nil {
		return err
	}
	if s.commits++; last {
		s.crashed = true
		return errCrash
	}
	return nil
}

func (s *doomedStore) Create(ctx context.Context, id, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	var lease checkpoint.Lease
	err := s.commit(func() (err error) {
		lease, err = s.Store.Create(ctx, id, graph, first, h)
		return err
	})
	if lease == nil {
		return nil, err
	}
	if err != nil {
		lease.Release(ctx)
		return nil, err
	}
	return doomedLease{lease, s}, nil
}

func (s *doomedStore) Acquire(ctx context.Context, id string, h checkpoint.Holder) (checkpoint.Lease, error) {
	lease, err := s.Store.Acquire(ctx, id, h)
	if err != nil {
		return nil, err
	}
	return doomedLease{lease, s}, nil
}

// outsiderKey marks the context of a call that stands for another process, which does not crash.
type outsiderKey struct{}

func (s *doomedStore) Post(ctx context.Context, id string, stamp int64, key string, data []byte) error {
	post := func() error { return s.Store.Post(ctx, id, stamp, key, data) }
	if ctx.Value(outsiderKey{}) != nil {
		return post()
	}
	return s.commit(post)
}

type doomedLease struct {
	checkpoint.Lease
	store *doomedStore
}

func (l doomedLease) Append(ctx context.Context, c checkpoint.Commit) error {
	c.Expires = time.Time{} // events are read at the end, however long a later turn has taken
	return l.store.commit(func() error { return l.Lease.Append(ctx, c) })
}

func (l doomedLease) Number() int64 { return l.Lease.(checkpoint.Numbered).Number() }

func (l doomedLease) HasMail() bool {
	peeker, ok := l.Lease.(checkpoint.Peeker)
	return !ok || peeker.HasMail()
}
