package mixtest

import (
	"errors"
	"maps"
	"slices"

	"github.com/takeln/takeln/runtime"
)

// awaitKeys returns keys that nodes or their callees may come to await, with no item or the first.
func awaitKeys(nodes []*node) (keys [][]string) {
	for _, n := range nodes {
		for _, o := range n.body {
			var together []string
			for _, wait := range append([]op{o}, o.rivals...) {
				if wait.kind == opAwait {
					together = append(together, wait.id, wait.id+".a")
				}
			}
			if together != nil {
				keys = append(keys, together)
			}
			for _, g := range o.graphs {
				keys = append(keys, awaitKeys(g.nodes)...)
			}
		}
	}
	return keys
}

// signalEarly sends the signals of an Await or of a race in any order, whether or not anything waits for them.
func (tr *trial) signalEarly() {
	keys := slices.MaxFunc([][]string{oneOf(tr.dice, tr.keys...), oneOf(tr.dice, tr.keys...)}, func(a, b []string) int { return len(a) - len(b) })
	keys = tr.uncontested(keys)
	tr.note("%d signals", len(keys))
	for _, i := range tr.Perm(len(keys)) {
		tr.signal(keys[i])
	}
}

// noteLost finds the waits that have lost a race since the last check.
func (tr *trial) noteLost() {
	tr.lostIDs, tr.lostKeys = nil, nil
	for _, c := range tr.ref.lost {
		switch id := tr.asked[c.message]; {
		case c.kind == opAwait:
			tr.lostKeys = append(tr.lostKeys, c.key)
		case id != "" && !slices.Contains(tr.ref.view().Questions, c.message):
			tr.lostIDs = append(tr.lostIDs, id)
		}
	}
	slices.Sort(tr.lostIDs)
	slices.Sort(tr.lostKeys)
	tr.asked, tr.ref.lost = maps.Clone(tr.open), nil
}

// answerLate answers a question that has just lost a race, which nobody need have run the thread to see.
func (tr *trial) answerLate() {
	id := oneOf(tr.dice, tr.lostIDs...)
	tr.note("answer %s too late", tr.messages[id])
	_, err := oneOf(tr.dice, tr.processes[:]...).ResumeWithInput(tr.Context(), thread, id, Reply{tr.unique()}, runtime.Detach())
	if !errors.Is(err, runtime.ErrNotAsked) {
		tr.Fatalf("the late answer got %v", err)
	}
}
