package states

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func acceptAll([]byte) error { return nil }

func counted(texts ...string) (list []Counted) {
	for _, text := range texts {
		list = append(list, Counted{strings.Fields(text)})
	}
	return list
}

// eachWay runs a test with both methods that bring a shadow up to date.
func eachWay(t *testing.T, test func(t *testing.T, update func(shadow, live *CostlyState))) {
	typ := stateOf[CostlyState]().Type
	t.Run("Assign", func(t *testing.T) {
		test(t, func(shadow, live *CostlyState) { must(t, typ.Assign(shadow, live)) })
	})
	t.Run("Adopt", func(t *testing.T) {
		test(t, func(shadow, live *CostlyState) {
			_, err := typ.Adopt(nil, shadow, live, acceptAll)
			must(t, err)
		})
	})
}

func TestWhatIsUnchangedIsNotMarshaled(t *testing.T) {
	eachWay(t, func(t *testing.T, update func(shadow, live *CostlyState)) {
		live := &CostlyState{
			List:   counted("oldest", "b", "in a window", "d"),
			ByName: map[string]Counted{"a": counted("in a map")[0], "b": counted("old")[0]},
			One:    counted("alone")[0],
			Inner:  &struct{ List []Counted }{counted("behind a pointer")},
		}
		shadow := cloned(t, live)
		live.List = append(live.List[1:], counted("newest")...)
		live.ByName["b"] = counted("set")[0]
		live.Inner.List = append(live.Inner.List, counted("added")...)
		clear(marshaled)
		update(shadow, live)
		for _, text := range []string{"in a window", "in a map", "alone", "behind a pointer"} {
			if marshaled[text] != 0 {
				t.Errorf("%q was marshaled %d times", text, marshaled[text])
			}
		}
		equal(t, encode(t, shadow), encode(t, live))
	})
}

func TestUpdatesFollowAnySplice(t *testing.T) {
	eachWay(t, func(t *testing.T, update func(shadow, live *CostlyState)) {
		random := rand.New(rand.NewPCG(seed, 0))
		live, shadow := new(CostlyState), new(CostlyState)
		for range 2000 {
			for range random.IntN(3) {
				from := random.IntN(len(live.List) + 1)
				to := min(from+random.IntN(4), len(live.List))
				added := counted(strconv.Itoa(random.IntN(3)), strconv.Itoa(random.IntN(3)))
				live.List = slices.Replace(live.List, from, to, added[:random.IntN(3)]...)
			}
			update(shadow, live)
			equal(t, shadow.List, live.List)
		}
	})
}

func TestUpdatesCarryTransientFields(t *testing.T) {
	eachWay(t, func(t *testing.T, update func(shadow, live *CostlyState)) {
		live := &CostlyState{Conns: []Conn{{}}, ByHost: map[string]*Conn{"a": {}}, Current: &Conn{}}
		shadow := cloned(t, live)
		live.Conns[0].Tries, live.ByHost["a"].Tries, live.Current.Tries = 1, 2, 3
		update(shadow, live)
		equal(t, shadow, live)
	})
}
