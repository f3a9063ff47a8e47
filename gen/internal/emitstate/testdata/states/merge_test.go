package states

import (
	"fmt"
	"math"
	"testing"
	"time"

	plan "github.com/takeln/takeln/runtime/spec"
)

func mergeBase() *MergeState {
	return &MergeState{Notes: []string{"0"}, Total: 10, Low: 1, Votes: map[Word][]int{"kept": {0}, "gone": {0}}, Union: map[string]int{"0": 0}}
}

// merged runs the edits as branches A, B and so on, and checks that merging leaves them as they were.
func merged(t *testing.T, m *plan.Merge, edits ...func(*MergeState)) *MergeState {
	base, result := mergeBase(), mergeBase()
	inputs, before := []*MergeState{base}, []string{dump(base)}
	for i, edit := range edits {
		branch := mergeBase()
		branch.Notes = append(make([]string, 0, 8), branch.Notes...)
		edit(branch)
		inputs, before = append(inputs, branch), append(before, dump(branch))
		m.Node = string(rune('A' + i))
		stateOf[MergeState]().Merge(m, result, base, branch)
	}
	for i, input := range inputs {
		equal(t, dump(input), before[i])
		if i > 0 && cap(input.Notes) == 8 {
			equal(t, input.Notes[:8][len(input.Notes)], "")
		}
	}
	return result
}

func TestMergeRules(t *testing.T) {
	branch := func(n int) func(*MergeState) {
		return func(s *MergeState) {
			name := fmt.Sprint(n)
			s.Notes, s.Log = append(s.Notes, name), append(s.Log, name...)
			s.Total, s.Low, s.High, s.Seen = s.Total+uint8(n)-2*uint8(n%2), float64(n), Level(-n), time.Unix(int64(n), 0)
			s.Votes[Word(name)], s.Last, s.Union[name], s.Hook = []int{n}, Point{X: int8(n)}, n, func() {}
		}
	}
	var m plan.Merge
	got := merged(t, &m, branch(4), branch(6), branch(2),
		func(s *MergeState) { s.Plan.Title = "title"; s.Total -= 3; delete(s.Votes, "gone") },
		func(s *MergeState) { s.Plan.Body = "body" })
	equal(t, m.Conflicts, []plan.Conflict(nil))
	equal(t, got.Hook != nil, true)
	got.Hook = nil
	equal(t, got, &MergeState{
		Plan: struct{ Title, Body string }{"title", "body"}, Notes: []string{"0", "4", "6", "2"}, Log: []byte("462"),
		Total: 19, Low: 2, High: -2, Seen: time.Unix(6, 0), Last: Point{X: 2},
		Votes: map[Word][]int{"kept": {0}, "2": {2}, "4": {4}, "6": {6}}, Union: map[string]int{"0": 0, "2": 2, "4": 4, "6": 6},
	})
}

func TestALoneWriterIsSubjectToNoRule(t *testing.T) {
	var m plan.Merge
	got := merged(t, &m, func(*MergeState) {}, func(s *MergeState) { s.Notes, s.Low, s.Votes = nil, 9, nil })
	equal(t, []any{m.Conflicts, got.Notes, got.Low, got.Votes}, []any{[]plan.Conflict(nil), []string(nil), 9.0, map[Word][]int(nil)})
}

func TestMergeConflicts(t *testing.T) {
	type edits = []func(*MergeState)
	twice := func(edit func(*MergeState)) edits { return edits{edit, edit} }
	add, truncate := func(s *MergeState) { s.Notes = append(s.Notes, "x") }, func(s *MergeState) { s.Notes = nil }
	for _, c := range []struct {
		want  string
		edits edits
	}{
		{"Plan.Title A B", twice(func(s *MergeState) { s.Plan.Title = "equal" })},
		{"Notes A B", edits{add, truncate}},
		{"Notes A B", edits{truncate, add}},
		{"Total A B", twice(func(s *MergeState) { s.Total = 200 })},
		{"Total A B", twice(func(s *MergeState) { s.Total = 0 })},
		{"Votes B C", edits{func(s *MergeState) { s.Votes["a"] = nil }, func(s *MergeState) { s.Votes["kept"][0]++ }, func(s *MergeState) { delete(s.Votes, "kept") }}},
		{"Union A B", twice(func(s *MergeState) { s.Union = map[string]int{"a": 1, "b": 1, "c": 1, "d": 1} })},
		{"Union A B", edits{func(s *MergeState) { s.Union = nil }, func(s *MergeState) { s.Union["panics"] = 1 }}},
	} {
		var m plan.Merge
		merged(t, &m, c.edits...)
		if len(m.Conflicts) != 1 {
			t.Fatalf("got %v, want %s", m.Conflicts, c.want)
		}
		found := m.Conflicts[0]
		equal(t, found.Field+" "+found.First+" "+found.Second, c.want)

		m = plan.Merge{Skip: []string{found.Field}}
		equal(t, merged(t, &m, c.edits...), mergeBase())
		equal(t, m.Conflicts, []plan.Conflict(nil))
	}
}

// A writer is a branch, with what its node is known to assign.
type writer[S any] struct {
	writes []string
	edit   func(*S)
}

