package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
)

// A Wait is one of the things that [First] waits for.
type Wait struct {
	request *engine.Request
	err     error
}

// Asking is [Ask] for [First]. If it wins, the answer is put in *into.
func Asking[T Answer[T]](into *T, key, message string, opts ...AskOption) Wait {
	return receiving(into, journal.Wait{Kind: journal.Question, Key: key, Message: message}, opts)
}

// Awaiting is [Await] for [First]. If it wins, the signal is put in *into.
func Awaiting[T Answer[T]](into *T, key string, opts ...AskOption) Wait {
	return receiving(into, journal.Wait{Kind: journal.Await, Key: key}, opts)
}

// Sleeping is [Sleep] for [First].
func Sleeping(key string, d time.Duration) Wait {
	return Wait{request: &engine.Request{Wait: journal.Wait{Kind: journal.Sleep, Key: key}, Within: &d}}
}

// SleepingUntil is [SleepUntil] for [First].
func SleepingUntil(key string, t time.Time) Wait {
	return Wait{request: &engine.Request{Wait: journal.Wait{Kind: journal.Sleep, Key: key}, Until: &t}}
}

var errNoRun = errors.New("this context is not a node's; in a unit test, make one with package graphtest")

// First returns the key of the wait that ends first, and fills in that one's value.
// Until one has ended, it suspends the node as [Ask] does.
//
// What counts is when an answer or a signal was saved, or a time came, and not when
// the node next runs. The other waits are withdrawn at that moment: a later answer is
// [ErrNotAsked], and a signal stays queued. If the first to end is a wait whose [Within]
// has passed, First returns its key and [ErrExpired].
//
// No waits, or two with one key, are [ErrInvalidInput].
func First(ctx context.Context, waits ...Wait) (key string, err error) {
	requests, err := requestsOf(waits)
	if err != nil {
		return "", err
	}
	a := engine.Current(ctx)
	if a == nil {
		return "", fmt.Errorf("%w: %w", engine.Waiting(requests), errNoRun)
	}
	first, err := a.Wait(requests...)
	if first < 0 {
		return "", err
	}
	return requests[first].Key, err
}

func requestsOf(waits []Wait) ([]engine.Request, error) {
	if len(waits) == 0 {
		return nil, Fatal(fmt.Errorf("%w: First was given nothing to wait for", ErrInvalidInput))
	}
	requests, seen := make([]engine.Request, len(waits)), map[string]bool{}
	for i, w := range waits {
		switch {
		case w.err != nil:
			return nil, w.err
		case w.request == nil:
			return nil, Fatal(fmt.Errorf("%w: wait %d of First is zero; make it with Asking, Awaiting or Sleeping", ErrInvalidInput, i+1))
		case seen[w.request.Key]:
			return nil, Fatal(fmt.Errorf("%w: First has two waits with the key %.60q, so its result could not tell them apart", ErrInvalidInput, w.request.Key))
		}
		requests[i], seen[w.request.Key] = *w.request, true
	}
	return requests, nil
}
