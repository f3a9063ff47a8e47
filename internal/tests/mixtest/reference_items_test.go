package mixtest

import (
	"errors"
	"slices"
)

// itemsOf returns an each node's items, in the order of the state's list.
func (sc *scope) itemsOf(t *task) (items []*task) {
	if t.items == nil {
		t.items = map[string]*task{}
		for _, item := range sc.state.Items {
			t.items[item.ID] = &task{node: t.node, item: item, label: t.label + item.ID}
		}
	}
	for _, item := range sc.state.Items {
		items = append(items, t.items[item.ID])
	}
	return items
}

func (r *reference) runItems(sc *scope, t *task) {
	items := sc.itemsOf(t)
	for _, item := range items {
		if item.placed() {
			r.runTask(sc, item, t.needed(item))
		}
	}
	for range items { // a task may need one that comes later in the list
		for _, item := range items {
			if !item.placed() && t.admits(item, items) {
				r.runTask(sc, item, t.needed(item))
			}
		}
	}
	r.collect(sc, t)
}

// placed reports whether an item takes one of the places under limit=.
func (t *task) placed() bool { return t.state == held || t.state == calling || t.retrying() }

// admits reports whether an each node has a place for an item, and the results that it needs.
func (t *task) admits(item *task, items []*task) bool {
	others := slices.DeleteFunc(slices.Clone(items), func(other *task) bool { return other == item || !other.placed() })
	return (t.node.limit == 0 || len(others) < t.node.limit) && !slices.Contains(t.needed(item), "")
}

// needed returns the results that an item needs, with "" for those that are not there yet.
func (t *task) needed(item *task) (results []string) {
	if t.node.plan {
		for _, id := range item.item.Needs {
			results = append(results, t.items[id].saved())
		}
	}
	return results
}

func (t *task) saved() string {
	if t.state != done {
		return ""
	}
	return t.result
}

// collect gives an each node the state that follows from its items'.
func (r *reference) collect(sc *scope, t *task) {
	items := sc.itemsOf(t)
	switch err := outcome(items); {
	case err == nil && t.unwinding:
		t.state = withdrawn
	case err == nil:
		t.state, t.change = done, sc.itemChange(t)
	case errors.Is(err, errCalled):
		r.fail(t, true)
	case errors.Is(err, errHeld):
		t.state, r.running = calling, append(r.running, t)
	default:
		t.state = waiting
	}
}

func (r *reference) canRunItem(sc *scope, t *task) bool {
	if t.items == nil {
		return false
	}
	items := sc.itemsOf(t)
	return !halted(items) && slices.ContainsFunc(items, func(item *task) bool { return r.ready(item) && t.admits(item, items) })
}

// itemChange is what an each node's finished items do to the state.
func (sc *scope) itemChange(t *task) change {
	var results []string
	for _, item := range sc.itemsOf(t) {
		results = append(results, item.saved())
	}
	if t.node.each == "append" {
		return change{trail: slices.DeleteFunc(results, func(r string) bool { return r == "" })}
	}
	return change{results: &results}
}
