package drive

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// start puts the run before its first wave, with a copy of initial. If encode
// is set, it returns that state as it is saved.
func (r *run[S]) start(initial *S, encode bool) (encoded []byte, err error) {
	if err := r.g.codec.Assign(&r.shadow, initial); err != nil {
		return nil, err
	}
	if encode {
		if encoded, err = r.g.encode(&r.shadow, r.guards.MaxCheckpointBytes); err != nil {
			return nil, err
		}
		r.sizeBound = len(encoded)
	}
	r.setWave(r.g.first.nodes)
	r.live.base = &r.shadow
	return encoded, r.live.rollBack(r.g.codec)
}

// restore gives the run the types of its saved scope. It changes nothing that
// is saved, and refuses what has no place in this program.
func (r *run[S]) restore() error {
	scope := r.scope
	state := new(S)
	if err := r.g.stateOf(r.ID, scope, state); err != nil {
		return err
	}
	if err := r.g.codec.Assign(&r.shadow, state); err != nil {
		return err
	}
	r.live = workspace[S]{state: state, base: &r.shadow}
	r.sizeBound = len(scope.State.Base)
	r.wave, r.migrated = nil, nil
	if r.caller == nil && r.Finished() {
		return nil
	}
	for _, held := range scope.Held {
		if _, err := r.dueNode(held.Node); err != nil {
			return err
		}
	}
	r.wave = make([]task[S], len(scope.Wave))
	for i := range scope.Wave {
		if err := r.restoreTask(&r.wave[i], &scope.Wave[i]); err != nil {
			return err
		}
		if err := r.migrateItems(i); err != nil {
			return fmt.Errorf("thread %q: the saved results of %s: %w", r.ID, scope.Wave[i].Node, err)
		}
	}
	return nil
}

func (r *run[S]) dueNode(name string) (*node[S], error) {
	if n := r.g.byName[name]; n != nil && !n.Child {
		return n, nil
	}
	return nil, fmt.Errorf("%w: thread %q is due to run %s, which %s does not have; if it was renamed, mark its successor //takeln:was %[3]s",
		ErrNodeNotFound, r.ID, name, r.g.spec.Name)
}

func (r *run[S]) restoreTask(t *task[S], saved *journal.Task) (err error) {
	if t.node, err = r.dueNode(saved.Node); err != nil {
		return err
	}
	if !saved.Done {
		if t.node.Each == nil && len(saved.Items) > 0 {
			return fmt.Errorf("%w: thread %q has begun the items of %s, which is no longer an each node", codec.ErrDecode, r.ID, saved.Node)
		}
		return nil
	}
	t.done, t.picks, t.caught, t.handoff = true, saved.Picks, saved.Caught, saved.Handoff
	if t.caught != nil && t.node.catch == nil || t.caught == nil && t.node.Pick != nil && len(t.picks) == 0 {
		return fmt.Errorf("%w: thread %q has a result of %s, whose way out has changed since", ErrNodeNotFound, r.ID, saved.Node)
	}
	for _, name := range t.picks {
		if _, err := r.dueNode(name); err != nil && name != spec.End {
			return err
		}
	}
	if saved.Result == nil {
		return nil
	}
	data, err := codec.Apply(r.scope.State.Base, saved.Result)
	if err == nil {
		t.branch = new(S)
		err = r.g.decode(data, r.scope.Version, t.branch)
	}
	if err != nil {
		return fmt.Errorf("thread %q: the saved result of %s: %w", r.ID, saved.Node, err)
	}
	return nil
}

// migrateItems migrates the results of the ith task's finished items. A
// migration takes a whole state, so they go through it in the field that they are meant for.
func (r *run[S]) migrateItems(i int) error {
	saved, each := &r.scope.Wave[i], r.wave[i].node.Each
	hasResult := func(w *journal.Work) bool { return w != nil && w.Result != nil }
	first := slices.IndexFunc(saved.Items, hasResult)
	if first < 0 || r.scope.Version == r.g.spec.Version {
		return nil
	}
	unfit := fmt.Errorf("%w: the migration from version %d does not keep them in their field; finish the node with that version, or Fork from the checkpoint",
		codec.ErrDecode, r.scope.Version)
	then, err := r.scope.Description()
	at := slices.IndexFunc(then.Nodes, func(n journal.NodeDescription) bool { return n.Name == saved.Node && n.Into != "" })
	if err != nil || at < 0 {
		return unfit
	}
	// Unfinished items get a stand-in, so that the results line up with the items.
	results := slices.Repeat([][]byte{saved.Items[first].Result}, max(each.Open(&r.shadow).Len(), len(saved.Items)))
	for n, w := range saved.Items {
		if hasResult(w) {
			results[n] = w.Result
		}
	}
	pointer, _ := json.Marshal(then.Nodes[at].Into) // a string always encodes
	data, err := codec.Apply(r.scope.State.Base, fmt.Appendf(nil, `[{"op":"add","path":%s,"value":[%s]}]`, pointer, bytes.Join(results, []byte(","))))
	if err != nil {
		return unfit
	}
	var state S
	if err := r.g.decode(data, r.scope.Version, &state); err != nil {
		return err
	}
	migrated, err := each.EncodeResults(&state)
	if err != nil || len(migrated) != len(results) {
		return cmp.Or(err, unfit)
	}
	for n, w := range saved.Items {
		if hasResult(w) {
			r.migrated = append(r.migrated, journal.ItemResult{Addr: journal.Addr{Scope: r.scope.ID, Task: i, Item: n + 1}, Value: migrated[n]})
		}
	}
	return nil
}

// rebase restates a restored scope in this program's terms, if other code saved it.
func (r *run[S]) rebase() error {
	scope := r.scope
	if scope.Hash == r.g.edition.Hash {
		return nil
	}
	entry := &journal.Rebased{Scope: scope.ID, Edition: r.g.edition, Items: r.migrated, Results: make([][]byte, len(scope.Wave))}
	if r.caller != nil {
		entry.Edition = r.g.brief
	}
	var err error
	if entry.State, err = r.g.codec.Append(nil, &r.shadow); err != nil {
		return err
	}
	r.sizeBound = len(entry.State)
	for i, t := range r.wave {
		if t.branch != nil {
			if entry.Results[i], err = r.g.codec.AppendPatch(nil, &r.shadow, t.branch); err != nil {
				return err
			}
		}
	}
	for i := range r.g.nodes {
		n := &r.g.nodes[i]
		for _, old := range slices.DeleteFunc(slices.Clone(n.Was), func(old string) bool { return r.g.byName[old] != n }) {
			entry.Renames = append(entry.Renames, old, n.Name)
		}
	}
	return r.add(entry)
}
