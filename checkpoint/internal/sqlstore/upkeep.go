package sqlstore

import (
	"context"
	"errors"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
)

const (
	// How often Poll asks while somebody watches, and while threads are only held.
	watchInterval = 20 * time.Millisecond
	mailInterval  = 60 * time.Millisecond
	// retryInterval follows a failure of upkeep.
	retryInterval = 100 * time.Millisecond
	// doubtLifetime is how long a failed Create can be repeated and known as such.
	doubtLifetime = time.Hour
)

// wait waits for either channel, and reports false if ctx ends first.
func wait(ctx context.Context, nudged <-chan struct{}, elapsed <-chan time.Time) bool {
	select {
	case <-nudged:
	case <-elapsed:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return wait(ctx, nil, time.After(d)) }

// holding reports whether the store has a lease, or had one within the last while.
func (s *Store) holding(while time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.leases) > 0 || time.Since(s.lastHeld) < while
}

// tend does a chore once in every beat while the store is in use, and when
// nudged. If the chore meets a passing fault, it is soon tried again.
func (s *Store) tend(ctx context.Context, beat time.Duration, nudged <-chan struct{}, chore func(context.Context) error) {
	timer := time.NewTimer(beat)
	defer timer.Stop()
	for owed := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-nudged:
			owed = true
		case <-timer.C:
		}
		timer.Reset(beat)
		if !owed && !s.holding(beat) {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, max(beat, time.Second))
		err := chore(attempt)
		owed = errors.Is(err, checkpoint.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded)
		if cancel(); owed {
			timer.Reset(retryInterval)
		}
	}
}

// audit compares the leases that the store knows with those that the database
// has in its name. It tells holders of those that were taken over, and releases
// those that a fault left behind.
func (s *Store) audit(ctx context.Context) error {
	s.mu.Lock()
	missing := maps.Clone(s.leases)
	maps.DeleteFunc(s.doubts, func(_ string, d doubt) bool { return time.Since(d.at) > doubtLifetime })
	s.mu.Unlock()
	maps.DeleteFunc(missing, func(_ int64, l *lease) bool { return !l.settled.Load() })

	var litter []Handover
	err := s.db.Query(ctx, Upkeep, s.sql.owned, []any{s.owner}, func(row Row) error {
		var h Handover
		err := row.Scan(&h.ID, &h.Thread, &h.From)
		if delete(missing, h.From); s.lease(h.From) == nil {
			litter = append(litter, h)
		}
		return err
	})
	if err != nil {
		return err
	}
	for token, l := range missing {
		s.mu.Lock()
		lost := s.leases[token] != nil && l.settled.Load()
		if lost {
			delete(s.leases, token)
		}
		s.mu.Unlock()
		if lost && l.holder != nil {
			l.holder.Lost()
		}
	}
	// Side by side, since any of them may have to wait for a lock.
	var releases errgroup.Group
	for i := range litter {
		releases.Go(func() error { return s.hand(ctx, &litter[i]) })
	}
	return releases.Wait()
}

// deliverMail tells holders of the messages that other processes have posted.
func (s *Store) deliverMail(ctx context.Context) error {
	if !s.holding(0) {
		return nil
	}
	return s.db.Query(ctx, Upkeep, s.sql.mail, []any{s.owner}, func(row Row) error {
		var token, posted int64
		if err := row.Scan(&token, &posted); err != nil {
			return err
		}
		if l := s.lease(token); l != nil && l.holder != nil && posted > l.told {
			l.told = posted
			l.holder.Mail()
		}
		return nil
	})
}

// Heard tells the store that another process may have done something that its
// watchers or holders should know of.
func Heard(s *Store) {
	s.bell.Ring()
	bell.Nudge(s.news)
}

// Poll calls [Heard] whenever count gives a new value, until ctx ends. It rests
// while the store has neither watcher nor lease.
func Poll(ctx context.Context, s *Store, count func(context.Context) (int64, error)) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := int64(-1); wait(ctx, nil, timer.C); {
		if n, err := count(ctx); err != nil {
			Sleep(ctx, retryInterval)
		} else if n != last {
			last = n
			Heard(s)
		}
		s.mu.Lock()
		watched := s.watchers > 0
		s.mu.Unlock()
		switch {
		case watched:
			timer.Reset(watchInterval)
		case s.holding(0):
			timer.Reset(mailInterval)
		case wait(ctx, s.demand, nil):
			timer.Reset(watchInterval)
		}
	}
}
