package sqlite

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// leadsTo reports whether name is that of the file.
//
// It asks for the inode alone. Since Linux 6.13, asking for a file's times makes
// the next write renew them, which adds half as much again to the WAL's next sync.
func leadsTo(name string, file fs.FileInfo) (bool, error) {
	var now unix.Statx_t
	was, ok := file.Sys().(*syscall.Stat_t)
	if !ok || unix.Statx(unix.AT_FDCWD, name, 0, unix.STATX_INO, &now) != nil {
		return statLeadsTo(name, file) // it says why, or works where statx is forbidden
	}
	return now.Ino == was.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == uint64(was.Dev), nil //nolint:unconvert // Dev is narrower on some processors
}
