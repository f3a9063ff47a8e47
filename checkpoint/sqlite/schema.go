package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const (
	applicationID = 0x746b6c6e // "tkln"
	format        = 1
)

// A record's rowid is its thread's id and then its sequence number. That keeps
// a thread's records together with no second index, and a table with rowids
// packs large rows several times more tightly than one without.
const (
	seqBits = 28
	maxSeq  = 1<<seqBits - 1
	maxID   = 1<<(63-seqBits) - 1
)

func place(id, seq int64) int64 { return id<<seqBits | seq }

var dialect = sqlstore.Dialect{
	Param: "?",
	Alive: func(owner string) string { return "alive(" + owner + ")" },
	Each: func(rest string) string {
		return "CROSS JOIN threads t ON t.id IN (SELECT t.id FROM threads t " + rest + ")"
	},
	Between: func(thread, first, last string) string {
		return fmt.Sprintf("l.place BETWEEN (%[1]s << %[2]d) + %[3]s AND (%[1]s << %[2]d) + %[4]s", thread, seqBits, first, last)
	},
	Seq:    fmt.Sprintf("(l.place & %d)", maxSeq),
	Key:    "l.place",
	MaxSeq: maxSeq,
}

// docs/stores.md says what the columns mean.
var schema = []string{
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
	fmt.Sprint("PRAGMA user_version = ", format),
}

var (
	errNotSQLite = errors.New("the file is not a SQLite database")
	errForeign   = errors.New("the file is a SQLite database, but not a takeln store; give takeln a file of its own")
	errEmpty     = errors.New("the file holds no store")
)

// inspect reports whether the database is empty. If not, it must be a store that this version can use.
func inspect(c *conn) (empty bool, err error) {
	var application, version, objects int64
	_, err = c.get(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`, nil, &application, &version, &objects)
	switch {
	case err != nil:
		return false, err
	case application == 0 && version == 0 && objects == 0:
		return true, nil
	case application != applicationID:
		return false, errForeign
	case version != format:
		return false, fmt.Errorf("the store has format %d, and this version of takeln knows only format %d; upgrade takeln", version, format)
	}
	return false, nil
}

// prepare makes c fit to write, and lays out the tables if there are none.
// It writes nothing until it knows that the file is ours.
func prepare(ctx context.Context, c *conn, path string, create bool) error {
	empty, err := inspect(c)
	if err != nil {
		return err
	}
	if empty {
		if !create {
			return errEmpty
		}
		// The file may have been made for us, with a looser mode. SQLite gives its own files the same.
		if err := os.Chmod(path, private); err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	if err := configure(c); err != nil || !empty {
		return err
	}
	return c.transact(ctx, func() error {
		if empty, err := inspect(c); err != nil || !empty {
			return err
		}
		return c.execAll(schema...)
	})
}

func configure(c *conn) error {
	err := c.execAll(
		"PRAGMA synchronous = FULL",
		"PRAGMA fullfsync = ON", // on macOS, a plain sync leaves the data in the drive's cache
		"PRAGMA secure_delete = FAST",
		"PRAGMA cache_size = -16384",
		fmt.Sprint("PRAGMA journal_size_limit = ", walLimit),
	)
	if err != nil {
		return err
	}
	var mode string
	var synchronous int64
	if _, err := c.get("PRAGMA journal_mode = WAL", nil, &mode); err != nil {
		return err
	}
	if _, err := c.get("PRAGMA synchronous", nil, &synchronous); err != nil {
		return err
	}
	if mode != "wal" || synchronous != 2 {
		return fmt.Errorf("SQLite set journal_mode=%s and synchronous=%d, not WAL and FULL; put the file on a local disk", mode, synchronous)
	}
	return nil
}
