package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// A draft is a private file that gets its name only once it is whole and on disk.
type draft struct {
	file *os.File
	path string // the name to come
}

func newDraft(path string) (*draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".draft-*")
	if err != nil {
		return nil, err
	}
	return &draft{file, path}, nil
}

// discard removes the draft, unless it has its name.
func (d *draft) discard() {
	d.file.Close()
	for _, name := range append(companions(d.file.Name()), d.file.Name()) {
		os.Remove(name)
	}
}

// create names the draft, unless the name is taken.
func (d *draft) create() error {
	return d.publish(func(from, to string) error {
		if os.Link(from, to) == nil {
			return os.Remove(from)
		}
		// Either the name is taken, or the file system has no links.
		if err := requireAbsent(to); err != nil {
			return err
		}
		return os.Rename(from, to)
	})
}

// replace puts the draft in the place of the file that has its name.
func (d *draft) replace() error { return d.publish(os.Rename) }

func (d *draft) publish(move func(from, to string) error) error {
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return err
	}
	if err := move(d.file.Name(), d.path); err != nil {
		return err
	}
	return syncDir(d.path)
}

func requireAbsent(path string) error {
	_, err := os.Lstat(path)
	switch {
	case err == nil:
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	case missing(err):
		return nil
	}
	return err
}

// syncDir puts the names in the directory of path on disk.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
