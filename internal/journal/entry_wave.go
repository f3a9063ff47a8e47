package journal

import (
	"cmp"
	"slices"
	"strings"
)

// Advanced ends a level's wave: it holds what the wave changed and what is due next.
type Advanced struct {
	Level *Task
	Patch []byte
	Lineup
	// Writes are added to a branch's.
	Writes []string
}

func (*Advanced) tag() tag { return tagAdvanced }

func (e *Advanced) code(c *coder) {
	c.level(&e.Level)
	c.bytes(&e.Patch)
	e.Lineup.code(c)
	if c.err == nil && e.Level.Kind == Branch {
		c.texts(&e.Writes)
	}
}

func (e *Advanced) apply(t *Thread) error {
	level, s := e.Level, e.Level.Scope
	t.checkpoint(level, e.Patch)
	spare := s.Before
	s.Before, s.Behind = level.Children, s.Ahead
	t.setWave(level, &e.Lineup, spare)
	for _, w := range slices.Backward(level.Waits) {
		wants := func(a Arrival) bool { return slices.Contains(a.Via.Get().Inputs, w.ID) }
		made := func(node *Task) bool { return node.Exit.Get().Handoff != nil && *node.Exit.Handoff == w.ID }
		if w.Outcome != Open && !slices.ContainsFunc(s.Before, made) && !slices.ContainsFunc(slices.Concat(e.Wave, e.Held, s.Behind.Held), wants) {
			t.dropWait(w)
		}
	}
	s.Writes = append(slices.Clip(s.Writes), e.Writes...)
	s.Steps++
	t.Crashes = 0
	return nil
}

// A Result is the patch of a finished node, or the value of a finished item.
type Result struct {
	Task  *Task
	Value []byte
}

func (r *Result) code(c *coder) {
	c.task(&r.Task)
	c.bytes(&r.Value)
}

// restate replaces a level's saved results, and so outdates all that was decoded for its nodes.
func restate(level *Task, results []Result) {
	for _, r := range results {
		if group := r.Task.group(); group != nil && r.Task.Kind == Item {
			group.size += len(r.Value) - len(r.Task.Result)
		}
		r.Task.Result = r.Value
	}
	level.Decoded = nil
	for _, node := range level.Children {
		node.Decoded = nil
	}
}

// Edited changes the root's state from outside. Another follows it for each open branch.
type Edited struct {
	Level *Task
	Patch []byte
	// Fields are those that were edited. Results restates the finished nodes' changes without them.
	Fields  []string
	Results []Result
	// Rerouted, if not nil, takes the place of a wave that has not begun.
	Rerouted *Lineup
}

func (*Edited) tag() tag { return tagEdited }

func (e *Edited) code(c *coder) {
	c.level(&e.Level)
	c.bytes(&e.Patch)
	c.texts(&e.Fields)
	list(c, &e.Results, (*Result).code)
	optional(c, &e.Rerouted, (*Lineup).code)
}

func (e *Edited) apply(t *Thread) error {
	level := e.Level
	level.detachBranches()
	t.checkpoint(level, e.Patch)
	restate(level, e.Results)
	level.Scope.Writes = Unedited(level.Scope.Writes, e.Fields)
	for _, r := range e.Results {
		exit := r.Task.Exit.Get()
		exit.Updated, exit.Overridden = true, slices.Compact(slices.Sorted(slices.Values(slices.Concat(exit.Overridden, e.Fields))))
		r.Task.Exit = &exit
	}
	if e.Rerouted != nil {
		t.setWave(level, e.Rerouted, nil)
	}
	level.hearInput()
	if level == t.Root {
		t.Edits++
		t.Edited = true
	}
	return nil
}

// Unedited returns the writes, each to a field or to one of its keys, that an edit of some fields leaves standing.
func Unedited(writes, fields []string) []string {
	if len(fields) == 0 {
		return writes
	}
	return slices.DeleteFunc(slices.Clone(writes), func(write string) bool {
		field, _, _ := strings.Cut(write, "[")
		return slices.Contains(fields, field)
	})
}

// Shown says what the root's state is with the results that users see before their wave ends.
type Shown struct{ Patch []byte }

func (*Shown) tag() tag        { return tagShown }
func (e *Shown) code(c *coder) { c.bytes(&e.Patch) }

func (e *Shown) apply(t *Thread) error { //nolint:unparam // as every entry's
	t.Root.Scope.Shown = e.Patch
	if len(e.Patch) == 0 {
		t.Root.Scope.Shown = []byte("[]")
	}
	return nil
}

// Rebased restates a level in the terms of the code that now runs it, so that
// later patches apply to the document that they were made for.
type Rebased struct {
	Level *Task
	// Edition is not saved for a branch, which has that of its graph.
	Edition
	State   []byte
	Results []Result
	// Renames lists pairs of an old node name and its new one.
	Renames []string
}

func (*Rebased) tag() tag { return tagRebased }

func (e *Rebased) code(c *coder) {
	c.level(&e.Level)
	if c.err == nil && e.Level.Kind == Graph {
		e.Edition.code(c)
	}
	c.bytes(&e.State)
	list(c, &e.Results, (*Result).code)
	c.texts(&e.Renames)
}

func (e *Rebased) apply(*Thread) error {
	if len(e.Renames)%2 != 0 {
		return errMalformed
	}
	renames := map[string]string{}
	for pair := range slices.Chunk(e.Renames, 2) {
		renames[pair[0]] = pair[1]
	}
	rename := func(name *string, via **Via) {
		if now, renamed := renames[*name]; renamed {
			v := (*via).Get()
			v.Origin = cmp.Or(v.Origin, *name)
			*name, *via = now, &v
		}
	}
	s := e.Level.Scope
	e.Level.detachBranches()
	s.Edition, s.State, s.Shown = e.Edition, Document{Base: e.State}, nil
	if e.Level.Kind == Branch {
		s.Edition = e.Level.Parent.Scope.Edition
	}
	restate(e.Level, e.Results)
	for _, node := range e.Level.Children {
		rename(&node.Name, &node.Via)
		if exit := node.Exit; node.Kind == Branch && exit != nil {
			for i := range exit.Onward {
				exit.Onward[i].Node = cmp.Or(renames[exit.Onward[i].Node], exit.Onward[i].Node)
			}
			if caught := exit.Caught; caught != nil {
				caught.Node = cmp.Or(renames[caught.Node], caught.Node)
			}
		}
		for _, item := range node.Children {
			if item.Kind == Item {
				item.Name = node.Name
			}
		}
	}
	for _, held := range [...][]Arrival{s.Held, s.Behind.Held} {
		for i := range held {
			rename(&held[i].Node, &held[i].Via)
		}
	}
	return nil
}
