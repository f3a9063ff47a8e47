package journal

import (
	"cmp"
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// Advanced ends a wave: it holds what the wave changed and what is due next.
type Advanced struct {
	Scope     int
	Patch     []byte
	Due, Held []Due
}

func (*Advanced) tag() tag { return tagAdvanced }

func (e *Advanced) code(c *coder) {
	number(c, &e.Scope)
	c.bytes(&e.Patch)
	list(c, &e.Due, (*Due).code)
	list(c, &e.Held, (*Due).code)
}

func (e *Advanced) apply(t *Thread) error {
	s := t.Scope(e.Scope)
	if s == nil {
		return ErrGone
	}
	t.advance(s, e)
	s.Steps++
	return nil
}

func (t *Thread) advance(s *Scope, e *Advanced) {
	for i := range s.Wave {
		if task := &s.Wave[i]; task.Waits != nil || task.calls != nil || task.Items != nil {
			t.forgetTask(task)
		}
	}
	t.checkpoint(s, e.Patch)
	s.setDue(e.Due, e.Held)
	s.Pause = Unpaused
	if len(s.Handoffs) > 0 {
		s.Handoffs = t.dropWaits(s.Handoffs, func(w *Wait) bool {
			wanted := func(d Due) bool { return d.Input != nil && slices.Contains(*d.Input, w.ID) }
			return w.Outcome != Open && !slices.ContainsFunc(e.Due, wanted) && !slices.ContainsFunc(e.Held, wanted)
		})
	}
	t.Crashes = 0
}

func (t *Thread) checkpoint(s *Scope, patch []byte) {
	if len(patch) > 0 && !t.Live {
		s.State.Patches = append(s.State.Patches, patch)
	}
	if s.ID == 0 {
		s.Checkpoint = t.Seq + 1
	} else {
		s.Checkpoint++
	}
}

// Halted says that a scope has come to a pause.
type Halted struct{ Scope int }

func (*Halted) tag() tag        { return tagHalted }
func (e *Halted) code(c *coder) { number(c, &e.Scope) }

func (e *Halted) apply(t *Thread) error {
	s := t.Scope(e.Scope)
	if s == nil {
		return ErrGone
	}
	s.Pause = Paused
	return nil
}

// Edited changes the root's state from outside. The patch includes the changes
// of the wave's finished nodes, which therefore have none left to merge.
type Edited struct{ Patch []byte }

func (*Edited) tag() tag        { return tagEdited }
func (e *Edited) code(c *coder) { c.bytes(&e.Patch) }

func (e *Edited) apply(t *Thread) error {
	t.abandonResults()
	t.checkpoint(&t.Root, e.Patch)
	for i := range t.Root.Wave {
		t.Root.Wave[i].Result = nil
	}
	t.Root.hearInput()
	t.Edited = true
	return nil
}

// abandonResults makes the nodes of a cancelled wave due again if their changes
// were never merged. Nobody will merge them now, and a fork must not skip them.
func (t *Thread) abandonResults() {
	for i := range t.Root.Wave {
		if task := &t.Root.Wave[i]; t.Status == checkpoint.Cancelled && task.Result != nil {
			task.Done, task.Result = false, nil
		}
	}
}

// Rebased restates a scope in the terms of the code that now runs it, so that
// later patches apply to the document that they were made for.
type Rebased struct {
	Scope int
	Edition
	State []byte
	// Results has the patch of each task in the wave.
	Results [][]byte
	// Items has the results of finished items, if a migration changed them.
	Items []ItemResult
	// Renames lists pairs of an old node name and its new one.
	Renames []string
}

// An ItemResult is the value that an item gave.
type ItemResult struct {
	Addr
	Value []byte
}

func (r *ItemResult) code(c *coder) {
	r.Addr.code(c)
	c.bytes(&r.Value)
}

func (*Rebased) tag() tag { return tagRebased }

func (e *Rebased) code(c *coder) {
	number(c, &e.Scope)
	e.Edition.code(c)
	c.bytes(&e.State)
	list(c, &e.Results, func(b *[]byte, c *coder) { c.bytes(b) })
	list(c, &e.Items, (*ItemResult).code)
	c.texts(&e.Renames)
}

func (e *Rebased) apply(t *Thread) error {
	s := t.Scope(e.Scope)
	if s == nil || len(e.Results) != len(s.Wave) || len(e.Renames)%2 != 0 {
		return ErrGone
	}
	t.abandonResults()
	renames := map[string]string{}
	for pair := range slices.Chunk(e.Renames, 2) {
		renames[pair[0]] = pair[1]
	}
	rename := func(d *Due) {
		if name, renamed := renames[d.Node]; renamed {
			d.Origin, d.Node = cmp.Or(d.Origin, d.Node), name
		}
	}
	s.Edition, s.State = e.Edition, Document{Base: e.State}
	for i := range s.Wave {
		s.Wave[i].Result = e.Results[i]
		rename(&s.Wave[i].Due)
	}
	for i := range s.Held {
		rename(&s.Held[i])
	}
	for _, item := range e.Items {
		if w := t.Work(item.Addr); w != nil {
			w.Result = item.Value
		}
	}
	return nil
}

func (d *Due) code(c *coder) {
	text(c, &d.Node)
	number(c, &d.Since)
	text(c, &d.Origin)
	optional(c, &d.Cause, (*Failure).code)
	optional(c, &d.Input, func(in *Inputs, c *coder) { list(c, (*[]ID)(in), codeID) })
}

func codeID(id *ID, c *coder) { c.fixed((*[16]byte)(id)) }

func (f *Failure) code(c *coder) {
	text(c, &f.Node)
	text(c, &f.ExecutionID)
	text(c, &f.Message)
}
