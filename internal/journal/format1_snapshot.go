package journal

import "github.com/takeln/takeln/checkpoint"

// readFormat1 reads the rest of a snapshot in format 1, from its root scope on.
func (t *Thread) readFormat1(c *coder) {
	t.Root, t.Legacy = t.readScope(c), true
	s, unchanged := t.Root.Scope, false
	s.Initial = Initial{State: s.State.Base, Version: read[int](c)}
	c.flags(&t.Edited, new(bool), &unchanged)
	if !unchanged {
		c.bytes(&s.Initial.State)
	}
	if t.Edited {
		t.Edits = 1
	}
}

// settleFormat1 works out the states of the groups in a snapshot of format 1, once it is linked.
func (t *Thread) settleFormat1() {
	root := t.Root
	if t.Status == checkpoint.Interrupted && t.open[Interrupt] == 0 {
		t.addWait(root, Wait{ID: NewSeed(), Kind: Interrupt, Key: forked})
	}
	for task := range root.All {
		t.review(task)
	}
	switch t.Status {
	case checkpoint.Complete:
		t.setState(root, Done)
	case checkpoint.Cancelled:
		t.withdraw(root)
	case checkpoint.Failed:
		for _, node := range root.Children {
			if t.Fault != nil && node.Name == t.Fault.Node && node.State == Due && t.Overrun == nil {
				t.fail(node, t.Fault)
			}
		}
		t.fail(root, t.Fault)
	}
}

func (t *Thread) readScope(c *coder) *Task {
	number, key, b := read[int](c), readText(c), new(Beginning)
	codeID(&b.Seed, c)
	b.Edition.code(c)
	c.bytes(&b.State)
	graph := newGraph(key, b)
	s := graph.Scope
	graph.ID, s.number, s.Checkpoint, s.Steps = int(t.tick()), number, read[int64](c), read[int](c)
	graph.Since = int64(graph.ID)
	if s.Checkpoint > 1 {
		s.Initial = Initial{} // it was not kept
	}
	graph.Spent.code(c)
	for range c.count(0) {
		node := t.readNode(c)
		s.Begun = s.Begun || node.Begun() || node.Recovered
		graph.Children = append(graph.Children, node)
	}
	list(c, &s.Held, (*Arrival).readFormat1)
	const paused, passed = 1, 2
	pause := read[uint8](c)
	pointers(c, &graph.Waits, func(w *Wait, c *coder) { w.readFormat1(c) })
	s.Passed = pause == passed
	if pause == paused {
		graph.Waits = append(graph.Waits, &Wait{ID: NewSeed(), Kind: Interrupt})
	}
	if number > 0 && len(graph.Children)+len(graph.Waits) == 0 {
		graph.State = Done
	}
	return graph
}

func (t *Thread) readNode(c *coder) *Task {
	var a Arrival
	a.readFormat1(c)
	node := &Task{Kind: Node, Name: a.Node, Since: a.Since, Via: a.Via}
	t.readWork(c, node)
	var exit Exit
	c.texts(&exit.Picks)
	optional(c, &exit.Caught, (*Caught).code)
	optional(c, &exit.Handoff, codeID)
	exit.Void = node.Result == nil
	if node.State == Done {
		node.Exit = &exit
	}
	var labels []string
	c.texts(&labels)
	begun := c.count(0)
	for index := range max(begun, len(labels)) {
		item := &Task{ID: int(t.tick()), Kind: Item, Name: node.Name, Place: &Place{Index: index}}
		if index < len(labels) {
			item.Key = labels[index]
		}
		if index < begun && read[uint8](c) != 0 {
			t.readWork(c, item)
		}
		if node.State != Done {
			node.Children = append(node.Children, item)
		}
	}
	return node
}

func (t *Thread) readWork(c *coder, task *Task) {
	var done, started, suspended bool
	c.flags(&done, &started, &task.Recovered, &task.Crashed, new(bool), &suspended)
	task.ID, task.Failures = int(t.tick()), read[int](c)
	retryAt := read[Time](c)
	task.Spent.code(c)
	c.bytes(&task.Result)
	children := map[string]*Task{}
	for range c.count(0) {
		w, owner := new(Wait), task
		if id := w.readFormat1(c); id != "" {
			owner = children[id]
			if owner == nil {
				owner = &Task{ID: int(t.tick()), Kind: Child, Name: w.Node, Key: id}
				children[id], task.Children = owner, append(task.Children, owner)
			}
		}
		w.Claimed = w.Kind == Await && w.Outcome == Answered || w.Outcome == Expired && suspended
		owner.Waits = append(owner.Waits, w)
	}
	for range c.count(0) {
		subgraph := t.readScope(c)
		subgraph.Call, task.Children = new(Call), append(task.Children, subgraph)
	}
	switch {
	case done:
		task.State = Done
	case started:
		task.State = Running
	case suspended:
		task.State = Waiting
	case retryAt > t.Time:
		task.State, task.Waits = Waiting, append(task.Waits, new(backoff(task, "", t.Time, retryAt)))
	}
}

// readFormat1 returns the execution id of the child that waits, if it is one.
func (w *Wait) readFormat1(c *coder) (child string) {
	codeID(&w.ID, c)
	bounded(c, &w.Kind, Sleep)
	w.Node, child = readText(c), readText(c)
	w.codeRequest(c)
	bounded(c, &w.Outcome, Expired)
	c.bytes(&w.Value)
	return child
}

func (a *Arrival) readFormat1(c *coder) {
	a.Node, a.Since = readText(c), read[int64](c)
	via := Via{Origin: readText(c)}
	optional(c, &via.Cause, (*Caught).code)
	if read[uint8](c) != 0 {
		list(c, &via.Inputs, codeID)
	}
	if via.Origin != "" || via.Cause != nil || via.Inputs != nil {
		a.Via = &via
	}
}

func (l *Lineup) readFormat1(c *coder) {
	list(c, &l.Wave, (*Arrival).readFormat1)
	list(c, &l.Held, (*Arrival).readFormat1)
}

func read[T integer](c *coder) (v T) {
	number(c, &v)
	return v
}

func readText(c *coder) (s string) {
	text(c, &s)
	return s
}
