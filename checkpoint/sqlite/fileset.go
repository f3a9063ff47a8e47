package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// The files of an open store.
const (
	dbFile = iota
	walFile
	shmFile
)

var suffixes = [...]string{dbFile: "", walFile: "-wal", shmFile: "-shm"}

var (
	errMoved       = errors.New("was moved, replaced or deleted while the store was open; close the store and open it again")
	errOverwritten = errors.New("was overwritten while the store was open; close the store and use takeln restore")
)

// fileNames are the paths of a store's files.
type fileNames [len(suffixes)]string

func namesOf(path string) fileNames {
	var names fileNames
	for i, suffix := range suffixes {
		names[i] = path + suffix
	}
	return names
}

// A fileSet describes a store's files at one moment. A missing one is nil.
type fileSet [len(suffixes)]fs.FileInfo

func statFiles(path string) (fileSet, error) {
	var set fileSet
	for i, name := range namesOf(path) {
		info, err := os.Stat(name)
		if err != nil && !missing(err) {
			return set, err
		}
		set[i] = info
	}
	return set, nil
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// checkNames returns an error that wraps errMoved if a name now leads to another file, or to none.
func (set fileSet) checkNames(names fileNames) error {
	for i, name := range names {
		same, err := leadsTo(name, set[i])
		if err != nil {
			return err
		}
		if !same {
			return fmt.Errorf("%s %w", name, errMoved)
		}
	}
	return nil
}

func statLeadsTo(name string, file fs.FileInfo) (bool, error) {
	now, err := os.Stat(name)
	if missing(err) {
		return false, nil
	}
	return os.SameFile(file, now), err
}

// unchanged reports whether nothing was made, removed or written between two moments.
func (set fileSet) unchanged(now fileSet) bool {
	return slices.EqualFunc(set[:], now[:], func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == nil && b == nil
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}

// hasWAL reports whether there may be commits that the database file lacks.
func (set fileSet) hasWAL() bool { return set[walFile] != nil && set[walFile].Size() > 0 }

// companions returns the names of the files that SQLite takes for part of the database at path.
func companions(path string) []string {
	return []string{path + suffixes[walFile], path + suffixes[shmFile], path + "-journal"}
}
