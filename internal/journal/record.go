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

// A Draft gathers the entries of a thread's next record.
type Draft struct{ entries coder }

// Add encodes e.
func (d *Draft) Add(e Entry) { d.entries.appendEntry(e) }

// Empty reports whether nothing has been added since the last record.
func (d *Draft) Empty() bool { return len(d.entries.buf) == 0 }

// lineage ties a record to one life of a thread, whose id may be used again
// after it is deleted.
func (t *Thread) lineage() uint32 { return binary.LittleEndian.Uint32(t.Root.Seed[:]) }

// AppendRecord appends to dst the frame of t's next record, and empties d.
func (f *Framer) AppendRecord(dst []byte, t *Thread, d *Draft, now Time) []byte {
	start := len(dst)
	t.Seq, t.Time = t.Seq+1, now
	dst = binary.AppendUvarint(f.begin(dst, 0), uint64(now))
	dst = binary.AppendUvarint(dst, uint64(t.lineage()))
	dst = f.end(append(dst, d.entries.buf...), start, t.Seq)
	d.entries.buf = d.entries.buf[:0]
	t.Tail += len(dst) - start + recordCost
	return dst
}

// AppendSnapshot appends to dst the frame of a snapshot of t, as record t.Seq.
func (f *Framer) AppendSnapshot(dst []byte, t *Thread) []byte {
	c := coder{buf: f.begin(dst, flagSnapshot)}
	number(&c, &t.Time)
	t.code(&c)
	return f.end(c.buf, len(dst), t.Seq)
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
	return nil
}

// Missing returns the error for a record that is not in the store.
func (f *Framer) Missing(seq int64) error { return f.fault(seq, errors.New("it is missing")) }

func (f *Framer) fold(t *Thread, r checkpoint.Record, visit func(Entry)) error {
	flags, body, err := f.open(r.Data, r.Seq)
	if err != nil {
		return err
	}
	sealed := flags&flagSealed != 0
	if t.Sealed && !sealed {
		return errors.New("it is not sealed, though the record before it is")
	}
	c := coder{buf: body, reading: true}
	var at Time
	number(&c, &at)
	switch {
	case flags&flagSnapshot != 0:
		err = t.restore(&c, f.thread)
		t.SnapshotSize = len(r.Data)
	case t.Seq == 0:
		return errors.New("the snapshot that it builds on is missing")
	default:
		err = t.replay(&c, visit)
		t.Tail += len(r.Data) + recordCost
	}
	t.Seq, t.Time, t.Sealed = r.Seq, at, sealed
	return err
}

var errOtherLife = errors.New("it belongs to another thread that had the same id")

func (t *Thread) restore(c *coder, id string) error {
	earlier, seed := t.Seq > 0, t.Root.Seed
	*t = Thread{ID: id}
	t.code(c)
	if err := c.finish(); err != nil {
		return err
	}
	if earlier && t.Root.Seed != seed {
		return errOtherLife
	}
	t.link(&t.Root)
	return nil
}

func (t *Thread) replay(c *coder, visit func(Entry)) error {
	var lineage uint32
	if number(c, &lineage); lineage != t.lineage() {
		return errOtherLife
	}
	for len(c.buf) > 0 {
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
	c := coder{buf: f.begin(nil, 0)}
	lineage := t.lineage()
	number(&c, &lineage)
	c.appendEntry(e)
	return f.end(c.buf, 0, 0)
}

// OpenMessage returns the entry in a message to t, or nil if it was meant for
// an earlier thread with the same id.
func (f *Framer) OpenMessage(t *Thread, m checkpoint.Message) (Entry, error) {
	e, err := f.openMessage(t, m.Data)
	if err != nil {
		return nil, fmt.Errorf("message %d to thread %q cannot be read: %w", m.ID, f.thread, err)
	}
	return e, nil
}

func (f *Framer) openMessage(t *Thread, frame []byte) (Entry, error) {
	flags, body, err := f.open(frame, 0)
	if err != nil {
		return nil, err
	}
	if t.Sealed && flags&flagSealed == 0 {
		return nil, errors.New("it is not sealed, though the thread is")
	}
	c := coder{buf: body, reading: true}
	var lineage uint32
	number(&c, &lineage)
	e := c.readEntry()
	if err := c.finish(); err != nil || lineage != t.lineage() {
		return nil, err
	}
	switch e.(type) {
	case *Replied, *Signalled, *Cancelled:
		return e, nil
	default:
		return nil, errMalformed
	}
}
