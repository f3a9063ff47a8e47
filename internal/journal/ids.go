package journal

import (
	"encoding/binary"
	"math/rand/v2"
	"strings"

	"github.com/google/uuid"
)

// An ID is a UUID.
type ID = uuid.UUID

// NewSeed returns the seed of a new thread. It need only be unique, not secret.
func NewSeed() ID {
	var seed ID
	binary.LittleEndian.PutUint64(seed[:], rand.Uint64())
	binary.LittleEndian.PutUint64(seed[8:], rand.Uint64())
	return seed
}

// A checkpoint id is a version 8 UUID: the scope's seed, with the checkpoint's
// number mixed into its last six bytes. So it costs nothing until it is asked
// for, and leads straight back to its record.
const numberBits = 48

// CheckpointID returns the id of the nth checkpoint under seed.
func CheckpointID(seed ID, n int64) ID {
	binary.BigEndian.PutUint64(seed[8:], binary.BigEndian.Uint64(seed[8:])^uint64(n))
	seed[6] = seed[6]&0x0f | 0x80
	seed[8] = seed[8]&0x3f | 0x80
	return seed
}

// CheckpointNumber inverts [CheckpointID]. It reports false for another seed's id.
func CheckpointNumber(seed, id ID) (int64, bool) {
	mixed := binary.BigEndian.Uint64(seed[8:]) ^ binary.BigEndian.Uint64(id[8:])
	n := int64(mixed & (1<<numberBits - 1))
	return n, CheckpointID(seed, n) == id
}

// Derive returns the version 5 UUID, in the OID namespace, of parts joined by colons.
func Derive(parts ...string) ID {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(strings.Join(parts, ":")))
}
