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
	Checkpoint   string   `json:"checkpoint"`
	Sealed       bool     `json:"sealed"`
	Usage        Usage    `json:"usage"`
	UsageByModel []Usage  `json:"usageByModel,omitempty"`
	Budget       *float64 `json:"budget,omitempty"`
	Failure      *Failure `json:"failure,omitempty"`

	Turns

	Questions []Question `json:"questions,omitempty"`
	Waits     []Wait     `json:"waits,omitempty"`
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
	Message   string          `json:"message"`
	Schema    json.RawMessage `json:"schema,omitempty"`
	Data      json.RawMessage `json:"data,omitempty"`
	AskedAt   time.Time       `json:"askedAt"`
	ExpiresAt time.Time       `json:"expiresAt,omitzero"`
	// Expired says that its time has passed, though the thread has yet to notice.
	Expired bool `json:"expired,omitempty"`
}

// A Wait is a node's wait for a signal, a time or its next attempt.
type Wait struct {
	// Kind is signal, sleep or retry.
	Kind   string          `json:"kind"`
	Key    string          `json:"key"`
	Node   string          `json:"node"`
	Schema json.RawMessage `json:"schema,omitempty"`
	Until  time.Time       `json:"until,omitzero"`
	// Error is that of the attempt before a retry.
	Error string `json:"error,omitempty"`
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
	t.Status, t.Next = v.Standing(), v.AppendNext(nil)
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
	for task := range v.Root.All {
		for _, w := range task.Waits {
			if w.Signal != nil {
				offered = append(offered, w.Signal)
			}
		}
	}
	for _, sig := range append(offered, v.Signals()...) {
		t.Signals = append(t.Signals, Signal{Key: sig.Key, Actor: sig.Actor, At: utc(sig.At)})
	}
	for w := range v.OpenWaits {
		t.addWait(w)
	}
	t.Asking = len(t.Questions)
	return t, nil
}

func (t *Thread) addWait(w *journal.Wait) {
	switch w.Kind {
	case journal.Question:
		t.Questions = append(t.Questions, Question{
			Thread: t.Thread, Graph: t.Graph, ID: w.ID.String(), Key: w.Key, Node: w.Node, Message: w.Message,
			Schema: schemaText(w.Schema), Data: w.Data,
			AskedAt: utc(w.Since), ExpiresAt: utc(w.Deadline), Expired: w.Overdue(journal.Now()),
		})
	case journal.Sleep:
		t.Waits = append(t.Waits, Wait{Kind: "sleep", Key: w.Key, Node: w.Node, Until: utc(w.Deadline)})
	case journal.Backoff:
		t.Waits = append(t.Waits, Wait{Kind: "retry", Node: w.Node, Until: utc(w.Deadline), Error: Clip(w.Message, 200)})
	case journal.Await:
		t.Waits = append(t.Waits, Wait{Kind: "signal", Key: w.Key, Node: w.Node, Schema: schemaText(w.Schema), Until: utc(w.Deadline)})
	}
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

// Revision changes whenever anything that is reported of the thread does.
func (t *Thread) Revision() string {
	expired := 0
	for _, q := range t.Questions {
		if q.Expired {
			expired++
		}
	}
	return fmt.Sprintf("%s.%d.%s.%d.%d", t.Checkpoint, t.view.Seq, t.Status, expired, len(t.view.Arrived))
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
