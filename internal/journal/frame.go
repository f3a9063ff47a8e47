package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Format is the version of the record format. It is each frame's first byte.
const Format = 2

// The bits of a frame's second byte.
const (
	flagSealed = 1 << iota
	flagSnapshot
)

const (
	headerSize   = 2
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Framer wraps one thread's records and messages for storage: it adds the
// format and a checksum, and seals them if it has keys. Checksum and seal both
// cover the thread's id and the record's number, so that a record is valid in
// one place only. Messages count as record 0.
type Framer struct {
	thread string
	sum    uint32
	keys   []threadKey
}

// NewFramer returns the framer of a thread. keys may be nil.
func NewFramer(thread string, keys *Keys) Framer {
	return Framer{thread: thread, sum: crc32.Checksum([]byte(thread), castagnoli), keys: keys.forThread(thread)}
}

// Thread returns the id of the framer's thread.
func (f *Framer) Thread() string { return f.thread }

// Seals reports whether the framer has a key.
func (f *Framer) Seals() bool { return len(f.keys) > 0 }

func (f *Framer) checksum(seq int64, frame []byte) uint32 {
	return crc32.Update(f.sum^uint32(seq)^uint32(seq>>32), castagnoli, frame)
}

// begin appends a header, after which the caller appends the body.
func (f *Framer) begin(dst []byte, format, flags byte) []byte {
	if f.Seals() {
		flags |= flagSealed
	}
	return append(dst, format, flags)
}

// end completes the frame that begins at buf[start].
func (f *Framer) end(buf []byte, start int, seq int64) []byte {
	if f.Seals() {
		buf = f.keys[0].seal(buf, start, seq)
	}
	return binary.LittleEndian.AppendUint32(buf, f.checksum(seq, buf[start:]))
}

// open checks a frame, and returns its flags and a reader of its body.
func (f *Framer) open(frame []byte, seq int64) (flags byte, body coder, err error) {
	end := len(frame) - checksumSize
	if end < headerSize || binary.LittleEndian.Uint32(frame[end:]) != f.checksum(seq, frame[:end]) {
		return 0, body, errors.New("its checksum is wrong: it is damaged, or belongs to another thread or place")
	}
	if frame[0] < 1 || frame[0] > Format {
		return 0, body, fmt.Errorf("it has format %d, and this takeln reads up to format %d: upgrade takeln", frame[0], Format)
	}
	flags, body = frame[1], coder{buf: frame[headerSize:end], reading: true, format: frame[0]}
	if flags&flagSealed != 0 {
		body.buf, err = unseal(f.keys, frame[:end], seq)
	}
	return flags, body, err
}

// Reseal returns the frame of a record, or of a chunk after record -seq, under the current key, or nil if it is so already.
func (f *Framer) Reseal(frame []byte, seq int64) ([]byte, error) {
	flags, body, err := f.open(frame, seq)
	if err != nil {
		return nil, f.fault(max(seq, -seq), err)
	}
	if flags&flagSealed != 0 && f.keys[0].sealed(frame) {
		return nil, nil
	}
	return f.end(append(f.begin(nil, body.format, flags), body.buf...), 0, seq), nil
}

func (f *Framer) fault(seq int64, cause error) error {
	return fmt.Errorf("record %d of thread %q cannot be read: %w", seq, f.thread, cause)
}
