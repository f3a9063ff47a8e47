package engine

import (
	"context"
	"sync"
	"time"
)

// timeoutGrace is how long an attempt may overstay its timeout before it is left behind.
const timeoutGrace = time.Second

// A timeLimit is an attempt's timeout. Its clock can be stopped, which that of a context cannot. It needs no lock.
type timeLimit struct {
	cancel context.CancelCauseFunc
	// overstayed is closed once the grace has passed too.
	overstayed chan struct{}

	mu    sync.Mutex
	timer *time.Timer
	ends  time.Time
	// stopped is when the clock was, or zero while it runs. over says that it no longer matters.
	stopped time.Time
	over    bool
}

// withTimeLimit returns a context that ends when the limit is used up. The caller defers end.
func withTimeLimit(parent context.Context, d time.Duration) (context.Context, *timeLimit) {
	ctx, cancel := context.WithCancelCause(parent)
	l := &timeLimit{cancel: cancel, overstayed: make(chan struct{}), ends: time.Now().Add(d)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(d, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.over {
			l.over, l.timer = true, time.AfterFunc(timeoutGrace, func() { close(l.overstayed) })
			cancel(errTimeout)
		}
	})
	return withDeadlineOf(ctx, func() (time.Time, bool) { return l.before(parent.Deadline()) }), l
}

// before returns the sooner of the limit's deadline and another.
func (l *timeLimit) before(other time.Time, timed bool) (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.ends
	if !l.stopped.IsZero() {
		own = own.Add(time.Since(l.stopped))
	}
	if timed && other.Before(own) {
		return other, true
	}
	return own, true
}

// passed does not wait for the timer, since that of a call may fire first.
func (l *timeLimit) passed() bool {
	deadline, _ := l.before(time.Time{}, false)
	return !time.Now().Before(deadline)
}

// hold stops the clock, or lets it run on.
func (l *timeLimit) hold(still bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.over, still != l.stopped.IsZero():
	case !still:
		l.ends, l.stopped = l.ends.Add(time.Since(l.stopped)), time.Time{}
		l.timer.Reset(time.Until(l.ends))
	case l.timer.Stop():
		l.stopped = time.Now()
	}
}

func (l *timeLimit) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over = true
	l.timer.Stop()
	l.cancel(nil)
}

// A timed context shows a deadline for which it has no timer. It is cancelled instead, and
// if the cause of that is a node's timeout, it and those derived from it say that the deadline has passed.
type timed struct {
	context.Context
	deadline func() (time.Time, bool)
	// done is its own, or else derived contexts would take their error from the one inside.
	done  chan struct{}
	ended sync.Once
}

func withDeadlineOf(ctx context.Context, deadline func() (time.Time, bool)) context.Context {
	c := &timed{Context: ctx, deadline: deadline, done: make(chan struct{})}
	if c.Err() == nil {
		context.AfterFunc(ctx, func() { _ = c.Err() })
	}
	return c
}

func (c *timed) Deadline() (time.Time, bool) { return c.deadline() }

func (c *timed) Done() <-chan struct{} {
	_ = c.Err() // which closes it, if it is time
	return c.done
}

// AfterFunc spares each derived context a goroutine.
func (c *timed) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.Context, f) }

func (c *timed) Err() error {
	err := c.Context.Err()
	if err == nil {
		return nil
	}
	c.ended.Do(func() { close(c.done) })
	if context.Cause(c.Context) == errTimeout { //nolint:errorlint // an error that wraps it is a caller's own cause
		return context.DeadlineExceeded
	}
	return err
}
