package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// A Thread is where a thread stands.
type Thread struct {
	Row
	Checkpoint   string        `json:"checkpoint"`
	Sealed       bool          `json:"sealed"`
	Usage        Usage         `json:"usage"`
	UsageByModel []Usage       `json:"usageByModel,omitempty"`
	Budget       *float64      `json:"budget,omitempty"`
	NodeSettings []NodeSetting `json:"nodeSettings,omitempty"`
	Failure      *Failure      `json:"failure,omitempty"`

	Turns

	// Questions and Waits leave out those that a rival in one of the Races has beaten.
	Questions []Question `json:"questions,omitempty"`
	Waits     []Wait     `json:"waits,omitempty"`
	Races     []*Race    `json:"races,omitempty"`
	// Signals are those that no node has taken yet.
	Signals []Signal `json:"signals,omitempty"`

	view        *thread.View
	description journal.Description
}

// A Failure is why a thread is failed.
type Failure struct {
	// Node and Attempts are set if it was a node that failed.
	Node     string `json:"node,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	Message  string `json:"message"`

	// overran says that the node succeeded, but beyond its budget.
	overran bool
}

// Title sums the failure up for a person.
func (f *Failure) Title() string {
	switch {
	case f.overran:
		return f.Node + " went over its budget"
	case f.Node != "":
		return f.Node + " failed after " + Count(f.Attempts, "attempt")
	default:
		return "The run failed"
	}
}

// A Question is open, and waits for a person.
type Question struct {
	Thread    string          `json:"thread"`
	Graph     string          `json:"graph"`
	ID        string          `json:"id"`
	Key       string          `json:"key"`
	Node      string          `json:"node"`
	Branch    string          `json:"branch,omitempty"`
	Message   string          `json:"message"`
	Schema    json.RawMessage `json:"schema,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
	AskedAt   time.Time       `json:"askedAt"`
	ExpiresAt time.Time       `json:"expiresAt,omitzero"`
	// Expired says that its time has passed, though the thread has yet to notice.
	Expired bool `json:"expired,omitempty"`
	// Race is set if something else may come first, and withdraw the question.
	Race *Race `json:"race,omitempty"`
}

// A Wait is a node's wait for a signal, a time, its next attempt or a gate.
type Wait struct {
	// Kind is signal, sleep, retry or gate. The Key of a step's retry is that of its call, and a gate's is its name.
	Kind   string          `json:"kind"`
	Key    string          `json:"key"`
	Node   string          `json:"node"`
	Branch string          `json:"branch,omitempty"`
	Schema json.RawMessage `json:"schema,omitempty"`
	// Since is when a wait at a gate began.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Error is that of the attempt before a retry.
	Error string `json:"error,omitempty"`
	// Racing says that it is an entrant of one of the thread's races.
	Racing bool `json:"racing,omitempty"`
	// Others counts the waits that [Thread.LoneWaits] has left out for this one.
	Others int `json:"-"`
}

// A Signal says who sent a signal, and when.
type Signal struct {
	Key   string    `json:"key"`
	Actor string    `json:"actor,omitempty"`
	At    time.Time `json:"at"`
}

// Thread reads where a thread stands. Its cost does not grow with the history.
func (s Store) Thread(ctx context.Context, id string) (*Thread, error) {
	v, err := s.Threads.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	t := &Thread{
		Row: newRow(&v.Head), Checkpoint: checkpointID(v.Thread), Sealed: v.Sealed, Turns: turnsOf(v.Thread), view: v,
	}
	if t.description, err = describe(id, &v.Root.Scope.Edition); err != nil {
		return nil, err
	}
	t.Status, t.Next, t.Gates = v.Standing(), v.AppendNext(nil), v.Gates()
	t.NodeSettings = nodeSettings(&v.Guards)
	var total journal.Usage
	for _, u := range v.Usage {
		total.Add(u)
		t.UsageByModel = append(t.UsageByModel, newUsage(u))
	}
	t.Usage = newUsage(total)
	if b := v.Guards.Budget; b != nil && !b.Unlimited() {
		t.Budget = new(b.Float())
	}
	if f := v.Fault; f != nil {
		t.Failure = &Failure{Node: f.Node, Attempts: f.Attempts, Message: f.Message, overran: overran(v.Thread, f)}
	}
	var offered []*journal.Signal
	now := journal.Now()
	for task := range v.Root.All {
		races := t.addRaces(task, now)
		for _, w := range task.Waits {
			if w.Outcome == journal.Open && !w.Outrun(now) {
				t.addWait(w, races[w.Race], now)
			}
			if w.Signal != nil {
				offered = append(offered, w.Signal)
			}
		}
	}
	for _, sig := range append(offered, v.Signals()...) {
		t.Signals = append(t.Signals, Signal{Key: sig.Key, Actor: sig.Actor, At: utc(sig.At)})
	}
	t.Asking = len(t.Questions)
	return t, nil
}

