package fair

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/takeln/takeln/checkpoint"
)

// A Key stands for a [checkpoint.Share] in an index, and is part of the storage format.
// Keys are in order of rank, and then of a hash of the tenant. That of the zero Share is zero.
type Key int64

const (
	ranks    = 4
	hashBits = 60
	hashMask = 1<<hashBits - 1

	// before and beyond lie outside all keys.
	before, beyond Key = math.MinInt64, math.MaxInt64
)

// KeyOf returns the key of a share.
func KeyOf(s checkpoint.Share) Key {
	key := Key(s.Rank()-2) << hashBits
	if s.Tenant != "" {
		sum := sha256.Sum256([]byte(s.Tenant))
		key |= Key(binary.BigEndian.Uint64(sum[:]) & hashMask)
	}
	return key
}

// rank counts from zero.
func (k Key) rank() int { return int(k>>hashBits) + 1 }

// first and last bound the keys of k's rank.
func (k Key) first() Key { return k &^ hashMask }
func (k Key) last() Key  { return k | hashMask }

// A cursor is what one round leaves to the next.
type cursor struct {
	// next is, for each rank, the hash from which turns go on.
	next [ranks]Key
	// owed says that summoned threads have had one place more than those that waited beside them.
	owed bool
}

// start returns the key from which turns go on in k's rank.
func (c *cursor) start(k Key) Key { return k.first() | c.next[k.rank()] }

// distance orders the keys of a rank by how soon their turns come.
func (c *cursor) distance(k Key) Key { return (k - c.start(k)) & hashMask }

// pass notes that k has had its turn.
func (c *cursor) pass(k Key) { c.next[k.rank()] = (k + 1) & hashMask }

const cursorLength = 8*ranks + 1

func (c *cursor) String() string {
	b := make([]byte, 0, cursorLength)
	for _, hash := range c.next {
		b = binary.BigEndian.AppendUint64(b, uint64(hash))
	}
	if c.owed {
		return string(append(b, 1))
	}
	return string(append(b, 0))
}

func parseCursor(text string) (c cursor, err error) {
	if text == "" {
		return c, nil
	}
	if len(text) != cursorLength {
		return c, fmt.Errorf("cursor %.40q is not that of a round", text)
	}
	for i := range c.next {
		c.next[i] = Key(binary.BigEndian.Uint64([]byte(text[8*i:8*i+8])) & hashMask)
	}
	c.owed = text[cursorLength-1] != 0
	return c, nil
}
