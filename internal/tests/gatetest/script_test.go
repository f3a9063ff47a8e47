//go:build cgo && linux

package gatetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// A fate is how a thread is to end.
type fate string

const (
	completed fate = "completed"
	cancelled fate = "cancelled"
	deleted   fate = "deleted"
)

var tenants = []string{"", "acme", "bolt", "crux"}

// A script is what is done with one thread.
type script struct {
	Thread   string
	Graph    graphName
	Initial  Job
	Tenant   string
	Priority int
	// Direct has the app in Place run the thread in a call of its own.
	Direct bool
	Place  int
	Fate   fate
	// After is how many attempts a thread begins before it is cancelled or deleted.
	After int
}

func newScript(seed uint64, n int) script {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	s := script{
		Graph:   []graphName{research, review}[r.IntN(2)],
		Initial: Job{Pace: between(r, 2*time.Millisecond, 40*time.Millisecond), Items: make([]int, 1+r.IntN(4))},
		Tenant:  tenants[r.IntN(len(tenants))], Priority: 1 + r.IntN(5)/4, Place: r.IntN(processes),
		Fate: []fate{completed, completed, cancelled, completed, completed, deleted}[n%6], After: r.IntN(5),
	}
	s.Thread = fmt.Sprint(s.Graph, "-", n)
	s.Direct = r.IntN(3) == 0 && s.Fate != deleted // a stalled call could start a deleted thread afresh
	return s
}

// tasks returns the names of the tasks that a complete thread has done, in order of name.
func (s script) tasks() []string {
	switch s.Graph {
	case research:
		return slices.Concat(slices.Repeat([]string{"Fetch"}, len(s.Initial.Items)),
			[]string{"Finish", "Look", "Notify", "Plan", "Store", "Store", "Think", "Think", "Think"})
	case review:
		return []string{"Escort", "Hang", "Leave", "Leave", "Read", "Return", "Return", "Sign"}
	default:
		return nil
	}
}

func (s script) options() runtime.Option {
	opts := []runtime.Option{worker.WithPriority(max(s.Priority, 1))}
	if s.Tenant != "" {
		opts = append(opts, runtime.WithTenant(s.Tenant))
	}
	return runtime.Options(opts...)
}

// runHere runs the thread in the calling process, which then waits at the gates itself.
func (s script) runHere(ctx context.Context, g *runtime.Graph[Job]) error {
	res, err := g.Run(ctx, s.Thread, s.Initial, s.options())
	if err == nil && len(res.Questions) > 0 && s.Fate == completed {
		_, err = g.ResumeWithInput(ctx, s.Thread, res.Questions[0].ID, Approval{})
	}
	return err
}

// An ending is how a script left its thread.
type ending struct {
	script
	// status is empty if the thread is gone.
	status runtime.Status
	trail  []string
	// inLine says that it had a ticket just before it was cancelled or deleted.
	inLine bool
}

// insist repeats a call until no fault gets in its way.
func insist(ctx context.Context, call func() error) error {
	for {
		if err := call(); !passing(err) || !pause(ctx, 20*time.Millisecond) {
			return err
		}
	}
}

// perform sees a thread to its end, from the test's own process, which runs no node.
func (f *fleet) perform(ctx context.Context, s script) (e ending, err error) {
	g := f.graphs[s.Graph]
	e.script = s
	if err := insist(ctx, func() error { return f.start(ctx, s) }); err != nil {
		return e, err
	}
	if s.Fate != completed {
		if err := insist(ctx, func() (err error) { e.inLine, err = f.awaitTicket(ctx, s); return err }); err != nil {
			return e, err
		}
	}
	err = insist(ctx, func() error {
		res, err := s.finish(ctx, g)
		e.status, e.trail = res.Status, res.State.Trail
		if errors.Is(err, runtime.ErrNoThread) {
			return nil
		}
		return err
	})
	return e, err
}

// start returns once the thread exists.
func (f *fleet) start(ctx context.Context, s script) error {
	if !s.Direct {
		_, err := f.graphs[s.Graph].Run(ctx, s.Thread, s.Initial, s.options(), runtime.Detach())
		return err
	}
	var told *process
	for {
		if _, err := f.store.Head(ctx, s.Thread); !errors.Is(err, checkpoint.ErrNotFound) {
			return err
		}
		if p := f.places[s.Place].Load(); p != told {
			told = p
			p.tell(s)
		}
		pause(ctx, 20*time.Millisecond)
	}
}

// awaitTicket returns once the thread has got far enough and is in a line, or else has stopped.
func (f *fleet) awaitTicket(ctx context.Context, s script) (inLine bool, err error) {
	for ; ; pause(ctx, 20*time.Millisecond) {
		head, err := f.store.Head(ctx, s.Thread)
		if err != nil || head.Status == runtime.Yielded || head.Status == runtime.Failed {
			return false, err
		}
		for i := 0; i < len(gates) && f.evidence.begun(s.Thread) >= s.After; i++ {
			tickets, err := f.store.Line(ctx, gates[i].Name, "", 2*clients)
			if err != nil || slices.ContainsFunc(tickets, func(t checkpoint.Ticket) bool { return t.Thread == s.Thread }) {
				return err == nil, err
			}
		}
	}
}

// finish brings the thread to its fate. One that is not to complete gets no answer, so that it cannot.
func (s script) finish(ctx context.Context, g *runtime.Graph[Job]) (res runtime.Result[Job], err error) {
	switch s.Fate {
	case cancelled:
		err = g.Cancel(ctx, s.Thread)
	case deleted:
		err = g.Delete(ctx, s.Thread)
	case completed:
	}
	for err == nil || isTooLate(err) {
		res, err = g.Wait(ctx, s.Thread)
		switch {
		case errors.Is(err, runtime.ErrCrashed):
			_, err = g.Resume(ctx, s.Thread, runtime.Detach())
		case err != nil || len(res.Questions) == 0:
			return res, err
		default:
			_, err = g.ResumeWithInput(ctx, s.Thread, res.Questions[0].ID, Approval{}, runtime.Detach())
		}
	}
	return res, err
}
