package report

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/takeln/takeln/runtime/codec"
)

// Hidden is the JSON that stands in for a secret.
const Hidden = `"[secret]"`

// secrets are the paths of the secret fields below some place in a state.
type secrets [][]string

func (s secrets) with(pointers []string) secrets {
	s = slices.Clip(s)
	for _, pointer := range pointers {
		path := tokens(pointer)
		for i := range path {
			path[i] = codec.Fold(path[i])
		}
		s = append(s, path)
	}
	return s
}

// here reports whether the place itself is secret.
func (s secrets) here() bool {
	for _, path := range s {
		if len(path) == 0 {
			return true
		}
	}
	return false
}

// below returns the secrets of a member. Names match as loosely as they do for
// //takeln:was, so that a secret stays hidden under its earlier spellings.
func (s secrets) below(name string) (rest secrets) {
	if len(s) > 0 {
		name = codec.Fold(name)
	}
	for _, path := range s {
		if path[0] == "*" || path[0] == name {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

// redact hides the secrets in value. What it cannot take apart, it hides whole.
func (s secrets) redact(value json.RawMessage) json.RawMessage {
	if len(s) == 0 || len(value) == 0 {
		return value
	}
	if s.here() {
		return json.RawMessage(Hidden)
	}
	value = bytes.TrimSpace(value)
	members, err := Members(value)
	if err != nil {
		return json.RawMessage(Hidden)
	}
	if len(members) == 0 {
		return value
	}
	for i, m := range members {
		members[i].Value = s.below(m.Name).redact(m.Value)
	}
	if IsObject(value) {
		return Object(members)
	}
	return Array(members)
}

// follow returns the secrets at pointer. If that leads into a secret, it stops
// there and returns the part that it followed, since a map's keys are secret too.
func (s secrets) follow(pointer string) (at secrets, followed string) {
	if len(s) == 0 {
		return nil, pointer
	}
	for _, name := range tokens(pointer) {
		if s.here() {
			return s, followed
		}
		s, followed = s.below(name), pointerTo(followed, name)
	}
	return s, pointer
}
