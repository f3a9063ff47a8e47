package journal

import "errors"

// An Entry is one change to a thread's position.
type Entry interface {
	tag() tag
	code(*coder)
	apply(*Thread) error
}

// A tag precedes each entry in a record. The numbers are part of the format.
type tag uint8

const (
	tagTransition tag = iota + 1
	tagSpent
	tagAttempted
	tagFinished
	tagGaveUp
	tagListed
	tagCalled
	tagAdvanced
	tagEdited
	tagRebased
	tagOpened
	tagDropped
	tagRetimed
	tagClaimed
	tagLapsed
	tagRefused
	tagReplied
	tagSignalled
	tagConfigured
	tagResumed
	tagContinued
	tagStopped
	tagCancelled
	tagOverran
	tagShown
	tagSent
	tagDeclined
	tagSuperseded
	tagReversed
	tagPublished
	tagStreamed
	tagMissed
	tagLeft
	tagTold
	tagSummoned
)

func blank[E any, P interface {
	*E
	Entry
}]() Entry {
	return P(new(E))
}

var blanks = [...]func() Entry{
	tagTransition: blank[Transition], tagSpent: blank[Spent], tagAttempted: blank[Attempted], tagFinished: blank[Finished],
	tagGaveUp: blank[GaveUp], tagListed: blank[Listed], tagCalled: blank[Called], tagAdvanced: blank[Advanced],
	tagEdited: blank[Edited], tagRebased: blank[Rebased], tagOpened: blank[Opened], tagDropped: blank[Dropped],
	tagRetimed: blank[Retimed], tagClaimed: blank[Claimed], tagLapsed: blank[Lapsed], tagRefused: blank[Refused],
	tagReplied: blank[Replied], tagSignalled: blank[Signalled], tagConfigured: blank[Configured], tagResumed: blank[Resumed],
	tagContinued: blank[Continued], tagStopped: blank[Stopped], tagCancelled: blank[Cancelled], tagOverran: blank[Overran],
	tagShown: blank[Shown], tagSent: blank[Sent], tagDeclined: blank[Declined], tagSuperseded: blank[Superseded],
	tagReversed: blank[Reversed], tagPublished: blank[Published], tagStreamed: blank[Streamed],
	tagMissed: blank[Missed], tagLeft: blank[Left], tagTold: blank[Told], tagSummoned: blank[Summoned],
}

var errGone = errors.New("it refers to work that the thread does not have")

// Apply moves the thread by e, as part of its next record. The thread keeps the bytes
// that e refers to, but not e. After an error the thread is of no further use.
func (t *Thread) Apply(e Entry) error {
	if err := e.apply(t); err != nil {
		return err
	}
	if len(t.unmatched) > 0 {
		t.matchSignals()
	}
	return t.broken
}

func (c *coder) appendEntry(e Entry) {
	c.buf = append(c.buf, byte(e.tag()))
	e.code(c)
}

func (c *coder) readEntry() Entry {
	var t tag
	number(c, &t)
	if t == 0 || int(t) >= len(blanks) {
		c.fail()
		return nil
	}
	e := blanks[t]()
	e.code(c)
	return e
}
