package journal

import (
	"errors"
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// remembered is how many request ids, signals and answers a thread recognises
// when they come again.
const remembered = 1000

// A Thread is a thread's position: everything needed to go on from here.
type Thread struct {
	ID string
	// Seq and Time are those of the last whole record.
	Seq  int64
	Time Time

	// Status is [checkpoint.Abandoned] only after a clean stop. A thread that
	// is found [checkpoint.Running] by a new holder has crashed.
	Status checkpoint.Status
	// Fault is why the thread is [checkpoint.Failed].
	Fault *Fault
	// LastStop is the record in which a run last ended.
	LastStop int64
	// Crashes counts the crashes since work was last saved.
	Crashes int
	// CrashReported says that the run has refused to repeat work that crashed.
	CrashReported bool
	// Overrun is set once a node has succeeded beyond its own budget.
	Overrun *Fault
	// Edited says that the state was changed from outside since the last run.
	Edited bool

	// Initial is the state that the thread began with, at InitialVersion.
	Initial        []byte
	InitialVersion int

	Guards Guards
	// Usage is sorted by model. The total cost is the root's Spent.
	Usage []Usage
	// Signals are those that no node has taken, oldest first.
	Signals []Signal

	Root Scope

	// Live says that the thread's holder keeps the states in typed form, so
	// that patches need not be kept here. Documents go stale once it is set.
	Live bool
	// Reguarded says that an answer has changed the guards. A holder clears it.
	Reguarded bool
	// Sealed says that the last record was sealed.
	Sealed bool
	// Tail estimates, in bytes, the cost of replaying the records since the
	// last snapshot, and SnapshotSize that of reading a snapshot.
	Tail, SnapshotSize int

	requests  []string
	receipts  []receipt
	nonces    []ID
	lastScope int

	scopes    map[int]*Scope
	waits     map[ID]*Wait
	questions int
	// unheard says that a wait has gone that a signal may have been meant for.
	unheard bool
}

// A Fault is an error as it is saved.
type Fault struct {
	// Kinds names the runtime's errors that it matched.
	Kinds []string
	// Node and Attempts are set if a node failed, and Message is then the node's own.
	Node     string
	Attempts int
	Message  string
}

func (f *Fault) code(c *coder) {
	c.texts(&f.Kinds)
	text(c, &f.Node)
	number(c, &f.Attempts)
	text(c, &f.Message)
}

// A receipt outlives its question, to tell a repeated answer from a different one.
type receipt struct {
	question ID
	digest   [16]byte
}

// Answered reports whether e's question has had an answer, and whether that was e's.
func (t *Thread) Answered(e *Replied) (answered, same bool) {
	if i := slices.IndexFunc(t.receipts, func(r receipt) bool { return r.question == e.Question }); i >= 0 {
		return true, t.receipts[i].digest == e.Digest
	}
	if w := t.waits[e.Question]; w != nil && w.Kind == Question && w.Outcome == Answered {
		return true, slices.Equal(w.Value, e.Value)
	}
	return false, false
}

// Requested reports whether the thread has acted on a request id.
func (t *Thread) Requested(id string) bool { return id != "" && slices.Contains(t.requests, id) }

// Received reports whether the thread has had this signal before.
func (t *Thread) Received(e *Signalled) bool { return slices.Contains(t.nonces, e.Nonce) }

func (t *Thread) noteRequest(id string) {
	if id != "" {
		t.requests = remember(t.requests, id)
	}
}

func remember[T any](recent []T, v T) []T {
	return append(recent[max(0, len(recent)+1-remembered):], v)
}

// Begin makes t a new thread that stands before its first wave. The caller has
// set the root's edition and state.
func (t *Thread) Begin(id string, due, held []Due, guards *Guards, request string) {
	t.ID, t.Status, t.Guards = id, checkpoint.Running, *guards
	t.Initial, t.InitialVersion = t.Root.State.Base, t.Root.Version
	t.Root.Seed = NewSeed()
	t.Root.begin(due, held)
	t.noteRequest(request)
}

// Finished reports whether the thread's turn is over.
func (t *Thread) Finished() bool {
	return t.Status == checkpoint.Complete || t.Status == checkpoint.Cancelled
}

// Runnable reports whether the thread would go on without anybody's say-so.
func (t *Thread) Runnable() bool {
	switch t.Status {
	case checkpoint.Running, checkpoint.Abandoned:
		return true
	case checkpoint.Yielded:
		return !t.Root.Blocked()
	default:
		return false
	}
}

// Paused reports whether the graph, or one that it called, stands at a pause.
func (t *Thread) Paused() bool {
	for s := range t.Root.all {
		if s.Pause == Paused {
			return true
		}
	}
	return false
}

// AppendNext appends the names of the nodes that are due.
func (t *Thread) AppendNext(names []string) []string {
	if t.Status == checkpoint.Cancelled {
		return names
	}
	for i := range t.Root.Wave {
		if task := &t.Root.Wave[i]; !task.Done {
			names = append(names, task.Node)
		}
	}
	return names
}

// Summary returns what the store keeps in the thread's head. It builds Next in scratch.
func (t *Thread) Summary(scratch []string) checkpoint.Summary {
	s := checkpoint.Summary{
		Status:             t.Status,
		UpdatedAt:          t.Time.Go(),
		Next:               t.AppendNext(scratch[:0]),
		GraphVersion:       t.Root.Hash,
		StateSchemaVersion: t.Root.Version,
	}
	if t.Runnable() {
		s.Status = checkpoint.Running
	}
	if s.Status == checkpoint.Yielded {
		s.WakeAt = t.NextDeadline().Go()
	}
	if !t.Finished() {
		s.Questions = t.questions
	}
	return s
}

// An Addr names a piece of work in a thread's current position.
type Addr struct {
	// Scope is 0 for the root.
	Scope int
	// Task is an index into the scope's wave.
	Task int
	// Item counts an each node's items from 1. It is 0 for the node itself.
	Item int
}

func (a *Addr) code(c *coder) {
	number(c, &a.Scope)
	number(c, &a.Task)
	number(c, &a.Item)
}

// MaxItems is the most items that an [Addr] can count.
const MaxItems = 1 << 24

// ErrGone means that an entry is about work that the thread no longer has.
var ErrGone = errors.New("it refers to work that the thread does not have")

// Scope returns a scope by its id, or nil if its caller has finished.
func (t *Thread) Scope(id int) *Scope {
	if id == 0 {
		return &t.Root
	}
	return t.scopes[id]
}

// Work returns the work at a, or nil if there is none.
func (t *Thread) Work(a Addr) *Work {
	s := t.Scope(a.Scope)
	if s == nil || a.Task >= len(s.Wave) || a.Item > MaxItems {
		return nil
	}
	task := &s.Wave[a.Task]
	if a.Item == 0 {
		return &task.Work
	}
	if missing := a.Item - len(task.Items); missing > 0 {
		task.Items = append(task.Items, make([]*Work, missing)...)
	}
	if task.Items[a.Item-1] == nil {
		task.Items[a.Item-1] = &Work{scope: s, caller: &task.Work}
	}
	return task.Items[a.Item-1]
}

// forget drops what only unfinished work needs: its waits and the graphs that
// it called.
func (t *Thread) forget(w *Work) {
	for _, wait := range w.Waits {
		t.dropWait(wait)
	}
	for _, child := range w.calls {
		delete(t.scopes, child.ID)
		for _, wait := range child.Handoffs {
			t.dropWait(wait)
		}
		for i := range child.Wave {
			t.forgetTask(&child.Wave[i])
		}
	}
	w.Waits, w.calls, w.callsByKey = nil, nil, nil
}

func (t *Thread) forgetTask(task *Task) {
	for _, item := range task.Items {
		if item != nil {
			t.forget(item)
		}
	}
	task.Items = nil
	t.forget(&task.Work)
}
