package mixtest

import (
	"context"
	"slices"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/runtime"
)

// mayShut is false once waiting at the door has taken so long that deadlines might fall on other days.
func (tr *trial) mayShut() bool {
	return tr.door && !tr.ref.shut && !tr.ref.atDoor() && time.Since(tr.began)%day < time.Hour
}

func (tr *trial) shutDoor() {
	tr.note("the door shuts")
	tr.outsider.takeAll(door)
	tr.ref.shut, tr.world.shut = true, true
}

func (tr *trial) openDoor() {
	tr.note("the door opens")
	tr.ref.open()
	tr.world.shut = false
	tr.outsider.leave(door)
	synctest.Wait()
}

// wakeThrough wakes the thread again for as long as it is left at a crowded gate.
func (tr *trial) wakeThrough(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
	for began := time.Now(); ; time.Sleep(quiet / 10) {
		res, err := g.Wake(ctx, thread, opts...)
		head, _ := tr.store.Head(ctx, thread)
		if err != nil || ctx.Err() == nil && !slices.ContainsFunc(head.Gates, func(name string) bool { return name != door }) {
			return res, err
		}
		if time.Since(began) > time.Hour {
			tr.Fatalf("the thread is stuck at the gates %v", head.Gates)
		}
		tr.world.awaitCrowd()
	}
}

// drained returns a call that is drained if it comes to wait at a crowded gate, and is then repeated.
func (tr *trial) drained(call request) request {
	return func(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
		drain := make(chan struct{})
		tr.world.locked(func() { tr.world.drain = func() { close(drain) } })
		res, err := call(ctx, g, append(slices.Clip(opts), runtime.WithDrain(drain))...)
		var closed bool
		tr.world.locked(func() { closed, tr.world.drain = tr.world.drain == nil, nil })
		if !closed || err != nil {
			return res, err
		}
		tr.annotate("drained")
		return call(ctx, g, opts...)
	}
}

// checkGates sees that a thread at rest has no permit, and a ticket only while it waits for one.
func (tr *trial) checkGates() {
	synctest.Wait()
	for _, name := range allGates {
		s := tr.outsider.look(name)
		parked := name == door && tr.ref.parked()
		switch held := permits - s.free() - len(tr.outsider.has[name]); {
		case parked && !tr.ref.due() && !s.Lined:
			tr.Errorf("the thread waits at the door without a ticket")
		case parked && !tr.ref.shut, tr.world.crashes > 0, name == door && tr.ref.due():
		case held > 0, s.Lined && !parked:
			tr.Errorf("the thread has left something at the gate %s: %+v", name, s)
		}
	}
}

// clearGates sees that in the end nothing is left at any gate, even after a crash.
func (tr *trial) clearGates() {
	if tr.ref.shut {
		tr.openDoor()
		tr.check()
	}
	if tr.ref.parked() {
		tr.wake()
		tr.check()
	}
	for _, name := range allGates {
		tr.outsider.takeAll(name)
		tr.outsider.leave(name)
		synctest.Wait()
		if s := tr.outsider.look(name); s.Lined || s.free() < permits {
			tr.Errorf("in the end the gate %s has %+v", name, s)
		}
	}
}
