// Package mixtest tests the runtime where its features meet.
//
// From a seed it draws a program and a series of acts on one thread, carries
// them out on the runtime and on a plain reference, and compares the two each
// time that the thread rests. A reader follows the thread's stream all the while.
//
//	go test ./internal/tests/mixtest -seeds 10000 -from 200
//	go test ./internal/tests/mixtest -seed 42 -v
//
// To add a feature, add an op and draw it (program_test.go, draw_test.go), give
// both platforms what it needs (reference_attempt_test.go, live_test.go), and add any
// outside call to the acts (acts_test.go).
package mixtest

//go:generate go tool takelngen

import "context"

// State is the state of every drawn graph.
type State struct {
	Max     int      //takeln:merge max
	Sum     int      //takeln:merge sum
	Last    int      //takeln:merge last
	Trail   []string //takeln:merge append
	Results []string //takeln:merge last
	// Owner has no rule, so two writers conflict.
	Owner int
	// Topic is read by routes, messages, durations, keys and arguments. Note is read by nothing.
	Topic, Note int
	Items       []Item
	// Heard lists the messages that the turn method has taken.
	Heard []string //takeln:merge append
	// Path lists the calls and items that lead to a subgraph, and Place only the items.
	Path, Place string
	// Ballast makes a thread large enough to be cached between calls.
	Ballast string
}

// An Item is an each node's item, or a plan's task.
type Item struct {
	ID    string
	Needs []string
}

// A Reply is an answer, a signal or a message.
//
//takeln:input
type Reply struct{ Text string }

// Types is never run. It has the generator describe the types above.
//
//takeln:graph state=State start=Map
type Types struct{}

// Map has the item and result types of the drawn each nodes.
//
//takeln:node each=Items into=Results next=END
func (*Types) Map(_ context.Context, _ *State, item Item) (string, error) { return item.ID, nil }
