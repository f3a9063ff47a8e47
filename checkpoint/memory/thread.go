package memory

import (
	"maps"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/fair"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

type thread struct {
	head  checkpoint.Head // as it was written: never Held or Abandoned
	log   []checkpoint.Record
	inbox []checkpoint.Message
	lease *lease
	spare []byte // room for the next records

	chunks    []chunk
	followers *bell.Bell // nil until the first Follow

	place search.Place // in order of creation
	share fair.Key
	filed filing // where the catalog has it
	// gathered says that a round has found its WakeAt passed, and nobody has held it since.
	gathered bool
}

// view returns the head as callers see it, sharing its slices and Index.
func (t *thread) view(now time.Time) checkpoint.Head {
	h := t.head
	h.Held = t.lease != nil
	h.Status = contract.Reported(h.Status, h.Held, contract.Woken(len(t.inbox) > 0, h.WakeAt, now))
	return h
}

func (t *thread) copyHead(now time.Time) checkpoint.Head {
	h := t.view(now)
	h.Next, h.Gates, h.Index = clone(h.Next), clone(h.Gates), maps.Clone(h.Index)
	return h
}

// offset returns how many records of the log come before seq.
func (t *thread) offset(seq int64) int {
	first := t.log[0].Seq
	return int(min(max(seq, first), t.head.Seq+1) - first)
}

// ready reports whether the thread has work to do whatever the time.
func (t *thread) ready() bool { return contract.Ready(&t.head.Summary) || len(t.inbox) > 0 }

// keep returns a copy of r. Small records share blocks, which spares most steps an allocation.
func (t *thread) keep(r checkpoint.Record) checkpoint.Record {
	const block = 1024
	n := len(r.Data)
	if n > len(t.spare) {
		if n > block/4 || r.Seq == 1 {
			r.Data = slices.Clone(r.Data)
			return r
		}
		t.spare = make([]byte, block)
	}
	copy(t.spare, r.Data)
	r.Data, t.spare = t.spare[:n:n], t.spare[n:]
	return r
}

// clone is slices.Clone, but gives nil for any empty slice.
func clone[T any](s []T) []T {
	if len(s) == 0 {
		return nil
	}
	return slices.Clone(s)
}
