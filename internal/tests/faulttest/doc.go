// Package faulttest holds the fault test: several processes run hundreds of
// threads on SQLite and on Postgres while things go wrong, and a checker then
// holds the outcome against docs/guarantees.md. It runs on Linux.
//
// A quarter of the threads are chats. They are sealed, take messages, interrupts
// and cancels, and have an undo, as has their subgraph.
//
// Another quarter are deals, which are sealed and have an undo too. They call steps
// in a loop around a question, side by side and in items, and have one that is retried
// and one that fails by chance and has a fallback. An answer, a signal and a timer then
// race, and the thread splits into branches, of which one asks, one loops, and one
// splits again and may fail into a catch that leaves them all.
//
// A third of the deals and a quarter of the other threads are cancelled, from any
// process, while one of their tasks runs. A task is a node, an item or a step.
//
// Chats and a third of the others publish. Each has a reader in the test's own
// process, which hangs up at random and goes on from its cursor.
//
// Due threads are run by Serve, but for the chats and the unsealed threads on
// Postgres, which are run by package worker through River. There both run the deals.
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
// Most kills and stops are aimed. The run goes on until kills have fallen in a step,
// in a race, in branches, in an undo, and between a node's first word and its last.
// It reports how many did, and likewise for stops and failed writes.
//
// # Evidence
//
// Each run of a task leaves a stamp of its own in the state. Processes report
// what they ran, which leases they took, and what they sent to the store and had
// acknowledged. All write to one pipe, which puts the reports in order without a
// clock, and keeps them if their writer is killed. From these the checker shows that
//
//   - every thread completes with the right state and spend, or is cancelled with
//     all the work that its root had finished in its state;
//   - no task built on one that ended after Cancel returned, and no later holder ran any;
//   - no acknowledged task, answer or signal is lost;
//   - no saved task ran again, and each kept its execution id;
//   - a step's outcome was saved before its caller had it, and every run of the caller had the same;
//   - every run of a node saw one winner of its race, which was not sent after a rival was saved;
//   - an answer that was accepted won or was set aside, and a signal that lost stayed queued;
//   - branches merged in order, as saved if they were left, and none waited for its sibling's answer;
//   - no former holder wrote, and on SQLite no living holder lost a thread;
//   - a reader who obeys resets is left with the whole text of each saved run, in
//     order, and no other, unless it was told that pruning had overtaken it;
//   - every message is heard once, in the turn that its sender was given;
//   - a cancelled turn is undone once, its open subgraph first, each task under one
//     execution id, and the undo is told of all the work that began and did not finish,
//     with the results of its steps;
//   - no sealed thread's text or message is in the database in the clear;
//   - no call failed in a way that the faults do not explain.
//
// A worker's leases and commits are not reported, since it takes only graphs that
// are on the bare store. What it saved is read from the log and from the states
// that later tasks found, which shows a task that was lost or saved twice.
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
