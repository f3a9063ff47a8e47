package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/plan"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// items are an each node's typed values. They are kept as its task's Decoded.
type items struct {
	batch   spec.Batch
	listing spec.Listing
	// node is the each node's identity, with its id worked out.
	node identity
	// plan is nil unless the items need each other.
	plan *plan.Tasks
	// parsed says which results are in the batch.
	parsed []bool
	// shared is the copy of the state that the items read. It is nil until one needs it, and again once it has been checked.
	shared State
	// unchecked counts the attempts since shared was last compared with the saved state, or is all of them if it never was.
	unchecked int
}

func (it *items) identityOf(item *journal.Task) identity {
	id, parentID := it.node, it.node.executionID()
	id.derived = &derived{journal.ItemID(parentID, item), parentID}
	return id
}

func (it *items) needs(i int) []int {
	if it.plan == nil {
		return nil
	}
	return it.plan.Needs[i]
}

// part names an item in errors.
func (it *items) part(i int) string {
	if it.plan == nil || it.listing.Secret {
		return "[" + strconv.Itoa(i) + "]"
	}
	id, _ := it.batch.Task(i)
	return fmt.Sprintf("[%.60q]", id)
}

// parse brings the results of the given items, where they are done, into the batch.
func (it *items) parse(node *journal.Task, indexes []int) error {
	for _, i := range indexes {
		if item := node.Children[i]; item.State == journal.Done && !it.parsed[i] && item.Result != nil {
			if err := it.batch.ParseResult(item.Result, i); err != nil {
				return fmt.Errorf("the saved result of %s[%d]: %w", node.Name, i, err)
			}
			it.parsed[i] = true
		}
	}
	return nil
}

func (it *items) parseAll(node *journal.Task) error {
	all := make([]int, len(node.Children))
	for i := range all {
		all[i] = i
	}
	if len(all) > len(it.parsed) {
		return fmt.Errorf("%w: %s has begun %d items, and %s has %d", codec.ErrDecode, node.Name, len(all), it.listing.Field, it.batch.Len())
	}
	return it.parse(node, all)
}

// itemsOf returns the items that state holds for n. They refer to it, so it must stand still.
func (g *Graph) itemsOf(n *node, state State) *items {
	it := &items{batch: g.program.Items(n.index, state), listing: n.rules.Listing}
	it.parsed, it.unchecked = make([]bool, it.batch.Len()), it.batch.Len()
	return it
}

// list is the move that opens an each node's items.
func (l *level) list(node *journal.Task) {
	it := l.graph.itemsOf(l.nodeOf(node), l.states.saved)
	it.node = l.identityOf(node)
	it.node.derived = &derived{id: it.node.executionID()}
	count := it.batch.Len()
	var err error
	if most := l.guards.MaxDAGNodes; count > most {
		err = fmt.Errorf("%w: %s has %d items, and Limits.MaxDAGNodes is %d", thread.ErrTooLarge, it.listing.Field, count, most)
	} else if it.listing.Planned {
		it.plan, err = plan.NewTasks(count, it.batch.Task, it.listing.Secret)
		err = planError(err)
	}
	if err != nil {
		l.failNode(node, err, true)
		return
	}
	if err := it.parseAll(node); err != nil {
		l.r.refuse(fmt.Errorf("thread %q: %w", l.r.t.ID, err))
		return
	}
	changed := func(item *journal.Task) bool { return !slices.Equal(item.Place.Needs, it.needs(item.Place.Index)) }
	limit := it.listing.Limit
	if most := l.guards.MaxConcurrentNodes; l.nodeOf(node).gate != nil { // no more wait for permits than could use them
		limit = min(cmp.Or(limit, most), most)
	}
	if node.Group == nil || node.Group.Limit != limit || len(node.Children) != count || slices.ContainsFunc(node.Children, changed) {
		listed := &journal.Listed{Node: node, Items: make([]journal.ListedItem, count), Ready: true, Limit: limit}
		for i := range listed.Items {
			listed.Items[i].Needs = it.needs(i)
			if i < len(node.Children) {
				listed.Items[i].Task = node.Children[i]
			}
		}
		l.r.hold.Note(listed)
	}
	node.Decoded = it
}

