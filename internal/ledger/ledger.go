// Package ledger defines what is saved of a schedule. Package schedule writes it, as the
// state of a thread of its own, and the command line and the inspector read it.
package ledger

import (
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// Graph is the graph of every thread that holds a ledger.
const Graph = "takeln.Schedule"

const (
	// Overdue is how late a time may be before nobody can have been there for it. It allows for a dead process's lease to end.
	Overdue = 15 * time.Second
	// Pulse is how often a ledger is saved while times wait for a run, to show that a process is still there.
	Pulse = time.Minute
)

// Thread returns the id of the thread that holds a schedule's ledger.
func Thread(schedule string) string { return "schedule:" + schedule }

// A Ledger says how far a schedule has got. It holds nothing of the state of its runs.
type Ledger struct {
	// Name and Graph, which is that of the runs, are empty until a process has declared the schedule.
	Name  string `json:"name"`
	Graph string `json:"graph"`
	Terms Terms  `json:"terms"`
	// Doubt, unless it is zero, is the save in which a process with other terms asked whether any still has these.
	Doubt int64 `json:"doubt"`

	// Every time up to Through has been started or skipped. It never goes back. Next is the time after it.
	Through time.Time `json:"through"`
	Next    time.Time `json:"next"`
	Last    Run       `json:"last"`
	// CatchingUp says that times which were missed wait for the last run.
	CatchingUp bool `json:"catchingUp"`
	// Skipped has the latest skips, oldest first.
	Skipped []Skip `json:"skipped"`

	// Since and Saves together tell one version of a ledger from any other.
	Since time.Time `json:"since"`
	Saves int64     `json:"saves"`
}

// Terms are the parts of a schedule that every process follows, whatever its own code says.
type Terms struct {
	Spec    string        `json:"spec"`
	Zone    string        `json:"zone"`
	CatchUp time.Duration `json:"catchUp"`
	Overlap bool          `json:"overlap"`
}

// A Run is the thread that a time started.
type Run struct {
	At     time.Time `json:"at"`
	Thread string    `json:"thread"`
	// Pause is the id of the wait that it was created with, which no other thread of that name will have.
	Pause string `json:"pause"`
}

// A Skip is all the times from First to Last, which started no thread.
type Skip struct {
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Reason Reason    `json:"reason"`
	// Thread is the run that was in the way, for [Overlap].
	Thread string `json:"thread,omitempty"`
}

// A Reason is why a time was skipped.
type Reason string

// The reasons for a skip.
const (
	// Missed means that no process saw to the time before a later one had come.
	Missed Reason = "missed"
	// Overlap means that the last run was unfinished.
	Overlap Reason = "overlap"
	// Failed means that no thread could be made for the time.
	Failed Reason = "failed"
)

// Unfinished reports whether a run still runs or waits, and so is in the way of the next.
func Unfinished(run checkpoint.Status) bool {
	return run != checkpoint.Complete && run != checkpoint.Cancelled && run != checkpoint.Failed
}