func (t *Thread) addWait(w *journal.Wait, race *Race, now journal.Time) {
	switch w.Kind {
	case journal.Question:
		t.Questions = append(t.Questions, Question{
			Thread: t.Thread, Graph: t.Graph, ID: w.ID.String(), Key: w.Key, Node: w.Node, Branch: branchOf(w.Task), Message: w.Message,
			Schema: schemaText(w.Schema), Data: w.Data,
			AskedAt: utc(w.Since), ExpiresAt: utc(w.Closes()), Expired: w.Overdue(now), Race: race,
		})
	case journal.Await, journal.Sleep, journal.Backoff, journal.Gate:
		wait := Wait{
			Kind: waitKinds[w.Kind], Key: w.Key, Node: w.Node, Branch: branchOf(w.Task),
			Schema: schemaText(w.Schema), Until: utc(w.Deadline), Racing: race != nil,
		}
		if w.Kind == journal.Backoff {
			wait.Error = Clip(w.Message, 200)
		}
		if w.Kind == journal.Backoff && isStep(w.Task) {
			wait.Key = w.Task.Call.Key
		}
		if w.Kind == journal.Gate {
			wait.Since = utc(w.Since)
		}
		t.Waits = append(t.Waits, wait)
	}
}

// LoneWaits returns the Waits that are in no race. Those of one node at one gate are given as one, with their count.
func (t *Thread) LoneWaits() (lone []Wait) {
	alike := map[[3]string]int{}
	for _, w := range t.Waits {
		key := [3]string{w.Branch, w.Node, w.Key}
		switch i, known := alike[key]; {
		case w.Racing:
		case w.Kind != "gate":
			lone = append(lone, w)
		case known:
			lone[i].Others++
		default:
			alike[key], lone = len(lone), append(lone, w)
		}
	}
	return lone
}

// schemaText drops what a schema that was read from a file may have around it.
func schemaText(schema []byte) json.RawMessage {
	return bytes.TrimSpace(bytes.TrimPrefix(schema, []byte("\ufeff")))
}

// State returns the state at the last checkpoint, with the results that an update or a cancel has merged.
func (t *Thread) State() (json.RawMessage, error) {
	state, err := shownState(t.view.Root.Scope, t.description.Secrets)
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", t.Thread, err)
	}
	return state, nil
}

// StateTitle names what State returns.
func (t *Thread) StateTitle() string {
	if len(branchesIn(t.view.Root)) > 0 && !t.cancelled() {
		return "State before the branches"
	}
	return "State"
}

// Revision changes whenever anything that is reported of the thread does.
func (t *Thread) Revision() string {
	expired := 0
	for _, q := range t.Questions {
		if q.Expired {
			expired++
		}
	}
	return fmt.Sprintf("%s.%d.%s.%d.%d.%d", t.Checkpoint, t.view.Seq, t.Status, expired, len(t.Questions)+len(t.Waits), len(t.view.Arrived))
}

func checkpointID(t *journal.Thread) string {
	return journal.CheckpointID(t.Root.Scope.Seed, t.Root.Scope.Checkpoint).String()
}

func describe(id string, e *journal.Edition) (journal.Description, error) {
	d, err := e.Description()
	if err != nil {
		return d, fmt.Errorf("%w: the description of the graph of thread %q: %w", thread.ErrCheckpoint, id, err)
	}
	return d, nil
}

// An Asker is a thread with its open questions, or with why they cannot be read.
type Asker struct {
	Thread    string
	Questions []Question
	Err       error
}

// Askers returns a page of the threads that match q and have open questions,
// and the cursor of the next page.
func (s Store) Askers(ctx context.Context, q checkpoint.Query) (askers []Asker, next string, err error) {
	q.Asking = true
	rows, next, err := s.List(ctx, q)
	for _, row := range rows {
		switch t, err := s.Thread(ctx, row.Thread); {
		case errors.Is(err, thread.ErrNoThread):
		case errors.Is(err, checkpoint.ErrUnavailable) || ctx.Err() != nil:
			return nil, "", cmp.Or(err, ctx.Err())
		case err != nil:
			askers = append(askers, Asker{Thread: row.Thread, Err: err})
		case len(t.Questions) > 0:
			askers = append(askers, Asker{Thread: row.Thread, Questions: t.Questions})
		}
	}
	return askers, next, err
}
