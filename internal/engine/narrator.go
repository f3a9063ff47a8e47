package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
)

// A narrator tells what each record of a thread means as events. It implements [journal.Witness].
type narrator struct {
	graph *Graph
	t     *journal.Thread
	// secrets are those of the editions that it has met, the last of which has the hash edition.
	secrets []string
	edition string
	// spent is what running attempts have, by the ID of their task.
	spent map[int][]journal.Usage

	// The rest is about the last record. chunks counts those before it, and pruned says that its entries are gone.
	events []Event
	chunks int64
	pruned bool
	// restated says that its changes to the state that users see are not one patch.
	restated bool
	// racing has its questions that were asked in a race.
	racing []racer
}

// A racer is a question, and the index of its event.
type racer struct {
	event    int
	question journal.ID
}

// narrate moves the position past a record. skipped says that the records before it were pruned unread.
func (n *narrator) narrate(f *journal.Framer, record checkpoint.Record, skipped bool) error {
	t := n.t
	t.Witness, n.events, n.chunks, n.restated, n.racing = n, n.events[:0], 0, false, nil
	if err := f.Fold(t, record, n.entry); err != nil {
		return err
	}
	for _, r := range slices.Backward(n.racing) { // one that lost at once could never be answered
		if w := t.Wait(r.question); w == nil || w.Outcome == journal.Lost {
			n.events = slices.Delete(n.events, r.event, r.event+1)
		} else {
			n.events[r.event].Data = w.Question() // it now knows its rivals' times
		}
	}
	// Pruning puts a snapshot in the place of a checkpoint's record.
	if record.Snapshot && t.Root.Scope.Checkpoint == t.Seq || skipped {
		n.restated = t.Turn > 0 || t.Edits > 0
	}
	if n.pruned = skipped || record.Snapshot && t.Root.Scope.Checkpoint == t.Seq && t.Seq > 1; n.pruned {
		n.add(EventMissed, nil)
		if status, fault := t.Rested(); status != "" && t.Turn > 0 { // readers wait for the end of a turn
			n.Rested(status, fault)
		}
	}
	if err := n.showState(); err != nil {
		return err
	}
	for i := range n.events {
		n.events[i].Time = cmp.Or(n.events[i].Time, t.Time.Go())
	}
	return nil
}

// showState gives the record's checkpoint event its id, and a patch that has no secrets.
func (n *narrator) showState() (err error) {
	s, is := n.t.Root.Scope, func(kinds ...EventKind) func(Event) bool {
		return func(e Event) bool { return slices.Contains(kinds, e.Kind) }
	}
	at := slices.IndexFunc(n.events, is(EventCheckpoint))
	if at < 0 && !n.restated {
		return nil
	}
	if at < 0 { // it comes before the end of the run, at which readers stop
		if at = slices.IndexFunc(n.events, is(EventRunEnd)); at < 0 {
			at = len(n.events)
		}
		n.events = slices.Insert(n.events, at, n.about(EventCheckpoint, nil))
	}
	if n.edition != s.Hash {
		d, err := s.Description()
		if err != nil {
			return err
		}
		n.edition, n.secrets = s.Hash, union(union(n.secrets, n.graph.outline.Secrets), d.Secrets)
	}
	e := &n.events[at]
	e.CheckpointID = journal.CheckpointID(s.Seed, s.Checkpoint).String()
	if n.restated {
		e.JSON, err = report.Replacement(s, n.secrets)
	} else {
		e.JSON, err = report.Patch(e.JSON, n.secrets)
	}
	return err
}

// about returns an event about an attempt or, if source is nil, the thread.
func (n *narrator) about(kind EventKind, source *journal.Source) Event {
	e := Event{Kind: kind, Thread: n.t.ID, Graph: n.t.Root.Name, Turn: n.t.Turn}
	if s := source; s != nil {
		e.Graph, e.Node, e.ExecutionID, e.ParentID, e.Path = s.Graph, s.Node, s.ExecutionID, s.ParentID, slices.Clone(s.Path)
		e.Attempt, e.Item, e.Items = s.Attempt, s.Item, s.Items
		e.Branch, e.Step, e.Key = s.Branch, s.Step, s.Key
	}
	return e
}

