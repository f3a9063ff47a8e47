package engine

import (
	"fmt"
	"sync"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// unsavedGates counts for all the process's graphs on [checkpoint.Discard].
var unsavedGates = sync.OnceValue(func() *gate.Keeper { return gate.NewKeeper(memory.New()) })

// readGates gives the nodes their gates, and the graph its keeper. It returns what is wrong with the first that is bad.
func (g *Graph) readGates(store checkpoint.Store) error {
	if keeps, ok := store.(checkpoint.Gatekeeper); ok {
		g.keeper = gate.NewKeeper(keeps)
	} else if store == checkpoint.Discard {
		g.keeper = unsavedGates()
	}
	fields := map[string]string{}
	for i := range g.nodes {
		n, field := &g.nodes[i], g.nodes[i].rules.Gate
		if field == nil {
			continue
		}
		var read spec.Gate
		if shield(func() { read = field.Read() }) != nil {
			return fmt.Errorf("%w: the gate %s of %s cannot be read, since a pointer on the way to it is nil", thread.ErrInvalidInput, field.Name, g.Name())
		}
		limits := gate.Limits{Concurrent: read.Concurrent, PerTenant: read.PerTenant, Rate: read.Rate, Per: read.Per}
		if err := gate.Check(read.Name, limits); err != nil {
			return fmt.Errorf("%w: the gate %s of %s: %w", thread.ErrInvalidInput, field.Name, g.Name(), err)
		}
		if other := g.limits[read.Name]; other != nil && *other != limits {
			return fmt.Errorf("%w: the gates %s and %s of %s are both named %q, and have different limits; one name is one gate",
				thread.ErrInvalidInput, fields[read.Name], field.Name, g.Name(), read.Name)
		}
		put(&g.limits, read.Name, &limits)
		fields[read.Name] = field.Name
		if limits.Open() {
			n.openGate = read.Name
			continue
		}
		n.gate = &read
		if g.keeper == nil {
			return errNoGates(read.Name)
		}
	}
	return nil
}

func errNoGates(name string) error {
	return fmt.Errorf("%w: the store is no checkpoint.Gatekeeper, so it cannot count who is at the gate %q", thread.ErrCheckpoint, name)
}
