package checkpoint

import (
	"context"
)

// A Streamer is a [Store] that also keeps what nodes publish, and lets any process follow a thread.
//
// A thread's stream is its records with chunks between them. Only a Streamer's leases are given
// [Commit.Chunks] and [Commit.Expires], and only a Streamer [Rewrite.Chunks]. No other method reads
// chunks. They go with their thread, with the records that they follow when those are trimmed, and
// by themselves soon after they have expired.
type Streamer interface {
	Store

	// Tail returns what comes next after a place in a thread's stream. It leaves out nothing
	// before the last thing that it returns, but for what is trimmed, and for chunks that have
	// expired by the calling process's clock. It stops at about a megabyte, but returns something
	// if there is anything. It returns [ErrStale] if the thread has not reached record after.Seq.
	Tail(ctx context.Context, thread string, after Place) (Tail, error)

	// Follow is Tail that waits until there is something to return, or ctx ends. It returns
	// [ErrNotFound] if the thread is deleted meanwhile, even if another then takes its id.
	// While it waits it costs no query and no connection of its own.
	Follow(ctx context.Context, thread string, after Place) (Tail, error)
}

// A Place is a point in a thread's stream. Places are ordered by Seq, and then by Chunk.
type Place struct {
	// Seq is that of a record.
	Seq int64
	// Chunk is zero for the record itself, and counts the chunks that follow it from 1.
	Chunk int64
}

// A Chunk holds events that were saved together.
type Chunk struct {
	Place
	Data []byte
}

// A Tail is a stretch of a thread's stream. Each list is in order.
type Tail struct {
	Records []Record
	Chunks  []Chunk
}
