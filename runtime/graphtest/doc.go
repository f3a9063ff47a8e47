// Package graphtest helps to test nodes and graphs.
//
// [NewContext] is for calling one node as a plain method:
//
//	ctx := graphtest.NewContext(t, graphtest.Answer("ship", Approval{OK: true}))
//	next, err := shop.Approve(ctx, &order)
//
// [Play] takes a whole graph through a script, and returns what a reader of its
// stream is left with.
//
// [Crash] runs a whole graph many times, crashing it at a different commit each
// time, and fails the test if that changes the outcome.
//
// All take a script of [Cue] values that stand in for people, other programs
// and the clock.
package graphtest
