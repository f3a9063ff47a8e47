package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/runtime/codec"
)

// Each rule here folds in a field that the branch has written. None changes
// base or branch, nor the first branch, whose memory merged starts out with.

var (
	errRewritten = errors.New("merge append takes only new items, but existing ones were changed or removed")
	errOverflow  = errors.New("merge sum overflows the field's type")
)

// Append adds the branch's new items.
func Append[S ~[]E, E any](m *Merge, field string, merged, base, branch *S, same codec.Comparer[E]) {
	w, contested := contest(m, field, merged, branch)
	if !contested {
		return
	}
	extends := func(items S) bool { return codec.Match(*base, items, same) == len(*base) }
	if !extends(*branch) || !w.owned && !extends(*merged) {
		m.conflict(field, w.first, errRewritten)
		return
	}
	added := (*branch)[len(*base):]
	if len(added) > 0 && !w.owned {
		*merged, w.owned = slices.Clip(*merged), true
		m.fields[field] = w
	}
	*merged = append(*merged, added...)
}

type number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// Sum adds the branch's increase.
func Sum[T number](m *Merge, field string, merged, base, branch *T) {
	w, contested := contest(m, field, merged, branch)
	if !contested {
		return
	}
	sum := *merged + (*branch - *base)
	if *branch > *base && sum < *merged || *branch < *base && sum > *merged {
		m.conflict(field, w.first, errOverflow)
		return
	}
	*merged = sum
}

// Min keeps the least value that a branch has set.
func Min[T cmp.Ordered](m *Merge, field string, merged, branch *T) {
	if _, contested := contest(m, field, merged, branch); contested {
		*merged = min(*merged, *branch)
	}
}

// Max keeps the greatest value that a branch has set.
func Max[T cmp.Ordered](m *Merge, field string, merged, branch *T) {
	if _, contested := contest(m, field, merged, branch); contested {
		*merged = max(*merged, *branch)
	}
}

// Earliest is Min for times.
func Earliest(m *Merge, field string, merged, branch *time.Time) {
	if _, contested := contest(m, field, merged, branch); contested && branch.Round(0).Before(*merged) {
		*merged = *branch
	}
}

// Latest is Max for times.
func Latest(m *Merge, field string, merged, branch *time.Time) {
	if _, contested := contest(m, field, merged, branch); contested && branch.Round(0).After(*merged) {
		*merged = *branch
	}
}

// Last keeps the value of the branch that is declared last.
func Last[T any](m *Merge, field string, merged, branch *T) {
	if _, contested := contest(m, field, merged, branch); contested {
		*merged = *branch
	}
}

// Func asks the user's rule. That gets copies, so it may change its arguments.
func Func[T any](m *Merge, field string, merged, base, branch *T, copyValue codec.Copier[T], rule func(base, merged, branch T) (T, error)) {
	w, contested := contest(m, field, merged, branch)
	if !contested {
		return
	}
	defer func() {
		if p := recover(); p != nil {
			m.conflict(field, w.first, fmt.Errorf("the merge function panicked: %v", p))
		}
	}()
	var ownBase, ownBranch T
	copyValue(&ownBase, base)
	copyValue(&ownBranch, branch)
	if !w.owned {
		var own T
		copyValue(&own, merged)
		*merged, w.owned = own, true
		m.fields[field] = w
	}
	combined, err := rule(ownBase, *merged, ownBranch)
	if err != nil {
		m.conflict(field, w.first, err)
		return
	}
	*merged = combined
}
