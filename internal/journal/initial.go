package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/takeln/takeln/runtime/codec"
)

// Initial is the state that a graph began with. Once the state has moved on, a
// snapshot keeps only its digests, so that pruning leaves nothing of it.
type Initial struct {
	// State is nil if only the digests are known.
	State []byte
	// Version and Hash are those of the edition that wrote it.
	Version int
	Hash    string

	exact, loose Digest
}

// A Digest stands for some JSON.
type Digest = [16]byte

func digest(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(sum[:])
}

// reduce replaces the state with its digests.
func (in *Initial) reduce() {
	if in.State != nil {
		in.exact, in.loose, in.State = digest(in.State), LooseDigest(in.State), nil
	}
}

// Matches reports whether state, as the edition with the given hash writes it,
// has the initial state's digest. Another edition may have other zero fields.
func (in Initial) Matches(state []byte, hash string) bool {
	in.reduce()
	return digest(state) == in.exact || hash != in.Hash && LooseDigest(state) == in.loose
}

// LooseDigest is the same for JSON that differs only in the order of members, and in members that are zero.
func LooseDigest(data []byte) Digest {
	sum := codec.Gist(data)
	return Digest(sum[:])
}

// parse returns JSON as Go values, or as its text if it is nested too deeply for that.
func parse(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return string(data)
	}
	return value
}

// Extends reports whether JSON says what earlier did, and otherwise has only new members that are zero.
func Extends(data, earlier []byte) bool {
	return LooseDigest(data) == LooseDigest(earlier) && keeps(parse(data), parse(earlier))
}

// keeps reports whether value has every member that earlier has, at any depth.
func keeps(value, earlier any) bool {
	switch was := earlier.(type) {
	case map[string]any:
		now, _ := value.(map[string]any)
		for name, member := range was {
			if kept, has := now[name]; !has || !keeps(kept, member) {
				return false
			}
		}
		return now != nil
	case []any:
		now, _ := value.([]any)
		return slices.EqualFunc(now, was, keeps)
	default:
		return value == earlier
	}
}

// code codes the initial state of a scope whose present one is state.
func (in *Initial) code(c *coder, state []byte) {
	unchanged := !c.reading && in.State != nil && bytes.Equal(in.State, state)
	number(c, &in.Version)
	text(c, &in.Hash)
	c.flags(&unchanged)
	if unchanged {
		in.State = state
		return
	}
	in.reduce()
	c.fixed(&in.exact)
	c.fixed(&in.loose)
}
