// Package sqlite keeps threads in one SQLite file, which any number of
// processes on one machine may share.
//
// Every commit is synced to disk before it returns, and concurrent threads
// share syncs. A holder is alive for as long as the operating system keeps its
// lock, so a slow process never loses a thread and a killed one loses it at once.
//
// Copy a store with [Backup], never as files. If its files are moved, replaced
// or deleted while it is open, it refuses further calls.
//
// The package needs cgo. The file must be on a local disk.
package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// beat is how often a store in use checks its files and its leases.
const beat = 2 * time.Second

// A Store is a [checkpoint.Store] in a SQLite file.
type Store struct {
	*core
}

type core = sqlstore.Store

var (
	_ checkpoint.Gatekeeper = (*Store)(nil)
	_ checkpoint.Sharer     = (*Store)(nil)
	_ checkpoint.Streamer   = (*Store)(nil)
)

// Open opens the store in the file at path. If there is no file, it makes one
// that only its owner can read. It refuses, and leaves as it is, a file that
// holds anything else or that a later version of takeln has written. It migrates
// a store in an earlier format, which earlier versions then refuse to open.
//
// ctx bounds only the opening.
func Open(ctx context.Context, path string) (*Store, error) { return open(ctx, path, true) }

// OpenExisting is like [Open], but makes no store. If there is no file, its error wraps [io/fs.ErrNotExist].
// It removes expired chunks only from its first commit on.
func OpenExisting(ctx context.Context, path string) (*Store, error) { return open(ctx, path, false) }

// OpenReadOnly opens the store at path for reading, and calls that would write
// fail. It migrates nothing and leaves no file behind, so it suits a backup or
// a read-only directory. It sees each commit of a store that is in use.
//
// If there is no file, its error wraps [io/fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	v, err := openViewer(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open SQLite store %q: %w", path, err)
	}
	return &Store{sqlstore.New(v, &dialect, v.presence.owner, beat)}, nil
}

func open(ctx context.Context, path string, create bool) (*Store, error) {
	db, err := openDatabase(ctx, path, create)
	if err != nil {
		return nil, fmt.Errorf("open SQLite store %q: %w", path, err)
	}
	s := sqlstore.New(db, &dialect, db.presence.owner, beat)
	if create {
		sqlstore.Sweep(s)
	}
	return &Store{s}, nil
}

// Close frees the threads that the store holds and closes the file. Later calls fail.
func (s *Store) Close() error { return s.core.Close() }
