// Package gatetest holds the fault test of gates: three processes run threads through
// four gates, on SQLite and on Postgres, while things go wrong. A checker then holds
// the log that the nodes wrote against the gates' limits. It runs on Linux.
//
// Two graphs share the gates, which have Concurrent, PerTenant and Rate, alone and in pairs.
// Nodes, items, steps, children and the nodes of subgraphs wait at them, and some share
// their caller's permit. They are retried and timed out, and they ask. Threads have three
// tenants or none, and two priorities. A third of them are cancelled or deleted, if possible
// while in a line. They are run by Serve, by calls of Run, and on Postgres by workers.
//
// # Faults
//
// A process that is inside a gate is killed, or stopped for less or more than the lease.
// On Postgres it is also cut off, replies are lost after a commit, and the server is crashed.
//
// # Evidence
//
// Each attempt writes a line as it begins and another as it ends. It counts against its gate
// from the one to the other, unless it lies within an attempt above it at the same gate.
// It stops counting sooner only
//
//   - as the test is about to kill its process;
//   - on Postgres, as the database takes its lease away, which a trigger records. A stall or a
//     missed heartbeat is not enough, and on SQLite a stalled holder always counts;
//   - a second after its deadline, when the engine may leave it behind.
//
// A permit starts after the engine has made the attempt's context, and before the attempt's first
// line. That line has both times, so Rate is checked with no allowance but the gap between them.
//
// The checker shows that
//
//   - no gate had more inside than Concurrent or PerTenant, or more starts than Rate in any Per;
//   - every thread completed with each of its tasks done once, or was cancelled, or is gone;
//   - no task was saved twice, or ran again once it was saved.
//
// After the faults, probes show that no permit was lost. Each completes only if its
// gate is full. They go on until no hold, offer or ticket is left.
//
// # A long run
//
// By default the test takes seconds. To go on until each database has had 300 faults:
//
//	go test ./internal/tests/gatetest -v -timeout 1h -faults 300 -seed 7
//
// The seed fixes each thread's script and each sequence of faults, but not how
// they interleave. Add -artifacts to keep the log and the SQLite file.
package gatetest
