package contract

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/takeln/takeln/checkpoint"
)

const (
	// TailBytes is the size at which a tail takes nothing more.
	TailBytes = 1 << 20
	// Never is the expiry, in microseconds, of a chunk that has been given none.
	Never int64 = math.MaxInt64
)

// Compare orders places in a stream, earliest first.
func Compare(p, q checkpoint.Place) int {
	return cmp.Or(cmp.Compare(p.Seq, q.Seq), cmp.Compare(p.Chunk, q.Chunk))
}

// Empty reports whether t holds nothing.
func Empty(t checkpoint.Tail) bool { return len(t.Records) == 0 && len(t.Chunks) == 0 }

// After returns the sequence number that the log must end with for c, which has been checked, to continue it.
func After(c *checkpoint.Commit) int64 {
	if len(c.Records) == 0 {
		return c.Chunks[0].Seq
	}
	return c.Records[0].Seq - 1
}

// chunksAlone checks a commit that has chunks and no records.
func chunksAlone(c *checkpoint.Commit) error {
	if c.Summary.Status != "" || c.Index != nil || c.Taken > 0 || c.Barrier || c.Release || !c.Expires.IsZero() {
		return errors.New("a commit with no records can hold only chunks")
	}
	return ordered(c)
}

// ordered checks that c's chunks are in order, and that each follows a record that it may.
func ordered(c *checkpoint.Commit) error {
	first := After(c)
	previous := checkpoint.Place{Seq: first}
	for _, chunk := range c.Chunks {
		if chunk.Chunk < 1 || chunk.Seq > first+int64(len(c.Records)) || Compare(chunk.Place, previous) <= 0 {
			return fmt.Errorf("chunk %d of record %d is out of place in its commit", chunk.Chunk, chunk.Seq)
		}
		previous = chunk.Place
	}
	return nil
}
