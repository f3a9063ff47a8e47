package checkpoint

import (
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// ErrThreadID means that a string cannot name a thread.
var ErrThreadID = errors.New("invalid thread id")

const maxThreadID = 512

// CheckThreadID reports, with an error that wraps [ErrThreadID], why id cannot
// name a thread. An id is 1 to 512 bytes of printable UTF-8.
func CheckThreadID(id string) error {
	if id == "" {
		return fmt.Errorf("%w: it is empty", ErrThreadID)
	}
	if len(id) > maxThreadID {
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrThreadID, len(id), maxThreadID)
	}
	for i := 0; i < len(id); {
		if c := id[i]; ' ' <= c && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(id[i:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("%w %.40q: byte %d is not UTF-8", ErrThreadID, id, i)
		}
		if !printable(r) {
			return fmt.Errorf("%w %.40q: %U at byte %d is not printable", ErrThreadID, id, r, i)
		}
		i += size
	}
	return nil
}

// printable admits the two joiners, without which Persian, the Indic scripts
// and many emoji cannot be spelt.
func printable(r rune) bool {
	return unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r)
}
