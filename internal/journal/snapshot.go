package journal

import (
	"cmp"
	"maps"
	"slices"
)

// code codes a snapshot. The caller has flattened t.
func (t *Thread) code(c *coder) {
	text(c, &t.Status)
	optional(c, &t.Fault, (*Fault).code)
	number(c, &t.LastStop)
	number(c, &t.Crashes)
	optional(c, &t.Overrun, (*Fault).code)
	t.Guards.code(c)
	list(c, &t.Usage, (*Usage).code)

	signals := t.Signals()
	pointers(c, &signals, (*Signal).codeQueued)
	for _, s := range signals {
		if c.reading {
			s.number = cmp.Or(s.number, t.tick()) // format 1 has only their order
			t.queueSignal(s)
		}
	}
	c.texts(&t.requests)
	list(c, &t.receipts, func(r *receipt, c *coder) {
		codeID(&r.question, c)
		c.fixed(&r.digest)
	})
	list(c, &t.nonces, codeID)
	number(c, &t.lastScope)
	if c.format == 1 {
		t.readFormat1(c)
		return
	}

	number(c, &t.lastID)
	number(c, &t.Edits)
	c.flags(&t.Edited, &t.Legacy)
	text(c, &t.Actor)
	text(c, &t.Share.Tenant)
	number(c, &t.Share.Priority)
	c.flags(&t.parked)
	list(c, &t.SetAside, codeID)
	t.codeDearest(c)
	t.codeTurns(c)
	if c.reading {
		t.Root = new(Task)
	}
	t.Root.code(c)
}

func (t *Thread) codeDearest(c *coder) {
	var keys []costKey
	if c.reading {
		t.dearest = map[costKey]Amount{}
	} else if len(t.dearest) > 0 {
		keys = slices.SortedFunc(maps.Keys(t.dearest), func(a, b costKey) int {
			return cmp.Or(cmp.Compare(a.graph, b.graph), cmp.Compare(a.node, b.node))
		})
	}
	list(c, &keys, func(key *costKey, c *coder) {
		cost := t.dearest[*key]
		text(c, &key.graph)
		text(c, &key.node)
		cost.code(c)
		t.dearest[*key] = cost
	})
}

func (task *Task) code(c *coder) {
	number(c, &task.ID)
	bounded(c, &task.Kind, Branch)
	bounded(c, &task.State, Withdrawn)
	c.flags(&task.Recovered, &task.Crashed, &task.CutShort, &task.Tried, &task.Published)
	if task.Kind != Item { // an item has its node's
		text(c, &task.Name)
	}
	if task.Parent != nil || c.reading {
		text(c, &task.Key)
	} else { // the frame says which thread this is
		text(c, new(string))
	}
	number(c, &task.Since)
	number(c, &task.Queued)
	number(c, &task.Failures)
	number(c, &task.Forgiven)
	task.Spent.code(c)
	c.bytes(&task.Result)
	pointers(c, &task.Waits, (*Wait).codeProgress)
	optional(c, &task.Failure, func(f *Failure, c *coder) {
		optional(c, &f.Fault, (*Fault).code)
		number(c, &f.At)
		number(c, &f.Told)
	})
	optional(c, &task.Scope, func(s *Scope, c *coder) { s.code(c, task.Kind) })
	optional(c, &task.Call, (*Call).code)
	optional(c, &task.Via, (*Via).code)
	optional(c, &task.Exit, (*Exit).code)
	optional(c, &task.Group, func(g *Group, c *coder) {
		c.flags(&g.Halted)
		number(c, &g.Limit)
	})
	pointers(c, &task.Children, (*Task).code)
	for index, item := range task.Children {
		if item.Kind == Item {
			if c.reading {
				item.Name, item.Place = task.Name, &Place{Index: index}
			}
			c.indexes(&item.Place.Needs, len(task.Children))
		}
	}
}

func (s *Scope) code(c *coder, of Kind) {
	codeID(&s.Seed, c)
	s.State.code(c)
	c.bytes(&s.Shown)
	if of == Graph {
		s.Edition.code(c)
		s.Initial.code(c, s.State.Base)
	}
	number(c, &s.Checkpoint)
	number(c, &s.Steps)
	c.flags(&s.Begun, &s.Passed, &s.Owes, &s.Missed)
	s.Ahead.code(c)
	pointers(c, &s.Before, func(node *Task, c *coder) {
		text(c, &node.Name)
		bounded(c, &node.Kind, Branch)
		optional(c, &node.Via, (*Via).code)
		optional(c, &node.Exit, (*Exit).code)
	})
	s.Behind.code(c)
	bounded(c, &s.Phase, Undoing)
	list(c, &s.Unfinished, (*Unfinished).code)
	c.texts(&s.Writes)
	number(c, &s.number)
}

// relink restores the pointers, indexes and counts that a snapshot leaves out.
func (t *Thread) relink(parent, task *Task) {
	level, saved := task.Kind == Graph || task.Kind == Branch, task.Kind == Step || task.Kind == Graph && parent != nil
	if level != (task.Scope != nil) || level && task.Group == nil || saved != (task.Call != nil) || (task.State == Failed) != (task.Failure != nil) {
		t.broken = errMalformed
		return
	}
	if task.Kind == Branch && (parent == nil || parent.Scope == nil) || task.Kind == Graph && task.Scope.State.outer != nil {
		t.broken = errMalformed
		return
	}
	if s := task.Scope; task.Kind == Branch {
		s.Edition = parent.Scope.Edition
		if s.State.outer != nil {
			s.State.outer = &parent.Scope.State
		}
	}
	t.link(parent, task)
	for _, w := range task.Waits {
		t.linkWait(task, w)
	}
	if len(task.Children) > 0 && task.Children[0].Kind == Item {
		linkNeeds(task.Children)
	}
	for _, child := range task.Children {
		t.relink(task, child)
	}
}

// Copy returns a position that can move without moving t. It has nothing that was decoded.
func (t *Thread) Copy() (*Thread, error) {
	// The root's state and the pending turns may be large, and their bytes never change.
	scope := t.Root.Scope
	state, initial, pending := scope.State, scope.Initial, t.Pending
	scope.State, scope.Initial, t.Pending = Document{}, Initial{}, nil
	defer func() { scope.State, scope.Initial, t.Pending = state, initial, pending }()
	if err := t.flatten(func(*Document) bool { return false }); err != nil {
		return nil, err
	}
	c := coder{format: Format}
	t.code(&c)
	other := new(Thread)
	if err := other.restore(&coder{buf: c.buf, reading: true, format: Format}, t.ID, t.Seq, t.Time); err != nil {
		return nil, err
	}
	other.Seq, other.Sealed, other.Pending = t.Seq, t.Sealed, slices.Clip(pending)
	other.Root.Scope.State, other.Root.Scope.Initial = Document{Base: state.Base, Patches: slices.Clip(state.Patches)}, initial
	return other, nil
}

// Flatten applies the documents' patches, as a snapshot requires. A branch keeps its own while they are small.
func (t *Thread) Flatten() error { return t.flatten((*Document).outgrown) }

// flatten is Flatten, which gives a branch a state of its own if detach says so.
func (t *Thread) flatten(detach func(*Document) bool) error {
	for task := range t.Root.All {
		if task.Scope == nil {
			continue
		}
		state := &task.Scope.State
		if detach(state) {
			*state = state.detached()
		}
		if state.outer == nil {
			if _, err := state.JSON(); err != nil {
				return err
			}
		}
	}
	return nil
}
