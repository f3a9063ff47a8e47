package search

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

// A Place is a position in an index: a time in microseconds, and the number
// that the store gave the thread, to break ties.
type Place struct{ Time, ID int64 }

// End comes after every other place.
var End = Place{math.MaxInt64, math.MaxInt64}

// Compare orders places, earliest first.
func (p Place) Compare(q Place) int {
	if p.Time != q.Time {
		return cmp.Compare(p.Time, q.Time)
	}
	return cmp.Compare(p.ID, q.ID)
}

func (p Place) cursor() string {
	return strconv.FormatInt(p.Time, 36) + "." + strconv.FormatInt(p.ID, 36)
}

func parseCursor(cursor string) (Place, error) {
	if cursor == "" {
		return End, nil
	}
	before, after, _ := strings.Cut(cursor, ".")
	at, errTime := strconv.ParseInt(before, 36, 64)
	id, errID := strconv.ParseInt(after, 36, 64)
	if errTime != nil || errID != nil {
		return Place{}, fmt.Errorf("cursor %.40q is not the Next of a page", cursor)
	}
	return Place{at, id}, nil
}

// A Filter is a [checkpoint.Query] that has been checked, in a store's terms.
type Filter struct {
	Graph, Tenant string
	// Statuses lists the statuses that match, as they are reported at Now. It is nil if all do.
	Statuses []checkpoint.Status
	Now      time.Time
	// Stored lists the statuses to look under, as they are written.
	Stored []checkpoint.Status
	Asking bool
	// After and Before are exclusive bounds on the time of the last record.
	After, Before int64
	Index         map[string]string
	Unindexed     string

	// woken says that every thread to look for is in [ByWoken].
	woken bool
	// rare says that they are few among those of their stored statuses, however long ByWoken is.
	rare bool
}

func newFilter(q *checkpoint.Query) *Filter {
	f := &Filter{
		Graph: q.Graph, Tenant: q.Tenant, Now: time.Now(), Stored: contract.Statuses, Asking: q.Asking,
		After: math.MinInt64, Before: math.MaxInt64, Index: q.Index, Unindexed: q.Unindexed,
	}
	if len(q.Statuses) > 0 {
		f.setStatuses(q.Statuses)
	}
	if !q.UpdatedAfter.IsZero() {
		f.After = Micros(q.UpdatedAfter)
	}
	if !q.UpdatedBefore.IsZero() {
		f.Before = Micros(q.UpdatedBefore.Add(time.Microsecond - 1))
	}
	return f
}

// setStatuses drops any status that no thread can have, since it may not even be text.
func (f *Filter) setStatuses(wanted []checkpoint.Status) {
	f.Stored = nil
	for _, written := range contract.Statuses {
		held, woken := contract.Reported(written, true, false), contract.Reported(written, false, true)
		for _, reported := range []checkpoint.Status{held, woken} {
			if slices.Contains(wanted, reported) {
				f.Statuses, f.Stored = append(f.Statuses, reported), append(f.Stored, written)
			}
		}
	}
	slices.Sort(f.Statuses)
	f.Statuses, f.Stored = slices.Compact(f.Statuses), slices.Compact(f.Stored)
}

// parts returns filters that between them find what f does. Very many threads may be yielded
// or finished, so if only those of them reported as queued match, they are looked for apart.
func (f *Filter) parts() []*Filter {
	if !slices.Contains(f.Statuses, checkpoint.Queued) {
		return []*Filter{f}
	}
	rest, yielded, finished := *f, *f, *f
	rest.Stored, yielded.Stored, finished.Stored = nil, nil, nil
	yielded.woken, finished.woken, finished.rare = true, true, true
	for _, s := range f.Stored {
		part := &rest
		switch {
		case slices.Contains(f.Statuses, s):
		case s == checkpoint.Yielded:
			part = &yielded
		case s == checkpoint.Complete, s == checkpoint.Cancelled:
			part = &finished
		}
		part.Stored = append(part.Stored, s)
	}
	return slices.DeleteFunc([]*Filter{&yielded, &finished, &rest}, func(part *Filter) bool { return part.Stored == nil })
}

// Micros is t.UnixMicro, but gives a far-off time where that would overflow.
func Micros(t time.Time) int64 {
	const far = 1 << 42 // seconds
	if s := t.Unix(); s > far || s < -far {
		return max(-far, min(s, far)) * 1e6
	}
	return t.UnixMicro()
}

// Match reports whether the thread with this head passes the filter.
func (f *Filter) Match(h *checkpoint.Head) bool {
	switch updated := Micros(h.UpdatedAt); {
	case f.Graph != "" && h.Graph != f.Graph,
		f.Tenant != "" && h.Tenant != f.Tenant,
		f.Asking && h.Questions <= 0,
		updated <= f.After || updated >= f.Before:
		return false
	}
	for key, want := range f.Index {
		if got, ok := h.Index[key]; !ok || got != want {
			return false
		}
	}
	if _, indexed := h.Index[f.Unindexed]; indexed && f.Unindexed != "" {
		return false
	}
	return f.Statuses == nil || slices.Contains(f.Statuses, h.Status)
}
