package journal

import (
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"math/rand/v2"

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
	return stamped(seed, 8)
}

// CheckpointNumber inverts [CheckpointID]. It reports false for another seed's id.
func CheckpointNumber(seed, id ID) (int64, bool) {
	mixed := binary.BigEndian.Uint64(seed[8:]) ^ binary.BigEndian.Uint64(id[8:])
	n := int64(mixed & (1<<numberBits - 1))
	return n, CheckpointID(seed, n) == id
}

// Derive returns the version 5 UUID, in the OID namespace, of parts joined by colons.
func Derive(parts ...string) ID {
	// This is uuid.NewSHA1, without its allocations.
	name := append(make([]byte, 0, 160), uuid.NameSpaceOID[:]...)
	for i, part := range parts {
		if i > 0 {
			name = append(name, ':')
		}
		name = append(name, part...)
	}
	sum := sha1.Sum(name)
	return stamped(ID(sum[:]), 5)
}

// NodeID returns the execution id of a node that became due, under that name, at checkpoint since of the graph with a key and a seed.
func NodeID(graph string, seed ID, name string, since int64) string {
	return Derive(graph, name, CheckpointID(seed, since).String()).String()
}

// ItemID returns the execution id of an item, given that of its node.
func ItemID(node string, item *Task) string { return Derive(node, "item", item.Label()).String() }

// ExecutionID returns the id of a node, an item, a child or a step.
func (task *Task) ExecutionID() string {
	switch task.Kind {
	case Node:
		return NodeID(task.Parent.Key, task.Parent.Scope.Seed, cmp.Or(task.Via.Get().Origin, task.Name), task.Since)
	case Item:
		return ItemID(task.Parent.ExecutionID(), task)
	default:
		return task.Key
	}
}

func stamped(id ID, version byte) ID {
	id[6] = id[6]&0x0f | version<<4
	id[8] = id[8]&0x3f | 0x80
	return id
}
