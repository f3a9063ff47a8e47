package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/takeln/takeln/internal/pgtest"
)

// A site is what rows share, because it is slow to make. Each part is made on first use.
type site struct {
	settings
	dir             string
	postgres        *pgtest.Server
	generator       string
	postgresVersion string
}

func newSite(s settings) (*site, error) {
	dir, err := os.MkdirTemp("", "takeln-bench-")
	return &site{settings: s, dir: dir}, err
}

func (s *site) close() {
	if s.postgres != nil {
		s.postgres.Close()
	}
	_ = os.RemoveAll(s.dir) // it is in the temporary directory
}

// A lab is where one row is measured. Like a test, a row stops at its first
// failed [check], and what it opened is then closed.
type lab struct {
	*site
	ctx      context.Context
	cleanups []func()
	serial   atomic.Int64
}

func (s *site) inLab(ctx context.Context, measure func(*lab)) error {
	l := &lab{site: s, ctx: ctx}
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
	}()
	return try(func() { measure(l) })
}

func (l *lab) cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

// closeLater closes something whose data is about to be thrown away.
func (l *lab) closeLater(closer func() error) { l.cleanup(func() { _ = closer() }) }

func (l *lab) tempDir() string {
	dir := must(os.MkdirTemp(l.dir, ""))
	l.closeLater(func() error { return os.RemoveAll(dir) })
	return dir
}

func (l *lab) tempFile() string { return filepath.Join(l.tempDir(), "bench.db") }

// id returns a new thread id. It is scrambled because real ids seldom arrive in an index's order.
func (l *lab) id() string {
	return strconv.FormatUint(uint64(l.serial.Add(1))*0x9e3779b97f4a7c15, 16)
}

// size returns n, or a small stand-in for it in the smoke test.
func (l *lab) size(n int) int {
	if l.tiny {
		return min(n, 3+n/10_000)
	}
	return n
}

// A failure is how [check] unwinds to [try].
type failure struct{ err error }

func try(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s is %v, not %v", what, got, want))
	}
}

// inParallel shares the numbers below n among workers.
func inParallel(workers, n int, do func(i int)) {
	var taken atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, workers)
	for worker := range workers {
		wg.Go(func() {
			errs[worker] = try(func() {
				for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
					do(i)
				}
			})
		})
	}
	wg.Wait()
	check(cmp.Or(errs...))
}
