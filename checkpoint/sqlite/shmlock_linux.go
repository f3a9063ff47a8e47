//go:build cgo

package sqlite

/*
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <fcntl.h>
#include <stdarg.h>

// SQLite is linked in by its driver. This is its sqlite3_vfs, as far as version 3.
typedef struct vfs vfs;
struct vfs {
	int version, fileSize, longestPath;
	void *others[16];
	int (*setSystemCall)(vfs *, const char *, void (*)(void));
	void (*(*getSystemCall)(vfs *, const char *))(void);
};
vfs *sqlite3_vfs_find(const char *);

static int (*plainFcntl)(int, int, ...);

// SQLite locks bytes 120 to 128 of a -shm file, and none so low in any other.
static int lastingFcntl(int fd, int command, ...) {
	va_list args;
	va_start(args, command);
	struct flock *lock = va_arg(args, struct flock *);
	va_end(args);
	if ((command == F_SETLK || command == F_GETLK) && 120 <= lock->l_start && lock->l_start <= 128) {
		command = command == F_SETLK ? F_OFD_SETLK : F_OFD_GETLK;
		lock->l_pid = 0;
	}
	return plainFcntl(fd, command, lock);
}

static int makeIndexLocksLast(void) {
	vfs *v = sqlite3_vfs_find("unix");
	if (!v || v->version < 3 || !v->setSystemCall || !v->getSystemCall) {
		return 0;
	}
	plainFcntl = (int (*)(int, int, ...))v->getSystemCall(v, "fcntl");
	return plainFcntl && v->setSystemCall(v, "fcntl", (void (*)(void))lastingFcntl) == 0;
}
*/
import "C"

import "errors"

// SQLite keeps writers apart by POSIX locks on the -shm file, and would lose them in mid-commit if the
// program closed any descriptor of that. It has one descriptor of the file for the whole process, so
// OFD locks mean the same to it, and last. This must come before any connection has taken one.
func init() {
	if C.makeIndexLocksLast() == 0 {
		errNoDriver = errors.New("this build of SQLite does not let takeln protect its locks")
	}
}
