//go:build !windows

package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// The lock is flock's, which belongs to one open file. Unlike a POSIX lock, it
// can be seen from its own process and survives the closing of other
// descriptors. Children do not keep it, as Go opens files close-on-exec.

// createLocked makes a locked file at path, with the owner and mode of database.
func createLocked(path, database string) (*os.File, error) {
	info, err := os.Stat(database)
	if err != nil {
		return nil, err
	}
	// The file gets its name only once it is locked, or a sweep could remove it.
	draft := path + ".new"
	f, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_EXCL, private)
	if err != nil {
		return nil, err
	}
	// Whoever can use the database must be able to test the lock, even one that root took.
	inherit(f, info)
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		f.Close()
		os.Remove(draft)
		return nil, err
	}
	return f, nil
}

// locked reports whether the file at path is locked. In doubt, it is.
func locked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	return syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}
