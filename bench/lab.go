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
)

// A site is what a section's rows share.
type site struct {
	settings
	serial          atomic.Int64
	postgresVersion string

	// keeper owns the fixtures, and so outlives the rows.
	keeper   *lab
	fixtures map[string]any
}

func newSite(ctx context.Context, s settings) *site {
	site := &site{settings: s, fixtures: map[string]any{}}
	site.keeper = &lab{site: site, ctx: ctx}
	return site
}

// fixture returns something that is too slow to make for each row. Rows leave it as they found it.
func fixture[T any](l *lab, key string, build func(*lab) T) T {
	made, ok := l.fixtures[key].(T)
	if !ok {
		made = build(l.keeper)
		l.fixtures[key] = made
	}
	return made
}

// A lab is where one row is measured. Like a test, a row stops at its first
// failed [check], and what it opened is then closed.
type lab struct {
	*site
	ctx      context.Context
	cleanups []func()
}

func (s *site) inLab(ctx context.Context, measure func(*lab)) error {
	l := &lab{site: s, ctx: ctx}
	defer l.close()
	return try(func() { measure(l) })
}

func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

func (l *lab) cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

// closeLater closes something whose data is about to be thrown away.
func (l *lab) closeLater(closer func() error) { l.cleanup(func() { _ = closer() }) }

func (l *lab) tempDir() string {
	dir := must(os.MkdirTemp("", "takeln-bench-"))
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
