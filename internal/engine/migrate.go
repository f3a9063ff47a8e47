package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/codec"
)

// migrateItems adds to d what makes a node's saved items, and their results, follow a migration of its list.
// A migration takes a whole state, so they go through it in their fields.
func (g *Graph) migrateItems(node *journal.Task, d *decoded) error {
	scope, n := node.Parent.Scope, g.byName[node.Name]
	if scope.Version == g.outline.Version || n == nil || n.Each == "" || len(node.Children) == 0 || node.Children[0].Kind != journal.Item {
		return nil
	}
	unfit := fmt.Errorf("%w: the migration from version %d does not keep both the list and the results one for one; finish the node with that version, or Fork from the checkpoint",
		codec.ErrDecode, scope.Version)
	then, err := scope.Description()
	at := slices.IndexFunc(then.Nodes, func(old journal.NodeDescription) bool { return old.Name == node.Name })
	if err != nil || at < 0 {
		return unfit
	}
	saved, err := scope.State.JSON()
	if err != nil {
		return err
	}
	old := then.Nodes[at]
	from, before := "", [][]byte(nil)
	for _, pointer := range [...]string{old.From, n.From, "/" + strings.ReplaceAll(old.Each, ".", "/")} { // format 1 has only the field's name
		if before == nil && pointer != "" {
			from, before = pointer, elements(saved, pointer)
		}
	}
	results := make([][]byte, len(before))
	var standIn []byte
	for i := 0; i < len(node.Children) && i < len(results); i++ {
		results[i] = node.Children[i].Result
		if results[i] != nil {
			standIn = results[i]
		}
	}
	for i := range results { // so that the results line up with the items
		if results[i] == nil {
			results[i] = standIn
		}
	}
	// migrate puts the items, and perhaps their results, in the given order.
	migrate := func(order []int, withResults bool) (out [][]byte) {
		patch := replace(from, before, order)
		if withResults {
			patch += "," + replace(old.Into, results, order)
		}
		if data, err := codec.Apply(saved, []byte("["+patch+"]")); err == nil {
			if state, err := g.decode(data, scope.Version); err == nil {
				out, _ = g.program.Items(n.index, state).Encode(withResults)
			}
		}
		return out
	}

	order, _ := follow(before, func(order []int) [][]byte { return migrate(order, false) })
	if len(before) < len(node.Children) {
		order = nil
	}
	if order != nil && standIn != nil {
		moved, migrated := follow(results, func(order []int) [][]byte { return migrate(order, true) })
		if moved == nil {
			return unfit
		}
		for now, was := range moved {
			if was < len(node.Children) && node.Children[was].Result != nil {
				d.migrated = append(d.migrated, journal.Result{Task: node.Children[was], Value: migrated[now]})
			}
		}
	}
	relisted := &journal.Listed{Node: node}
	if order != nil && node.Group != nil { // so that its items can still be roused
		relisted.Ready, relisted.Limit = true, node.Group.Limit
	}
	position := make([]int, len(order))
	for now, was := range order {
		position[was] = now
	}
	for _, was := range order {
		item := journal.ListedItem{Label: strconv.Itoa(was)}
		if was < len(node.Children) {
			item.Task = node.Children[was]
			for _, needed := range item.Task.Place.Needs {
				item.Needs = append(item.Needs, position[needed])
			}
		}
		relisted.Items = append(relisted.Items, item)
	}
	if order == nil && slices.ContainsFunc(node.Children, (*journal.Task).Begun) {
		return unfit
	}
	for i := 0; order == nil && i < g.program.Items(n.index, d.states.saved).Len(); i++ {
		relisted.Items = append(relisted.Items, journal.ListedItem{Label: newLabel(i, scope)})
	}
	d.relisted = append(d.relisted, relisted)
	return nil
}

// newLabel is that of an item that was not in the list when its node became due.
func newLabel(index int, scope *journal.Scope) string {
	return fmt.Sprintf("%d@%d", index, scope.Checkpoint)
}

// follow finds out what a migration does to a list. It returns the migrated values and, for each, the index that
// it had; or nil, unless the migration changes each value by itself and leaves it in place, or only moves them.
func follow(values [][]byte, migrate func(order []int) [][]byte) (was []int, out [][]byte) {
	n := len(values)
	for i := range n {
		was = append(was, i)
	}
	out = migrate(was)
	if n == 0 || len(out) != n {
		return nil, nil
	}
	// One that moves values gives others for a rotated list, or for the first value alone.
	inPlace := slices.EqualFunc(migrate(slices.Concat(was[1:], was[:1])), slices.Concat(out[1:], out[:1]), bytes.Equal) &&
		slices.EqualFunc(migrate(was[:1]), out[:1], bytes.Equal)
	if inPlace {
		return was, out
	}
	places := map[journal.Digest][]int{}
	for i, value := range values {
		key := journal.LooseDigest(value)
		places[key] = append(places[key], i)
	}
	for i, value := range out {
		key := journal.LooseDigest(value)
		if len(places[key]) == 0 {
			return nil, nil
		}
		was[i], places[key] = places[key][0], places[key][1:]
	}
	return was, out
}

// elements returns those of the array at a JSON Pointer, or nil.
func elements(doc json.RawMessage, pointer string) (list [][]byte) {
	for name := range strings.SplitSeq(pointer[1:], "/") {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(doc, &members) // anything else has no members
		doc = members[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)]
	}
	var values []json.RawMessage
	_ = json.Unmarshal(doc, &values) // anything else has no elements
	for _, value := range values {
		list = append(list, value)
	}
	return list
}

// replace returns the operation of a JSON Patch that puts some of values at pointer.
func replace(pointer string, values [][]byte, order []int) string {
	picked := make([][]byte, len(order))
	for i, index := range order {
		picked[i] = values[index]
	}
	path, _ := json.Marshal(cmp.Or(pointer, "/")) // a string always encodes
	return fmt.Sprintf(`{"op":"add","path":%s,"value":[%s]}`, path, bytes.Join(picked, []byte(",")))
}
