package memory

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/takeln/takeln/checkpoint/internal/search"
)

func TestShelfAgreesWithASortedSlice(t *testing.T) {
	places := func(walk iter.Seq[entry]) (out []search.Place) {
		for e := range walk {
			out = append(out, e.place)
		}
		return out
	}
	r := rand.New(rand.NewPCG(3, 4))
	var s shelf
	var want []search.Place
	for n := range int64(12000) {
		p := search.Place{Time: r.Int64N(500), ID: n}
		if n < 1000 {
			p.Time = n / 2 // in order, as most threads come
		}
		i, _ := slices.BinarySearchFunc(want, p, search.Place.Compare)
		if n%100 == 0 {
			before := slices.Clone(want[:i])
			slices.Reverse(before)
			if !slices.Equal(places(s.up(p)), want[i:]) || !slices.Equal(places(s.down(p, 0)), before) {
				t.Fatalf("the shelf is wrong around %v after %d changes", p, n)
			}
		}
		if shrinking := n > 5000 && r.IntN(10) > 0; shrinking && len(want) > 0 {
			i = r.IntN(len(want))
			s.remove(want[i])
			want = slices.Delete(want, i, i+1)
		} else {
			s.add(entry{place: p})
			want = slices.Insert(want, i, p)
		}
	}
}
