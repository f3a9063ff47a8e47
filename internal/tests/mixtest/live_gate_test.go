package mixtest

import (
	"context"
	"time"

	"github.com/takeln/takeln/runtime/spec"
)

func describeGate(name string) *spec.GateField {
	if name == "" {
		return nil
	}
	return &spec.GateField{Name: name, Read: func() spec.Gate { return spec.Gate{Name: name, Concurrent: permits} }}
}

// permitKey marks the context of a gate's holder, and so of the work that shares its permit.
type permitKey string

// pass counts an attempt at its gate until leave is called.
func (w *world) pass(ctx context.Context, n *node) (_ context.Context, leave func()) {
	if n.gate == "" || ctx.Value(permitKey(n.gate)) != nil {
		return ctx, func() {}
	}
	w.use(n.gate, +1)
	return context.WithValue(ctx, permitKey(n.gate), true), func() { w.use(n.gate, -1) }
}

func (w *world) use(gate string, n int) {
	w.locked(func() {
		if w.used[gate] += n; w.used[gate] > permits {
			w.errorf("the gate %s has let too many through", gate)
		}
	})
}

// heldUp says that the thread waits at a crowded gate, and will for d more. No held attempt ends meanwhile.
func (w *world) heldUp(d time.Duration) {
	w.locked(func() {
		w.crowdedUntil = time.Now().Add(d)
		if w.drain != nil && w.undrainable == 0 {
			w.drain()
			w.drain = nil
		}
	})
}

// deferDrain holds until the result is called. Work that outlasted a drain could fail before its siblings had begun.
func (w *world) deferDrain() (done func()) {
	w.locked(func() { w.undrainable++ })
	return func() { w.locked(func() { w.undrainable-- }) }
}

// calm returns how long nothing must happen for a held attempt to end. It lets the calls at a shut door give way.
func (w *world) calm() time.Duration {
	if w.shut {
		return givesWay
	}
	return quiet
}

// awaitCrowd spares a caller polling while the outsider stalls.
func (w *world) awaitCrowd() {
	var until time.Time
	w.locked(func() { until = w.crowdedUntil })
	time.Sleep(time.Until(until))
}
