// Package drive runs graphs.
//
// A session is one call's hold on a thread. Within it, a run moves one graph,
// the root or a subgraph, from wave to wave; a group runs a wave's nodes or a
// node's items side by side; an execution tries a node until it succeeds or
// fails for good; and an attempt is the context that the node gets.
//
// Whatever happens becomes a journal entry, added under the session's mutex.
// That mutex is never held while users' code runs.
package drive
