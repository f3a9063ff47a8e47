package runtime

import (
	"context"

	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// A program is the engine's view of a generated graph. It and state are all that knows the type S.
type program[S any] struct{ graph *spec.Graph[S] }

func (p *program[S]) outline() engine.Outline {
	g := p.graph
	o := engine.Outline{
		Name: g.Name, Version: g.Version, Signals: g.Signals, Transient: g.State.Transient, Migrate: g.Migrate != nil,
		Description: journal.Description{Shape: g.State.Shape, Secrets: g.State.Secrets, Indexes: g.State.Indexes, Start: g.Start, OnCancel: g.OnCancel},
	}
	if g.Turn != nil {
		o.Message, o.SecretMessage = g.Turn.Message, g.Turn.Secret
	}
	for _, n := range g.Nodes {
		rules := engine.Rules{Policy: n.Policy, Was: n.Was, Writes: n.Writes, Picks: n.Pick != nil, Routes: n.Route != nil, SkipOnCatch: n.SkipOnCatch, Gate: n.Gate}
		if n.Each != nil {
			rules.Listing = n.Each.Listing()
		}
		var secrets []string
		if n.Step != nil {
			secrets, rules.SecretArguments = n.Step.Secrets, n.Step.SecretArguments
		}
		o.Rules, o.Nodes = append(o.Rules, rules), append(o.Nodes, journal.NodeDescription{
			Name: n.Name, Next: n.Next, Catch: n.Catch, Chooses: rules.Picks || rules.Routes, Join: n.Join, Child: n.Child,
			Splits: n.Splits, Rejoin: n.Rejoin, Branch: n.Branch, Step: n.Step != nil, Secrets: secrets,
			Each: rules.Listing.Field, From: rules.Listing.FieldPointer, Into: rules.Listing.Pointer,
			PauseBefore: n.PauseBefore, PauseAfter: n.PauseAfter,
		})
	}
	return o
}

// wrap returns a state that is v itself.
func (p *program[S]) wrap(v *S) engine.State { return &state[S]{spec: p.graph.State, v: v} }

func (p *program[S]) NewState() engine.State { return newState(p.graph.State) }

func (p *program[S]) Owns(s engine.State) bool {
	_, ok := s.(*state[S])
	return ok
}

func (p *program[S]) Decode(data []byte, version int) (engine.State, error) {
	s := newState(p.graph.State)
	if version == p.graph.Version {
		return s, s.spec.Type.Parse(data, s.v)
	}
	return s, p.graph.Migrate(version, data, s.v)
}

func (p *program[S]) Open(message []byte) (func(engine.State) error, error) {
	hear, err := p.graph.Turn.Open(message)
	return untyped(hear), err
}

func (p *program[S]) Run(ctx context.Context, n int, s engine.State) ([]string, error) {
	if node := &p.graph.Nodes[n]; node.Pick != nil {
		return node.Pick(ctx, valueOf[S](s), nil)
	}
	return nil, p.graph.Nodes[n].Run(ctx, valueOf[S](s))
}

func (p *program[S]) Route(n int, s engine.State) []string {
	return p.graph.Nodes[n].Route(valueOf[S](s), nil)
}

func (p *program[S]) Items(n int, s engine.State) spec.Batch {
	return p.graph.Nodes[n].Each.Open(valueOf[S](s))
}

func (p *program[S]) RunItem(ctx context.Context, n int, s engine.State, b spec.Batch, i int, needed []int) (func() error, error) {
	return p.graph.Nodes[n].Each.Call(ctx, valueOf[S](s), b, i, needed)
}

func (p *program[S]) Collect(n int, s engine.State, b spec.Batch, finished func(int) bool) {
	p.graph.Nodes[n].Each.Collect(valueOf[S](s), b, finished)
}

func (*program[S]) NodeError(f engine.NodeFailure) error {
	return &NodeError{Thread: f.Thread, Node: f.Node, Attempts: f.Attempts, Err: f.Err, origin: f.Origin}
}

func (*program[S]) WaveError(succeeded []string, failed []error) error {
	wave := &WaveError{Succeeded: succeeded}
	for _, err := range failed {
		wave.Failed = append(wave.Failed, err.(*NodeError)) //nolint:errorlint // NodeError made it
	}
	return wave
}

// CallChild implements [spec.Parent].
func (p *program[S]) CallChild(ctx context.Context, node, key string, s *S) error {
	return engine.Current(ctx).CallChild(ctx, node, key, p.wrap(s))
}

// CallStep implements [spec.StepCaller].
func (*program[S]) CallStep(ctx context.Context, node, key string, call spec.StepCall) error {
	return engine.Current(ctx).CallStep(ctx, node, key, call)
}

// A state implements [engine.State].
type state[S any] struct {
	spec *spec.State[S]
	v    *S
	// owner knows which of the memory is the state's own, once users' code is to have it.
	owner *codec.Owner
}

func newState[S any](described *spec.State[S]) *state[S] {
	both := new(struct {
		state[S]
		value S
	})
	both.spec, both.v = described, &both.value
	return &both.state
}

func valueOf[S any](s engine.State) *S { return s.(*state[S]).v }

func (s *state[S]) Clone() (engine.State, error)  { return s.copied(s.spec.Type.Clone) }
func (s *state[S]) Import() (engine.State, error) { return s.copied(s.spec.Type.Assign) }

func (s *state[S]) copied(assign func(dst, src *S) error) (engine.State, error) {
	clone := newState(s.spec)
	if err := assign(clone.v, s.v); err != nil {
		return nil, err
	}
	return clone, nil
}

func (s *state[S]) Claim()          { s.owner = s.spec.Type.Claim(s.v) }
func (s *state[S]) Disclaim()       { s.owner = nil }
func (s *state[S]) DropTransients() { s.spec.Type.DropTransients(s.v) }

func (s *state[S]) Same(other engine.State) bool { return s.spec.Type.Same(s.v, valueOf[S](other)) }

func (s *state[S]) Encode() ([]byte, error) { return s.spec.Type.Append(nil, s.v) }

func (s *state[S]) EncodePlain() ([]byte, error) { return s.spec.Type.AppendPlain(nil, s.v) }

func (s *state[S]) Patch(other engine.State) ([]byte, error) {
	return s.spec.Type.AppendPatch(nil, s.v, valueOf[S](other))
}

func (s *state[S]) Adopt(dst []byte, other engine.State, check engine.PatchCheck) (_ []byte, err error) {
	o := other.(*state[S])
	if check != nil {
		dst, err = s.spec.Type.Adopt(dst, s.v, o.v, check.Accept)
	} else {
		err = s.spec.Type.Assign(s.v, o.v)
	}
	if err == nil {
		o.owner = s.spec.Type.Unshare(o.v, o.owner)
	}
	return dst, err
}

func (s *state[S]) Merge(m *spec.Merge, base, other engine.State) {
	s.spec.Merge(m, s.v, valueOf[S](base), valueOf[S](other))
}

func (s *state[S]) Take(other engine.State) {
	if v := valueOf[S](other); v != s.v {
		*s.v = *v
	}
}

func (s *state[S]) Index() map[string]string {
	if s.spec.Index == nil {
		return nil
	}
	return s.spec.Index(s.v)
}
