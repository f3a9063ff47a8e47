package mixtest

import (
	"context"
	"errors"
	"sync/atomic"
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
	if tr.atCrash != nil {
		tr.crashWhenHeld(call)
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
	if tr.store.fault = nil; !stopped.IsZero() {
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
	tr.store.fault, tr.atCrash = nil, nil
	if tr.world.crashed(time.Now()); !early {
		tr.must(post())
	}
	time.Sleep(quiet)
}

type store interface {
	checkpoint.Queuer
	checkpoint.Streamer
}

// A crashingStore passes each commit through a fault, if it has one.
type crashingStore struct {
	store
	fault func(commit func() error) error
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
	return crashingLease{l, s.fault}, err
}

type crashingLease struct {
	checkpoint.Lease
	fault func(commit func() error) error
}

func (l crashingLease) Append(ctx context.Context, c checkpoint.Commit) error {
	return l.fault(func() error { return l.Lease.Append(ctx, c) })
}
