package sqlite

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// A span is a range of bytes to lock. It may lie beyond the end of the file.
type span struct{ start, length int64 }

var (
	// SQLite's SHARED lock on the database keeps a process that closes from deleting the WAL.
	sharedSpan = span{1<<30 + 2, 510}
	// SQLite's "dead man switch" on the -shm file is locked by every process that has the WAL open.
	switchSpan = span{128, 1}
	// Every open store locks markSpan in all three files, which shows that they belong together.
	markSpan  = span{1<<30 + 1024, 1}
	wholeFile span
)

var (
	errMismatched = fmt.Errorf("%w under another name, or since before one of the store's files was moved or deleted; close it first", errBusy)
	errStrayWAL   = errors.New("the -wal file beside it belongs to another database, as when a backup is copied over a store; use takeln restore")
)

// A guard backs up SQLite's lock on the database. That is a POSIX lock, which a process loses
// when it closes any descriptor of the file, as it does in copying its own
// directory. A guard's locks belong to its own descriptors ("OFD locks"), and
// other processes' SQLite respects them all the same.
type guard struct {
	path    string
	files   [len(suffixes)]*os.File // nil if missing
	sharing bool                    // it holds sharedSpan too
}

// newGuard comes before the first connection. It refuses files that SQLite would damage by using them together.
func newGuard(path string) (*guard, error) {
	g := &guard{path: path}
	descriptors.join(path)
	if err := g.vet(); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *guard) vet() error {
	marked := 0
	for i := range g.files {
		err := g.open(i)
		if err != nil && (i == dbFile || !missing(err)) {
			return err
		}
		if isLocked(g.files[i], markSpan) {
			marked++
		}
	}
	if 0 < marked && marked < len(g.files) {
		return sqlstore.Unavailable(errMismatched) // or a store is just opening or closing
	}
	files, err := statFiles(g.path)
	if err != nil {
		return err
	}
	h, err := readHeader(g.files[dbFile])
	switch {
	case err != nil:
		return err
	case h.inWALMode():
		// In any other mode, this lock would keep SQLite from changing to WAL.
		return g.share()
	case h.isSQLite() && files.hasWAL():
		return errStrayWAL
	}
	return nil
}

// open opens one of the files as it is now.
func (g *guard) open(i int) (err error) {
	descriptors.put(g.path, g.files[i])
	g.files[i], err = descriptors.get(g.path, suffixes[i])
	return err
}

// inUse reports whether any connection has the WAL open.
func (g *guard) inUse() bool { return isLocked(g.files[shmFile], switchSpan) }

// hold takes the locks, once a connection has opened the WAL.
func (g *guard) hold() error {
	if err := errors.Join(g.open(walFile), g.open(shmFile)); err != nil {
		return err
	}
	err := g.share()
	for _, f := range g.files {
		err = errors.Join(err, setLock(f, unix.F_RDLCK, markSpan))
	}
	return err
}

func (g *guard) share() error {
	err := setLock(g.files[dbFile], unix.F_RDLCK, sharedSpan)
	g.sharing = g.sharing || err == nil
	return err
}

// overwritten reports whether the database has been emptied, or a backup copied into it.
func (g *guard) overwritten() bool {
	h, err := readHeader(g.files[dbFile])
	return err == nil && !h.inWALMode()
}

// yield gives SQLite back the lock that it may have lost, and drops the
// guard's, which would keep the last connection from tidying up as it closes.
func (g *guard) yield() {
	if g.sharing {
		_, _ = fcntl(g.files[dbFile], unix.F_SETLK, unix.F_RDLCK, sharedSpan)
		_ = setLock(g.files[dbFile], unix.F_UNLCK, sharedSpan)
	}
}

// close comes after the last connection has closed.
func (g *guard) close() {
	for _, f := range g.files {
		descriptors.put(g.path, f)
	}
	descriptors.leave(g.path)
}

func fcntl(f *os.File, command int, kind int16, s span) (found int16, err error) {
	lock := unix.Flock_t{Type: kind, Start: s.start, Len: s.length}
	err = unix.FcntlFlock(f.Fd(), command, &lock)
	return lock.Type, err
}

func setLock(f *os.File, kind int16, s span) error {
	_, err := fcntl(f, unix.F_OFD_SETLK, kind, s)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EACCES):
		return sqlstore.Unavailable(errBusy)
	}
	return fmt.Errorf("lock %s: %w", f.Name(), err)
}

// isLocked reports whether a lock other than f's own covers s.
func isLocked(f *os.File, s span) bool {
	if f == nil {
		return false
	}
	found, err := fcntl(f, unix.F_OFD_GETLK, unix.F_WRLCK, s)
	return err == nil && found != unix.F_UNLCK
}

// openElsewhere reports whether f's file is open through another descriptor,
// such as that of a sqlite3 shell that has not yet taken a lock. Only then does
// the kernel deny a lease in this way. In doubt, it is not.
func openElsewhere(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, syscall.EAGAIN)
}
