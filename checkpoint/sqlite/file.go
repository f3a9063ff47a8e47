package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const (
	private = 0o600
	// minSize is that of the smallest database. SQLite takes some shorter files for empty ones.
	minSize = 512
)

func checkPath(path string) error {
	switch {
	case path == "":
		return errors.New("the path is empty")
	case path == ":memory:":
		return errors.New("this store needs a file; memory.New keeps threads in memory")
	case strings.HasPrefix(path, "file:"):
		return errors.New(`give the file's path, not a URI; write "./file:" if the name really begins so`)
	}
	return nil
}

// creating keeps SQLite from opening a file that this process is still making,
// because closing any descriptor of a file drops all the process's POSIX locks on it.
var creating sync.Mutex

// locate returns the one name of the file at path, free of links, by which all
// processes find the lock files beside it.
func locate(ctx context.Context, path string, create bool) (string, error) {
	if err := cmp.Or(errNoDriver, ctx.Err(), checkPath(path)); err != nil {
		return "", err
	}
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if create && errors.Is(err, fs.ErrNotExist) {
		var f *os.File
		if f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, private); err == nil {
			info, err = f.Stat()
			err = errors.Join(err, f.Close())
		}
	}
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", errors.New("the path names a directory, not a file")
	case info.Mode()&fs.ModeNamedPipe != 0:
		return "", errors.New("the path names a pipe; save its contents to a file first")
	case !info.Mode().IsRegular(), 0 < info.Size() && info.Size() < minSize:
		return "", errNotSQLite
	}
	return resolve(path)
}

// locateNew is locate for a file that need not exist, in a directory that must.
func locateNew(path string) (string, error) {
	if err := checkPath(path); err != nil {
		return "", err
	}
	if target, err := os.Readlink(path); err == nil {
		return "", fmt.Errorf("%s is a link to %s; name that file itself: %w", path, target, fs.ErrExist)
	}
	dir, name := filepath.Split(path)
	dir, err := resolve(dir + ".")
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name), nil
}

func resolve(path string) (string, error) {
	// The working directory may itself be reached through a link, and Abs would misread ".." after one.
	if !filepath.IsAbs(path) && filepath.Separator == '/' {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// uri escapes an absolute path, in which "?", "#" and "%" would otherwise be syntax.
func uri(path, query string) string {
	path = filepath.ToSlash(path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()
}
