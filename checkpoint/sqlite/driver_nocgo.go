//go:build !cgo

package sqlite

import (
	"database/sql/driver"
	"errors"
)

var errNoDriver = errors.New("this program was built without cgo, which SQLite needs; install a C compiler and build with CGO_ENABLED=1")

func dial(string, bool, func(int64) bool) (driver.Conn, error) { return nil, errNoDriver }

func classify(err error) error { return err }
