//go:build unix

package pgtest

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// An account is a user to run programs as. Its zero value, self, is the current one.
type account struct{ credential *syscall.Credential }

var self account

// findAccount avoids root, as whom Postgres and PgBouncer refuse to run.
func findAccount() (account, error) {
	if os.Geteuid() != 0 {
		return self, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return self, err
		}
	}
	uid, errUID := strconv.ParseUint(u.Uid, 10, 32)
	gid, errGID := strconv.ParseUint(u.Gid, 10, 32)
	return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(errUID, errGID)
}

func (a account) own(path string) error {
	if a == self {
		return nil
	}
	return os.Chown(path, int(a.credential.Uid), int(a.credential.Gid))
}

// attributes give a program its own process group, so that it outlives a signal to ours and can clean up.
func (a account) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: a.credential, Setpgid: true}
}
