package states

import (
	"fmt"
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
