//go:build cgo

package sqlite

import (
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

var errNoDriver error

// dial opens a connection on which SQL can call alive. With keepWAL, it never deletes the WAL as it closes.
func dial(uri string, keepWAL bool, alive func(owner int64) bool) (driver.Conn, error) {
	d := sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		if keepWAL {
			if err := c.SetFileControlInt("main", sqlite3.SQLITE_FCNTL_PERSIST_WAL, 1); err != nil {
				return err
			}
		}
		return c.RegisterFunc("alive", alive, false)
	}}
	return d.Open(uri)
}

// classify marks the driver's errors that may pass.
func classify(err error) error {
	e, ok := errors.AsType[sqlite3.Error](err)
	if !ok {
		return err
	}
	switch e.Code {
	case sqlite3.ErrBusy, sqlite3.ErrLocked, sqlite3.ErrProtocol:
		return sqlstore.Unavailable(fmt.Errorf("%w: %w", errBusy, err))
	case sqlite3.ErrFull, sqlite3.ErrIoErr, sqlite3.ErrNomem, sqlite3.ErrCantOpen:
		return sqlstore.Unavailable(err)
	case sqlite3.ErrNotADB:
		return errNotSQLite
	case sqlite3.ErrCorrupt:
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return err
}
