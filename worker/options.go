package worker

import (
	"context"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/runtime"
)

// Where a thread is queued unless it was created with [WithQueue] or [WithPriority].
const (
	DefaultQueue    = "takeln"
	DefaultPriority = 2
)

// InTx makes a call take effect if and only if tx commits. It is for Run, Send,
// ResumeWithInput, Signal and Cancel of a graph on the Postgres store, and implies
// [runtime.Detach]. tx is a transaction on the store's database.
//
// A refusal, such as [runtime.ErrThreadExists], leaves tx usable. A thread that
// was written to saves no step and no event until tx ends, and its other senders wait.
func InTx(tx pgx.Tx) runtime.Option {
	return func(s *engine.Settings) {
		switch store, ok := s.Store.(*postgres.Store); {
		case tx == nil:
			s.Refuse("InTx: the transaction is nil")
		case !ok:
			s.Refuse("InTx: the graph is not on a *postgres.Store, or is in a transaction already")
		default:
			s.Store, s.Detach = store.InTx(tx), true
		}
	}
}

// WithQueue names the queue of the threads that a call, or a graph, creates. It
// holds for all their wake-ups, whoever causes them. A name is up to 64 lower-case
// letters and digits, in words joined by _ or -. Only workers heed it.
func WithQueue(name string) runtime.Option {
	err := checkQueue(name)
	return func(s *engine.Settings) {
		if err != nil {
			s.Refuse("%w", err)
		}
		s.Give(engine.UseRoute, "WithQueue or WithPriority")
		s.Route = func(ctx context.Context) context.Context { return postgres.InQueue(ctx, name) }
	}
}

// WithPriority is like [WithQueue] for a thread's place in its queue: from 1, which goes
// first, to 4. A thread waits while any with a lower number does. Serve and gates heed it too.
func WithPriority(priority int) runtime.Option {
	return func(s *engine.Settings) {
		if priority < 1 || priority > 4 {
			s.Refuse("priority %d is not from 1 to 4", priority)
		}
		s.Give(engine.UseRoute, "WithQueue or WithPriority")
		s.Share.Priority = priority
	}
}

// queueName is within what River accepts. It is checked when a thread is
// created, because a thread with any other could never be queued.
var queueName = regexp.MustCompile(`^[a-z0-9]+([_-][a-z0-9]+)*$`)

func checkQueue(name string) error {
	if len(name) > 64 || !queueName.MatchString(name) {
		return fmt.Errorf("queue %.70q is not 1 to 64 lower-case letters and digits, in words joined by _ or -", name)
	}
	return nil
}
