package journal

import (
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// Format 1 names work by its place in a wave, and records few changes of state. This
// file reads its entries, and moves the thread by the entries of today that say the same.

// Upgrade makes a position that was read from format 1 one that today's entries can
// follow. Its holder must write a snapshot first.
func (t *Thread) Upgrade() {
	t.Legacy = false
	if t.Status == checkpoint.Running || t.Status == checkpoint.Abandoned {
		t.revive(t.Root) // format 1 saved a failure only when the run stopped for it
	}
	for _, s := range t.Signals() { // format 1 gave a signal to a wait only when its node ran
		t.unmatched = append(t.unmatched, s.Key)
	}
	t.matchSignals()
}

// A translator replays the entries of one record in format 1.
type translator struct {
	c     *coder
	t     *Thread
	visit func(Entry)
	// scopes finds a subgraph by its number.
	scopes map[int]*Task
}

// translations are indexed by the tags of format 1.
var translations = [...]func(*translator){
	1: func(x *translator) { x.run(x.work()) },
	2: (*translator).spent, 3: (*translator).attempted, 4: (*translator).finished, 5: (*translator).advanced,
	6: (*translator).halted, 7: (*translator).called, 8: (*translator).rebased, 9: (*translator).opened,
	10: (*translator).suspended, 11: (*translator).same, 12: (*translator).lapsed, 13: (*translator).same,
	14: (*translator).same, 15: (*translator).claimed, 16: (*translator).resumed, 17: (*translator).stopped,
	18: (*translator).continued, 19: (*translator).edited, 20: (*translator).same, 21: (*translator).same,
	22: (*translator).relisted,
}

// unchanged maps the tags of format 1 to those of the entries that still mean the same.
var unchanged = map[tag]tag{11: tagReplied, 13: tagRefused, 14: tagSignalled, 20: tagCancelled, 21: tagOverran}

func (c *coder) readUnchanged() Entry {
	var old tag
	number(c, &old)
	if unchanged[old] == 0 {
		c.fail()
		return nil
	}
	e := blanks[unchanged[old]]()
	e.code(c)
	return e
}

func (t *Thread) replayFormat1(c *coder, visit func(Entry)) error {
	x := &translator{c: c, t: t, visit: visit}
	for len(c.buf) > 0 && t.Legacy {
		old := tag(c.buf[0])
		if old == 0 || int(old) >= len(translations) {
			break
		}
		if unchanged[old] == 0 {
			c.take(1)
		}
		translations[old](x)
	}
	return c.finish()
}

// do applies an entry, unless reading has failed.
func (x *translator) do(e Entry) {
	if x.c.err != nil {
		return
	}
	if x.visit != nil {
		x.visit(e)
	}
	if err := x.t.Apply(e); err != nil {
		x.c.err, x.c.buf = err, nil
	}
}

// gone fails the record, and returns a task that lets the present entry be read to its end.
func (x *translator) gone() *Task {
	x.c.err, x.c.buf = errGone, nil
	return newGraph("", new(Beginning))
}

func (x *translator) same() { x.do(x.c.readUnchanged()) }

func (x *translator) scope() *Task {
	n := read[int](x.c)
	if x.scopes[n] == nil {
		x.scopes = map[int]*Task{0: x.t.Root}
		for _, call := range x.t.calls {
			if call.Kind == Graph {
				x.scopes[call.Scope.number] = call
			}
		}
	}
	if x.scopes[n] == nil {
		return x.gone()
	}
	return x.scopes[n]
}

// work reads an address: a scope, a place in its wave, and an item counting from 1.
func (x *translator) work() *Task {
	const maxItems = 1 << 24
	graph, place, item := x.scope(), read[int](x.c), read[int](x.c)
	if place >= len(graph.Children) || item > maxItems {
		return x.gone()
	}
	node := graph.Children[place]
	if item == 0 {
		return node
	}
	for len(node.Children) < item {
		x.t.addItem(node, "")
	}
	return node.Children[item-1]
}

// run makes a task running, with all above it, as format 1 seldom says when one starts.
func (x *translator) run(task *Task) {
	t, again := x.t, task.State == Failed
	for ; task != nil && x.c.err == nil; task = task.Parent {
		if pause := task.Pause(); pause != nil {
			t.dropWait(pause)
		}
		if task.State == Failed && !again { // a sibling of the failed node is ending
			continue
		}
		if task.State >= Done && (task.Group == nil || t.Status != checkpoint.Cancelled) {
			t.setState(task, Due)
		}
		if task.Group != nil {
			t.review(task)
		} else if task.State != Running {
			task.Failure = nil
			x.do(&Transition{Task: task, To: Running})
		}
	}
}

func (x *translator) spent() {
	if rest := *x.c; len(rest.buf) > 0 { // late spend may name work that is gone, and its flag comes last
		e, late := &Spent{Task: x.t.Root}, false
		for range 3 {
			read[int](&rest)
		}
		e.Usage.code(&rest)
		rest.flags(&late)
		if !late {
			e.Task = x.work()
		}
		if x.c.err == nil {
			*x.c = rest
		}
		x.do(e)
	}
}

func (x *translator) attempted() {
	c, task := x.c, x.work()
	name, child := readText(c), read[uint8](c) != 0
	e := &Attempted{Task: task, Number: read[int](c), Began: read[Time](c), Duration: read[time.Duration](c)}
	bounded(c, &e.Outcome, Withheld)
	e.Error = readText(c)
	retryAt := read[Time](c)
	x.run(task)
	if c.err != nil {
		return
	}
	if child { // it moves nothing, and is only history
		e.Task = (&Task{Kind: Child, Name: name, Parent: task})
		if x.visit != nil {
			x.visit(e)
		}
		return
	}
	e.Failures = task.Failures
	if e.Outcome == Errored {
		e.Failures = e.Number + 1
	}
	x.do(e)
	for _, w := range task.Waits {
		w.Claimed = w.Claimed || w.Outcome == Expired
	}
	switch e.Outcome {
	case Skipped:
		task.Exit = &Exit{Void: true}
	case CutShort:
		x.do(&Transition{Task: task, To: Due})
	case Errored, Withheld:
		if retryAt != 0 {
			x.do(&Opened{Wait: backoff(task, e.Error, e.Began, retryAt)})
			x.do(&Transition{Task: task, To: Waiting})
		} else {
			x.giveUp(e)
		}
	}
}

func backoff(task *Task, message string, since, until Time) Wait {
	return Wait{ID: NewSeed(), Kind: Backoff, Task: task, Node: task.Name, Message: message, Since: since, Deadline: until}
}

// giveUp fails a task, and the subgraph that it is in, until a later entry shows that they went on.
func (x *translator) giveUp(e *Attempted) {
	task, fault := e.Task, &Fault{Node: e.Task.Name, Attempts: e.Number + 1, Message: e.Error, Catchable: e.Outcome == Errored}
	if e.Outcome == Withheld {
		fault.Kinds = []string{"binding", "crashed"}
	}
	x.do(&GaveUp{Task: task, Fault: fault})
	for graph := task.Graph(); task != graph && graph != x.t.Root; {
		task = task.Parent
		x.do(&GaveUp{Task: task})
	}
}

func (x *translator) finished() {
	e := &Finished{Task: x.work()}
	exit := e.Task.Exit.Get()
	x.c.bytes(&e.Result)
	x.c.texts(&exit.Picks)
	optional(x.c, &exit.Caught, (*Caught).code)
	optional(x.c, &e.Handoff, func(w *Wait, c *coder) { w.readFormat1(c) })
	if e.Handoff != nil {
		exit.Handoff = &e.Handoff.ID
	}
	x.finish(e, exit)
}

func (x *translator) finish(e *Finished, exit Exit) {
	exit.Void = exit.Void || exit.Caught != nil
	if e.Task.Kind == Node {
		e.Exit = &exit
	}
	x.run(e.Task)
	x.do(e)
}

func (x *translator) advanced() {
	e := &Advanced{Level: x.scope()}
	x.c.bytes(&e.Patch)
	e.readFormat1(x.c)
	for _, node := range e.Level.Children { // a node that ran alone has no entry of its own
		if node.State == Done {
			continue
		}
		exit := node.Exit.Get()
		for _, a := range slices.Concat(e.Wave, e.Held) {
			if cause := a.Via.Get().Cause; cause != nil && cause.Node == node.Name && a.Since == 0 {
				exit.Caught = cause
			}
			exit.Picks = append(exit.Picks, a.Node)
		}
		x.finish(&Finished{Task: node}, exit)
	}
	x.do(e)
	if e.Level != x.t.Root && len(e.Wave) == 0 && e.Level.State == Due {
		x.do(&Finished{Task: e.Level})
	}
}

func (x *translator) halted() {
	graph := x.scope()
	if graph.State == Done {
		x.t.setState(graph, Due)
	}
	x.do(&Opened{Wait: Wait{ID: NewSeed(), Kind: Interrupt, Task: graph}})
}

func (x *translator) called() {
	e := &Called{Caller: x.work(), ID: readText(x.c), Subgraph: new(Beginning)}
	codeID(&e.Subgraph.Seed, x.c)
	e.Subgraph.Edition.code(x.c)
	x.c.bytes(&e.Subgraph.State)
	e.Subgraph.readFormat1(x.c)
	x.run(e.Caller)
	x.do(e)
	if x.c.err == nil {
		x.t.lastScope++
		x.t.calls[e.ID].Scope.number = x.t.lastScope
	}
}

func (x *translator) rebased() {
	c, e := x.c, &Rebased{Level: x.scope()}
	e.Edition.code(c)
	c.bytes(&e.State)
	if read[int](c) != len(e.Level.Children) {
		x.gone()
	}
	for _, node := range e.Level.Children {
		r := Result{Task: node}
		c.bytes(&r.Value)
		e.Results = append(e.Results, r)
	}
	for range c.count(0) {
		r := Result{Task: x.work()}
		c.bytes(&r.Value)
		e.Results = append(e.Results, r)
	}
	c.texts(&e.Renames)
	x.abandonResults()
	x.do(e)
}

// abandonResults drops the changes of a cancelled wave, which format 1 never merged.
func (x *translator) abandonResults() {
	for _, node := range x.t.Root.Children {
		if x.t.Status == checkpoint.Cancelled && (node.Result != nil || len(node.Children) > 0) {
			x.t.forget(node)
			x.t.setState(node, Due)
			x.t.withdraw(node)
			node.Result, node.Exit = nil, nil
		}
	}
}

func (x *translator) opened() {
	e := &Opened{Wait: Wait{Task: x.work()}}
	x.run(e.Task)
	if child := e.readFormat1(x.c); child != "" {
		if x.t.calls[child] == nil {
			x.do(&Called{Caller: e.Task, ID: child, Child: e.Node})
		}
		e.Task = x.t.calls[child]
	}
	x.do(e)
}

// suspended withdraws no more than format 1 did, as later entries may refer to the rest.
func (x *translator) suspended() {
	task, waits, calls := x.work(), []ID(nil), []int(nil)
	list(x.c, &waits, codeID)
	list(x.c, &calls, func(n *int, c *coder) { number(c, n) })
	roused := slices.ContainsFunc(waits, func(id ID) bool { return x.t.waits[id] == nil || x.t.waits[id].Outcome != Open })
	drop := func(task *Task, match func(*Wait) bool) {
		for _, w := range slices.Clone(task.Waits) {
			if w.Outcome == Open && match(w) {
				x.do(&Dropped{Wait: w.ID})
			}
		}
	}
	for _, below := range append([]*Task{task}, task.Children...) {
		switch {
		case below == task || below.Kind == Child:
			drop(below, func(w *Wait) bool { return !slices.Contains(waits, w.ID) })
		case below.Kind == Item:
			roused = roused || below.State == Due && below.Begun()
		case slices.Contains(calls, below.Scope.number):
			roused = roused || below.State == Due
		default:
			for inner := range below.All {
				if inner.Kind != Graph {
					drop(inner, func(w *Wait) bool { return w.Kind == Question })
					if inner.State == Waiting && inner.Pause() == nil {
						x.t.setState(inner, Due)
					}
				}
			}
		}
	}
	x.run(task)
	if roused {
		x.do(&Transition{Task: task, To: Due})
	} else {
		x.do(&Transition{Task: task, To: Waiting})
	}
}

func (x *translator) lapsed() {
	e := new(Lapsed)
	e.code(x.c)
	read[uint8](x.c)
	if x.t.Status != checkpoint.Cancelled {
		x.do(e)
	}
}

func (x *translator) claimed() {
	e := new(Claimed)
	e.code(x.c)
	if x.t.waits[e.Wait] != nil {
		w := x.t.waits[e.Wait]
		c := x.t.channel(w.Key)
		if n := slices.IndexFunc(c.unread, func(s *Signal) bool { return s.inTime(w) }); n >= 0 {
			x.t.deliver(w, n)
		}
	}
	x.do(e)
}

func (x *translator) configured() {
	e := new(Configured)
	e.Guards.code(x.c)
	e.Request = readText(x.c)
	x.do(e)
}

func (x *translator) resumed() {
	e := new(Resumed)
	e.code(x.c)
	x.configured()
	if x.t.Status == checkpoint.Failed && !e.Asked { // in format 1, an answer retried a failure too
		x.t.revive(x.t.Root)
	}
	x.do(e)
}

func (x *translator) stopped() {
	e := new(Stopped)
	e.code(x.c)
	for task := range x.t.Root.All {
		if task.State == Running && task.Group == nil {
			x.do(&Transition{Task: task, To: Due})
		}
	}
	if e.Status == checkpoint.Complete && x.t.Root.State == Due {
		x.do(&Finished{Task: x.t.Root})
	}
	x.do(e)
}

func (x *translator) continued() {
	e := new(Continued)
	read[int](x.c)
	x.c.bytes(&e.Patch)
	e.readFormat1(x.c)
	x.configured()
	x.do(e)
}

// edited has the finished nodes' changes in its patch.
func (x *translator) edited() {
	e := &Edited{Level: x.t.Root}
	x.c.bytes(&e.Patch)
	x.abandonResults()
	for _, node := range x.t.Root.Children {
		if node.State == Done {
			exit := node.Exit.Get()
			exit.Void = true
			node.Result, node.Exit = nil, &exit
		}
	}
	x.do(e)
}

func (x *translator) relisted() {
	e := &Listed{Node: x.work()}
	list(x.c, &e.Items, func(item *ListedItem, c *coder) { text(c, &item.Label) })
	x.do(e)
}
