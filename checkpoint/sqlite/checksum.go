package sqlite

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
)

// SQLite checks the structure of its pages, but not the values in them. So a
// backup ends with this label and the SHA-256 of all before it. SQLite reads
// nothing beyond the pages that the header counts, so the file is still a database.
const checksumLabel = "takeln sha256 1\n"

const trailerSize = int64(len(checksumLabel) + sha256.Size)

// trailer returns what follows a database of the given size in a backup.
func trailer(f io.ReaderAt, size int64) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(f, 0, size))
	return sum.Sum([]byte(checksumLabel)), err
}

func appendChecksum(f *os.File) error {
	h, err := readHeader(f)
	if err != nil {
		return err
	}
	end, err := trailer(f, h.size())
	if err != nil {
		return err
	}
	_, err = f.WriteAt(end, h.size())
	return err
}

// checkBytes refuses a backup that has the wrong length, or that differs from
// its checksum. A copy that [Backup] did not make has none.
func checkBytes(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	files, err := statFiles(path)
	if err != nil {
		return err
	}
	length, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	h, err := readHeader(f)
	switch {
	case err != nil:
		return err
	case !h.isSQLite(), files.hasWAL():
		return nil // only SQLite can say
	case length == h.size():
		return nil
	case h.inWALMode() && length > h.size():
		return nil // it has since been opened as a store, which changes the header
	case length != h.size()+trailerSize:
		return fmt.Errorf("%w: it has %d bytes, and its pages take %d; was it cut short?", errDamaged, length, h.size())
	}
	want, err := trailer(f, h.size())
	if err != nil {
		return err
	}
	got := make([]byte, trailerSize)
	if _, err := f.ReadAt(got, h.size()); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%w: its bytes do not match its checksum", errDamaged)
	}
	return nil
}
