package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
)

// ErrNoStep means that a thread's history has no step with a given number.
var ErrNoStep = errors.New("no such step")

// StepKind says what made a step's checkpoint.
type StepKind string

// The kinds of step.
const (
	Start StepKind = "start"
	// Pruned is the oldest checkpoint of a thread that has lost its start.
	Pruned StepKind = "pruned"
	Wave   StepKind = "wave"
	Update StepKind = "update"
	Turn   StepKind = "turn"
	// Undo is where a cancelled turn goes on from its oncancel nodes.
	Undo StepKind = "undo"
	// Pending holds what has happened since the last checkpoint.
	Pending StepKind = "pending"
)

// A Step is all that led from one checkpoint to the next.
type Step struct {
	// Number counts from 0, the oldest step that the store has.
	Number int      `json:"step"`
	Kind   StepKind `json:"kind"`
	// Turn is the last turn that had begun, and Undo says that it was cancelled, and the step is part of its undo.
	Turn       int      `json:"turn"`
	Undo       bool     `json:"undo,omitempty"`
	Checkpoint string   `json:"checkpoint,omitempty"`
	Nodes      []string `json:"nodes,omitempty"`
	// At is when the checkpoint was saved.
	At time.Time `json:"at"`
	// Duration is for how long any of its nodes ran. It leaves out waiting.
	Duration Seconds   `json:"seconds"`
	Usage    Usage     `json:"usage"`
	Attempts []Attempt `json:"attempts,omitempty"`
	Events   []Event   `json:"events,omitempty"`
	Changes  []Change  `json:"changes,omitempty"`

	spent  journal.Usage
	record int64
	patch  []byte
	// edition is an index into the chronicler's editions.
	edition int
}

// Title names the step for a person.
func (s *Step) Title() string {
	switch s.Kind {
	case Start:
		return "Started"
	case Pruned:
		return "Earlier steps were pruned"
	case Update:
		return "State updated"
	case Turn:
		return fmt.Sprintf("Turn %d began", s.Turn)
	case Undo:
		return "Undo began"
	}
	switch nodes := strings.Join(s.Nodes, ", "); {
	case nodes == "" && s.Turn == 0:
		return "Before the first turn"
	case nodes == "":
		return "After the end"
	case s.Undo:
		return "Undo: " + nodes
	default:
		return nodes
	}
}

// An Attempt is one try of a node, an item or a child.
type Attempt struct {
	Node string `json:"node"`
	// Subgraph is the graph that the node belongs to, unless that is the thread's own.
	Subgraph string `json:"subgraph,omitempty"`
	// Item counts an each node's items from 1.
	Item int `json:"item,omitempty"`
	// Number counts from 1.
	Number   int       `json:"attempt"`
	Began    time.Time `json:"began"`
	Duration Seconds   `json:"seconds"`
	// Outcome is succeeded, failed, waiting or stopped.
	Outcome string    `json:"outcome"`
	Error   string    `json:"error,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	Usage   Usage     `json:"usage,omitzero"`

	task int
}

// Title names the attempt for a person.
func (a *Attempt) Title() string {
	title := a.Node
	if a.Subgraph != "" {
		title = a.Subgraph + " › " + title
	}
	if a.Item > 0 {
		title += fmt.Sprintf(" item %d", a.Item)
	}
	if a.Number > 1 || a.Outcome == "failed" {
		title += fmt.Sprintf(", attempt %d", a.Number)
	}
	return title
}

// Failures returns the step's failed attempts.
func (s *Step) Failures() (failed []Attempt) {
	for _, a := range s.Attempts {
		if a.Outcome == "failed" {
			failed = append(failed, a)
		}
	}
	return failed
}

// A Moment is a step with the state that it left.
type Moment struct {
	Step
	State json.RawMessage `json:"state"`
}

// Newest stands for the number of a thread's last step.
const Newest = math.MaxInt

// A Window picks the steps of a history to keep, which bounds the memory that it takes.
type Window struct {
	// Count steps are kept, ending with the one numbered Through.
	Count, Through int
	// Focus, if not nil, is the number of a step to return as a [Moment].
	Focus *int
}

// A History is a part of a thread's past.
type History struct {
	// Steps are oldest first.
	Steps []Step
	// Total is how many steps the thread has.
	Total int
	Focus *Moment
	Graph Graph
}

// History replays t's log, as far as t itself was read.
func (s Store) History(ctx context.Context, t *Thread, w Window) (*History, error) {
	c := chronicler{window: w, present: t, through: t.view.Seq}
	if err := s.Threads.Replay(ctx, t.Thread, 0, c.entry, c.record); err != nil {
		return nil, err
	}
	c.finish()
	if c.seed != t.view.Root.Scope.Seed {
		return nil, fmt.Errorf("%w: %q was deleted while it was being read", thread.ErrNoThread, t.Thread)
	}
	hidden, err := c.secrets()
	if err != nil {
		return nil, err
	}
	h := &History{Steps: c.kept, Total: c.open.Number, Graph: c.trail.graph(t)}
	for i := range h.Steps {
		step := &h.Steps[i]
		c.complete(step)
		if step.Changes, err = hidden[step.edition].changes(step.patch, nil); err != nil {
			return nil, fmt.Errorf("step %d of thread %q: %w", step.Number, t.Thread, err)
		}
	}
	if w.Focus == nil {
		return h, nil
	}
	if c.focus == nil {
		return nil, fmt.Errorf("%w: thread %q has steps 0 to %d", ErrNoStep, t.Thread, h.Total-1)
	}
	if h.Focus, err = c.moment(hidden[c.focus.edition]); err != nil {
		return nil, fmt.Errorf("step %d of thread %q: %w", c.focus.Number, t.Thread, err)
	}
	return h, nil
}

// secrets returns, for each edition, its own secrets and those of every later
// one: a field that has since been marked secret was a secret all along.
func (c *chronicler) secrets() ([]secrets, error) {
	hidden := make([]secrets, len(c.editions))
	later := secrets{}.with(c.present.description.Secrets)
	seen := map[string]bool{c.present.view.Root.Scope.Hash: true}
	for i, edition := range slices.Backward(c.editions) {
		if !seen[edition.Hash] {
			d, err := describe(c.present.Thread, &edition)
			if err != nil {
				return nil, err
			}
			later, seen[edition.Hash] = later.with(d.Secrets), true
		}
		hidden[i] = later
	}
	return hidden, nil
}

func (c *chronicler) moment(hidden secrets) (*Moment, error) {
	m := &Moment{Step: *c.focus}
	c.complete(&m.Step)
	state, err := c.focusBase.JSON()
	if err == nil && len(m.patch) > 0 {
		if m.Changes, err = hidden.changes(m.patch, &lookup{value: state}); err == nil {
			state, err = codec.Apply(state, m.patch)
		}
	}
	m.State = hidden.redact(state)
	return m, err
}

// complete works out what only a step that is kept needs.
func (c *chronicler) complete(s *Step) {
	if s.Kind != Pending {
		s.Checkpoint = journal.CheckpointID(c.seed, s.record).String()
	}
	s.Usage = newUsage(s.spent)
	slices.SortStableFunc(s.Attempts, func(a, b Attempt) int { return a.Began.Compare(b.Began) })
	var busy time.Duration
	var until time.Time
	for _, a := range s.Attempts {
		if a.Began.After(until) {
			until = a.Began
		}
		if end := a.Began.Add(a.Duration.Go()); end.After(until) {
			busy, until = busy+end.Sub(until), end
		}
	}
	s.Duration = Seconds(busy.Seconds())
}
