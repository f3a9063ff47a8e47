// Package journal is the record format, and the rules for folding records into
// a thread's position. It does no I/O.
//
// A record is a time and a list of entries. The same [Entry] values move the
// [Thread] of a live run and of a replay, so the two cannot drift apart. A
// snapshot is a record that holds a whole Thread. docs/format.md specifies the
// bytes.
package journal
