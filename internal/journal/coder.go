package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("its contents are malformed")

// A coder writes values or reads them back, so that each layout is stated once.
// Bytes that it reads share memory with its input.
type coder struct {
	buf     []byte
	reading bool
	err     error
	format  uint8
	// thread has the tasks that the entries being read refer to.
	thread *Thread
}

func (c *coder) fail() {
	c.err, c.buf = cmp.Or(c.err, errMalformed), nil
}

// finish reports whether the input was read exactly to its end.
func (c *coder) finish() error {
	if len(c.buf) > 0 {
		c.fail()
	}
	return c.err
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint32
}

func number[T integer](c *coder, v *T) {
	if c.reading {
		readNumber(c, v)
	} else {
		c.put(uint64(*v))
	}
}

// put is binary.AppendUvarint, but grows the buffer in place, which needs no write barrier.
func (c *coder) put(n uint64) {
	for ; n >= 0x80; n >>= 7 {
		c.buf = append(c.buf, byte(n)|0x80)
	}
	c.buf = append(c.buf, byte(n))
}

func readNumber[T integer](c *coder, v *T) {
	n, size := binary.Uvarint(c.buf)
	if size <= 0 || T(n) < 0 || uint64(T(n)) != n {
		c.fail()
		return
	}
	*v, c.buf = T(n), c.buf[size:]
}

// bounded codes a number that is at most limit.
func bounded[T integer](c *coder, v *T, limit T) {
	number(c, v)
	if *v > limit {
		*v = 0
		c.fail()
	}
}

// count codes the length of something whose elements take at least a byte each.
func (c *coder) count(n int) int {
	if !c.reading {
		c.put(uint64(n))
		return n
	}
	readNumber(c, &n)
	if c.err != nil || n > len(c.buf) {
		c.fail()
		return 0
	}
	return n
}

func (c *coder) take(n int) []byte {
	if n == 0 {
		return nil
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken
}

func (c *coder) bytes(v *[]byte) {
	n := c.count(len(*v))
	if c.reading {
		*v = c.take(n)
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func text[T ~string](c *coder, v *T) {
	n := c.count(len(*v))
	if c.reading {
		*v = T(c.take(n))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func (c *coder) fixed(v *[16]byte) {
	switch {
	case !c.reading:
		c.buf = append(c.buf, v[:]...)
	case len(c.buf) < len(v):
		c.fail()
	default:
		copy(v[:], c.take(len(v)))
	}
}

// flags codes up to seven booleans as one byte, the first in the lowest bit.
func (c *coder) flags(vs ...*bool) {
	var bits uint8
	for i, v := range vs {
		if *v {
			bits |= 1 << i
		}
	}
	if !c.reading {
		c.put(uint64(bits))
		return
	}
	readNumber(c, &bits)
	for i, v := range vs {
		*v = bits&(1<<i) != 0
	}
}

func (c *coder) texts(v *[]string) {
	list(c, v, func(s *string, c *coder) { text(c, s) })
}

func list[T any](c *coder, v *[]T, code func(*T, *coder)) {
	n := c.count(len(*v))
	if c.reading {
		*v = nil
		if n > 0 {
			*v = make([]T, n)
		}
	}
	for i := range *v {
		code(&(*v)[i], c)
	}
}

func optional[T any](c *coder, v **T, code func(*T, *coder)) {
	present := *v != nil
	c.flags(&present)
	if !present {
		return
	}
	if c.reading {
		*v = new(T)
	}
	code(*v, c)
}

// pointers codes a list of pointers, none of them nil.
func pointers[T any](c *coder, v *[]*T, code func(*T, *coder)) {
	list(c, v, func(p **T, c *coder) {
		if c.reading {
			*p = new(T)
		}
		code(*p, c)
	})
}
