package engine

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// A cursor is a point between two events of a thread's stream.
type cursor struct {
	lineage uint32
	// place is that of a record or a chunk, and events how many of its events lie before the point, or zero for all.
	place  checkpoint.Place
	events int64
}

// resultCursor returns the point after all that a result of t has: its last checkpoint, or the last rest since.
func resultCursor(t *journal.Thread) cursor {
	seq := t.Root.Scope.Checkpoint
	if t.LastRest <= t.Seq {
		seq = max(seq, t.LastRest)
	}
	return cursor{lineage: t.Lineage(), place: checkpoint.Place{Seq: seq}}
}

// String has a checksum, so that a cursor that was cut or mistyped is not taken for another.
func (c cursor) String() string {
	b := binary.LittleEndian.AppendUint32(make([]byte, 0, 40), c.lineage)
	for _, n := range [...]int64{c.place.Seq, c.place.Chunk, c.events} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint16(b, uint16(crc32.ChecksumIEEE(b))))
}

func parseCursor(text string) (c cursor, err error) {
	const longest = 64
	b, _ := base64.RawURLEncoding.DecodeString(text[:min(len(text), longest)]) // the comparison below finds any fault
	if len(b) >= 4 {
		c.lineage, b = binary.LittleEndian.Uint32(b), b[4:]
	}
	for _, n := range [...]*int64{&c.place.Seq, &c.place.Chunk, &c.events} {
		v, size := binary.Uvarint(b)
		*n, b = int64(min(v, math.MaxInt64)), b[max(size, 0):]
	}
	if c.place.Seq == 0 || c.String() != text {
		return c, fmt.Errorf("%w: %.70q is no cursor; pass that of an event or a result, or none", thread.ErrInvalidInput, text)
	}
	return c, nil
}
