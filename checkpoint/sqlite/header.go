package sqlite

import (
	"encoding/binary"
	"errors"
	"io"
)

// A header is the start of a database file. See https://sqlite.org/fileformat.html.
type header [32]byte

// readHeader pads a file that is too short with zeros.
func readHeader(f io.ReaderAt) (header, error) {
	var h header
	_, err := f.ReadAt(h[:], 0)
	if errors.Is(err, io.EOF) {
		return h, nil
	}
	return h, err
}

func (h header) isSQLite() bool { return string(h[:16]) == "SQLite format 3\x00" }

// inWALMode is true of every file that has been opened as a store, and of no fresh backup.
func (h header) inWALMode() bool { return h.isSQLite() && h[18] == 2 && h[19] == 2 }

// size returns how many bytes the database's pages take.
func (h header) size() int64 {
	page := int64(binary.BigEndian.Uint16(h[16:]))
	if page == 1 {
		page = 1 << 16
	}
	return page * int64(binary.BigEndian.Uint32(h[28:]))
}
