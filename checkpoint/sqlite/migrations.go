package sqlite

import (
	"fmt"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// migrations[n] takes a store from format n to n+1, and an empty file has format 0.
// One that is released never changes. Each must be quick on a large store, and
// leave the tables fit for processes of the format before, which may have them open.
// OpenReadOnly runs none, so the queries that it needs must work on the tables of every format.
var migrations = [...][]string{format1, format2}

// format is the one that this version writes.
const format = int64(len(migrations))

// docs/stores.md says what the columns mean.
var format1 = []string{
	`CREATE TABLE threads (
		id        INTEGER PRIMARY KEY,
		name      TEXT NOT NULL UNIQUE,
		graph     TEXT NOT NULL,
		status    TEXT NOT NULL,
		created   INTEGER NOT NULL,
		updated   INTEGER NOT NULL,
		period    INTEGER,
		ready     INTEGER,
		wake      INTEGER,
		questions INTEGER NOT NULL,
		seq       INTEGER NOT NULL,
		stamp     INTEGER NOT NULL,
		posted    INTEGER NOT NULL DEFAULT 0,
		taken     INTEGER NOT NULL DEFAULT 0,
		owner     INTEGER NOT NULL,
		lease     INTEGER NOT NULL,
		summary   TEXT NOT NULL,
		fields    TEXT NOT NULL)`,
	`CREATE INDEX threads_status ON threads (graph, status, created)`,
	`CREATE INDEX threads_asking ON threads (created) WHERE questions > 0`,
	`CREATE INDEX threads_period ON threads (period, created) WHERE period IS NOT NULL`,
	`CREATE INDEX threads_live ON threads (owner, graph, ready) WHERE owner <> 0 OR ready IS NOT NULL`,
	`CREATE INDEX threads_asleep ON threads (owner, graph, wake) WHERE ready IS NULL AND wake IS NOT NULL`,
	`CREATE INDEX threads_mail ON threads (owner) WHERE posted > taken`,
	`CREATE TABLE log (
		place    INTEGER PRIMARY KEY,
		snapshot INTEGER NOT NULL,
		mark     INTEGER NOT NULL,
		data     BLOB NOT NULL)`,
	`CREATE TABLE inbox (
		thread INTEGER NOT NULL,
		id     INTEGER NOT NULL,
		key    BLOB NOT NULL,
		data   BLOB NOT NULL,
		UNIQUE (thread, id),
		UNIQUE (thread, key))`,
	`CREATE TABLE terms (
		thread  INTEGER NOT NULL,
		term    INTEGER NOT NULL,
		created INTEGER NOT NULL,
		PRIMARY KEY (thread, term)) WITHOUT ROWID`,
	`CREATE INDEX terms_term ON terms (term, created, thread)`,
	`CREATE TABLE bell (rings INTEGER NOT NULL)`,
	`INSERT INTO bell VALUES (0)`,
	fmt.Sprint("PRAGMA application_id = ", applicationID),
}

// Format 2 has statuses and records that earlier versions do not know, and it has chunks, gates and shares.
var format2 = []string{
	// No expiry is the greatest integer, and not NULL: a row that keeps its size is changed without copying its data.
	`CREATE TABLE chunks (
		place   INTEGER NOT NULL,
		number  INTEGER NOT NULL,
		mark    INTEGER NOT NULL,
		expires INTEGER NOT NULL,
		data    BLOB NOT NULL,
		UNIQUE (place, number))`,
	`CREATE INDEX chunks_expiring ON chunks (expires) WHERE ` + sqlstore.Expiring,
	// Even a process of format 1 must leave no chunks to the next thread that gets the id.
	fmt.Sprintf(`CREATE TRIGGER threads_deleted AFTER DELETE ON threads BEGIN
		DELETE FROM chunks WHERE place BETWEEN old.id << %[1]d AND (old.id << %[1]d) + %[2]d; END`, seqBits, maxSeq),
	`CREATE TABLE gates (
		name    TEXT PRIMARY KEY,
		version INTEGER NOT NULL,
		data    BLOB NOT NULL)`,
	`CREATE TABLE tickets (
		gate   TEXT NOT NULL,
		place  TEXT NOT NULL,
		thread TEXT NOT NULL,
		data   BLOB NOT NULL,
		PRIMARY KEY (gate, place),
		UNIQUE (thread, gate)) WITHOUT ROWID`,
	`ALTER TABLE threads ADD share INTEGER NOT NULL DEFAULT 0`,
	`CREATE INDEX threads_share ON threads (graph, share, coalesce(ready, wake)) WHERE ` + sqlstore.Waiting,
	`CREATE INDEX threads_shared ON threads (share) WHERE share <> 0`,
}
