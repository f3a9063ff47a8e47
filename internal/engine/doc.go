// Package engine runs graphs. It sees their code and state through [Program] and [State].
//
// A runner is one operation's hold on a thread, and owns its position. A level is what
// the runner is driving: the root, a subgraph while its caller is in Call, or a branch. The
// scheduler says what a level's next move is, and any of the level's goroutines makes it.
// A move that starts a task makes an [Attempt], which is the context that the node gets.
// An attempt returns an outcome, and the runner records that as journal entries.
//
// # The lock
//
// There is one lock, that of the runner's [thread.Hold]. Every unexported method of a runner,
// a level or an attempt is called with it held, unless it says otherwise. It is let go in
// runner.unlocked, around nodes, routes, merge rules and observers; in runner.await and level.sleep,
// which wait; and in the hold's methods that wait for the store. After any of those, the position may have moved.
package engine
