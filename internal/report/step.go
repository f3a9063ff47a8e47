package report

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/takeln/takeln/internal/journal"
)

// A Caller is unfinished work with the steps that it has called.
type Caller struct {
	Work
	Steps []Step `json:"steps"`
}

// A Step is where one call of a step stands.
type Step struct {
	Work
	Status NodeStatus `json:"status"`
	// Attempts counts those that have ended, and Usage is theirs. It leaves out that of its own Steps.
	Attempts int   `json:"attempts"`
	Usage    Usage `json:"usage,omitzero"`
	// Error is that of its last attempt.
	Error  string          `json:"error,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Steps  []Step          `json:"steps,omitempty"`
}

// Callers returns the steps of t's unfinished work. If there are any it reads the
// history, since only that says which code saved a result, and so what in it is secret.
func (s Store) Callers(ctx context.Context, t *Thread) ([]Caller, error) {
	var tasks []*journal.Task
	for task := range t.view.Root.All {
		if task.Kind != journal.Step && slices.ContainsFunc(task.Children, isStep) {
			tasks = append(tasks, task)
		}
	}
	if len(tasks) == 0 {
		return nil, nil
	}
	// Nothing but an update ends a stage while its wave goes on.
	h, err := s.History(ctx, t, Window{Count: t.view.Edits + 1, Through: Newest})
	if err != nil {
		return nil, err
	}
	attempts := map[int][]*Attempt{}
	for i := range h.Stages {
		eachAttempt(h.Stages[i].Attempts, func(a *Attempt) { attempts[a.task] = append(attempts[a.task], a) })
	}
	callers := make([]Caller, len(tasks))
	for i, task := range tasks {
		callers[i] = Caller{Work: workOf(task), Steps: t.stepsOf(task, attempts)}
	}
	return callers, nil
}

func isStep(task *journal.Task) bool { return task.Kind == journal.Step }

// stepsOf returns a caller's steps, in the order of their first calls. attempts is by the ID of their task.
func (t *Thread) stepsOf(caller *journal.Task, attempts map[int][]*Attempt) (steps []Step) {
	for _, task := range caller.Children {
		if !isStep(task) {
			continue
		}
		step := Step{Work: workOf(task), Status: t.statusOf(task), Attempts: len(attempts[task.ID]), Steps: t.stepsOf(task, attempts)}
		var spent journal.Usage
		for _, a := range attempts[task.ID] {
			spent.Add(a.spent)
			step.Error, step.Result = a.Error, a.Result
		}
		step.Usage = newUsage(spent)
		steps = append(steps, step)
	}
	return steps
}

// StepsText sums up the steps that ran in some attempts. It is empty if none did.
func StepsText(attempts ...Attempt) string {
	var spent journal.Usage
	steps := map[int]bool{}
	for i := range attempts {
		eachAttempt(attempts[i].Steps, func(a *Attempt) {
			steps[a.task] = true
			spent.Add(a.spent)
		})
	}
	switch usage := newUsage(spent).String(); {
	case len(steps) == 0:
		return ""
	case usage == "":
		return Count(len(steps), "step")
	default:
		return Count(len(steps), "step") + ", " + usage
	}
}

// A savedResult is a step's, with its secrets. edition is the index of the chronicler's that saved it.
type savedResult struct {
	value   []byte
	edition int
}

// stepFinished gives a step's last attempt its result. A subgraph does not save what is secret in one, so its steps get none.
func (c *chronicler) stepFinished(t *journal.Thread, e *journal.Finished) {
	if a := c.lastAttempt(e.Task); a != nil && e.Task.Graph() == t.Root {
		a.saved = savedResult{e.Result, len(c.editions) - 1}
	}
}

// resultSecrets has the secrets in the results of an edition's steps, by name.
type resultSecrets map[string]secrets

// before returns those of the edition d, whose successor has r, and renamed some nodes.
func (r resultSecrets) before(d *journal.Description, renames []string) resultSecrets {
	own := resultSecrets{}
	for _, n := range d.Nodes {
		if !n.Step {
			continue
		}
		name := n.Name
		for pair := range slices.Chunk(renames, 2) {
			if pair[0] == n.Name {
				name = pair[1]
			}
		}
		own[n.Name] = r[name].with(n.Secrets)
	}
	return own
}

// result redacts a step's result. It returns nothing for a step that the edition does not describe.
func (e editionSecrets) result(step string, result []byte) json.RawMessage {
	hidden, known := e.results[step]
	if !known {
		return nil
	}
	// A result that does not say what is secret in it may be on its way to a secret field of the state.
	if len(hidden) == 0 && len(e.state) > 0 {
		hidden = hidden.with([]string{""})
	}
	return hidden.redact(result)
}
