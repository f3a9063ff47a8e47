package runtime

import "time"

// A Gate shares out something that is scarce, such as a model's capacity. Make it a
// field of the graph, and name that in the gate= of a node, a step or a child. Each
// attempt then starts only when the gate lets it. The field is read as the graph is built.
//
// The limits are counted over all the processes and graphs that use the Name in one
// store, and a zero is no limit. Waiting uses no attempt and no timeout. Work that
// runs below a permit's holder, at the same gate, shares its permit.
type Gate struct {
	// Name is 1 to 512 bytes of printable text.
	Name string
	// Concurrent is the most attempts that run at once.
	Concurrent int
	// PerTenant is the most that run at once for one tenant. It ignores threads that have none. See [WithTenant].
	PerTenant int
	// Rate is the most attempts that start in any stretch of time as long as Per.
	Rate int
	Per  time.Duration
}
