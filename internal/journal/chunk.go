package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// A Witness hears what a replay does that no single entry says.
type Witness interface {
	// Voided says that what the task has published no longer counts.
	Voided(*Task)
	// Rested says that the turn has come to rest.
	Rested(checkpoint.Status, *Fault)
}

// Published says that a task's attempt has begun to publish. It is saved with the first of those events.
type Published struct {
	Task *Task
	// Retention is how long the thread's events are kept once their turn has ended.
	Retention time.Duration
}

func (*Published) tag() tag { return tagPublished }

func (e *Published) code(c *coder) {
	c.task(&e.Task)
	number(c, &e.Retention)
}

func (e *Published) apply(t *Thread) error { //nolint:unparam // as every entry's
	e.Task.Published, t.Retention = true, e.Retention
	return nil
}

// void takes back what a task has published, and its children, which run again when it does.
func (t *Thread) void(task *Task) {
	if task.Published && t.Witness != nil {
		t.Witness.Voided(task)
	}
	task.Published = false
	for _, child := range task.Children {
		if child.Kind == Child {
			t.void(child)
		}
	}
}

// Streamed counts the chunks between its record and the one before, so that a reader can tell if they have gone.
type Streamed struct{ Chunks int64 }

func (*Streamed) tag() tag            { return tagStreamed }
func (e *Streamed) code(c *coder)     { number(c, &e.Chunks) }
func (*Streamed) apply(*Thread) error { return nil }

// A Source is the attempt that published an event.
type Source struct {
	Graph, Node, ExecutionID, ParentID string
	Path                               []string
	Attempt, Item, Items               int
	// Branch is the first node of its branch, if any. Key is that of its call, if it is a Step.
	Branch, Key string
	Step        bool
}

// SourceOf describes an attempt of a task.
func SourceOf(task *Task, attempt int) *Source {
	graph := task.Graph()
	s := &Source{Graph: graph.Name, Node: task.Name, ExecutionID: task.ExecutionID(), Path: graph.Path(), Attempt: attempt, Branch: task.BranchName()}
	if task.Kind == Step {
		s.Step, s.Key = true, task.Call.Key
	}
	if task.Kind != Node {
		s.ParentID = task.Parent.ExecutionID()
	} else if graph.Parent != nil {
		s.ParentID = graph.Parent.ExecutionID()
	}
	if task.Kind == Item {
		s.Item, s.Items = task.Place.Index, len(task.Parent.Children)
	}
	return s
}

func (s *Source) code(c *coder) {
	for _, v := range [...]*string{&s.Graph, &s.Node, &s.ExecutionID, &s.ParentID, &s.Branch, &s.Key} {
		text(c, v)
	}
	c.flags(&s.Step)
	c.texts(&s.Path)
	for _, v := range [...]*int{&s.Attempt, &s.Item, &s.Items} {
		number(c, v)
	}
}

// An Event is something that a node has published.
type Event struct {
	*Source
	At   Time
	Name string
	JSON []byte
}

// code leaves out what the event has in common with the one before it, which it then becomes.
func (e *Event) code(c *coder, before *Event) {
	newSource, newName, newTime := e.Source != before.Source, e.Name != before.Name, e.At != before.At
	c.flags(&newSource, &newName, &newTime)
	if c.reading {
		*e = *before
	}
	if newSource {
		optional(c, &e.Source, (*Source).code)
	}
	if newName {
		text(c, &e.Name)
	}
	if newTime {
		number(c, &e.At)
	}
	c.bytes(&e.JSON)
	before.Source, before.Name, before.At = e.Source, e.Name, e.At
}

// A ChunkDraft gathers the events of a thread's next chunk.
type ChunkDraft struct {
	events coder
	last   Event
}

// Add encodes e.
func (d *ChunkDraft) Add(e *Event) { e.code(&d.events, &d.last) }

// Len returns the size of what has been added.
func (d *ChunkDraft) Len() int { return len(d.events.buf) }

// Chunk empties the draft into the nth chunk after t's last record. Its frame counts as the negative of that record.
func (f *Framer) Chunk(t *Thread, n int64, d *ChunkDraft) checkpoint.Chunk {
	c := coder{buf: f.begin(make([]byte, 0, d.Len()+64), Format, 0)}
	number(&c, new(t.Lineage()))
	number(&c, &n)
	frame := f.end(append(c.buf, d.events.buf...), 0, -t.Seq)
	*d = ChunkDraft{events: coder{buf: d.events.buf[:0]}}
	return checkpoint.Chunk{Place: checkpoint.Place{Seq: t.Seq, Chunk: n}, Data: frame}
}

// OpenChunk returns the events in a chunk that follows t's last record.
func (f *Framer) OpenChunk(t *Thread, chunk checkpoint.Chunk) (events []Event, err error) {
	flags, c, err := f.open(chunk.Data, -chunk.Seq)
	switch {
	case err != nil:
	case t.Sealed && flags&flagSealed == 0:
		err = errors.New("they are not sealed, though the thread is")
	case read[uint32](&c) != t.Lineage():
		err = ErrOtherLife
	case read[int64](&c) != chunk.Chunk:
		err = errMalformed
	}
	var last Event
	for err == nil && len(c.buf) > 0 {
		var e Event
		if e.code(&c, &last); e.Source == nil {
			c.fail()
		}
		events, err = append(events, e), c.err
	}
	if err != nil {
		return nil, fmt.Errorf("the events after record %d of thread %q cannot be read: %w", chunk.Seq, f.thread, err)
	}
	return events, nil
}
