package thread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/ledger"
)

// Reseal puts every record of every thread under the current key, and returns how many
// threads it changed. It calls then, unless that is nil, for each thread that it has done.
func (s Store) Reseal(ctx context.Context, then func(*checkpoint.Head) error) (threads int, err error) {
	if s.Keys == nil {
		return 0, fmt.Errorf("%w: resealing needs a key", ErrInvalidInput)
	}
	var count atomic.Int64
	err = s.Tend(ctx, checkpoint.Query{}, func(head *checkpoint.Head) error {
		if head.Graph == ledger.Graph { // it holds no user's state, and no graph's Reseal would move it to the next key
			return nil
		}
		changed, err := s.reseal(ctx, head.Thread)
		if changed {
			count.Add(1)
		}
		if err == nil && then != nil {
			err = then(head)
		}
		return err
	})
	return int(count.Load()), err
}

func (s Store) reseal(ctx context.Context, id string) (changed bool, err error) {
	v, err := s.Load(ctx, id)
	if err != nil {
		return false, err
	}
	last, framer := v.Seq, journal.NewFramer(id, s.Keys)
	if !v.Sealed || len(v.Arrived) > 0 {
		// Under the lease, so that nobody without a key appends after a sealed record.
		changed, err = true, s.Holding(ctx, id, true, func(h *Hold) error {
			h.reindex = true // any change will do, as long as a record is written
			err := h.Release()
			last = h.Thread.Seq
			return err
		})
		if err != nil {
			return false, err
		}
	}
	if v.Retention > 0 || v.Head.Held { // before the records, after which chunks in the clear are refused
		rewritten, err := s.resealChunks(ctx, &framer, id, last)
		if changed = changed || rewritten; err != nil {
			return changed, err
		}
	}
	// Newest first, as a record in the clear is refused after a sealed one.
	for last > 0 {
		from := max(1, last-pageSize+1)
		page, err := s.read(ctx, id, from, int(last-from+1))
		if err != nil {
			return changed, err
		}
		page = slices.DeleteFunc(slices.Clone(page), func(r checkpoint.Record) bool { return r.Seq > last })
		if len(page) == 0 {
			break
		}
		rewritten, err := s.resealPage(ctx, &framer, id, page)
		if errors.Is(err, checkpoint.ErrStale) {
			continue // it was pruned meanwhile
		} else if err != nil {
			return changed, err
		}
		changed, last = changed || rewritten, page[0].Seq-1
	}
	return changed, nil
}

func (s Store) resealChunks(ctx context.Context, f *journal.Framer, id string, last int64) (changed bool, err error) {
	streamer, ok := s.Backend.(checkpoint.Streamer)
	for after := (checkpoint.Place{}); ok && after.Seq <= last; {
		tail, err := fetch(ctx, func() (checkpoint.Tail, error) { return streamer.Tail(ctx, id, after) })
		if err != nil {
			return changed, s.readError(id, err)
		}
		if ok = len(tail.Records)+len(tail.Chunks) > 0; len(tail.Records) > 0 {
			after = checkpoint.Place{Seq: tail.Records[len(tail.Records)-1].Seq}
		}
		var r checkpoint.Rewrite
		for _, chunk := range tail.Chunks {
			if chunk.Seq >= after.Seq {
				after = chunk.Place
			}
			if chunk.Data, err = f.Reseal(chunk.Data, -chunk.Seq); err != nil {
				return changed, unreadable(err)
			}
			if chunk.Data != nil {
				r.Chunks = append(r.Chunks, chunk)
			}
		}
		if len(r.Chunks) > 0 {
			if err := s.rewrite(ctx, id, r); err != nil {
				return changed, err
			}
			changed = true
		}
	}
	return changed, nil
}

func (s Store) resealPage(ctx context.Context, f *journal.Framer, id string, page []checkpoint.Record) (changed bool, err error) {
	was := page[0].Data
	for i, r := range page {
		frame, err := f.Reseal(r.Data, r.Seq)
		if err != nil {
			return false, unreadable(err)
		}
		if frame != nil {
			page[i].Data, changed = frame, true
		}
	}
	if !changed {
		return false, nil
	}
	return true, s.rewrite(ctx, id, checkpoint.Rewrite{Records: page, Was: was})
}
