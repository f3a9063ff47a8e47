// Package sqlstore is the part of a store that SQLite and Postgres share:
// reads, the bookkeeping of leases, and recovery from writes whose outcome is
// unknown. Each database supplies a [Backend] that does the writing.
//
// Every open store is an owner, known by a random number, and it is owners that
// live and die. A held thread's row names its owner, and a token that is new
// with each lease and fences every write. So keeping any number of leases alive
// costs the same, and a dead owner's threads are one range of an index.
package sqlstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/takeln/takeln/checkpoint"
)

// A Querier runs queries.
type Querier interface {
	// Query calls each for every row. Arguments are int64, string or []byte.
	Query(ctx context.Context, purpose Purpose, sql string, args []any, each func(Row) error) error
}

// A Purpose tells a [Querier] how to treat a query.
type Purpose int

// The purposes of a query.
const (
	// Lookup reads one thread.
	Lookup Purpose = iota
	// Search walks an index, in its order, and must not be planned otherwise.
	Search
	// Walk is a Search whose text never varies.
	Walk
	// Upkeep looks after leases, and must not wait for other work.
	Upkeep
)

// A Row scans its columns into *int64, *bool, *string and *[]byte. Only the last takes NULL.
type Row interface {
	Scan(dest ...any) error
}

// A Backend is a database. It makes each write whole or not at all, and tells
// other processes of those that a watcher must hear about. A write that gives
// or keeps a lease leaves the owner alive.
type Backend interface {
	Querier

	// Commit applies c, unless the thread to create exists or the thread to
	// change has another token, another last record or unread messages that bar it.
	Commit(ctx context.Context, c *Commit) error
	// Hand moves a lease, unless it is not where h says.
	Hand(ctx context.Context, h *Handover) error
	// Post does as [checkpoint.Store] says, and returns the token of the thread's lease.
	Post(ctx context.Context, thread string, stamp int64, key string, data []byte) (token int64, err error)
	// Rewrite does as [checkpoint.Store] says.
	Rewrite(ctx context.Context, thread string, r *checkpoint.Rewrite) error
	// RewriteChunks is Rewrite for one that has chunks.
	RewriteChunks(ctx context.Context, thread string, chunks []checkpoint.Chunk) error
	// Delete removes a thread if its lease has the token.
	Delete(ctx context.Context, id, token int64) (deleted bool, err error)
	// Gather gives threads that have not changed to [Gathered]. It may leave any alone.
	Gather(ctx context.Context, strays []Stray) error

	// SaveGate does as [checkpoint.Gatekeeper] says, unless the gate has another version.
	SaveGate(ctx context.Context, g *checkpoint.Gate, tickets []checkpoint.Ticket) (saved bool, err error)

	// Look answers looks as of one moment. It fills no more tails once they hold budget bytes.
	Look(ctx context.Context, looks []*Look, budget int) error
	// Changed reports whether anything may have been written since it was last called.
	Changed(ctx context.Context) (bool, error)
	// Expire removes a bounded number of the chunks that have expired by now.
	Expire(ctx context.Context, now int64) (removed bool, err error)

	// Renew shows that the owner is alive.
	Renew(ctx context.Context) error
	// Listen calls [Heard] and [Wake] for other processes' news until ctx ends.
	Listen(ctx context.Context, s *Store)
	// Close frees the owner's threads and the backend's resources.
	Close() error
}

// A Taker is a [Backend] for which reading a thread before taking it costs too much.
type Taker interface {
	// Take is Hand from nobody, for a thread known only by name. It sets h.ID too.
	// It may leave any thread alone.
	Take(ctx context.Context, h *Handover) error
}

// A Handover gives a thread's lease from one token to another. Zero stands for nobody.
type Handover struct {
	ID       int64
	Thread   string
	From, To int64

	// The backend sets the rest if it made the change.
	Done bool
	Seq  int64
	// Pending says that the thread has work to do or a time to wake.
	Pending bool
}

// Rings reports whether watchers must hear of the handover.
func (h *Handover) Rings() bool { return h.Done && h.To == 0 && h.Pending }

// A Dialect is how a database spells what the shared queries need.
type Dialect struct {
	// Prefix goes before the name of each table.
	Prefix string
	// Param goes before the number of a parameter.
	Param string
	// Alive returns the condition that an owner other than zero lives.
	Alive func(owner string) string
	// Each returns a join to t, the threads that "SELECT … FROM threads t" and
	// rest give. That query may use the columns of the tables to its left.
	Each func(rest string) string
	// Between returns the condition that row l, of the log or the chunks, is in a thread and within two sequence numbers.
	Between func(thread, first, last string) string
	// Lacks returns the condition that the JSON object t.fields has no such key.
	Lacks func(key string) string
	// Texts returns a table whose column value has the elements of a JSON array of strings.
	Texts func(array string) string
	// Share is the key of thread t's share, as its index has it.
	Share string
	// AnyShare, if not empty, is a quick query that gives a row if any thread has a key other than zero.
	AnyShare string
	// Now is the database's time in microseconds, or 0 if all its users have one clock.
	Now string
	// Unlocked, if not empty, is the condition that thread t can be written without waiting for another transaction.
	Unlocked string
	// Seq is the sequence number of log row l, and Key orders one thread's rows by the log's index.
	Seq, Key string
	// MaxSeq is the greatest sequence number that Between takes.
	MaxSeq int64
}

// numbered spells the parameters of a constant text, which numbers them with "#". No schema's name holds that.
func (d *Dialect) numbered(sql string) string { return strings.ReplaceAll(sql, "#", d.Param) }

// Unavailable marks err as a fault that may pass.
func Unavailable(err error) error { return fmt.Errorf("%w: %w", checkpoint.ErrUnavailable, err) }

// CheckFormat refuses a store whose format cannot be migrated to the current one.
func CheckFormat(found, current int64) error {
	switch {
	case found < 1:
		return fmt.Errorf("the store is damaged: it claims to have format %d", found)
	case found > current:
		return fmt.Errorf("the store has format %d, and this version of takeln knows formats up to %d; upgrade takeln", found, current)
	}
	return nil
}
