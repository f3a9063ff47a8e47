package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// An anchor is a store's first connection, and the last to close. It keeps
// other processes from removing the WAL, and writes only to files that are
// still in their places: SQLite itself would go on committing to a WAL that
// nobody else can find.
type anchor struct {
	*conn
	names fileNames
	guard *guard
	files fileSet

	fault   atomic.Pointer[error] // what happened to the files; it is for good
	rescued bool
}

// openAnchor connects to the store at path. setUp must leave it in WAL mode, or fail.
func openAnchor(path string, p *presence, setUp func(*conn) error) (*anchor, error) {
	first, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	g, err := newGuard(path)
	if err != nil {
		return nil, err
	}
	c, err := connect(path, shared, p)
	if err != nil {
		g.close()
		return nil, err
	}
	a := &anchor{conn: c, names: namesOf(path), guard: g}
	err = setUp(c)
	if err == nil {
		err = a.hold(first)
	}
	if err != nil {
		_ = a.close()
		return nil, err
	}
	return a, nil
}

// hold pins the store's files. first is the database as it was before the connection.
func (a *anchor) hold(first os.FileInfo) error {
	// Reading opens the WAL, if setUp has only just asked for one.
	_, err := a.get("PRAGMA user_version", nil, new(int64))
	if err != nil {
		return err
	}
	if err := a.guard.hold(); err != nil {
		return err
	}
	if a.files, err = statFiles(a.names[dbFile]); err != nil {
		return err
	}
	if !os.SameFile(first, a.files[dbFile]) || slices.Contains(a.files[:], nil) {
		return sqlstore.Unavailable(errBusy) // the files changed meanwhile, as in a restore
	}
	return nil
}

func (a *anchor) close() error {
	defer a.guard.close()
	// After a fault the names may be another store's, and the guard keeps SQLite from tidying them.
	if a.failed() == nil {
		a.guard.yield()
	}
	return a.conn.close()
}

// failed returns the fault that check has found, if any. Any goroutine may call it.
func (a *anchor) failed() error {
	fault := a.fault.Load()
	if fault == nil {
		return nil
	}
	return *fault
}

// check makes sure that the store's names lead to the files that it has open. Any goroutine may call it.
func (a *anchor) check() error {
	if runtime.GOOS == "windows" {
		return nil // an open file can be neither renamed nor deleted
	}
	if err := a.failed(); err != nil {
		return err
	}
	err := a.files.checkNames(a.names)
	switch {
	case a.guard.overwritten():
		err = fmt.Errorf("%s %w", a.names[dbFile], errOverwritten)
	case err == nil:
		return nil
	case !errors.Is(err, errMoved):
		return sqlstore.Unavailable(err)
	}
	a.fault.CompareAndSwap(nil, new(err))
	return a.failed()
}

// verify is check, but also saves what it can. Once a file has moved, the WAL
// and the database will not be found together again. So it empties the one
// into the other, through the descriptors that SQLite still has.
func (a *anchor) verify() error {
	fault := a.check()
	if !errors.Is(fault, errMoved) || a.rescued {
		return fault
	}
	if err := a.checkpoint("TRUNCATE"); err != nil {
		// The cause is not wrapped, since the fault will not pass even if that does.
		return fmt.Errorf("%w (its last steps are not yet copied from the WAL: %s)", fault, err.Error())
	}
	a.rescued = true
	return fault
}

// transact commits what do writes, unless it fails.
func (a *anchor) transact(ctx context.Context, do func() error) error {
	if err := whileBusy(ctx, a.begin); err != nil {
		return err
	}
	err := do()
	if err == nil {
		err = a.execAll("COMMIT")
	}
	if err != nil {
		_ = a.execAll("ROLLBACK") // fails if SQLite has rolled back already
	}
	return err
}

func (a *anchor) begin() error {
	if err := a.verify(); err != nil {
		return err
	}
	return a.execAll("BEGIN IMMEDIATE")
}

// checkpoint copies the WAL into the database. It waits for readers no longer than walPatience.
func (a *anchor) checkpoint(mode string) error {
	ctx, cancel := context.WithTimeout(context.Background(), walPatience)
	defer cancel()
	return whileBusy(ctx, func() error { return a.tryCheckpoint(mode) })
}
