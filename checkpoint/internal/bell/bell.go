// Package bell tells the callers of a store's Watch that something has changed.
package bell

import (
	"context"
	"slices"
	"sync"

	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// A Bell is heard by any number of watchers. Its zero value is ready to use.
type Bell struct {
	mu     sync.Mutex
	ears   []chan struct{}
	closed bool
}

// Watch calls changed after each ring, merging those that come meanwhile. It
// also calls it at once, which covers any ring that came before it listened.
func (b *Bell) Watch(ctx context.Context, changed func()) error {
	ear := make(chan struct{}, 1)
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return contract.ErrClosed
	}
	b.ears = append(b.ears, ear)
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.ears = slices.DeleteFunc(b.ears, func(e chan struct{}) bool { return e == ear })
	}()

	for ctx.Err() == nil {
		changed()
		select {
		case <-ctx.Done():
		case _, open := <-ear:
			if !open {
				return contract.ErrClosed
			}
		}
	}
	return ctx.Err()
}

// Ring wakes every watcher, and waits for none.
func (b *Bell) Ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, ear := range b.ears {
		Nudge(ear)
	}
}

// Close ends every Watch.
func (b *Bell) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, ear := range b.ears {
		close(ear)
	}
	b.ears, b.closed = nil, true
}

// Nudge leaves a token in c, whose capacity is one, unless there is one already.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
