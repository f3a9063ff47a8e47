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

// ErrNoStage means that a thread's history has no stage with a given number.
var ErrNoStage = errors.New("no such stage")

// StageKind says what made a stage's checkpoint.
type StageKind string

// The kinds of stage.
const (
	Start StageKind = "start"
	// Pruned is the oldest checkpoint of a thread that has lost its start.
	Pruned StageKind = "pruned"
	Wave   StageKind = "wave"
	Update StageKind = "update"
	Turn   StageKind = "turn"
	// Undo is where a cancelled turn goes on from its oncancel nodes.
	Undo StageKind = "undo"
	// Pending holds what has happened since the last checkpoint.
	Pending StageKind = "pending"
)

// A Stage is all that led from one checkpoint to the next.
type Stage struct {
	// Number counts from 0, the oldest stage that the store has. Its name in JSON is older than steps are.
	Number int       `json:"step"`
	Kind   StageKind `json:"kind"`
	// Turn is the last turn that had begun, and Undo says that it was cancelled, and the stage is part of its undo.
	Turn       int    `json:"turn"`
	Undo       bool   `json:"undo,omitempty"`
	Checkpoint string `json:"checkpoint,omitempty"`
	// Nodes includes those in Branches.
	Nodes    []string  `json:"nodes,omitempty"`
	Branches []Passage `json:"branches,omitempty"`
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

// Title names the stage for a person.
func (s *Stage) Title() string {
	switch s.Kind {
	case Start:
		return "Started"
	case Pruned:
		return "Earlier stages were pruned"
	case Update:
		return "State updated"
	case Turn:
		return fmt.Sprintf("Turn %d began", s.Turn)
	case Undo:
		return "Undo began"
	}
	switch nodes := s.outline(); {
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

// outline names the stage's outermost branches, and the nodes that are in none.
func (s *Stage) outline() string {
	var branches []string
	nodes := slices.Clone(s.Nodes)
	for _, p := range s.Branches {
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return slices.Contains(p.Nodes, node) })
		if p.Within == "" {
			branches = append(branches, p.Name)
		}
	}
	switch {
	case len(branches) == 0:
		return strings.Join(nodes, ", ")
	case len(nodes) == 0:
		return "Branches " + strings.Join(branches, ", ")
	default:
		return strings.Join(nodes, ", ") + " and the branches " + strings.Join(branches, ", ")
	}
}

// Unfinished reports whether the stage is a wave that has not ended.
func (s *Stage) Unfinished() bool { return s.Kind == Pending && len(s.Nodes)+len(s.Branches) > 0 }

// Failures returns the stage's failed attempts, those of steps among them.
func (s *Stage) Failures() (failed []Attempt) {
	eachAttempt(s.Attempts, func(a *Attempt) {
		if a.Failed() {
			failed = append(failed, *a)
		}
	})
	return failed
}

// A Moment is a stage with the state that it left.
type Moment struct {
	Stage
	State json.RawMessage `json:"state"`
}

// Newest stands for the number of a thread's last stage.
const Newest = math.MaxInt

// A Window picks the stages of a history to keep, which bounds the memory that it takes.
type Window struct {
	// Count stages are kept, ending with the one numbered Through.
	Count, Through int
	// Focus, if not nil, is the number of a stage to return as a [Moment].
	Focus *int
}

// A History is a part of a thread's past.
type History struct {
	// Stages are oldest first.
	Stages []Stage
	// Total is how many stages the thread has.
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
	h := &History{Stages: c.kept, Total: c.open.Number, Graph: c.trail.graph(t)}
	for i := range h.Stages {
		stage := &h.Stages[i]
		c.complete(stage, hidden)
		if stage.Changes, err = hidden[stage.edition].state.changes(stage.patch, nil); err != nil {
			return nil, fmt.Errorf("stage %d of thread %q: %w", stage.Number, t.Thread, err)
		}
	}
	if w.Focus == nil {
		return h, nil
	}
	if c.focus == nil {
		return nil, fmt.Errorf("%w: thread %q has stages 0 to %d", ErrNoStage, t.Thread, h.Total-1)
	}
	if h.Focus, err = c.moment(hidden); err != nil {
		return nil, fmt.Errorf("stage %d of thread %q: %w", c.focus.Number, t.Thread, err)
	}
	return h, nil
}

// editionSecrets are those of the states and the steps' results that an edition saved.
type editionSecrets struct {
	state   secrets
	results resultSecrets
}

// secrets returns, for each edition, its own secrets and those of every later
// one: a field that has since been marked secret was a secret all along.
func (c *chronicler) secrets() ([]editionSecrets, error) {
	hidden := make([]editionSecrets, len(c.editions))
	later := editionSecrets{state: secrets{}.with(c.present.description.Secrets)}
	seen := map[string]*journal.Description{c.present.view.Root.Scope.Hash: &c.present.description}
	var renames []string
	for i, edition := range slices.Backward(c.editions) {
		if seen[edition.Hash] == nil {
			d, err := describe(c.present.Thread, &edition.Edition)
			if err != nil {
				return nil, err
			}
			later.state, seen[edition.Hash] = later.state.with(d.Secrets), &d
		}
		later.results, renames = later.results.before(seen[edition.Hash], renames), edition.renames
		hidden[i] = later
	}
	return hidden, nil
}

func (c *chronicler) moment(all []editionSecrets) (*Moment, error) {
	m, hidden := &Moment{Stage: *c.focus}, all[c.focus.edition].state
	c.complete(&m.Stage, all)
	state, err := c.focusBase.JSON()
	if err == nil && len(m.patch) > 0 {
		if m.Changes, err = hidden.changes(m.patch, &lookup{value: state}); err == nil {
			state, err = codec.Apply(state, m.patch)
		}
	}
	m.State = hidden.redact(state)
	return m, err
}

// complete works out what only a stage that is kept needs.
func (c *chronicler) complete(s *Stage, hidden []editionSecrets) {
	if s.Kind != Pending {
		s.Checkpoint = journal.CheckpointID(c.seed, s.record).String()
	}
	s.Usage = newUsage(s.spent)
	slices.SortStableFunc(s.Attempts, byBeginning)
	eachAttempt(s.Attempts, func(a *Attempt) {
		slices.SortStableFunc(a.Steps, byBeginning)
		if a.saved.value != nil {
			a.Result = hidden[a.saved.edition].result(a.Node, a.saved.value)
		}
	})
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
