// Package formattest keeps stores and threads as each format wrote them, and
// tests that today's code opens them and finishes every thread.
//
// Once a format is released its folder testdata/formatN never changes, and the
// graphs, [Shop] and those of package tour, change only as users' graphs may.
//
// # Stores
//
// Each folder has a SQLite file and a Postgres dump with the same threads: some
// in every status, and between them every kind of journal entry. Their deadlines
// and leases ended in the year 2000, so the test does not depend on the date.
// To write those of the current format:
//
//	go test ./internal/tests/formattest -run TestWrite -write
//
// # Positions
//
// A released format also has recordings.json.gz: every write that the scripts in
// scripts_test.go made to their threads. The tests cut each recording after each
// write, which gives some hundreds of positions. Beside a write is what the
// release showed of the thread there, and what it ran and answered to finish it,
// with the ids. Today's code must show and do the same, also when a tool without
// the Go types has touched the thread first.
//
// To write the recordings of the current format, when it is released:
//
//	go test ./internal/tests/formattest -run TestRecord -record
//
// Those of format 1 were written by running that in release 17ac4b4:
//
//	git worktree add ../release 17ac4b4
//	mkdir -p ../release/internal/tests/graphs
//	cp -r internal/tests/graphs/tour ../release/internal/tests/graphs
//	cp internal/tests/formattest/{facts,record,recording,scripts}_test.go ../release/internal/formattest
//	(cd ../release && rm internal/tests/graphs/tour/takeln_gen.go && go generate ./internal/tests/graphs/tour &&
//		go test ./internal/formattest -run TestRecord -record)
//	cp ../release/internal/formattest/testdata/format1/recordings.json.gz internal/tests/formattest/testdata/format1
//
// Ids are random, so each run gives other bytes for the same positions.
package formattest
