package memory

import (
	"maps"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

type thread struct {
	head  checkpoint.Head // as it was written: never Held or Abandoned
	log   []checkpoint.Record
	inbox []checkpoint.Message
	lease *lease

	place search.Place // in order of creation
	filed filing       // where the catalog has it
}

// view returns the head as callers see it, sharing its Next and Index.
func (t *thread) view() checkpoint.Head {
	h := t.head
	h.Held = t.lease != nil
	if h.Status == checkpoint.Running && !h.Held {
		h.Status = checkpoint.Abandoned
	}
	return h
}

func (t *thread) copyHead() checkpoint.Head {
	h := t.view()
	h.Next, h.Index = clone(h.Next), maps.Clone(h.Index)
	return h
}

// offset returns how many records of the log come before seq.
func (t *thread) offset(seq int64) int {
	first := t.log[0].Seq
	return int(min(max(seq, first), t.head.Seq+1) - first)
}

// ready reports whether the thread has work to do whatever the time.
func (t *thread) ready() bool { return t.head.Status == checkpoint.Running || len(t.inbox) > 0 }

func copyRecord(r checkpoint.Record) checkpoint.Record {
	data := make([]byte, len(r.Data))
	copy(data, r.Data)
	r.Data = data
	return r
}

// clone is slices.Clone, but gives nil for any empty slice.
func clone[T any](s []T) []T {
	if len(s) == 0 {
		return nil
	}
	return slices.Clone(s)
}
