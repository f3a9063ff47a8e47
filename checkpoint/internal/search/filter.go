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
	Graph string
	// Stored lists the statuses to look under, as they are written.
	Stored []checkpoint.Status
	// Running and Abandoned say which of the threads stored as running match.
	Running, Abandoned bool
	Asking             bool
	// After and Before are exclusive bounds on the time of the last record.
	After, Before int64
	Index         map[string]string
}

func newFilter(q *checkpoint.Query) *Filter {
	wants := func(s checkpoint.Status) bool { return len(q.Statuses) == 0 || slices.Contains(q.Statuses, s) }
	f := &Filter{
		Graph: q.Graph, Asking: q.Asking, Index: q.Index,
		Running: wants(checkpoint.Running), Abandoned: wants(checkpoint.Abandoned),
		After: math.MinInt64, Before: math.MaxInt64,
	}
	for _, s := range contract.Statuses {
		if wants(s) || s == checkpoint.Running && f.Abandoned {
			f.Stored = append(f.Stored, s)
		}
	}
	if !q.UpdatedAfter.IsZero() {
		f.After = Micros(q.UpdatedAfter)
	}
	if !q.UpdatedBefore.IsZero() {
		f.Before = Micros(q.UpdatedBefore.Add(time.Microsecond - 1))
	}
	return f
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
		f.Asking && h.Questions <= 0,
		updated <= f.After || updated >= f.Before:
		return false
	}
	for key, want := range f.Index {
		if got, ok := h.Index[key]; !ok || got != want {
			return false
		}
	}
	switch h.Status {
	case checkpoint.Running:
		return f.Running
	case checkpoint.Abandoned:
		return f.Abandoned
	}
	return slices.Contains(f.Stored, h.Status)
}