// shared returns the state that the items read.
func (l *level) shared(it *items) (_ State, err error) {
	if it.shared == nil {
		it.shared, l.states.spare = l.states.spare, nil
	}
	if it.shared == nil {
		it.shared, err = workingCopy(l.states.saved, len(l.task.Children) == 1)
	}
	return it.shared, err
}

func planError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, plan.ErrUnknownTask):
		return fmt.Errorf("%w: %w", ErrNodeNotFound, err)
	case errors.Is(err, plan.ErrRepeatedTask):
		return fmt.Errorf("%w: %w", ErrConflict, err)
	default:
		return fmt.Errorf("%w: %w", ErrDeadlock, err)
	}
}

// failNode fails a node for something other than an attempt's error.
func (l *level) failNode(node *journal.Task, cause error, catchable bool) {
	fault := plainFault(cause)
	fault.Node, fault.Attempts, fault.Catchable = node.Name, 1, catchable
	l.fail(node, fault, cause)
}

// finishItem saves an item's result. keep is nil for one that is skipped.
func (l *level) finishItem(a *Attempt, keep func() error) {
	r, it, i := l.r, a.batch, int(a.item)
	var result []byte
	var err error
	if keep != nil {
		r.unlocked(func() {
			if err = keep(); err == nil && r.hold.Saves() {
				result, err = it.batch.AppendResult(nil, i)
			}
		})
	}
	if limit := l.guards.MaxCheckpointBytes; err == nil && a.task.Parent.Group.Size()+len(result) > limit {
		err = fmt.Errorf("%w: the items' results have more than Limits.MaxCheckpointBytes, %d", thread.ErrTooLarge, limit)
	}
	if err != nil {
		a.fail(err, false)
		return
	}
	it.parsed[i] = true
	r.entries.finished = journal.Finished{Task: a.task, Result: result}
	r.hold.Add(&r.entries.finished)
}

// collect is the move that writes an each node's results to the state.
func (l *level) collect(node *journal.Task) {
	it := node.Decoded.(*items)
	if l.unwinding() {
		l.r.setState(node, journal.Withdrawn)
		return
	}
	if l.checkShared(node) {
		return
	}
	state, err := l.shared(it)
	if err == nil {
		err = it.parseAll(node)
	}
	if err != nil {
		l.r.refuse(fmt.Errorf("thread %q: %w", l.r.t.ID, err))
		return
	}
	l.graph.program.Collect(l.nodeOf(node).index, state, it.batch, nil)
	l.engage(node)
	defer l.disengage(node)
	l.finishNode(result{task: node, state: state}, nil)
}

// checkShared fails an each node, none of whose items is running, if they have changed the state. It reports whether it did.
func (l *level) checkShared(node *journal.Task) bool {
	it := node.Decoded.(*items)
	it.unchecked = 0
	if it.shared == nil || it.shared.Same(l.states.saved) {
		return false
	}
	afresh := &journal.Listed{Node: node} // any item may have read the change, so no result can be trusted
	for _, item := range node.Children {
		afresh.Items = append(afresh.Items, journal.ListedItem{Label: item.Key})
	}
	l.r.hold.Add(afresh)
	l.failNode(node, fmt.Errorf("%w: it changed the state, which the items of an each node share and may only read", ErrConflict), false)
	return true
}

// checkItems is checkShared for each open node of a level that rests. The comparison takes as long as the list
// is, so it waits until a sixteenth of the items have run: waking them one by one would otherwise be quadratic.
func (l *level) checkItems() (failed bool) {
	for _, node := range l.task.Children {
		it, open := node.Decoded.(*items)
		if !open || node.State >= journal.Done || 16*it.unchecked < it.batch.Len() {
			continue
		}
		if l.checkShared(node) {
			return true
		}
		it.shared = nil // users' code has had it, so it is not for the cache
	}
	return false
}
