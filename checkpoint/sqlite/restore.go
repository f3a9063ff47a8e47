package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// claimPatience lets a process that is just leaving get out of a restore's way.
const claimPatience = 250 * time.Millisecond

var errInUse = errors.New("the store is in use; stop every process that has it open, such as the application, takeln serve or a sqlite3 shell")

// Restore replaces the store at path with the backup in the file from, or makes
// one if there is none. The store keeps its owner and mode, and gets the backup's
// format. Steps taken since the backup are gone.
//
// It refuses, and leaves the store as it is, while any process has the store
// open, and if the backup is damaged, in a later format or no store. If it is
// killed, either the old store or the new one is there, whole.
func Restore(ctx context.Context, path, from string) error {
	if err := restore(ctx, path, from); err != nil {
		return fmt.Errorf("restore SQLite store %q from %q: %w", path, from, err)
	}
	return nil
}

func restore(ctx context.Context, path, from string) error {
	target, err := locate(ctx, path, false)
	if errors.Is(err, fs.ErrNotExist) {
		target, err = locateNew(path)
	}
	if err != nil {
		return explainTarget(err)
	}
	d, err := newDraft(target)
	if err != nil {
		return err
	}
	defer d.discard()
	if err := copyBackup(ctx, from, d); err != nil {
		return fmt.Errorf("copy the backup: %w", err)
	}
	patience, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	err = whileBusy(patience, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return install(d)
	})
	if ctx.Err() == nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errBusy)) {
		return errInUse
	}
	return explainTarget(err)
}

// explainTarget says what to do about a file that a mistyped path may have named.
func explainTarget(err error) error {
	if errors.Is(err, errNotSQLite) || errors.Is(err, errForeign) {
		return errors.New("the file to replace is not a takeln store; if it is one that is damaged past recognition, move it away first")
	}
	return err
}

func copyBackup(ctx context.Context, from string, d *draft) error {
	from, err := locate(ctx, from, false)
	if err != nil {
		return err
	}
	if from == d.path {
		return errors.New("it is the store itself")
	}
	if err := checkBytes(from); err != nil {
		return err
	}
	source, err := openViewer(ctx, from)
	if err != nil {
		return err
	}
	defer source.Close()
	return copyStore(ctx, source, d)
}

// install puts d in the place of the store, or fails with errBusy. Each step
// leaves a whole store: the WAL is emptied into the old database, then removed,
// and only then does the new database take the name.
func install(d *draft) error {
	files, err := statFiles(d.path)
	if err != nil {
		return err
	}
	old := files[dbFile]
	if old != nil && old.Size() > 0 {
		if err := settle(d.path); err != nil && !errors.Is(err, errDamaged) {
			return err
		}
		inherit(d.file, old)
	}
	// A process whose database was deleted still has the -shm file.
	for _, i := range []int{dbFile, shmFile} {
		release, err := claim(d.path + suffixes[i])
		if missing(err) {
			continue
		} else if err != nil {
			return err
		}
		defer release()
	}
	for _, name := range companions(d.path) {
		if err := os.Remove(name); err != nil && !missing(err) {
			return err
		}
	}
	if err := syncDir(d.path); err != nil {
		return err
	}
	if old == nil {
		return d.create()
	}
	return d.replace()
}

// settle leaves all of the store at path in its database file.
func settle(path string) error {
	if err := requireWritable(path); err != nil {
		return err
	}
	c, err := connect(path, exclusive, nil)
	if err != nil {
		return err
	}
	defer c.close()
	// A store in a later format may be replaced: that is the way back from an upgrade.
	if _, _, err := identify(c); err != nil {
		return err
	}
	return c.tryCheckpoint("TRUNCATE")
}
