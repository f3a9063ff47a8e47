package journal

// An Entry is one change to a thread's position.
type Entry interface {
	tag() tag
	code(*coder)
	apply(*Thread) error
}

// A tag precedes each entry in a record. The numbers are part of the format.
type tag uint8

const (
	tagStarted tag = iota + 1
	tagSpent
	tagAttempted
	tagFinished
	tagAdvanced
	tagHalted
	tagCalled
	tagRebased
	tagOpened
	tagSuspended
	tagReplied
	tagLapsed
	tagRefused
	tagSignalled
	tagClaimed
	tagResumed
	tagStopped
	tagContinued
	tagEdited
	tagCancelled
	tagOverran
	tagRelisted
)

func newEntry(t tag) Entry {
	switch t {
	case tagStarted:
		return new(Started)
	case tagSpent:
		return new(Spent)
	case tagAttempted:
		return new(Attempted)
	case tagFinished:
		return new(Finished)
	case tagAdvanced:
		return new(Advanced)
	case tagHalted:
		return new(Halted)
	case tagCalled:
		return new(Called)
	case tagRebased:
		return new(Rebased)
	case tagOpened:
		return new(Opened)
	case tagSuspended:
		return new(Suspended)
	case tagReplied:
		return new(Replied)
	case tagLapsed:
		return new(Lapsed)
	case tagRefused:
		return new(Refused)
	case tagSignalled:
		return new(Signalled)
	case tagClaimed:
		return new(Claimed)
	case tagResumed:
		return new(Resumed)
	case tagStopped:
		return new(Stopped)
	case tagContinued:
		return new(Continued)
	case tagEdited:
		return new(Edited)
	case tagCancelled:
		return new(Cancelled)
	case tagOverran:
		return new(Overran)
	case tagRelisted:
		return new(Relisted)
	}
	return nil
}

// Apply moves the thread by e, as part of its next record. On error nothing has changed.
func (t *Thread) Apply(e Entry) error {
	err := e.apply(t)
	if t.unheard {
		t.offerSignals()
	}
	return err
}

func (c *coder) appendEntry(e Entry) {
	c.buf = append(c.buf, byte(e.tag()))
	e.code(c)
}

func (c *coder) readEntry() Entry {
	var t tag
	number(c, &t)
	e := newEntry(t)
	if e == nil {
		c.fail()
		return nil
	}
	e.code(c)
	return e
}
