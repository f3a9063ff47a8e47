package graphtest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// An Option sets the scene for [NewContext]. A [Cue] is one.
type Option interface{ applyTo(*scene) }

type scene struct {
	engine.Rehearsal
	script  script
	input   runtime.Input
	options []runtime.Option
}

type option func(*scene)

func (o option) applyTo(s *scene) { o(s) }
func (c Cue) applyTo(s *scene)    { s.script = append(s.script, c) }

// At says which node of which thread is running. The default is node "Node" of
// thread "test". Contexts for the same node and thread have the same execution
// id, as the attempts of one execution do.
func At[N ~string](thread string, node N) Option {
	return option(func(s *scene) { s.Thread, s.Node = thread, string(node) })
}

// Attempt says that n attempts have failed before this one.
func Attempt(n int) Option { return option(func(s *scene) { s.Attempt = n }) }

// Recovered says that the node was due when a process died.
func Recovered() Option { return option(func(s *scene) { s.Recovered = true }) }

// Caught says what failure led to a catch node.
func Caught(f runtime.Failure) Option {
	return option(func(s *scene) { s.Failure = new(journal.Caught(f)) })
}

// Unfinished says what work a cancel cut short, for a node that undoes it.
func Unfinished(work ...runtime.Unfinished) Option {
	return option(func(s *scene) {
		for _, u := range work {
			saved := journal.Unfinished{Node: u.Node, ExecutionID: u.ExecutionID}
			for key, state := range u.Calls {
				saved.Calls = append(saved.Calls, journal.FinishedCall{Key: key, Result: state})
			}
			for _, step := range u.Steps {
				saved.Calls = append(saved.Calls, journal.FinishedCall{Step: step.Name, Key: step.Key, ID: step.ExecutionID, Result: step.Result})
			}
			for _, step := range u.UnfinishedSteps {
				saved.Steps = append(saved.Steps, journal.UnfinishedStep(step))
			}
			s.Unfinished = append(s.Unfinished, saved)
		}
	})
}

// Budget says how much the thread has left to spend.
func Budget(left float64) Option {
	return option(func(s *scene) { s.options = append(s.options, runtime.WithBudget(left)) })
}

// ResumedInput gives the answer to an earlier [runtime.Yield].
func ResumedInput(in runtime.Input) Option { return option(func(s *scene) { s.input = in }) }

// A Context is the context of one attempt of a node, and a record of what the
// node did with it. Make a new one for each call.
type Context struct {
	context.Context
	attempt *engine.Attempt

	mu        sync.Mutex
	script    script
	seen      map[journal.ID]bool
	steps     []Step
	questions []runtime.Question
	sleeps    []time.Duration
	spent     []journal.Usage
	emitted   []any
	published []any
}

// NewContext returns a context to call a node with. It ends with the test.
//
// A wait that has a [Cue] ends at once, so the node runs through to its end. One
// that has none returns [runtime.ErrWaiting]. Subgraphs and steps really run, and
// share the cues and the record. A step has an execution id of its own and one attempt, and
// its caller gets its result or its failure as a run would save it. Nothing rolls back the state of a node that fails.
func NewContext(t testing.TB, opts ...Option) *Context {
	t.Helper()
	var s scene
	for _, opt := range opts {
		opt.applyTo(&s)
	}
	if i := slices.IndexFunc(s.script, Cue.isAct); i >= 0 {
		t.Fatalf("graphtest.NewContext: %s needs a whole graph; give it to Play or Crash", s.script[i].name())
	}
	if s.input != nil {
		in, err := parse(s.input)
		if err != nil {
			t.Fatalf("graphtest.ResumedInput: %v", err)
		}
		s.Input = in.Text
	}

	c := &Context{script: s.script, seen: map[journal.ID]bool{}}
	s.Options = runtime.Options(append(s.options, runtime.WithObserver(c.observe))...)
	s.Script = func(race []*journal.Wait) []journal.Entry {
		entries, err := c.wait(race)
		if err != nil {
			t.Error(err)
		}
		return entries
	}
	s.Host = engine.Of(runtime.NewGraph(&spec.Graph[noState]{State: new(spec.State[noState])}, checkpoint.Discard))
	attempt, err := engine.Rehearse(t.Context(), s.Rehearsal)
	if err != nil {
		t.Fatalf("graphtest.NewContext: %v", err)
	}
	c.Context, c.attempt = attempt, attempt
	t.Cleanup(func() {
		t.Helper()
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.script.leftOver(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// noState is the state of no user's graph, so a node's children are called directly.
type noState struct{}

func (c *Context) wait(race []*journal.Wait) ([]journal.Entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range race {
		switch {
		case c.seen[w.ID]: // its race goes on after a signal that did not fit
		case w.Kind == journal.Question:
			c.questions = append(c.questions, w.Question())
		case w.Kind == journal.Sleep:
			c.sleeps = append(c.sleeps, w.Deadline.Go().Sub(w.Since.Go()).Round(time.Millisecond))
		}
		c.seen[w.ID] = true
	}
	return c.script.take(race)
}

func (c *Context) observe(e runtime.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch u := e.Usage; e.Kind {
	case runtime.EventSpend:
		c.spent = append(c.spent, journal.Usage{Model: u.Model, Cost: journal.NewAmount(u.Cost), TokensIn: u.TokensIn, TokensOut: u.TokensOut})
	case runtime.EventNodeEnd:
		c.steps = appendStep(c.steps, &e)
	case runtime.EventEmit:
		if e.Name == "" {
			c.emitted = append(c.emitted, e.Data)
		} else {
			c.published = append(c.published, e.Data)
		}
	}
}

func read[T any](c *Context, list *[]T) []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(*list)
}

// Heed does with a node's error what a run would: if it comes from
// [runtime.Yield], the request is checked and added to [Context.Questions]. It
// returns the same error, or else why the request cannot be asked.
func (c *Context) Heed(returned error) error { return c.attempt.Heed(returned) }

// Questions returns what the node has asked, answered or not, in order.
func (c *Context) Questions() []runtime.Question { return read(c, &c.questions) }

// Steps returns the attempts of steps, in the order in which they ended.
func (c *Context) Steps() []Step { return read(c, &c.steps) }

// Sleeps returns the length of each sleep, even one that lost in [runtime.First], to the millisecond, in order.
func (c *Context) Sleeps() []time.Duration { return read(c, &c.sleeps) }

// Usage returns the total that the node has given to [runtime.Spend].
func (c *Context) Usage() runtime.Usage {
	return runtime.Usage(engine.Total(read(c, &c.spent)...))
}

// Emitted returns what the node has given to [runtime.Emit], in order.
func (c *Context) Emitted() []any { return read(c, &c.emitted) }

// Published returns what the node has given to [runtime.Publish], in order.
func (c *Context) Published() []any { return read(c, &c.published) }
