package journal

import (
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// remembered is how many request ids, signals and answers a thread recognises when they come again.
const remembered = 1000

// A Thread is a thread's position: everything needed to go on from here.
type Thread struct {
	ID string
	// Seq and Time are those of the last whole record.
	Seq  int64
	Time Time
	Root *Task

	// Status is that of the last run, or of a cancel since. A thread that a new holder finds
	// [checkpoint.Running] has crashed. [Thread.Standing] says what to report.
	Status checkpoint.Status
	// Fault is why the thread is [checkpoint.Failed].
	Fault *Fault
	// LastStop is the record in which a run last ended.
	LastStop int64
	// Crashes counts the crashes since work was last saved.
	Crashes int
	// Overrun is set once a node has succeeded beyond its own budget.
	Overrun *Fault
	// Edits counts the updates, and Edited says that no run has begun since the last.
	Edits  int
	Edited bool
	// Actor is who began the thread, if that was said.
	Actor string
	Share checkpoint.Share

	// Turn counts the turns that have begun. TurnStart is the record in which the last did, and LastRest that in which one last came to rest.
	Turn                int
	TurnStart, LastRest int64
	Pending             []*PendingTurn
	// Declined is why the last turn did not come about, if it did not.
	Declined *Fault
	// Untouched says that no holder has run the turn, and Closing that it is cancelled while its attempts may still be running.
	// Overspent says that the last run stopped past the thread's budget.
	Untouched, Closing, Overspent bool
	// Summonses counts those that the position has had since it was read.
	Summonses int
	// Retention is that of published events, or zero if there have been none.
	Retention time.Duration
	// Witness may be nil.
	Witness Witness

	Guards Guards
	// Usage is sorted by model. The total cost is the root's Spent.
	Usage []Usage
	// Unread counts the signals that no wait has taken.
	Unread int
	// SetAside lists this turn's questions whose answers were not used.
	SetAside []ID

	// Legacy says that the position is as format 1 has it. See [Thread.Upgrade].
	Legacy bool
	// Sealed says that the last record was sealed, and Sum identifies its bytes.
	Sealed bool
	Sum    uint64
	// Tail estimates, in bytes, the cost of replaying the records since the last
	// snapshot, and SnapshotSize that of reading a snapshot.
	Tail, SnapshotSize int

	// parked says that the last run left tickets at the thread's gates, and that no gate has summoned it since.
	parked   bool
	requests []string
	receipts []receipt
	nonces   []ID
	sent     []SentTurn
	dearest  map[costKey]Amount
	lastID   int
	// lastScope is the number of the last subgraph in format 1.
	lastScope int

	// The rest is worked out from the above.
	tasks     map[int]*Task
	calls     map[string]*Task
	waits     map[ID]*Wait
	open      [waitKinds]int
	deadlines queue[*Wait, byDeadline]
	channels  map[string]*channel
	atGates   map[string]*queue[*Wait, bySince]
	// unmatched lists the keys whose signals or waits the present entry has changed.
	unmatched []string
	// broken is set by a change of state that the table does not allow.
	broken error
}

// A Fault is an error as it is saved.
type Fault struct {
	// Kinds names the runtime's errors that it matched, and Texts has a hash of the text of each error in its chain.
	Kinds []string
	Texts []int64
	// Node and Attempts are set if a node failed, and Message is then the node's own. Part names its item, or the call of a Step.
	Node, Part string
	Attempts   int
	Message    string
	Step       bool
	// Catchable says that it is the node's own failure, which a catch may take.
	Catchable bool
}

// NewThread returns a thread that stands before its first wave.
func NewThread(id string, b *Beginning, c Configured) *Thread {
	t := &Thread{ID: id, Seq: 1, Turn: 1, TurnStart: 1, Status: checkpoint.Running, Root: newGraph(id, b), Actor: c.Actor}
	t.configure(&c)
	t.Root.ID = int(t.tick())
	t.setWave(t.Root, &b.Lineup, nil)
	return t
}

// A receipt outlives its question, to tell a repeated answer from a different one.
type receipt struct {
	question ID
	digest   Digest
}

// Answered reports whether e's question has had an answer, and whether that was e's.
func (t *Thread) Answered(e *Replied) (answered, same bool) {
	w := t.waits[e.Question]
	if w != nil && w.Outcome == Open {
		return false, false
	}
	if i := slices.IndexFunc(t.receipts, func(r receipt) bool { return r.question == e.Question }); i >= 0 {
		return true, t.receipts[i].digest == e.Digest
	}
	if w != nil && w.Kind == Question && w.Outcome == Answered {
		return true, slices.Equal(w.Value, e.Value)
	}
	return false, false
}

// Requested reports whether the thread has acted on a request id.
func (t *Thread) Requested(id string) bool { return id != "" && slices.Contains(t.requests, id) }

// Received reports whether the thread has had a signal with this nonce.
func (t *Thread) Received(nonce ID) bool { return slices.Contains(t.nonces, nonce) }

func remember[T any](recent []T, v T) []T {
	return append(recent[max(0, len(recent)+1-remembered):], v)
}

// A costKey names a node across its executions.
type costKey struct{ graph, node string }

func (task *Task) costKey() costKey { return costKey{task.Graph().Name, task.Name} }

// Dearest returns the most that an execution of the task's node has cost in this thread, if that is known.
func (t *Thread) Dearest(task *Task) (cost Amount, known bool) {
	cost, known = t.dearest[task.costKey()]
	return cost, known
}

// noteCost learns from an attempt that has ended. Only success shows that work is free,
// and that matters only for work of which many executions can run at once.
func (t *Thread) noteCost(task *Task, succeeded bool) {
	if task.Spent == (Amount{}) && (!succeeded || task.Parent == t.Root) {
		return
	}
	if cost, known := t.Dearest(task); known && task.Spent.Exceeds(cost) || !known && succeeded {
		if t.dearest == nil {
			t.dearest = map[costKey]Amount{}
		}
		t.dearest[task.costKey()] = task.Spent
	}
}

// Runnable reports whether the thread would go on without anybody's say-so.
func (t *Thread) Runnable() bool { return t.wantsRun() || t.HandsOver() }

// wantsRun is Runnable for the present turn's own work.
func (t *Thread) wantsRun() bool {
	switch t.Status {
	case checkpoint.Running, checkpoint.Abandoned, checkpoint.Queued:
		return !t.Parked()
	default:
		return t.Root.State == Due && t.Status != checkpoint.Complete && t.Status != checkpoint.Cancelled
	}
}

// Pausing reports whether nothing can run until a pause ends, before a retry or at a gate.
func (t *Thread) Pausing() bool { return t.Root.State == Waiting && t.Root.Group.Pausing() }

// Crashed reports whether a thread that has no holder lost one while it had work to do.
func (t *Thread) Crashed() bool { return t.Status == checkpoint.Running && t.Root.State != Waiting }

// Retiming reports whether an update may have changed the length of a sleep, so that the nodes must be asked.
func (t *Thread) Retiming() bool {
	return t.Edited && t.NextDeadline() != 0 && (t.Status == checkpoint.Yielded || t.Status == checkpoint.Retrying)
}

// Standing returns the status to report at a given time.
func (t *Thread) Standing(held bool, now Time) checkpoint.Status {
	status, wake := t.storedStatus(), t.NextDeadline()
	if (status == checkpoint.Yielded || status == checkpoint.Retrying) && wake != 0 && wake <= now {
		status = checkpoint.Queued
	}
	switch {
	case t.Closing && !t.HandsOver():
		return checkpoint.Cancelled
	case status == checkpoint.Queued && held:
		return checkpoint.Running
	case status == checkpoint.Running && !held:
		return checkpoint.Abandoned
	default:
		return status
	}
}

// storedStatus is the status as a store keeps it, which leaves out the holder and the time.
func (t *Thread) storedStatus() checkpoint.Status {
	switch {
	case t.Status == checkpoint.Running && t.Pausing() && !t.Gated():
		return checkpoint.Retrying
	case t.Status == checkpoint.Running || t.Status == checkpoint.Abandoned || t.Closing:
		return checkpoint.Running
	case t.Runnable():
		return checkpoint.Queued
	default:
		return t.Status
	}
}

// AppendNext appends the names of the nodes that are due.
func (t *Thread) AppendNext(names []string) []string {
	if t.Status == checkpoint.Cancelled {
		return names
	}
	return t.Root.appendDue(names)
}

// appendDue appends the nodes that a level has yet to run. For a branch that has none left but has not ended, those are the ones after it.
func (task *Task) appendDue(names []string) []string {
	for _, node := range task.Children {
		switch {
		case node.State == Done || node.State == Withdrawn:
		case node.Kind == Node:
			names = append(names, node.Name)
		case len(node.Children) > 0:
			names = node.appendDue(names)
		default:
			for _, a := range node.Scope.Held {
				if !slices.Contains(names, a.Node) {
					names = append(names, a.Node)
				}
			}
		}
	}
	return names
}

// statusAfter is the stored status that stop would leave.
func (t *Thread) statusAfter(stop *Stopped) checkpoint.Status {
	status, s := stop.Status, t.Root.Scope
	if t.Status == checkpoint.Cancelled {
		status = checkpoint.Cancelled
	}
	switch {
	case status == checkpoint.Abandoned:
		return checkpoint.Running
	case t.OwesUndo(), len(t.Pending) > 0 && s.makesWay(status, stop.Overspent):
		return checkpoint.Queued
	default:
		return status
	}
}

// EndsTurn reports whether the turn has ended or failed, once stop has been applied if that is not nil.
func (t *Thread) EndsTurn(stop *Stopped) bool {
	status, _ := t.Rested()
	if stop != nil && !t.OwesUndo() {
		status = stop.Status
	}
	return status == checkpoint.Complete || status == checkpoint.Cancelled || status == checkpoint.Failed
}

// Summary returns what the store keeps in the thread's head, once stop has been
// applied if that is not nil. It builds Next in scratch.
func (t *Thread) Summary(scratch []string, stop *Stopped) checkpoint.Summary {
	s := checkpoint.Summary{
		Status: t.storedStatus(), UpdatedAt: t.Time.Go(), Next: t.AppendNext(scratch[:0]), Questions: t.open[Question],
		GraphVersion: t.Root.Scope.Hash, StateSchemaVersion: t.Root.Scope.Version, Share: t.Share,
	}
	if stop != nil {
		s.Status = t.statusAfter(stop)
	}
	switch {
	case s.Status == checkpoint.Queued && (stop == nil && t.Parked() || stop != nil && stop.Parked):
		s.Gates, s.WakeAt = t.Gates(), t.NextDeadline().Go()
	case s.Status == checkpoint.Running || s.Status == checkpoint.Queued:
	case t.Retiming():
		s.WakeAt = s.UpdatedAt
	default:
		s.WakeAt = t.NextDeadline().Go()
	}
	return s
}
