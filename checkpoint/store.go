package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"
)

// Errors that a [Store] reports, perhaps wrapped.
var (
	// ErrNotFound means that the store has no such thread.
	ErrNotFound = errors.New("no such thread")
	// ErrExists means that the thread to create is already there.
	ErrExists = errors.New("thread exists")
	// ErrHeld means that the thread has a living holder.
	ErrHeld = errors.New("thread is held")
	// ErrLeaseLost means that the lease was released or taken over.
	ErrLeaseLost = errors.New("lease lost")
	// ErrMail means that a barrier commit found messages that it had not taken.
	ErrMail = errors.New("thread has unread messages")
	// ErrStale means that the thread has changed since the caller read it.
	ErrStale = errors.New("thread changed since it was read")
	// ErrUnavailable marks a fault that may pass, such as a lost connection, a
	// lock or a full disk. The call may or may not have taken effect.
	ErrUnavailable = errors.New("store unavailable")
)

// Latest asks [Store.Load] for a thread's newest records.
const Latest int64 = math.MaxInt64

// A Store keeps threads. Each has a [Head], a log of opaque records that only
// its one holder appends to, and an inbox that anybody may post to.
//
// Methods are safe for concurrent use. A write that returns nil is as durable
// as the store can make it, and so is whatever makes it refuse a write. A store
// keeps no slice or map that it is given, and callers do not change the bytes
// that it returns. Times come back in UTC.
// A method that is given a thread id applies [CheckThreadID], and returns
// [ErrNotFound] if it needs a thread that is not there.
//
// A store may also be a [Queuer], a [Streamer], a [Gatekeeper] and a [Sharer], and its leases may be [Peeker]s.
type Store interface {
	// Create adds a thread with its first commit, and gives h the lease unless
	// the commit releases it, in which case the lease is nil. It returns
	// [ErrExists] if the id is taken. After [ErrUnavailable] the caller may
	// repeat the call, which is not refused on account of the first.
	Create(ctx context.Context, thread, graph string, first Commit, h Holder) (Lease, error)

	// Acquire gives h the thread's lease, taking it from a dead holder if need
	// be. It returns [ErrHeld], without waiting, if the holder is alive.
	Acquire(ctx context.Context, thread string, h Holder) (Lease, error)

	// Head returns a thread's head.
	Head(ctx context.Context, thread string) (Head, error)

	// Load returns, as of one moment, a thread's head, its inbox, and its
	// records from the last snapshot at or before upTo through upTo. With an upTo
	// of zero it returns no records, and its cost does not grow with the log.
	Load(ctx context.Context, thread string, upTo int64) (Thread, error)

	// Read returns at most limit records in order, beginning at from. Its cost
	// does not grow with the rest of the log.
	Read(ctx context.Context, thread string, from int64, limit int) ([]Record, error)

	// Post adds a message to the inbox and tells the holder, if there is one.
	// It returns [ErrStale] if the head's Stamp is not stamp, or if the inbox
	// holds a message with the same key.
	Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error

	// Rewrite replaces records with others that mean the same. It needs no lease.
	Rewrite(ctx context.Context, thread string, r Rewrite) error

	// List returns one page of the threads that match q, last created first.
	List(ctx context.Context, q Query) (Page, error)

	// Due finds the threads of the given graphs that nobody holds and that were
	// left [Running] or [Queued] or, whatever their status, have messages or a
	// WakeAt not after now. Their heads are as Head would return them. Its cost
	// does not grow with the number of other threads. It may pass over a thread
	// that an open transaction has written to.
	Due(ctx context.Context, graphs []string, now time.Time, limit int) (Agenda, error)

	// Watch calls changed soon after any process posts a message, or lets go
	// of a thread that is due or has a WakeAt. It blocks until ctx ends, and
	// returns its error.
	// Calls are hints: they may be merged, spurious or, after a fault, missed.
	Watch(ctx context.Context, changed func()) error

	// Durable reports whether what is saved outlives the process.
	Durable() bool
}

// A Holder hears about the thread whose lease it has. Its methods may be
// called from any goroutine, even just after the lease has ended. They do not
// block or call the store.
type Holder interface {
	// Mail says that the inbox may have a new message.
	Mail()
	// Lost says that the lease has gone to another holder.
	Lost()
}

// A Lease is the sole right to append to one thread. The store keeps it alive
// until it is released. Its methods are called one at a time, and return
// [ErrLeaseLost], having changed nothing, once another holder has taken over.
type Lease interface {
	// Append applies c whole or not at all. After [ErrUnavailable] the caller
	// repeats the same commit, which succeeds if it had been applied, even if
	// it released the lease and the thread has moved on since.
	Append(ctx context.Context, c Commit) error

	// Inbox returns the messages not yet taken, oldest first.
	Inbox(ctx context.Context) ([]Message, error)

	// Delete removes the thread and ends the lease.
	Delete(ctx context.Context) error

	// Release ends the lease, whatever the inbox holds. If the store cannot
	// be written just now, the thread still becomes free as soon as it can.
	// Releasing a lease that has ended does nothing.
	Release(ctx context.Context)
}

