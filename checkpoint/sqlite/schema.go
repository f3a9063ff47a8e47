package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const applicationID = 0x746b6c6e // "tkln"

// A record's rowid is its thread's id and then its sequence number. That keeps
// a thread's records together with no second index, and a table with rowids
// packs large rows several times more tightly than one without.
const (
	seqBits = 28
	maxSeq  = 1<<seqBits - 1
	maxID   = 1<<(63-seqBits) - 1
)

func place(id, seq int64) int64 { return id<<seqBits | seq }

// nearest is place for a caller's sequence number, which must not reach into another thread.
func nearest(id, seq int64) int64 { return place(id, max(0, min(seq, maxSeq))) }

var dialect = sqlstore.Dialect{
	Param: "?",
	Alive: func(owner string) string { return "alive(" + owner + ")" },
	Each: func(rest string) string {
		return "CROSS JOIN threads t ON t.id IN (SELECT t.id FROM threads t " + rest + ")"
	},
	Between: func(thread, first, last string) string {
		return fmt.Sprintf("l.place BETWEEN (%[1]s << %[2]d) + %[3]s AND (%[1]s << %[2]d) + %[4]s", thread, seqBits, first, last)
	},
	Lacks: func(key string) string {
		return "NOT EXISTS (SELECT 1 FROM json_each(t.fields) j WHERE j.key = " + key + ")"
	},
	Texts:    func(array string) string { return "json_each(" + array + ")" },
	Share:    "t.share",
	AnyShare: "SELECT 1 FROM threads WHERE share <> 0 LIMIT 1",
	Now:      "0",
	Seq:      fmt.Sprintf("(l.place & %d)", maxSeq),
	Key:      "l.place",
	MaxSeq:   maxSeq,
}

var (
	errNotSQLite = errors.New("the file is not a SQLite database")
	errForeign   = errors.New("the file is a SQLite database, but not a takeln store; give takeln a file of its own")
	errEmpty     = errors.New("the file holds no store")
	errDamaged   = errors.New("the file is damaged")
)

// identify returns the format that a store claims, and whether the database is empty. It refuses another program's.
func identify(c *conn) (version int64, empty bool, err error) {
	var application, objects int64
	_, err = c.get(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`, nil, &application, &version, &objects)
	switch {
	case err != nil:
		return 0, false, err
	case application == 0 && version == 0 && objects == 0:
		return 0, true, nil
	case application != applicationID:
		return 0, false, errForeign
	}
	return version, false, nil
}

// inspect returns the store's format, or zero if the database is empty. It refuses one that this version cannot use.
func inspect(c *conn) (int64, error) {
	version, empty, err := identify(c)
	if err != nil || empty {
		return 0, err
	}
	return version, sqlstore.CheckFormat(version, format)
}

// requireStore refuses a database that this version cannot read as a store.
func requireStore(c *conn) error {
	version, err := inspect(c)
	if err == nil && version == 0 {
		return errEmpty
	}
	return err
}

// prepare makes c fit to write, and returns the store's format. It writes nothing until it knows that the file is ours.
func prepare(c *conn, path string, create bool) (int64, error) {
	version, err := inspect(c)
	if err != nil {
		return 0, err
	}
	if version == 0 {
		if !create {
			return 0, errEmpty
		}
		// The file may have been made for us, with a looser mode. SQLite gives its own files the same.
		if err := os.Chmod(path, private); err != nil && !errors.Is(err, os.ErrPermission) {
			return 0, err
		}
	}
	return version, configure(c)
}

// openWriter connects to the store at path, and brings its tables to the current format.
func openWriter(ctx context.Context, path string, p *presence, create bool) (*anchor, error) {
	if err := requireWritable(path); err != nil {
		return nil, err
	}
	var version int64
	w, err := openAnchor(path, p, func(c *conn) (err error) {
		version, err = prepare(c, path, create)
		return err
	})
	if err != nil || version == format {
		return w, err
	}
	err = w.transact(ctx, func() error { return migrate(w.conn) })
	if err == nil {
		return w, nil
	}
	_ = w.close()
	if version > 0 {
		err = fmt.Errorf("migrate the store from format %d to %d: %w", version, format, err)
	}
	return nil, err
}

// migrate reads the format again, now that no other process can change it.
func migrate(c *conn) error {
	version, err := inspect(c)
	if err != nil || version == format {
		return err
	}
	return c.execAll(append(slices.Concat(migrations[version:]...), fmt.Sprint("PRAGMA user_version = ", format))...)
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
