// Package gate has the rules by which threads share a gate, on any [checkpoint.Gatekeeper].
//
// A gate is a book of who holds its permits, and a line with a ticket for each thread that
// wants more. A process changes both in a round: it reads them, writes in what its own threads
// now claim, gives free permits to whoever's turn it is, and saves that unless another process
// has got in first. So no lock outlasts a write, and a round that is repeated does no harm.
//
// A thread that is in the round gets its permit at once. Any other gets an offer, which sets the
// permit aside for a moment, and a summons in its inbox. So a waiting thread needs no holder, and
// a freed permit wakes only one. Permits are held under a lease, and come back when that has ended.
package gate

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// Limits are those of runtime.Gate. A zero is no limit.
type Limits struct {
	Concurrent int           `json:"concurrent,omitzero"`
	PerTenant  int           `json:"per_tenant,omitzero"`
	Rate       int           `json:"rate,omitzero"`
	Per        time.Duration `json:"per,omitzero"`
}

// Check returns what is wrong with a gate, or nil.
func Check(name string, l Limits) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("it has no Name; set the field before the graph is built")
	case checkpoint.CheckThreadID(name) != nil:
		return fmt.Errorf("its Name %.60q is not up to 512 bytes of printable text", name)
	case l.Concurrent < 0:
		return fmt.Errorf("its Concurrent is %d; use 0 for no limit", l.Concurrent)
	case l.PerTenant < 0:
		return fmt.Errorf("its PerTenant is %d; use 0 for no limit", l.PerTenant)
	case l.Rate < 0:
		return fmt.Errorf("its Rate is %d; use 0 for no limit", l.Rate)
	case l.Per < 0:
		return fmt.Errorf("its Per is %v, which is negative", l.Per)
	case l.Rate > 0 && l.Per < time.Millisecond: // a bare 60 is 60 nanoseconds
		return fmt.Errorf("its Rate is %d and its Per %v; give it a Per of at least a millisecond, such as time.Minute", l.Rate, l.Per)
	}
	return nil
}

// Open reports whether the gate lets everything through.
func (l Limits) Open() bool { return !l.counts() && l.Rate == 0 }

// counts reports whether an attempt matters for as long as it runs.
func (l Limits) counts() bool { return l.Concurrent > 0 || l.PerTenant > 0 }