// fold merges the writers as branches A, B and so on, and checks that no branch is changed by it.
func fold[S any](t *testing.T, base *S, writers ...writer[S]) (*S, *plan.Merge) {
	state, m, result := stateOf[S](), new(plan.Merge), new(S)
	must(t, state.Type.Assign(result, base))
	branches := map[*S]string{}
	for i, w := range writers {
		branch := new(S)
		must(t, state.Type.Assign(branch, base))
		w.edit(branch)
		branches[branch] = dump(branch)
		m.Node, m.Writes = string(rune('A'+i)), w.writes
		state.Merge(m, result, base, branch)
	}
	for branch, before := range branches {
		equal(t, dump(branch), before)
	}
	return result, m
}

func TestAssigningTheOldValueIsAWrite(t *testing.T) {
	type w = writer[MergeState]
	same := w{[]string{"High", "Last", "Low", "Seen", "Total", "Union", "Votes"}, func(*MergeState) {}}
	other := w{nil, func(s *MergeState) {
		s.Low, s.High, s.Last, s.Total, s.Union = 5, -1, Point{X: 1}, 11, map[string]int{"1": 1}
		s.Votes["new"] = nil
	}}
	want := mergeBase()
	want.Total, want.Union["1"], want.Votes["new"] = 11, 1, nil
	got, m := fold(t, mergeBase(), other, same)
	equal(t, []any{got, m.Conflicts, m.Written()}, []any{want, []plan.Conflict(nil), same.writes})

	want.Last = Point{X: 1}
	got, _ = fold(t, mergeBase(), same, other)
	equal(t, got, want)

	_, m = fold(t, mergeBase(), w{[]string{"Notes"}, same.edit}, w{nil, func(s *MergeState) { s.Notes = nil }})
	equal(t, len(m.Conflicts), 1)
}

func TestAssigningAKeyItsOldValueIsAWrite(t *testing.T) {
	type w = writer[MergeState]
	same := w{[]string{"Votes", "Votes[kept]"}, func(*MergeState) {}}
	change := func(key Word) w { return w{nil, func(s *MergeState) { s.Votes[key] = []int{1} }} }
	for want, writers := range map[int][][]w{1: {{same, change("kept")}, {change("kept"), same}, {same, same}}, 0: {{same, change("gone")}, {same}}} {
		for _, wave := range writers {
			_, m := fold(t, mergeBase(), wave...)
			equal(t, len(m.Conflicts), want)
		}
	}
	_, m := fold(t, &TransientState{Counts: map[int8]int{-3: 1}},
		writer[TransientState]{[]string{"Counts", "Counts[-3]"}, func(*TransientState) {}},
		writer[TransientState]{nil, func(s *TransientState) { s.Counts[-3] = 2 }})
	equal(t, len(m.Conflicts), 1)
}

func TestTransientsReachTheJoin(t *testing.T) {
	type w = writer[TransientState]
	links := func(s *TransientState) []*Link { return []*Link{&s.Link, &s.Ruled, s.Behind} }
	set := func(n int) func(*TransientState) {
		return func(s *TransientState) {
			for _, l := range links(s) {
				l.Client, l.Hook, l.Cache, l.Buffer = &n, func() int { return n }, map[string]int{"n": n}, []byte{byte(n)}
				l.Any, l.Ratio, l.Mixed.List = []int{n}, float64(n), []int{n}
			}
		}
	}
	check := func(s *TransientState, n int) {
		t.Helper()
		for _, l := range links(s) {
			equal(t, []any{*l.Client, l.Hook(), l.Cache["n"], l.Buffer, l.Any, l.Ratio, l.Mixed.List}, []any{n, n, n, []byte{byte(n)}, []int{n}, float64(n), []int{n}})
		}
	}
	idle := w{nil, func(*TransientState) {}}
	rename := w{nil, func(s *TransientState) { s.Ruled.Name, s.Behind.Name = "ruled", "behind" }}
	base := &TransientState{Link: Link{Ratio: math.NaN()}, Behind: &Link{}}

	first, m := fold(t, base, w{nil, set(1)}, w{nil, set(2)}, rename, idle)
	check(first, 2)
	equal(t, []any{m.Conflicts, m.Written(), first.Behind.Name}, []any{[]plan.Conflict(nil), []string{"Behind", "Ruled"}, "behind"})

	// The branch that renamed must not be given the other's transients.
	var renamed *Link
	got, _ := fold(t, base, w{nil, func(s *TransientState) { s.Behind.Name, renamed = "behind", s.Behind }}, w{nil, set(1)})
	check(got, 1)
	equal(t, renamed.Client == nil, true)

	// Go cannot tell one func, map or []int in an interface from another, so only Writes shows that they are new.
	writes := []string{"Link.Hooks"}
	for _, link := range []string{"Link", "Ruled", "Behind"} {
		writes = append(writes, link+".Hook", link+".Cache", link+".Any")
	}
	got, _ = fold(t, first, w{writes, func(s *TransientState) { set(3)(s); s.Hooks[0] = func() {} }}, idle)
	check(got, 3)
	equal(t, got.Hooks[0] != nil, true)

	got, _ = fold(t, first, w{nil, func(s *TransientState) { s.Link, s.Behind = Link{}, nil }}, idle)
	equal(t, []bool{got.Client == nil, got.Hook == nil, got.Cache == nil, got.Buffer == nil, got.Any == nil, got.Behind == nil}, []bool{true, true, true, true, true, true})
}
