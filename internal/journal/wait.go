package journal

import (
	"bytes"
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// WaitKind says what a [Wait] is for.
type WaitKind uint8

// The kinds of wait. A level's own questions are its handoffs.
const (
	Question WaitKind = iota
	Await
	Sleep
	// Backoff is the pause before a retry. Its Message is the last attempt's error.
	Backoff
	// Interrupt is a level's wait for somebody to resume the thread.
	Interrupt
	// Gate is the wait for a permit of the gate that its Key names.
	Gate
	waitKinds
)

// WaitOutcome says how a [Wait] ended.
type WaitOutcome uint8

// The outcomes of a wait.
const (
	Open WaitOutcome = iota
	Answered
	Expired
	// Shelved is a wait of a withdrawn subgraph, which opens again if that is called again.
	Shelved
	// Lost is a wait that another of its race has beaten.
	Lost
)

// A Wait is something outside the thread that a task waits for.
type Wait struct {
	ID   ID
	Kind WaitKind
	Task *Task
	// Node is the name of the node that opened it.
	Node string
	// Key and Count, its number among the attempt's waits with that key, find the
	// wait when the node runs again. A yield has no Count.
	Key   string
	Count int

	Message      string
	Schema, Data []byte
	// Type names the input type that an answer must decode as, if any.
	Type string

	Since, Deadline Time
	// Edits is the thread's count of updates when the deadline was set.
	Edits int
	// Race, unless it is zero, is the same for waits of which only the first to end counts.
	Race int64

	Outcome WaitOutcome
	Value   []byte
	// Claimed says that the node has seen the signal or the expiry. Until then Signal
	// is set, and goes back to the thread if the wait is dropped.
	Claimed bool
	Signal  *Signal

	// places are the wait's indexes in the queues that hold it.
	places [2]int
}

// Question returns a question as users see it.
func (w *Wait) Question() checkpoint.Question {
	return checkpoint.Question{
		ID: w.ID.String(), Key: w.Key, Node: w.Node, Message: w.Message,
		Schema: bytes.Clone(w.Schema), Data: bytes.Clone(w.Data),
		AskedAt: w.Since.Go(), ExpiresAt: w.Closes().Go(),
	}
}

// Overdue reports whether the wait's deadline has come.
func (w *Wait) Overdue(now Time) bool { return w.Deadline != 0 && w.Deadline <= now }

// Instant reports whether the wait has no length, and so is no sign of progress.
func (w *Wait) Instant() bool { return w.Deadline != 0 && w.Deadline <= w.Since }

// isPause reports whether the wait comes before an attempt: the pause before a retry, or that at a gate.
func (w *Wait) isPause() bool { return w.Kind == Backoff || w.Kind == Gate }

// Wait returns the wait with the given id, or nil.
func (t *Thread) Wait(id ID) *Wait { return t.waits[id] }

// Open returns how many waits of a kind are open.
func (t *Thread) Open(kind WaitKind) int { return t.open[kind] }

// OpenWaits yields the open waits, in the order of their tasks.
func (t *Thread) OpenWaits(yield func(*Wait) bool) {
	for task := range t.Root.All {
		for _, w := range task.Waits {
			if w.Outcome == Open && !yield(w) {
				return
			}
		}
	}
}

// Questions returns the open questions.
func (t *Thread) Questions() []checkpoint.Question {
	if t.open[Question] == 0 {
		return nil
	}
	open := make([]checkpoint.Question, 0, t.open[Question])
	for w := range t.OpenWaits {
		if w.Kind == Question {
			open = append(open, w.Question())
		}
	}
	return open
}

// NextDeadline returns when the first open wait expires, or zero.
func (t *Thread) NextDeadline() Time {
	if first := t.deadlines.first(); first != nil {
		return first.Deadline
	}
	return 0
}

// Overdue returns the open waits whose deadlines have come, earliest first.
func (t *Thread) Overdue(now Time) []*Wait {
	var overdue []*Wait
	for t.NextDeadline() != 0 && t.NextDeadline() <= now {
		overdue = append(overdue, t.deadlines.first())
		t.deadlines.remove(t.deadlines.first())
	}
	for _, w := range overdue {
		t.deadlines.add(w)
	}
	return overdue
}

// addWait gives a task a new wait.
func (t *Thread) addWait(task *Task, w Wait) {
	w.Edits = t.Edits
	task.Waits = append(task.Waits, &w)
	t.linkWait(task, &w)
}

// linkWait enters a wait, which is among the task's, in the indexes.
func (t *Thread) linkWait(task *Task, w *Wait) {
	if t.waits == nil {
		t.waits = map[ID]*Wait{}
	}
	w.Task, t.waits[w.ID] = task, w
	if w.Outcome == Open {
		t.reopenWait(w)
	}
}

func (t *Thread) reopenWait(w *Wait) {
	w.Outcome, w.Value, w.Claimed, w.Signal = Open, nil, false, nil
	t.open[w.Kind]++
	if w.Deadline != 0 {
		t.deadlines.add(w)
	}
	switch w.Kind {
	case Backoff:
		t.countPause(w.Task, +1)
	case Gate:
		t.countPause(w.Task, +1)
		t.joinGate(w)
	case Await:
		t.channel(w.Key).waiting.add(w)
		t.unmatched = append(t.unmatched, w.Key)
	}
}

func (t *Thread) closeWait(w *Wait, outcome WaitOutcome) {
	open := w.Outcome == Open
	w.Outcome = outcome
	if !open {
		return
	}
	t.open[w.Kind]--
	if w.Deadline != 0 {
		t.deadlines.remove(w)
	}
	switch w.Kind {
	case Backoff:
		t.countPause(w.Task, -1)
	case Gate:
		t.countPause(w.Task, -1)
		t.leaveGate(w)
	case Await:
		t.channel(w.Key).waiting.remove(w)
		t.unmatched = append(t.unmatched, w.Key)
	}
}

// endWait gives a wait its outcome, and rouses its task.
func (t *Thread) endWait(w *Wait, outcome WaitOutcome, value []byte) {
	t.closeWait(w, outcome)
	t.win(w)
	w.Value = value
	if w.isPause() || w.Kind == Interrupt { // no node comes back to these
		t.dropWait(w)
	}
	if !w.isPause() && !w.Instant() { // a wait of no length must not hide a runaway loop
		w.Task.hearInput()
	}
	t.rouse(w.Task, w.Kind == Question && outcome == Answered)
}

// dropWait takes a wait from its task. A signal that the node has not seen is unread again.
func (t *Thread) dropWait(w *Wait) {
	t.closeWait(w, Expired)
	if w.Signal != nil {
		t.queueSignal(w.Signal)
		w.Signal = nil
	}
	delete(t.waits, w.ID)
	for i, other := range slices.Backward(w.Task.Waits) {
		if other == w {
			w.Task.Waits = slices.Delete(w.Task.Waits, i, i+1)
			return
		}
	}
}

// The orders of queues of waits.
type (
	byDeadline struct{}
	byTask     struct{}
)

func (byDeadline) place(w *Wait) *int { return &w.places[0] }
func (byTask) place(w *Wait) *int     { return &w.places[1] }
func (byTask) less(a, b *Wait) bool   { return precedes(a, b) }

func (byDeadline) less(a, b *Wait) bool {
	return a.Deadline < b.Deadline || a.Deadline == b.Deadline && precedes(a, b)
}

// precedes orders waits by their tasks' places in the tree, whenever those happened to run.
func precedes(a, b *Wait) bool {
	var paths [2][16]int
	path := func(task *Task, ids []int) []int {
		for ; task != nil; task = task.Parent {
			ids = append(ids, task.ID)
		}
		slices.Reverse(ids)
		return ids
	}
	if order := slices.Compare(path(a.Task, paths[0][:0]), path(b.Task, paths[1][:0])); order != 0 {
		return order < 0
	}
	return a.Count < b.Count || a.Count == b.Count && bytes.Compare(a.ID[:], b.ID[:]) < 0
}
