package mixtest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// The ways in which a call stops at a commit.
const (
	crashBefore = "crash before"
	crashAfter  = "crash after"
	contextEnds = "context ends at"
)

var errPowerCut = errors.New("power cut")

// send makes a call in either process. Sometimes that stops at one of its commits, and the call is repeated.
func (tr *trial) send(call request, opts ...runtime.Option) result {
	if tr.gated && !tr.oneIn(4) {
		tr.annotate("crowded")
		defer tr.outsider.crowd(tr.store.gateSaved)()
	}
	if tr.atCrash != nil {
		tr.crashWhenHeld(call)
	}
	if tr.gated && tr.crashy && tr.oneIn(4) && opts == nil { // a detached call runs nothing
		call = tr.drained(call)
	}
	// All is drawn first, since timing decides how many commits there are.
	first, second, restart := tr.IntN(2), tr.IntN(2), tr.oneIn(2)
	how, at := oneOf(tr.dice, crashBefore, crashAfter, contextEnds), 1+tr.IntN(1+tr.IntN(10))
	tr.annotate("process ", first)
	ctx, cancel := context.WithCancel(tr.Context())
	defer cancel()
	var stopped time.Time
	if commits := 0; tr.crashy && tr.oneIn(2) && (how != contextEnds || !tr.unkeyed) {
		tr.store.fault = func(commit func() error) error {
			if commits++; commits == at {
				stopped = time.Now()
			}
			switch {
			case commits == at && how == contextEnds:
				cancel()
				return commit()
			case commits < at, how == contextEnds:
				return commit()
			case commits == at && how == crashAfter:
				return errors.Join(errPowerCut, commit())
			default:
				return errPowerCut
			}
		}
	}
	res, err := call(ctx, tr.processes[first], opts...)
	if tr.store.heal(); !stopped.IsZero() {
		tr.annotate(how, " commit ", at)
		if how != contextEnds {
			tr.world.crashed(stopped)
		}
		if restart {
			tr.restart(first)
		}
		time.Sleep(quiet)
		res, err = call(tr.Context(), tr.processes[second], opts...)
	}
	if !errors.Is(err, res.Err) && (err != nil || !tr.posting) {
		tr.Fatalf("the call returned %v, and its result has %v", err, res.Err)
	}
	return res
}

// crashWhenHeld makes a call that stops once its first attempt is held. A message comes just before that, or after.
func (tr *trial) crashWhenHeld(call request) {
	post, g, dies, early := tr.atCrash, oneOf(tr.dice, tr.processes[:]...), tr.unkeyed || !tr.oneIn(3), tr.oneIn(2)
	tr.annotate("stopped there with dies=", dies, " early=", early)
	ctx, cancel := context.WithCancel(tr.Context())
	defer cancel()
	var dead atomic.Bool
	tr.store.fault = func(commit func() error) error {
		if dead.Load() {
			return errPowerCut
		}
		return commit()
	}
	tr.world.meanwhile = func() error {
		defer cancel()
		if dead.Store(dies); early {
			return post()
		}
		return nil
	}
	_, _ = call(ctx, g) // its repeat is compared
	tr.store.heal()
	tr.atCrash = nil
	if tr.world.crashed(time.Now()); !early {
		tr.must(post())
	}
	time.Sleep(quiet)
}

type store interface {
	checkpoint.Gatekeeper
	checkpoint.Streamer
}

// A crashingStore passes each commit through a fault, if it has one.
type crashingStore struct {
	store
	fault func(commit func() error) error
	// dead says that a commit has failed under the present fault.
	dead atomic.Bool
	// gateSaved has a value if one has been since it was last read.
	gateSaved chan struct{}
}

// SaveGate fails for a dead process, unless the store would have died with it.
func (s *crashingStore) SaveGate(ctx context.Context, g checkpoint.Gate, tickets []checkpoint.Ticket) error {
	if s.dead.Load() && s.Durable() {
		return errPowerCut
	}
	err := s.store.SaveGate(ctx, g, tickets)
	select {
	case s.gateSaved <- struct{}{}:
	default:
	}
	return err
}

// heal takes the fault away, once a dead process has tried all that it will.
func (s *crashingStore) heal() {
	if s.fault = nil; s.dead.Load() {
		synctest.Wait()
		s.dead.Store(false)
	}
}

func (s *crashingStore) Create(ctx context.Context, id, graph string, first checkpoint.Commit, h checkpoint.Holder) (l checkpoint.Lease, err error) {
	create := func() error {
		l, err = s.store.Create(ctx, id, graph, first, h)
		return err
	}
	if s.fault == nil {
		err = create()
	} else if err = s.fault(create); err != nil && l != nil {
		l.Release(ctx) // as its holder's death would
		l = nil
	}
	return s.wrap(l, err)
}

func (s *crashingStore) Acquire(ctx context.Context, id string, h checkpoint.Holder) (checkpoint.Lease, error) {
	return s.wrap(s.store.Acquire(ctx, id, h))
}

func (s *crashingStore) wrap(l checkpoint.Lease, err error) (checkpoint.Lease, error) {
	if l == nil || s.fault == nil {
		return l, err
	}
	return crashingLease{l.(checkpoint.Numbered), s.fault, &s.dead}, err
}

type crashingLease struct {
	checkpoint.Numbered
	fault func(commit func() error) error
	dead  *atomic.Bool
}

func (l crashingLease) Append(ctx context.Context, c checkpoint.Commit) error {
	err := l.fault(func() error { return l.Numbered.Append(ctx, c) })
	if errors.Is(err, errPowerCut) {
		l.dead.Store(true)
	}
	return err
}