func (n *narrator) add(kind EventKind, source *journal.Source) *Event {
	n.events = append(n.events, n.about(kind, source))
	return &n.events[len(n.events)-1]
}

// attemptOf describes a task's present attempt, or with a negative offset an earlier one.
func attemptOf(task *journal.Task, offset int) *journal.Source {
	return journal.SourceOf(task, max(task.Forgiven+task.Failures+offset, 0))
}

// entry sees the position as it is just before e.
func (n *narrator) entry(e journal.Entry) {
	switch e := e.(type) {
	case *journal.Streamed:
		n.chunks = e.Chunks
	case *journal.Spent:
		if e.Task.Kind != journal.Graph {
			put(&n.spent, e.Task.ID, append(n.spent[e.Task.ID], e.Usage))
		}
	case *journal.Resumed:
		clear(n.spent)
	case *journal.Attempted:
		n.attempted(e)
	case *journal.Opened:
		if e.Racing && e.Kind == journal.Question {
			n.racing = append(n.racing, racer{len(n.events), e.ID})
		}
		n.opened(e.Task, &e.Wait)
	case *journal.Finished:
		if e.Handoff != nil && e.Task.Parent.State != journal.Withdrawn {
			n.opened(e.Task, e.Handoff)
		}
	case *journal.Advanced:
		n.changed(e.Level, e.Patch)
	case *journal.Reversed:
		n.changed(e.Graph, e.Patch)
	case *journal.Edited:
		n.changed(e.Level, e.Patch)
	case *journal.Continued:
		n.restated = n.restated || n.t.Turn == 0 // the stream has had no state yet
		n.changed(n.t.Root, e.Patch)
		n.events[len(n.events)-1].Turn++
	case *journal.Shown:
		n.restated = true
	case *journal.Rebased:
		n.restated = n.restated || e.Level == n.t.Root
	}
}

func (n *narrator) changed(level *journal.Task, patch []byte) {
	if level == n.t.Root {
		n.add(EventCheckpoint, nil).JSON = patch
		n.restated = n.restated || level.Scope.Shown != nil
	}
}

func (n *narrator) attempted(e *journal.Attempted) {
	if e.Outcome == journal.Skipped || e.Outcome == journal.Withheld { // nothing ran
		return
	}
	end := n.add(EventNodeEnd, journal.SourceOf(e.Task, e.Number))
	end.Time, end.Duration, end.Usage, end.CutShort = e.Began.Add(e.Duration).Go(), e.Duration, Total(n.spent[e.Task.ID]...), e.Outcome == journal.CutShort
	delete(n.spent, e.Task.ID)
	if e.Outcome == journal.Suspended {
		end.Err = ErrWaiting
	} else if e.Outcome != journal.Succeeded {
		end.Err = errors.New(e.Error)
	}
}

func (n *narrator) opened(task *journal.Task, w *journal.Wait) {
	switch {
	case w.Kind == journal.Backoff:
		retry := n.add(EventRetry, attemptOf(task, -1))
		retry.Duration, retry.Err = w.Deadline.Go().Sub(w.Since.Go()), errors.New(w.Message)
	case w.Kind == journal.Question && task.Scope == nil:
		n.add(EventQuestion, attemptOf(task, 0)).Data = w.Question()
	}
}

// Voided implements [journal.Witness].
func (n *narrator) Voided(task *journal.Task) {
	n.add(EventReset, journal.SourceOf(task, 0))
}

// Rested implements [journal.Witness].
func (n *narrator) Rested(status checkpoint.Status, fault *journal.Fault) {
	end := n.add(EventRunEnd, nil)
	end.Status, end.Err, end.Usage = status, n.graph.restore(n.t.ID, fault, nil), Total(n.t.Usage...)
}
