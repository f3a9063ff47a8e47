package report

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/codec"
)

// Patch returns a copy of a JSON Patch, which may be empty, with the secrets at the given pointers hidden.
func Patch(patch []byte, pointers []string) ([]byte, error) {
	if len(patch) == 0 {
		return []byte("[]"), nil
	}
	if len(pointers) == 0 {
		return bytes.Clone(patch), nil
	}
	changes, err := secrets{}.with(pointers).changes(patch, nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(changes)
}

// Replacement is [Patch] for the patch that replaces anything with the state that users see.
func Replacement(s *journal.Scope, pointers []string) ([]byte, error) {
	state, err := shownState(s, pointers)
	return slices.Concat([]byte(`[{"op":"replace","path":"","value":`), state, []byte("}]")), err
}

func shownState(s *journal.Scope, pointers []string) (json.RawMessage, error) {
	state, err := s.State.JSON()
	if s.Shown != nil && err == nil {
		state, err = codec.Apply(state, s.Shown)
	}
	if err != nil {
		return nil, err
	}
	return secrets{}.with(pointers).redact(state), nil
}
