package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/takeln/takeln/internal/journal"
)

// CallChild implements [spec.Parent].
func (r *run[S]) CallChild(ctx context.Context, name, key string, s *S) error {
	parent, n := Current(ctx), r.g.byName[name]
	if n == nil || !n.Child {
		return fmt.Errorf("%w: %s has no child %s", ErrNodeNotFound, r.origin.graph, name)
	}
	if err := parent.checkDepth(); err != nil {
		return err
	}
	r.Lock()
	repeat := parent.count(countKey{node: name, key: key})
	r.Unlock()

	e := &execution{site: parent.site}
	e.rules, e.parent, e.slotted = &n.rules, parent, false
	caller := parent.executionID()
	id := journal.Derive(caller, "child", n.rules.firstName, strconv.Itoa(repeat), key)
	e.particulars = &particulars{item: parent.item, id: id.String(), parentID: caller}

	// The child works in place, unless it might be left behind.
	base, err := r.g.clone(s)
	if err != nil {
		return err
	}
	w := workspace[S]{state: s, base: base, borrowed: n.Timeout == 0}
	if !w.borrowed {
		if err := w.rollBack(r.g.codec); err != nil {
			return err
		}
	}
	_, err = perform(ctx, e, &body[S]{node: n}, r.g.codec, &w)
	if w.state != s && (err == nil || w.borrowed) {
		*s = *w.state
	}
	return parent.relay(err)
}

// relay turns the outcome of a child or a subgraph into what its caller is told.
func (a *attempt) relay(err error) error {
	if isSuspended(err) {
		a.lane.Lock()
		defer a.lane.Unlock()
		a.suspend(nil)
		return ErrWaiting
	}
	if h, ok := asHalt(err); ok {
		if h.binding {
			a.overrule(h)
		}
		return h.cause
	}
	if errors.Is(err, errWithheld) { // only a person may decide about it
		a.overrule(err)
	}
	return err
}

// checkDepth refuses to nest a child or a subgraph any deeper than MaxDepth.
func (a *attempt) checkDepth() error {
	a.lane.Lock()
	defer a.lane.Unlock()
	depth := 0
	for x := a; x != nil; x = cmp.Or(x.parent, x.lane.caller) {
		depth++
	}
	if limit := a.lane.guards.MaxDepth; depth > limit {
		return fmt.Errorf("%w: %s would call %d levels deep, and Limits.MaxDepth is %d", ErrDepth, a.rules.name, depth, limit)
	}
	return nil
}
