//go:build cgo && linux

package faulttest

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/takeln/takeln/checkpoint"
)

type eventKind string

// What is about to happen is reported before it does, and what has happened
// after. So if one event's "after" precedes another's "before", so did the deed.
const (
	asking   eventKind = "asking"   // before Create or Acquire
	holds    eventKind = "holds"    // after either gave a lease
	sending  eventKind = "sending"  // before a commit's first try
	saved    eventKind = "saved"    // after it was acknowledged
	fenced   eventKind = "fenced"   // after it was refused for want of the lease
	balked   eventKind = "balked"   // after it met a passing fault
	trimming eventKind = "trimming" // before the log is cut at Seq
	ran      eventKind = "ran"      // as a task starts
	offering eventKind = "offering" // before an answer is given
	answered eventKind = "answered" // after it was acknowledged
	replied  eventKind = "replied"  // after an order was carried out
	gaveUp   eventKind = "gave up"  // after a call found the thread failed by crashes
	broke    eventKind = "broke"    // after an error that no fault explains

	cancelling  eventKind = "cancelling"  // before Cancel
	cancelled   eventKind = "cancelled"   // after it returned
	tooLate     eventKind = "too late"    // after an answer or signal found the turn over
	relaunching eventKind = "relaunching" // after a worker could not start

	posting eventKind = "posting" // before Send
	posted  eventKind = "posted"  // after it gave the message the turn Round
	killed  eventKind = "killed"  // after the process named in Text has died
	exposed eventKind = "exposed" // before a sealed thread's text goes to the store in the clear

	seen      eventKind = "seen"      // after a node was given Text as the outcome of a step or a race
	entering  eventKind = "entering"  // before the answer or signal with the Key is sent to a race
	entered   eventKind = "entered"   // after that, whatever came of it
	signalled eventKind = "signalled" // after the race's signal was acknowledged
	refused   eventKind = "refused"   // after an answer found a deal's question withdrawn
	stopped   eventKind = "stopped"   // after the process named in Text was sent SIGSTOP

	speaking = eventKind(firstWord)
	spoken   = eventKind(lastWord)
	ending   = eventKind(success)
	failing  = eventKind(mishap)
)

// An event is one line of evidence.
type event struct {
	Kind   eventKind
	Thread string `json:",omitempty"`
	// Tenure names one holding of the thread's lease.
	Tenure string `json:",omitempty"`

	// A commit ends with record Seq. It has the checksum of each record, and the stamps in them.
	Seq    int64    `json:",omitempty"`
	Sums   []uint32 `json:",omitempty"`
	Stamps []string `json:",omitempty"`

	Task      string   `json:",omitempty"`
	Run       string   `json:",omitempty"`
	After     []string `json:",omitempty"`
	Execution string   `json:",omitempty"`
	// An undo is told the execution ids of the Unfinished work, and the stamps in the Calls that that had finished.
	Unfinished []string `json:",omitempty"`
	Calls      []string `json:",omitempty"`
	// Steps has, by execution id, the result of each step that that work had begun, which is empty if there is none.
	Steps map[string]string `json:",omitempty"`

	Interrupts bool `json:",omitempty"`

	Round int    `json:",omitempty"`
	Key   string `json:",omitempty"`
	// Question is the id of the one that is answered.
	Question string `json:",omitempty"`
	Text     string `json:",omitempty"`
	Reply    *reply `json:",omitempty"`
}

func (e event) line() []byte {
	e.Text = fmt.Sprintf("%.1500s", e.Text) // a pipe keeps only short writes whole
	line, _ := json.Marshal(e)
	return append(line, '\n')
}

// A reply says how an order went.
type reply struct {
	Order int64
	// Done says that the order must not be given again.
	Done     bool                 `json:",omitempty"`
	Status   checkpoint.Status    `json:",omitempty"`
	Question *checkpoint.Question `json:",omitempty"`
}

// rests reports whether the call found that nothing could run until a wait ended.
func (r reply) rests() bool { return r.Done && r.Status == checkpoint.Yielded }

// A ledger keeps the events of each thread in order.
type ledger struct {
	mu      sync.Mutex
	threads map[string][]event
	counts  map[eventKind]int
	// watched has what to call when a task of a thread runs.
	watched map[[2]string][]func()
	toll    toll
}

func newLedger() *ledger {
	return &ledger{threads: map[string][]event{}, counts: map[eventKind]int{}, toll: newToll(), watched: map[[2]string][]func(){}}
}

func (l *ledger) add(e event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.threads[e.Thread] = append(l.threads[e.Thread], e)
	l.counts[e.Kind]++
	l.toll.note(e)
	for _, notify := range l.watched[[2]string{e.Thread, e.Task}] {
		notify()
	}
}

// watch returns a channel that is closed once the task has begun to run.
func (l *ledger) watch(thread, task string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	began, key := make(chan struct{}), [2]string{thread, task}
	l.watched[key] = append(l.watched[key], sync.OnceFunc(func() { close(began) }))
	return began
}

func (l *ledger) count(kind eventKind) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[kind]
}

func (l *ledger) of(thread string) []event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.threads[thread]
}
