//go:build !unix

package pgtest

import (
	"fmt"
	"syscall"
)

type account struct{}

var self account

func findAccount() (account, error) {
	return self, fmt.Errorf("a Unix shell, which throwaway servers need, is %w", ErrMissing)
}

func (account) own(string) error { return nil }

func (account) attributes() *syscall.SysProcAttr { return nil }
