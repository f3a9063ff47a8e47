package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// A presence shows that an owner is alive, by a lock on a file beside the
// database. The system drops the lock when the process dies, and not before.
// Owners are random, so no later process or boot can be mistaken for one.
type presence struct {
	database string
	owner    int64

	mu   sync.Mutex
	file *os.File // nil until the first lease
	left bool
}

func (p *presence) prefix() string { return p.database + "-lock-" }

func (p *presence) path(owner int64) string { return p.prefix() + strconv.FormatInt(owner, 36) }

func (p *presence) alive(owner int64) bool { return owner == p.owner || locked(p.path(owner)) }

// enter takes the lock, unless it is held already.
func (p *presence) enter() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.left:
		return contract.ErrClosed
	case p.file != nil:
		return nil
	}
	p.sweep()
	return p.lock()
}

func (p *presence) lock() error {
	file, err := createLocked(p.path(p.owner), p.database)
	if err != nil {
		err = fmt.Errorf("make a lock file beside the store: %w", err)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return sqlstore.Unavailable(err)
	}
	if p.file != nil {
		p.file.Close()
	}
	p.file = file
	return nil
}

// renew replaces the file if somebody has removed it.
func (p *presence) renew() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file == nil || locked(p.path(p.owner)) {
		return nil
	}
	return p.lock()
}

// leave drops the lock for good, and reports whether it was held.
func (p *presence) leave() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = true
	if p.file == nil {
		return false
	}
	p.file.Close()
	os.Remove(p.path(p.owner))
	p.file = nil
	return true
}

// sweep removes the files of dead owners. Any that it misses do no harm.
func (p *presence) sweep() {
	dir, prefix := filepath.Split(p.prefix())
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), prefix)
		if !ok {
			continue
		}
		// A user's file could have such a name, but would hardly be empty too.
		owner, err := strconv.ParseInt(suffix, 36, 64)
		if info, _ := entry.Info(); err == nil && info != nil && info.Size() == 0 && !p.alive(owner) {
			os.Remove(p.path(owner))
		}
	}
}
