package sqlite

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// Backup copies one moment of the store at path to a new file, to, that only
// its owner can read. The store may be in use, by this process too, and its
// writers go on. Sealed threads stay sealed, and the format stays as it is.
//
// The file gets its name only when it is whole and on disk. It holds a checksum
// for [Restore]. Backup refuses a damaged store, and replaces no file: if to
// exists, its error wraps [io/fs.ErrExist].
func Backup(ctx context.Context, path, to string) error {
	if err := backup(ctx, path, to); err != nil {
		return fmt.Errorf("back up SQLite store %q: %w", path, err)
	}
	return nil
}

func backup(ctx context.Context, path, to string) error {
	source, err := openViewer(ctx, path)
	if err != nil {
		return err
	}
	defer source.Close()
	if source.anchor == nil { // it may be a backup itself, whose damage a new checksum would hide
		if err := checkBytes(source.path); err != nil {
			return err
		}
	}
	if to, err = locateNew(to); err != nil {
		return err
	}
	if to == source.path || slices.Contains(companions(source.path), to) {
		return fmt.Errorf("%s is one of the store's own files, or the name of one: %w", to, fs.ErrExist)
	}
	// SQLite would take a leftover WAL for the backup's own.
	for _, name := range append([]string{to}, companions(to)...) {
		if err := requireAbsent(name); err != nil {
			return err
		}
	}
	d, err := newDraft(to)
	if err != nil {
		return err
	}
	defer d.discard()
	if err := copyStore(ctx, source, d); err != nil {
		return err
	}
	if err := appendChecksum(d.file); err != nil {
		return err
	}
	return d.create()
}

// copyStore fills d with one moment of a store, unless SQLite finds that damaged.
func copyStore(ctx context.Context, source *viewer, d *draft) error {
	return source.look(ctx, func(c *conn) error {
		var verdict string
		err := c.queryContext(ctx, "PRAGMA integrity_check(1)", nil, func(r sqlstore.Row) error { return r.Scan(&verdict) })
		if err != nil {
			return err
		}
		if verdict != "ok" {
			return fmt.Errorf("%w: %s", errDamaged, strings.TrimPrefix(verdict, "*** in database main ***\n"))
		}
		if err := d.file.Truncate(0); err != nil {
			return err
		}
		return c.queryContext(ctx, "VACUUM INTO ?", []any{d.file.Name()}, nil)
	})
}
