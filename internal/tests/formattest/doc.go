// Package formattest keeps stores as each format wrote them, and tests that
// today's code opens them and finishes every thread.
//
// Each folder testdata/formatN has a SQLite file and a Postgres dump with the
// same threads: some in every status, and between them every kind of journal
// entry. Their deadlines and leases ended in the year 2000, so the test does not
// depend on the date. Once a format is released its folder never changes, and
// [Shop] changes only as users' graphs may.
//
// To write the folder of the current format:
//
//	go test ./internal/tests/formattest -run TestWrite -write
package formattest
