package journal

// This file has the layouts of the values that several entries and snapshots share.

func codeID(id *ID, c *coder) { c.fixed((*[16]byte)(id)) }

func (f *Fault) code(c *coder) {
	c.texts(&f.Kinds)
	text(c, &f.Node)
	number(c, &f.Attempts)
	text(c, &f.Message)
	if c.format > 1 {
		list(c, &f.Texts, func(hash *int64, c *coder) { number(c, hash) })
		text(c, &f.Part)
		c.flags(&f.Catchable, &f.Step)
	}
}

func (f *Caught) code(c *coder) {
	text(c, &f.Node)
	text(c, &f.ExecutionID)
	text(c, &f.Message)
}

func (v *Via) code(c *coder) {
	text(c, &v.Origin)
	optional(c, &v.Cause, (*Caught).code)
	list(c, &v.Inputs, codeID)
	c.texts(&v.Detours)
}

func (e *Exit) code(c *coder) {
	c.texts(&e.Picks)
	optional(c, &e.Caught, (*Caught).code)
	optional(c, &e.Handoff, codeID)
	c.flags(&e.Void, &e.Updated)
	c.texts(&e.Overridden)
	list(c, &e.Onward, (*Arrival).code)
	c.texts(&e.Detours)
}

func (a *Arrival) code(c *coder) {
	text(c, &a.Node)
	number(c, &a.Since)
	optional(c, &a.Via, (*Via).code)
	c.flags(&a.Branch)
}

func (a *Ahead) code(c *coder) {
	list(c, &a.Held, (*Arrival).code)
	c.texts(&a.Detours)
}

func (l *Lineup) code(c *coder) {
	list(c, &l.Wave, (*Arrival).code)
	l.Ahead.code(c)
}

func (b *Beginning) code(c *coder) {
	codeID(&b.Seed, c)
	b.Edition.code(c)
	c.bytes(&b.State)
	b.Lineup.code(c)
}

// code codes a wait as it is opened.
func (w *Wait) code(c *coder) {
	codeID(&w.ID, c)
	bounded(c, &w.Kind, Gate)
	text(c, &w.Node)
	w.codeRequest(c)
}

func (w *Wait) codeRequest(c *coder) {
	text(c, &w.Key)
	number(c, &w.Count)
	text(c, &w.Message)
	c.bytes(&w.Schema)
	c.bytes(&w.Data)
	text(c, &w.Type)
	number(c, &w.Since)
	number(c, &w.Deadline)
}

// codeProgress codes a wait with what has become of it.
func (w *Wait) codeProgress(c *coder) {
	w.code(c)
	number(c, &w.Edits)
	number(c, &w.Race)
	bounded(c, &w.Outcome, Lost)
	c.flags(&w.Claimed)
	optional(c, &w.Signal, (*Signal).codeQueued)
	if w.Signal != nil {
		w.Value = w.Signal.Value
	} else {
		c.bytes(&w.Value)
	}
}

func (s *Signal) code(c *coder) {
	text(c, &s.Key)
	c.bytes(&s.Value)
	text(c, &s.Actor)
	number(c, &s.At)
	if c.format > 1 {
		text(c, &s.Type)
	}
}

func (s *Signal) codeQueued(c *coder) {
	s.code(c)
	if c.format > 1 {
		number(c, &s.number)
	}
}

// optionalTask codes a task by its ID, and nil as zero.
func (c *coder) optionalTask(task **Task) {
	id := 0
	if *task != nil {
		id = (*task).ID
	}
	number(c, &id)
	if c.reading && id != 0 && c.err == nil {
		*task = c.thread.task(id)
		if *task == nil {
			c.err, c.buf = errGone, nil
		}
	}
}

func (c *coder) task(task **Task) {
	c.optionalTask(task)
	if *task == nil && c.err == nil {
		c.fail()
	}
}

func (c *coder) graph(task **Task) {
	c.task(task)
	if c.err == nil && (*task).Kind != Graph {
		c.fail()
	}
}

// level codes a graph or a branch.
func (c *coder) level(task **Task) {
	c.task(task)
	if c.err == nil && (*task).Scope == nil {
		c.fail()
	}
}

// digest codes one that is mostly zero.
func (c *coder) digest(d *Digest) {
	set := *d != Digest{}
	c.flags(&set)
	if set {
		c.fixed(d)
	}
}

// indexes codes places in a list of length n.
func (c *coder) indexes(v *[]int, n int) {
	list(c, v, func(index *int, c *coder) { bounded(c, index, n-1) })
}
