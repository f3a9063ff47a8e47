// Package faulttest holds the fault test: several processes run hundreds of
// threads on SQLite and on Postgres while things go wrong, and a checker then
// holds the outcome against docs/guarantees.md. It runs on Linux.
//
// A quarter of the threads are chats. They are sealed, take messages, interrupts
// and cancels, and have an undo, as has their subgraph. Of the others, a quarter
// are cancelled, from any process, while one of their steps runs.
//
// Chats and a third of the others publish. Each has a reader in the test's own
// process, which hangs up at random and goes on from its cursor.
//
// Due threads are run by Serve, but for the chats and the unsealed threads on
// Postgres, which are run by package worker through River.
//
// # Faults
//
// On both databases, processes are killed, stopped and continued, and writes
// fail as on a full disk: under a file size limit on SQLite, and with SQLSTATE
// 53100 on Postgres. There a stop outlasts the lease, the server is crashed and
// restarted, one process is cut off from it, and connections are cut just after
// a commit. Faults of different kinds overlap. No power cut is simulated, so the
// test does not show that writes are synced.
//
// Half of the kills are aimed at an undo. The run goes on until some have fallen
// while a node was between its first word and its last, and some while an undo
// ran, and it reports how many.
//
// # Evidence
//
// Each run of a node leaves a stamp of its own in the state. Processes report
// what they ran, which leases they took, and what they sent to the store and had
// acknowledged. All write to one pipe, which puts the reports in order without a
// clock, and keeps them if their writer is killed. From these the checker shows that
//
//   - every thread completes with the right state and spend, or is cancelled with
//     all the work that its root had finished in its state;
//   - no step built on one that ended after Cancel returned, and no later holder ran any;
//   - no acknowledged step, answer or signal is lost;
//   - no saved step ran again;
//   - no former holder wrote, and on SQLite no living holder lost a thread;
//   - a reader who obeys resets is left with the whole text of each saved run, in
//     order, and no other, unless it was told that pruning had overtaken it;
//   - every message is heard once, in the turn that its sender was given;
//   - a cancelled turn is undone once, its open subgraph first, each step under one
//     execution id, and the undo is told of all the work that began and did not finish;
//   - no sealed thread's text or message is in the database in the clear;
//   - no call failed in a way that the faults do not explain.
//
// A worker's leases and commits are not reported, since it takes only graphs that
// are on the bare store. What it saved is read from the log and from the states
// that later steps found, which shows a step that was lost or saved twice.
//
// # Senders
//
// In a second test, twenty senders share three threads while their processes are
// killed, on SQLite, on Postgres and behind PgBouncer. They interrupt, and repeat
// each message under its request id. The flag -messages makes it longer.
//
// # A long run
//
// By default the test takes seconds. To go on until each database has had 1,000 faults:
//
//	go test ./internal/tests/faulttest -run TestFaults -v -timeout 1h -faults 1000 -seed 7
//
// The seed fixes each thread's script and each sequence of faults, but not how
// they interleave. Add -artifacts to keep the evidence and the SQLite file.
package faulttest
