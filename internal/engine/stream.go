package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// Stream yields a thread's events after a cursor, and then follows it until ctx ends.
func (g *Graph) Stream(ctx context.Context, id, after string, opts Option) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		op, err := g.operate(ctx, id, "Stream", 0, opts)
		r := op.newReader(yield)
		if err == nil && after == "" {
			err = r.seekTurn()
		} else if err == nil {
			err = r.seekCursor(after)
		}
		for err == nil {
			err = r.readOn()
		}
		if errors.Is(err, journal.ErrOtherLife) {
			err = fmt.Errorf("%w: %q was deleted", thread.ErrNoThread, id)
		}
		if !errors.Is(err, errLoopLeft) && ctx.Err() == nil {
			yield(Event{}, err)
		}
	}
}

var errLoopLeft = errors.New("the reader has left its loop")

// A reader goes through a thread's stream. It replays the records, and has their events told by its narrator.
type reader struct {
	narrator
	op     *operation
	framer journal.Framer
	yield  func(Event, error) bool

	lineage uint32
	// place is that of the last record or chunk that has been read, and from the point at which the reader began.
	place checkpoint.Place
	from  cursor
	// missedIn is the last turn of which the reader was told that it has missed events.
	missedIn int
}

func (op *operation) newReader(yield func(Event, error) bool) *reader {
	return &reader{op: op, framer: journal.NewFramer(op.id, op.store.Keys), yield: yield, narrator: narrator{graph: op.graph}}
}

// seekTurn goes to the start of the current turn. Once that is over, it is the next if its message is there.
func (r *reader) seekTurn() error {
	op := r.op
	v, err := op.store.Glance(op.ctx, op.id)
	if err != nil {
		return err
	}
	r.lineage = v.Lineage()
	if v.Turn > 0 && v.Finished() && !v.Closing && len(v.Pending) > 0 && v.LastRest <= v.Seq {
		return r.seek(checkpoint.Place{Seq: v.Seq, Chunk: math.MaxInt64})
	}
	return r.seek(checkpoint.Place{Seq: v.TurnStart - 1, Chunk: math.MaxInt64})
}

func (r *reader) seekCursor(text string) (err error) {
	op := r.op
	if r.from, err = parseCursor(text); err != nil {
		return err
	}
	head, err := op.store.Head(op.ctx, op.id)
	if err != nil {
		return err
	}
	place := r.from.place
	switch {
	case r.from.events == 0:
	case place.Chunk > 0:
		place.Chunk--
	default:
		place = checkpoint.Place{Seq: place.Seq - 1, Chunk: math.MaxInt64}
	}
	if err := r.seek(place); err != nil {
		return err
	}
	t := r.t
	if t.Root == nil {
		if t, err = op.store.After(op.ctx, op.id, checkpoint.Latest); err != nil {
			return err
		}
	}
	if r.lineage = t.Lineage(); r.lineage != r.from.lineage || r.from.place.Seq > head.Seq {
		return fmt.Errorf("%w: the cursor is not one of thread %q, or of an earlier thread with its id", thread.ErrInvalidInput, op.id)
	}
	return nil
}

// seek has the reader stand at a place. It has no position if that is before the oldest record.
func (r *reader) seek(place checkpoint.Place) error {
	r.place, r.t = place, new(journal.Thread)
	if place.Seq == 0 {
		return nil
	}
	t, err := r.op.store.After(r.op.ctx, r.op.id, place.Seq)
	if err == nil {
		r.t = t
	} else if !errors.Is(err, thread.ErrNoCheckpoint) {
		return err
	}
	return nil
}

// readOn yields the events of the stream's next stretch.
func (r *reader) readOn() error {
	tail, err := r.op.store.Follow(r.op.ctx, r.op.id, r.place)
	for records, chunks := tail.Records, tail.Chunks; err == nil && len(records)+len(chunks) > 0; {
		if len(chunks) > 0 && (len(records) == 0 || chunks[0].Seq < records[0].Seq) {
			err, chunks = r.readChunk(chunks[0]), chunks[1:]
		} else {
			err, records = r.readRecord(records[0]), records[1:]
		}
	}
	return err
}

func (r *reader) readChunk(chunk checkpoint.Chunk) error {
	if r.t.Root == nil || chunk.Seq != r.t.Seq { // its record has been pruned
		r.place = chunk.Place
		return nil
	}
	published, err := r.framer.OpenChunk(r.t, chunk)
	if err != nil {
		return fmt.Errorf("%w: %w", thread.ErrCheckpoint, err)
	}
	err = r.missChunks(chunk.Chunk-1, r.t.Turn)
	r.place = chunk.Place
	for i := 0; i < len(published) && err == nil; i++ {
		p := &published[i]
		e := r.about(EventEmit, p.Source)
		e.Time, e.Name, e.JSON = p.At.Go(), p.Name, slices.Clone(p.JSON)
		err = r.give(&e, i, len(published))
	}
	return err
}

func (r *reader) readRecord(record checkpoint.Record) error {
	skipped := record.Seq != r.place.Seq+1 || r.t.Root == nil && record.Seq > 1
	if skipped {
		r.t = new(journal.Thread)
	}
	turn := r.t.Turn
	if err := r.narrate(&r.framer, record, skipped); err != nil {
		return fmt.Errorf("%w: %w", thread.ErrCheckpoint, err)
	}
	if r.t.Lineage() != r.lineage {
		return journal.ErrOtherLife
	}
	if r.pruned {
		r.from = cursor{} // its events are no longer those that the cursor counted
	}
	err := r.missChunks(r.chunks, turn)
	r.place = checkpoint.Place{Seq: record.Seq}
	for i := 0; i < len(r.events) && err == nil; i++ {
		err = r.give(&r.events[i], i, len(r.events))
	}
	return err
}

// missChunks moves the reader past the nth chunk after its record, and tells it if it has not had them all.
func (r *reader) missChunks(n int64, turn int) error {
	if r.place.Chunk >= n || r.missedIn == turn {
		return nil
	}
	r.place.Chunk, r.missedIn, r.from = n, turn, cursor{}
	e := r.about(EventMissed, nil)
	e.Turn, e.Time = turn, r.t.Time.Go()
	return r.give(&e, 0, 1)
}

// give yields the ith of the n events at the reader's place, unless it lies before the reader's cursor.
func (r *reader) give(e *Event, i, n int) error {
	if r.place == r.from.place && int64(i) < r.from.events {
		return nil
	}
	e.Cursor = cursor{r.lineage, r.place, int64((i + 1) % n)}.String()
	if !r.yield(*e, nil) {
		return errLoopLeft
	}
	return nil
}
