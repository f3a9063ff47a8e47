package worker

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/drive"
	"github.com/takeln/takeln/runtime"
)

// Where a thread is queued unless it was created with [WithQueue] or [WithPriority].
const (
	DefaultQueue    = "takeln"
	DefaultPriority = 2
)

// InTx makes a call take effect if and only if tx commits. It is for starting,
// answering or signalling a thread of a graph on the Postgres store, and implies
// [runtime.Detach]. tx is a transaction on the store's database.
//
// A refusal, such as [runtime.ErrThreadExists], leaves tx usable. A thread that
// was answered or signalled takes no step until tx ends.
func InTx(tx pgx.Tx) runtime.Option {
	return func(s *drive.Settings) {
		r := routedOf(s.Store)
		switch store, ok := r.Store.(*postgres.Store); {
		case tx == nil:
			refuse(s, errors.New("InTx: the transaction is nil"))
		case !ok:
			refuse(s, errors.New("InTx: the graph is not on a *postgres.Store, or is in a transaction already"))
		default:
			r.Store = store.InTx(tx)
			s.Store, s.Detach = r, true
		}
	}
}

// WithQueue names the queue of the threads that a call, or a graph, creates. It
// holds for all their wake-ups, whoever causes them. A name is up to 64 lower-case
// letters and digits, in words joined by _ or -. Only workers heed it.
func WithQueue(name string) runtime.Option {
	return withRoute(checkQueue(name), func(r *postgres.Route) { r.Queue = name })
}

// WithPriority is like [WithQueue] for a thread's place in its queue: from 1,
// which goes first, to 4. A thread waits while any with a lower number does.
func WithPriority(priority int) runtime.Option {
	var err error
	if priority < 1 || priority > 4 {
		err = fmt.Errorf("priority %d is not from 1 to 4", priority)
	}
	return withRoute(err, func(r *postgres.Route) { r.Priority = priority })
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

func withRoute(err error, set func(*postgres.Route)) runtime.Option {
	return func(s *drive.Settings) {
		if err != nil {
			refuse(s, err)
		} else if s.Store != checkpoint.Discard { // which the runtime must still recognise
			r := routedOf(s.Store)
			set(&r.route)
			s.Store = r
		}
	}
}

func refuse(s *drive.Settings, err error) {
	s.Err = errors.Join(s.Err, fmt.Errorf("%w: %w", runtime.ErrInvalidInput, err))
}

// A routed store gives its route to the threads that it creates.
type routed struct {
	checkpoint.Store
	route postgres.Route
}

func routedOf(store checkpoint.Store) routed {
	if r, ok := store.(routed); ok {
		return r
	}
	return routed{Store: store}
}

func (r routed) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	return r.Store.Create(r.route.Attach(ctx), thread, graph, first, h)
}
