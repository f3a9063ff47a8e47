package runtime

import (
	"errors"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// An Option is given to a graph's constructor, or to one call, where it overrides
// the graph's. A call's budget, limits, interrupts and policies are saved with the
// thread until another call overrides them. An option with a bad argument, or one
// that the call would lose, makes the call fail with [ErrInvalidInput].
type Option func(*engine.Settings)

// Options returns one option that applies opts in order.
func Options(opts ...Option) Option {
	return func(s *engine.Settings) {
		for _, opt := range opts {
			if opt != nil {
				opt(s)
			}
		}
	}
}

func bundle(opts []Option) engine.Option {
	if len(opts) == 0 {
		return nil
	}
	return Options(opts...)
}

func badOption(format string, args ...any) Option {
	return func(s *engine.Settings) { s.Refuse(format, args...) }
}

// withGuards returns the option that sets what is saved with a thread.
func withGuards(name string, guards journal.Guards) Option {
	return func(s *engine.Settings) {
		s.Guards.Override(&guards)
		if guards != (journal.Guards{}) {
			s.Give(engine.UseGuards, name)
		}
	}
}

// A RetryPolicy says how a node's retryable errors are retried. A zero field keeps its default.
type RetryPolicy struct {
	// MaxAttempts counts the first attempt too. The default is 3.
	MaxAttempts int
	// BaseDelay is the first pause, 500 ms by default. Each further one is
	// twice as long, up to MaxDelay, 30 s by default. Pauses vary by a fifth.
	BaseDelay, MaxDelay time.Duration
}

func (p RetryPolicy) negative() bool { return p.MaxAttempts < 0 || p.BaseDelay < 0 || p.MaxDelay < 0 }

func (p RetryPolicy) saved() journal.Retry {
	return journal.Retry{Attempts: p.MaxAttempts, Base: p.BaseDelay, Max: p.MaxDelay}
}

// WithRetry sets the policy for nodes that do not state their own.
func WithRetry(p RetryPolicy) Option {
	if p.negative() {
		return badOption("WithRetry: %+v has a negative field", p)
	}
	return withGuards("WithRetry", journal.Guards{Retry: p.saved()})
}

// A NodeConfig overrides a node's directive. A zero field leaves it as it is.
type NodeConfig struct {
	// Timeout is the limit for one attempt, as timeout= is.
	Timeout time.Duration
	// Retry stands for attempts= and backoff=.
	Retry RetryPolicy
	// Budget is the most that one execution may spend, as budget= is. math.Inf(1) lifts it.
	Budget float64
}

// WithNode overrides the directive of one of the graph's nodes, children or steps, which is given by its
// generated constant or its name. Any other, such as another graph's constant, is [ErrNodeNotFound].
func WithNode[N ~string](node N, c NodeConfig) Option {
	if c.Timeout < 0 || c.Retry.negative() || !(c.Budget >= 0) {
		return badOption("WithNode: %+v for %s has a negative or NaN field", c, string(node))
	}
	named, set := engine.NamedNode{Name: string(node)}, journal.NodeGuards{Node: string(node), Timeout: c.Timeout, Retry: c.Retry.saved()}
	if constant, ok := any(node).(spec.NodeOf); ok {
		named.Graph = constant.TakelnGraph()
	}
	if c.Budget > 0 {
		set.Budget = new(journal.NewAmount(min(c.Budget, journal.MaxAmount)))
	}
	return func(s *engine.Settings) {
		s.Named = append(s.Named, named)
		withGuards("WithNode", journal.Guards{Nodes: &[]journal.NodeGuards{set}})(s)
	}
}

// WithBudget bounds what a thread may spend, over all its turns, in the unit
// given to [Spend]. Work starts only while the budget covers what is running. Past it
// nothing new starts, results in hand are saved, and the run fails with [ErrBudget].
// math.Inf(1) lifts a budget.
func WithBudget(limit float64) Option {
	if !(limit >= 0) {
		return badOption("WithBudget: %v is not a budget", limit)
	}
	return withGuards("WithBudget", journal.Guards{Budget: new(journal.NewAmount(min(limit, journal.MaxAmount)))})
}

// Limits bound a run. A zero field keeps its default.
type Limits struct {
	// MaxConcurrentNodes is how many of a thread's nodes and items run at once: 64.
	MaxConcurrentNodes int
	// MaxSteps is how many waves may run with no outside input: 1,000. An
	// answer, a signal, the end of a sleep, an update, a new turn and resuming
	// from a pause or failure all count as input; a crash does not.
	MaxSteps int
	// MaxDAGNodes is how many items or tasks an each node may have: 10,000.
	MaxDAGNodes int
	// MaxCheckpointBytes bounds the encoded state, and each step's result: 10 MiB.
	MaxCheckpointBytes int
	// MaxRecords is how many executions [Graph.Records] keeps: 10,000. It is
	// for a graph, and not for a call.
	MaxRecords int
	// MaxDepth is how deeply subgraphs, children and steps may nest: 8.
	MaxDepth int
}

// WithLimits sets the limits that are not zero.
func WithLimits(l Limits) Option {
	if min(l.MaxConcurrentNodes, l.MaxSteps, l.MaxDAGNodes, l.MaxCheckpointBytes, l.MaxRecords, l.MaxDepth) < 0 {
		return badOption("WithLimits: %+v has a negative field", l)
	}
	return func(s *engine.Settings) {
		if l.MaxRecords > 0 {
			s.Give(engine.UseGraph, "Limits.MaxRecords")
			s.MaxRecords = l.MaxRecords
		}
		withGuards("WithLimits", journal.Guards{
			MaxConcurrentNodes: l.MaxConcurrentNodes, MaxSteps: l.MaxSteps, MaxDAGNodes: l.MaxDAGNodes,
			MaxCheckpointBytes: l.MaxCheckpointBytes, MaxDepth: l.MaxDepth,
		})(s)
	}
}

// A CrashPolicy says what becomes of a node that started, and left no result
// because its process died.
type CrashPolicy int

// The crash policies. Under the last two a node's start is saved before it runs, which may cost a commit.
const (
	// ResetToPending runs the node again. It is the default.
	ResetToPending CrashPolicy = iota
	// SkipAndContinue goes on as if the node had changed nothing. A node that
	// picks its successor cannot be skipped, and fails as under [FailOnCrash].
	SkipAndContinue
	// FailOnCrash fails the thread with [ErrCrashed]. [Graph.Resume] then runs the node.
	FailOnCrash
)

// WithCrashRecovery sets the policy for nodes that have no oncrash=.
func WithCrashRecovery(p CrashPolicy) Option {
	policy, known := map[CrashPolicy]spec.OnCrash{
		ResetToPending: spec.CrashRerun, SkipAndContinue: spec.CrashSkip, FailOnCrash: spec.CrashFail,
	}[p]
	if !known {
		return badOption("WithCrashRecovery: %d is not a crash policy", p)
	}
	return withGuards("WithCrashRecovery", journal.Guards{OnCrash: uint8(policy)})
}

// A WaveFailure says what one node's or item's failure does to those that run beside it.
type WaveFailure int

// The ways to treat a failure in a wave. Under both, [Graph.Resume] runs only what did not succeed.
const (
	// FailFast cancels the others. It is the default.
	FailFast WaveFailure = iota
	// ContinueOnError lets them finish, and then fails with a [WaveError].
	ContinueOnError
)

// WithWaveFailure sets what a failure does to the rest of its wave.
func WithWaveFailure(f WaveFailure) Option {
	if f != FailFast && f != ContinueOnError {
		return badOption("WithWaveFailure: %d is neither FailFast nor ContinueOnError", f)
	}
	return withGuards("WithWaveFailure", journal.Guards{ContinueOnError: new(f == ContinueOnError)})
}

// WithInterruptBefore stops the thread as [Interrupted] each time one of nodes
// is about to run. A call's list replaces the graph's and the thread's, so one
// with no nodes clears them.
func WithInterruptBefore[N ~string](nodes ...N) Option {
	nodes = slices.Clone(nodes)
	return func(s *engine.Settings) {
		withGuards("WithInterruptBefore", journal.Guards{PauseBefore: withNames(s.Guards.PauseBefore, nodes)})(s)
	}
}

// WithInterruptAfter stops the thread as [Interrupted] each time one of nodes
// has run. Its list is treated like that of [WithInterruptBefore].
func WithInterruptAfter[N ~string](nodes ...N) Option {
	nodes = slices.Clone(nodes)
	return func(s *engine.Settings) {
		withGuards("WithInterruptAfter", journal.Guards{PauseAfter: withNames(s.Guards.PauseAfter, nodes)})(s)
	}
}

// withNames adds to the list that an earlier option of the same call made, if any did.
func withNames[N ~string](earlier *[]string, nodes []N) *[]string {
	var names []string
	if earlier != nil {
		names = slices.Clone(*earlier)
	}
	for _, n := range nodes {
		names = append(names, string(n))
	}
	return &names
}

// WithKeys seals all that is saved of a thread with AES-GCM, but for its id,
// status, due nodes and index fields. Each key has 32 bytes. New records are
// sealed with current, and the older keys open earlier ones. Keys are never saved, so
// a thread that a call has sealed with its own needs them in every later call.
func WithKeys(current []byte, older ...[]byte) Option {
	keys, err := journal.NewKeys(append([][]byte{current}, older...)...)
	if err != nil {
		return badOption("WithKeys: %v", err)
	}
	return func(s *engine.Settings) { s.Keys = keys }
}

// WithRequestID makes a repeated [Graph.Continue], [Graph.Resume], [Graph.Update],
// [Graph.Send], [Graph.Cancel] or [Graph.Signal] act once. A thread remembers its last 1,000 requests.
func WithRequestID(id string) Option {
	return withLabel("WithRequestID", "request id", id, engine.UseRequest, func(s *engine.Settings) { s.Request = id })
}

// WithActor records who made a call that changes a thread, such as an answer or a signal.
func WithActor(name string) Option {
	return withLabel("WithActor", "actor", name, engine.UseActor, func(s *engine.Settings) { s.Actor = name })
}

// WithTenant says whose the threads are that a call, or a graph, creates. It is saved
// with each, in the clear, and never changes. Gates, [Graph.Serve] and workers take
// tenants in turn, so that one's backlog does not hold up another, and
// [checkpoint.Query] lists by it. A name is up to 512 bytes of printable text.
func WithTenant(name string) Option {
	return func(s *engine.Settings) {
		if name != "" && checkpoint.CheckThreadID(name) != nil {
			s.Refuse("the tenant %.60q is not up to 512 bytes of printable text", name)
		}
		s.Give(engine.UseRoute, "WithTenant")
		s.Share.Tenant = name
	}
}

func withLabel(option, what, label string, use engine.Use, set Option) Option {
	if err := thread.CheckLabel(what, label); err != nil {
		return func(s *engine.Settings) { s.Err = errors.Join(s.Err, err) }
	}
	return func(s *engine.Settings) {
		set(s)
		if label != "" {
			s.Give(use, option)
		}
	}
}

// Detach makes a call save what it was given and return, leaving the thread
// [Queued] for [Graph.Serve] or a worker to run. Such a call refuses an observer,
// [WithNodeContext] and [WithDrain], which would not reach the run.
func Detach() Option {
	return func(s *engine.Settings) { s.Detach = true }
}

// WithMaxThreads sets how many threads [Graph.Serve] runs at once. The default is 64.
func WithMaxThreads(n int) Option {
	if n < 1 {
		return badOption("WithMaxThreads: %d is less than 1", n)
	}
	return func(s *engine.Settings) {
		s.Give(engine.UseMaxThreads, "WithMaxThreads")
		s.MaxThreads = n
	}
}

// WithDrain is for shutting down gently. Once drain is closed, running nodes
// finish and are saved but no more start, nor does another step; a run returns [Queued] with no
// error, and [Graph.Serve] returns when its runs have.
func WithDrain(drain <-chan struct{}) Option {
	return func(s *engine.Settings) {
		s.Give(engine.UseLive, "WithDrain")
		s.Drain = drain
	}
}
