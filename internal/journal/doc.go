// Package journal is a thread's position, the entries that move it, and the
// format in which both are saved. It does no I/O.
//
// A position is a [Thread] with a tree of tasks. Each [Task] is in one of six
// states, and changes state only in Thread.setState, by the table of transitions.
// The same [Entry] values move a live run and a replay, so the two cannot drift
// apart. A record is a time and a list of entries, and a snapshot is a record
// that holds a whole position. docs/format.md specifies the bytes.
package journal
