package journal

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/takeln/takeln/checkpoint"
)

// recordCost is what fetching one more record costs, counted as bytes of it.
const recordCost = 64

// SnapshotMayPay reports whether so much has been written since the last
// snapshot that it is worth finding out how large a new one would be.
func (t *Thread) SnapshotMayPay() bool { return t.Tail >= 4*t.SnapshotSize+16<<10 }

// SnapshotPays reports whether replaying the log costs a few times more than
// reading a snapshot of the given size. If not, it notes that size.
func (t *Thread) SnapshotPays(size int) bool {
	if t.Tail < 3*size {
		t.SnapshotSize = size
		return false
	}
	return true
}

// Pass moves t past a record whose entries it has had.
func (t *Thread) Pass(r checkpoint.Record) {
	t.Seq, t.Sealed, t.Sum = r.Seq, r.Data[1]&flagSealed != 0, Sum(r)
	if r.Data[1]&flagSnapshot != 0 {
		t.Tail, t.SnapshotSize = 0, len(r.Data)
	} else {
		t.Tail += len(r.Data) + recordCost
	}
}

// Sum identifies a record's bytes.
func Sum(r checkpoint.Record) uint64 {
	if len(r.Data) < checksumSize {
		return 0
	}
	return uint64(len(r.Data))<<32 | uint64(binary.LittleEndian.Uint32(r.Data[len(r.Data)-checksumSize:]))
}

// A Draft gathers the entries of a thread's next record.
type Draft struct{ entries coder }

// Add encodes e.
func (d *Draft) Add(e Entry) {
	d.entries.format = Format
	d.entries.appendEntry(e)
}

// Len returns the size of what has been added.
func (d *Draft) Len() int { return len(d.entries.buf) }

// Truncate drops all that was added after the draft had the given size.
func (d *Draft) Truncate(size int) { d.entries.buf = d.entries.buf[:size] }

// Lineage ties a record to one life of a thread, whose id may be used again after it is deleted.
func (t *Thread) Lineage() uint32 { return binary.LittleEndian.Uint32(t.Root.Scope.Seed[:]) }

// AppendRecord appends to dst the frame of t's next record, which has t.Time on it.
func (f *Framer) AppendRecord(dst []byte, t *Thread, d *Draft) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(f.begin(dst, Format, 0), uint64(t.Time))
	dst = binary.AppendUvarint(dst, uint64(t.Lineage()))
	return f.end(append(dst, d.entries.buf...), start, t.Seq+1)
}

// AppendSnapshot appends to dst the frame of a snapshot of t, as record seq.
func (f *Framer) AppendSnapshot(dst []byte, t *Thread, seq int64) []byte {
	c := coder{buf: f.begin(dst, Format, flagSnapshot), format: Format}
	number(&c, &t.Time)
	t.code(&c)
	return f.end(c.buf, len(dst), seq)
}

// Fold moves t past its next record, or to any snapshot if t is new. It calls
// visit, unless that is nil, with each entry just before applying it.
func (f *Framer) Fold(t *Thread, r checkpoint.Record, visit func(Entry)) error {
	if t.Seq > 0 && r.Seq != t.Seq+1 {
		return f.Missing(t.Seq + 1)
	}
	if err := f.fold(t, r, visit); err != nil {
		return f.fault(r.Seq, err)
	}
	t.Pass(r)
	return nil
}

// Check reports why the framer cannot open a record.
func (f *Framer) Check(r checkpoint.Record) error {
	if _, _, err := f.open(r.Data, r.Seq); err != nil {
		return f.fault(r.Seq, err)
	}
	return nil
}

// Missing returns the error for a record that is not in the store.
func (f *Framer) Missing(seq int64) error { return f.fault(seq, errors.New("it is missing")) }

// ErrOtherLife means that a thread was deleted, and its id used again.
var ErrOtherLife = errors.New("it belongs to another thread that had the same id")

func (f *Framer) fold(t *Thread, r checkpoint.Record, visit func(Entry)) error {
	flags, c, err := f.open(r.Data, r.Seq)
	if err != nil {
		return err
	}
	if t.Sealed && flags&flagSealed == 0 {
		return errors.New("it is not sealed, though the record before it is")
	}
	at := read[Time](&c)
	switch {
	case flags&flagSnapshot != 0:
		err = t.restore(&c, f.thread, r.Seq, at)
	case t.Seq == 0:
		return errors.New("the snapshot that it builds on is missing")
	case read[uint32](&c) != t.Lineage():
		return ErrOtherLife
	case c.format == 1:
		err = t.replayFormat1(&c, visit)
	default:
		err = t.replay(&c, visit)
	}
	t.Time = at
	return err
}

func (t *Thread) restore(c *coder, id string, seq int64, at Time) error {
	earlier := t.Root
	*t = Thread{ID: id, Time: at, Turn: 1, TurnStart: seq, Witness: t.Witness} // format 1 does not count turns
	t.code(c)
	if err := c.finish(); err != nil {
		return err
	}
	t.relink(nil, t.Root)
	if t.broken != nil || t.Root.Kind != Graph {
		return errMalformed
	}
	if earlier != nil && t.Root.Scope.Seed != earlier.Scope.Seed {
		return ErrOtherLife
	}
	t.Root.Key, t.unmatched = id, nil
	if c.format == 1 {
		t.settleFormat1()
	}
	return t.broken
}

func (t *Thread) replay(c *coder, visit func(Entry)) error {
	for c.thread = t; len(c.buf) > 0; {
		e := c.readEntry()
		if c.err != nil {
			break
		}
		if visit != nil {
			visit(e)
		}
		if err := t.Apply(e); err != nil {
			return err
		}
	}
	return c.err
}

// Message frames e for the inbox of t.
func (f *Framer) Message(t *Thread, e Entry) []byte {
	c := coder{buf: f.begin(nil, Format, 0), format: Format}
	number(&c, new(t.Lineage()))
	c.appendEntry(e)
	return f.end(c.buf, 0, 0)
}

// OpenMessage returns the entry in a message to t, or nil if it was meant for
// an earlier thread with the same id. sealed says that the last saved record is.
func (f *Framer) OpenMessage(t *Thread, sealed bool, m checkpoint.Message) (Entry, error) {
	e, err := f.openMessage(t, sealed, m.Data)
	if err != nil {
		return nil, fmt.Errorf("message %d to thread %q cannot be read: %w", m.ID, f.thread, err)
	}
	return e, nil
}

func (f *Framer) openMessage(t *Thread, sealed bool, frame []byte) (e Entry, err error) {
	flags, c, err := f.open(frame, 0)
	if err != nil {
		return nil, err
	}
	if sealed && flags&flagSealed == 0 {
		return nil, errors.New("it is not sealed, though the thread is")
	}
	lineage := read[uint32](&c)
	c.thread = t
	if c.format == 1 {
		e = c.readUnchanged()
	} else {
		e = c.readEntry()
	}
	if err := c.finish(); err != nil || lineage != t.Lineage() {
		return nil, err
	}
	switch e.(type) {
	case *Replied, *Signalled, *Cancelled, *Sent:
		return e, nil
	default:
		return nil, errMalformed
	}
}
