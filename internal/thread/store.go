// Package thread is what can be done to a stored thread without its graph's
// code: read it, hold it, answer it, cancel, fork, prune and delete it.
package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
)

// Package runtime documents these errors.
var (
	ErrCheckpoint   = errors.New("checkpoint error")
	ErrNoThread     = errors.New("no such thread")
	ErrNoCheckpoint = errors.New("no such checkpoint")
	ErrThreadExists = errors.New("thread exists")
	ErrWrongGraph   = errors.New("thread belongs to another graph")
	ErrFinished     = errors.New("thread has finished")
	ErrUnfinished   = errors.New("thread has not finished")
	ErrInvalidInput = input.ErrInvalid
	ErrNotAsked     = errors.New("question is not open")
	ErrAnswered     = errors.New("question has a different answer")
	ErrTooLarge     = input.ErrTooLarge
)

// A Store is a checkpoint store with what is needed to read its records.
type Store struct {
	Backend checkpoint.Store
	// Keys may be nil.
	Keys *journal.Keys
	// Graph, if set, is the only graph whose threads may be touched.
	Graph string
	// Cache may be nil.
	Cache *Cache
	// Route, if not nil, derives the context under which threads are created.
	Route func(context.Context) context.Context
}

const (
	// patience is how long a passing fault is retried.
	patience = time.Minute
	// grace is how long a write is retried after its caller's context has
	// ended, since what it carries is finished work.
	grace = 5 * time.Second
	// longestPoll is the most time between two looks at a thread that is waited for.
	longestPoll = 50 * time.Millisecond
)

// retry repeats op while the store is unavailable. Once ctx has ended it goes
// on for at most linger.
func retry(ctx context.Context, linger time.Duration, op func() error) error {
	err := op()
	if err == nil || !errors.Is(err, checkpoint.ErrUnavailable) {
		return err
	}
	deadline, ended := time.Now().Add(patience), ctx.Done()
	for pause := 2 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 500*time.Millisecond) {
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ended:
			if linger == 0 {
				return fmt.Errorf("%w; then %w", err, ctx.Err())
			}
			deadline, ended = time.Now().Add(min(linger, time.Until(deadline))), nil
		}
		if err = op(); !errors.Is(err, checkpoint.ErrUnavailable) {
			break
		}
	}
	return err
}

// fetch retries a call that is safe to repeat and to give up.
func fetch[T any](ctx context.Context, op func() (T, error)) (v T, err error) {
	err = retry(ctx, 0, func() error {
		v, err = op()
		return err
	})
	return v, err
}

// storeError says what was being done to which thread when the store failed.
func storeError(doing, id string, err error) error {
	if errors.Is(err, checkpoint.ErrNotFound) {
		return fmt.Errorf("%w: %q", ErrNoThread, id)
	}
	return fmt.Errorf("%w: %s thread %q: %w", ErrCheckpoint, doing, id, err)
}

func (s Store) readError(id string, err error) error {
	if s.Backend == checkpoint.Discard {
		return fmt.Errorf("%w: %q, since checkpoint.Discard keeps none", ErrNoThread, id)
	}
	return storeError("reading", id, err)
}

func unreadable(err error) error { return fmt.Errorf("%w: %w", ErrCheckpoint, err) }

func (s Store) checkGraph(head *checkpoint.Head) error {
	if s.Graph != "" && head.Graph != s.Graph {
		return fmt.Errorf("%w: %q is a thread of %q, not of %q", ErrWrongGraph, head.Thread, head.Graph, s.Graph)
	}
	return nil
}

// Head returns a thread's head.
func (s Store) Head(ctx context.Context, id string) (checkpoint.Head, error) {
	if err := checkpoint.CheckThreadID(id); err != nil {
		return checkpoint.Head{}, err
	}
	head, err := fetch(ctx, func() (checkpoint.Head, error) { return s.Backend.Head(ctx, id) })
	if err != nil {
		return head, s.readError(id, err)
	}
	return head, s.checkGraph(&head)
}

// CheckTenants reports an error unless the store can keep threads by tenant, or keeps none at all.
func (s Store) CheckTenants() error {
	if _, shares := s.Backend.(checkpoint.Sharer); !shares && s.Backend != checkpoint.Discard {
		return fmt.Errorf("%w: this store is no checkpoint.Sharer, so it knows no tenants", ErrInvalidInput)
	}
	return nil
}

// List returns a page of threads.
func (s Store) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	if s.Graph != "" {
		q.Graph = s.Graph
	}
	if _, knows := s.Backend.(checkpoint.Queuer); !knows && s.Backend != checkpoint.Discard &&
		(slices.Contains(q.Statuses, checkpoint.Queued) || slices.Contains(q.Statuses, checkpoint.Retrying)) {
		return checkpoint.Page{}, fmt.Errorf("%w: this store is no checkpoint.Queuer, so it lists queued threads as abandoned and retrying ones as yielded", ErrInvalidInput)
	}
	if q.Tenant != "" {
		if err := s.CheckTenants(); err != nil {
			return checkpoint.Page{}, err
		}
	}
	page, err := fetch(ctx, func() (checkpoint.Page, error) { return s.Backend.List(ctx, q) })
	if err != nil {
		return page, fmt.Errorf("%w: listing threads: %w", ErrCheckpoint, err)
	}
	return page, nil
}

// tenders is how many threads are tended at once, so that their writes share commits.
const tenders = 16

// Tend calls visit, several at once, for each thread that matches q. It goes on
// past a thread's own failure, but not past the store's.
func (s Store) Tend(ctx context.Context, q checkpoint.Query, visit func(*checkpoint.Head) error) error {
	const reported = 10
	var failures []error
	failed := 0
	for more := true; more; more = q.Cursor != "" {
		page, err := s.List(ctx, q)
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		errs := make([]error, len(page.Heads))
		var visits errgroup.Group
		visits.SetLimit(tenders)
		var broken atomic.Bool
		for i := 0; i < len(errs) && !broken.Load() && ctx.Err() == nil; i++ {
			visits.Go(func() error {
				errs[i] = visit(&page.Heads[i])
				if !errors.Is(errs[i], checkpoint.ErrUnavailable) {
					return nil
				}
				broken.Store(true)
				return errs[i]
			})
		}
		if err := cmp.Or(visits.Wait(), ctx.Err()); err != nil {
			return errors.Join(append(failures, err)...)
		}
		for _, err := range errs {
			if err != nil && !errors.Is(err, ErrNoThread) {
				failed++
				if failed <= reported {
					failures = append(failures, err)
				}
			}
		}
		q.Cursor = page.Next
	}
	if failed > reported {
		failures = append(failures, fmt.Errorf("and %d more threads", failed-reported))
	}
	return errors.Join(failures...)
}

// AwaitFree returns once the thread has been seen without a holder, or is gone.
func (s Store) AwaitFree(ctx context.Context, id string) error {
	for pause := time.Millisecond; ; pause = min(pause*3/2, longestPoll) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("waiting for the holder of thread %q: %w", id, ctx.Err())
		}
		head, err := s.Head(ctx, id)
		if errors.Is(err, ErrNoThread) {
			return nil
		}
		if err != nil || !head.Held {
			return err
		}
	}
}
