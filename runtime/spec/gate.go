package spec

import "time"

// A Gate has the fields of runtime.Gate, which converts to it.
type Gate struct {
	Name                        string
	Concurrent, PerTenant, Rate int
	Per                         time.Duration
}

// A GateField is the field of the graph that a node's gate= names.
type GateField struct {
	Name string
	// Read is called once, as the graph is built.
	Read func() Gate
}
