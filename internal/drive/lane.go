package drive

import (
	"cmp"
	"strconv"
	"time"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// A lane is the part of a run that does not depend on the state's type.
type lane struct {
	*session
	scope  *journal.Scope
	origin *origin
	// guards are those in force for this graph.
	guards          *journal.Guards
	retry           Retry
	continueOnError bool
	// caller is the attempt that runs this subgraph, or nil for the root.
	caller *attempt
	// lastClock is the latest reading of the clock.
	lastClock time.Duration
	// children runs the graph's child nodes. It is a spec.Parent of the state's type.
	children any
}

// An origin is what a lane's ids derive from. Records keep it long after the run.
type origin struct {
	thread, graph string
	// name is the thread's id, or for a subgraph the id of the call.
	name string
	seed journal.ID
	// caller is the execution id of the node that called a subgraph.
	caller string
}

// An identity is all that is needed to work out an execution's id. It is kept
// small, as every step makes one and the graph's records keep thousands.
type identity struct {
	origin *origin
	rules  *rules
	// since is the checkpoint at which the node became due.
	since int64
	*particulars
}

// particulars are the parts of an identity that most executions lack. They are not changed once made.
type particulars struct {
	// firstName is the node's name when it became due, if it has been renamed.
	firstName string
	// item counts from 1 to items.
	item, items int
	// label, if not empty, stands for the item's index.
	label string
	// id is the execution id, if it has been worked out, as a child's always is.
	id string
	// parentID is that of the node that this is an item or child of.
	parentID string
}

var noParticulars = new(particulars)

// settle works out the execution id once, for an execution that will need it often.
func (id *identity) settle() {
	if id.id != "" {
		return
	}
	p := *id.particulars
	p.id = id.executionID()
	id.particulars = &p
}

func (id *identity) executionID() string {
	switch {
	case id.id != "":
		return id.id
	case id.item > 0:
		return journal.Derive(id.parentID, "item", cmp.Or(id.label, strconv.Itoa(id.item-1))).String()
	default:
		checkpoint := journal.CheckpointID(id.origin.seed, id.since)
		return journal.Derive(id.origin.name, cmp.Or(id.firstName, id.rules.name), checkpoint.String()).String()
	}
}

// guard works out the root's guards: the call's, over the thread's, over the graph's.
func (l *lane) guard(call *journal.Guards) {
	if none := (journal.Guards{}); l.Guards != none || *call != none {
		guards := *l.base
		guards.Override(&l.Guards)
		guards.Override(call)
		l.guards = &guards
	}
	l.Reguarded = false
}

// limits returns the lane's guards to a node, which may have been left behind by now.
func (l *lane) limits() *journal.Guards {
	l.Lock()
	defer l.Unlock()
	return l.guards
}

// crashPolicy returns what to do about a node that was running in a crash.
func (l *lane) crashPolicy(r *rules) spec.OnCrash {
	return cmp.Or(r.OnCrash, spec.OnCrash(l.guards.OnCrash))
}

// event returns an event about the lane.
func (l *lane) event(kind EventKind) Event {
	return Event{Kind: kind, Thread: l.origin.thread, Graph: l.origin.graph, ParentID: l.origin.caller}
}
