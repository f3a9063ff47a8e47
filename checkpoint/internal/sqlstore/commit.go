package sqlstore

import (
	"hash/maphash"
	"math/rand/v2"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/fair"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A Commit is a [checkpoint.Commit] in a database's terms.
type Commit struct {
	// ID is zero for a thread to create. The backend then sets it.
	ID            int64
	Thread, Graph string
	Token         int64
	// Share, the [fair.Key], is for a thread to create. So are Queue and Priority, on a backend that workers run on.
	Share, Priority int64
	Queue           string
	// Mark is saved with each record and chunk. It tells this commit from any other,
	// even after the records have been rewritten.
	Mark int64
	// Records is empty in a commit of chunks alone, which only checks the head, and sets nothing after Streams.
	Records []checkpoint.Record
	Chunks  []checkpoint.Chunk
	// Expires is [contract.Never] if the commit gives no expiry.
	Expires int64
	// Streams says that the thread publishes, so its followers are worth telling at once.
	Streams bool
	Filing
	Updated int64
	// Summary is the JSON of what no query looks into.
	Summary string
	// Fields is the JSON of the index, or empty to leave it and Terms alone.
	Fields string
	Terms  []int64
	Taken  int64
	// Barrier is set whenever Release is.
	Barrier, Release bool
	// Step says that only the records, Updated and Summary are new, so no index changes.
	Step bool

	// The backend sets Done if it applied the commit, and Mail if that left a message in the inbox.
	Done, Mail bool
}

// A Filing is the part of a summary that decides a thread's places in the indexes.
type Filing struct {
	Status    checkpoint.Status
	Questions int64
	// Period is the [search.Period] of the last record.
	Period int64
	// Wake counts only if Sleeps is set.
	Wake   int64
	Sleeps bool
	// Ready says that work is due, whatever the inbox and the time.
	Ready bool
}

var markSeed = maphash.MakeSeed()

// NewToken returns a positive number that no other owner or lease has.
func NewToken() int64 { return rand.Int64()>>1 + 1 }

// NewCommit translates c, which has been checked, for the lease that has token.
func NewCommit(c *checkpoint.Commit, thread string, token int64) *Commit {
	if len(c.Records) == 0 {
		mark := token ^ int64(maphash.Bytes(markSeed, c.Chunks[len(c.Chunks)-1].Data))
		return &Commit{Thread: thread, Token: token, Mark: mark, Chunks: c.Chunks, Expires: contract.Never}
	}
	s := &c.Summary
	updated := search.Micros(s.UpdatedAt)
	w := &Commit{
		Thread: thread, Token: token, Records: c.Records, Chunks: c.Chunks, Expires: contract.Never,
		Mark: token ^ int64(maphash.Bytes(markSeed, c.Records[len(c.Records)-1].Data)),
		Filing: Filing{
			Status: s.Status, Questions: int64(s.Questions), Period: search.Period(updated),
			Wake: search.Micros(s.WakeAt), Sleeps: !s.WakeAt.IsZero(), Ready: contract.Ready(s),
		},
		Updated: updated, Summary: encodeSummary(s),
		Taken: max(c.Taken, 0), Barrier: c.Barrier || c.Release, Release: c.Release,
	}
	if !c.Expires.IsZero() {
		w.Expires = search.Micros(c.Expires)
	}
	if c.Index != nil {
		w.Fields, w.Terms = encodeIndex(c.Index, s.Tenant)
	}
	return w
}

// FirstCommit is [NewCommit] for a thread to create.
func FirstCommit(c *checkpoint.Commit, thread, graph string, token int64) *Commit {
	w, share := NewCommit(c, thread, token), c.Summary.Share
	w.Graph, w.Share, w.Priority = graph, int64(fair.KeyOf(share)), int64(share.Priority)
	if c.Index == nil && share.Tenant != "" {
		w.Fields, w.Terms = encodeIndex(nil, share.Tenant)
	}
	return w
}

// After returns the sequence number of the log's last record before the commit.
func (c *Commit) After() int64 { return c.Last() - int64(len(c.Records)) }

// Last returns the sequence number of the log's last record once the commit is applied.
func (c *Commit) Last() int64 {
	if len(c.Records) == 0 {
		return c.Chunks[0].Seq
	}
	return c.Records[len(c.Records)-1].Seq
}

// Size returns roughly how many bytes the commit writes.
func (c *Commit) Size() int { return Size(c.Records) + ChunkSize(c.Chunks) + len(c.Fields) }

// Rings reports whether watchers must hear of the commit.
func (c *Commit) Rings() bool { return c.Done && c.Release && (c.Ready || c.Sleeps) }

// Size returns how many bytes records hold.
func Size(records []checkpoint.Record) int {
	n := 0
	for i := range records {
		n += len(records[i].Data)
	}
	return n
}

// ChunkSize returns how many bytes chunks hold.
func ChunkSize(chunks []checkpoint.Chunk) int {
	n := 0
	for i := range chunks {
		n += len(chunks[i].Data)
	}
	return n
}

// FirstStamp returns the stamp of a new thread. It is random, so that a message
// meant for a deleted thread of the same name is stale.
func (c *Commit) FirstStamp() int64 { return c.Token >> 16 }