// A Record is one entry in a thread's log.
type Record struct {
	// Seq counts the thread's records from 1, with no gaps.
	Seq int64
	// Snapshot says that the record can be read without those before it.
	Snapshot bool
	Data     []byte
}

// A Message is one entry in a thread's inbox.
type Message struct {
	// ID is positive, and greater than that of any message posted to the thread before.
	ID   int64
	Key  string
	Data []byte
}

// A Commit is one atomic change to a thread by its holder.
type Commit struct {
	// Records continue the log. There is at least one, unless there are Chunks. A
	// commit with none sets no other field, and leaves the head as it is.
	Records []Record
	// Chunks continue the stream, in order. Each follows the log's last record or one of Records.
	Chunks []Chunk
	// Expires, if not zero, is when those of the thread's chunks may go that have no such time yet, Chunks included.
	Expires time.Time
	// Summary replaces the head's.
	Summary Summary
	// Index replaces the head's, unless it is nil. An empty one clears it.
	Index map[string]string
	// Taken, if positive, removes the messages with IDs up to it.
	Taken int64
	// Barrier makes the commit fail with [ErrMail] if it would leave a message in the inbox.
	Barrier bool
	// Release ends the lease. It implies Barrier.
	Release bool
}

// A Summary is what a store knows of a thread's position without reading its log.
type Summary struct {
	// Status is never written as [Abandoned]: a store reports that for a
	// thread that was left [Running] and has no living holder. Only a [Queuer] is
	// given [Queued], in a commit that releases, and [Retrying], in any commit.
	Status Status
	// WakeAt is when the thread becomes due by itself, or zero for never. It may
	// go with any status but [Complete] and [Cancelled]. It is a whole number of
	// microseconds, as is UpdatedAt.
	WakeAt time.Time
	// UpdatedAt is the time of the last record.
	UpdatedAt time.Time
	// Next lists the nodes that are due.
	Next []string
	// Questions counts the open questions.
	Questions int
	// GraphVersion is a hash of the graph's description.
	GraphVersion string
	// StateSchemaVersion is the graph's version=N.
	StateSchemaVersion int
	// Gates names the gates at which a [Queued] thread waits, in a commit that releases it. Such
	// a thread is not due until it has messages, or its WakeAt comes. See [Summons].
	Gates []string
	// Share is the same in all of a thread's commits.
	Share
}

// A Share says when it is a thread's turn, where there is not room for all.
type Share struct {
	// Tenant is like a thread's id, or empty. Threads that have none take one turn between them.
	Tenant string
	// Priority is from 1, which goes first, to 4, or zero if none was chosen.
	Priority int
}

// Rank returns the priority that holds, which is 2 if none was chosen.
func (s Share) Rank() int { return cmp.Or(s.Priority, 2) }

// A Head is a thread's entry in the store's catalogue.
type Head struct {
	Summary
	Thread string
	Graph  string
	// CreatedAt is the UpdatedAt of the first commit.
	CreatedAt time.Time
	// Index holds the state's index fields as text.
	Index map[string]string
	// Seq is that of the last record.
	Seq int64
	// Stamp changes with every commit that takes messages or is a barrier.
	Stamp int64
	// Held says that the thread has a living holder.
	Held bool
}

// A Thread is what [Store.Load] returns.
type Thread struct {
	Head    Head
	Records []Record
	Inbox   []Message
}

// A Rewrite replaces a run of records, to prune a thread or to seal it with a new key.
type Rewrite struct {
	// Records replace those with the same sequence numbers.
	Records []Record
	// Was is the Data of the first record to replace. If the log no longer
	// holds just that, the rewrite fails with [ErrStale].
	Was []byte
	// Trim removes everything before the first record, which is a snapshot.
	Trim bool
	// Chunks give new Data to those with the same places that are still there. A rewrite with any sets no other field.
	Chunks []Chunk
}

// A Query picks threads. Its zero value matches all of them.
type Query struct {
	Graph string
	// Tenant, if not empty, matches only that tenant's threads. Only a [Sharer] is given one.
	Tenant string
	// Statuses matches a thread that [Store.Head] would report with any of them.
	Statuses []Status
	// Asking matches only threads that have open questions.
	Asking bool
	// UpdatedBefore and UpdatedAfter bound the time of a thread's last record.
	UpdatedBefore, UpdatedAfter time.Time
	// CreatedBefore matches only threads that are older.
	CreatedBefore time.Time
	// Index matches threads whose index fields have all these values.
	Index map[string]string
	// Unindexed, if not empty, matches only threads that have no index field of that
	// name. It only saves time, so a store may ignore it.
	Unindexed string
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is the size of the page: 100 if zero, and at most 1,000.
	Limit int
}

// A Page is a part of the threads that match a [Query].
type Page struct {
	Heads []Head
	// Next is the cursor of the following page, or empty after the last.
	Next string
}

// An Agenda is what [Store.Due] returns.
type Agenda struct {
	// Due holds at most limit threads, those that have waited longest first: since
	// WakeAt if only that makes them due, or else since their last record.
	Due []Head
	// NextWake is the earliest WakeAt of the graphs' threads that nobody holds
	// and that are not yet due, or zero if there is none.
	NextWake time.Time
}
