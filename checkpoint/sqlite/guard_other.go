//go:build !linux

package sqlite

import "os"

// A guard has work to do only on Linux. On Windows, SQLite's own locks survive
// the closing of other handles. Elsewhere no portable lock does, and a store
// relies on [anchor.check] to notice what follows.
type guard struct{}

func newGuard(string) (*guard, error) { return new(guard), nil }

// inUse cannot tell, so it supposes that a WAL is.
func (*guard) inUse() bool       { return true }
func (*guard) hold() error       { return nil }
func (*guard) overwritten() bool { return false }
func (*guard) yield()            {}
func (*guard) close()            {}

func openElsewhere(*os.File) bool { return false }
