package mixtest

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/gate"
)

// givesWay is a little longer than a call waits at a gate in place.
const givesWay = time.Minute + quiet

// An outsider is another process, which takes and frees the gates' permits. One goroutine uses it at a time.
type outsider struct {
	t *testing.T
	dice
	world  *world
	store  checkpoint.Gatekeeper
	keeper *gate.Keeper
	seats  map[string]*gate.Seat
	has    map[string][]*gate.Permit
	// stalls counts the minutes for which it may yet keep the thread waiting.
	stalls int
}

func newOutsider(t *testing.T, d dice, w *world, store checkpoint.Gatekeeper) *outsider {
	o := &outsider{t: t, dice: d, world: w, store: store, keeper: gate.NewKeeper(store), seats: map[string]*gate.Seat{}, has: map[string][]*gate.Permit{}}
	// A store that polls would do so all minute, and a call that gave way would wait for a held one beside it.
	if !store.Durable() && !w.program.together {
		o.stalls = 5
	}
	return o
}

// A standing is what a gate has given out, and whether it has a line.
type standing struct {
	Holds, Offers []struct {
		Thread  string
		Permits int
	}
	Lined bool
}

func (o *outsider) look(name string) (s standing) {
	g, err := o.store.Gate(context.Background(), name)
	if s.Lined = g.Lined; err == nil && g.Version > 0 {
		err = json.Unmarshal(g.Data, &s)
	}
	if err != nil {
		o.t.Errorf("the gate %s: %v", name, err)
	}
	return s
}

func (s standing) free() int {
	free := permits
	for _, given := range slices.Concat(s.Holds, s.Offers) {
		free -= given.Permits
	}
	return free
}

// take asks for n more permits, and keeps those that come within patience.
func (o *outsider) take(name string, n int, patience time.Duration) {
	if o.seats[name] == nil {
		o.seats[name] = o.keeper.Seat(name, gate.Holder{Thread: "outsider", Changed: func() {}})
	}
	seat, began := o.seats[name], time.Now()
	for wait := time.Nanosecond; n > 0 && time.Since(began) <= patience; wait = quiet {
		seat.Want(n, began, true)
		seat.Ask(&gate.Limits{Concurrent: permits})
		seat.Flush()
		time.Sleep(wait)
		for p := seat.Take(); p != nil; p = seat.Take() {
			o.has[name], n = append(o.has[name], p), n-1
			o.world.use(name, +1)
		}
	}
	seat.Want(0, began, true)
	seat.Flush()
}

// takeAll waits for offers to lapse, and for a dead holder's permits to come back.
func (o *outsider) takeAll(name string) {
	if o.take(name, permits, 20*time.Second); len(o.has[name]) < permits {
		o.t.Errorf("the gate %s has lost permits: %+v", name, o.look(name))
	}
}

func (o *outsider) free(name string, n int) {
	for ; n > 0 && len(o.has[name]) > 0; n-- {
		o.world.use(name, -1)
		o.has[name][0].Return()
		o.has[name] = o.has[name][1:]
		o.seats[name].Flush()
	}
}

// leave frees all its permits of a gate.
func (o *outsider) leave(name string) {
	if seat := o.seats[name]; seat != nil {
		o.free(name, permits)
		if left, err := seat.Leave(context.Background()); !left {
			o.t.Errorf("the outsider cannot leave the gate %s: %v", name, err)
		}
		delete(o.seats, name)
	}
}

// crowd has the outsider get in the thread's way until stop is called. It moves whenever a gate has been saved.
func (o *outsider) crowd(saved <-chan struct{}) (stop func()) {
	for _, name := range crowded {
		o.take(name, o.look(name).free()-o.IntN(2), 0)
	}
	done := make(chan struct{})
	var moves sync.WaitGroup
	moves.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-saved:
			}
			for lined := true; lined && !o.t.Failed(); {
				time.Sleep(time.Duration(1 + o.Int64N(int64(4*time.Millisecond)))) // never at the instant of another event
				lined = false
				for _, name := range crowded {
					lined = o.move(name) || lined
				}
			}
		}
	})
	return func() {
		close(done)
		moves.Wait()
		for _, name := range crowded {
			o.leave(name)
		}
		synctest.Wait()
	}
}

// move frees permits if the gate has a line, which it reports, and otherwise may take those that are free.
func (o *outsider) move(name string) (lined bool) {
	s := o.look(name)
	if !s.Lined {
		if o.oneIn(2) {
			o.take(name, s.free(), 0)
		}
		return false
	}
	var stall time.Duration
	if o.stalls > 0 && o.oneIn(8) {
		o.stalls, stall = o.stalls-1, givesWay
	}
	o.world.heldUp(stall)
	time.Sleep(stall)
	o.free(name, oneOf(o.dice, 1, 1, 1, 3))
	return true
}
