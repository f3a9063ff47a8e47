package gen

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// readText returns nil for a file that does not exist. It drops the byte-order mark and CRs that Windows may add.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	return append([]byte{}, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))...), err
}

// replaceFile writes by renaming, so that a reader sees the old file or the new one.
func replaceFile(path string, data []byte) error {
	// The go command ignores names that start with a dot.
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text())
	err := os.WriteFile(draft, data, 0o666)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		os.Remove(draft)
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return nil
}

// createFile fails if the file exists.
func createFile(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
