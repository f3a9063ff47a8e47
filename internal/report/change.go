package report

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// A Change is one operation of a stage's JSON Patch.
type Change struct {
	// Op is add, remove or replace.
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
	// Before is the value that was replaced or removed. Only a [Branch] and a [Moment]
	// have it, and not where earlier operations of the stage moved the items of a list.
	Before json.RawMessage `json:"before,omitempty"`
}

// changes reads a patch.
func (s secrets) changes(patch []byte, before *lookup) ([]Change, error) {
	if len(patch) == 0 {
		return nil, nil
	}
	var ops []Change
	if err := json.Unmarshal(patch, &ops); err != nil {
		return nil, fmt.Errorf("its changes cannot be shown: %w", err)
	}
	for i := 0; before != nil && i < len(ops); i++ {
		ops[i].Before = before.displace(ops[i])
	}
	return s.hide(ops), nil
}

// hide takes the secrets out of ops, in place. Operations inside a secret become one that replaces it.
func (s secrets) hide(ops []Change) []Change {
	shown := ops[:0]
	for _, c := range ops {
		at, path := s.follow(c.Path)
		if path != c.Path {
			c = Change{Op: "replace", Path: path, Value: json.RawMessage(Hidden)}
			if len(shown) > 0 && shown[len(shown)-1].Path == path {
				continue
			}
		}
		c.Value, c.Before = at.redact(c.Value), at.redact(c.Before)
		if at.here() {
			c.Before = nil
		}
		shown = append(shown, c)
	}
	return shown
}

// A lookup finds what operations overwrite, splitting each part of a state at most once.
type lookup struct {
	value   json.RawMessage
	members map[string]*lookup
}

// displace returns the value that c overwrites, or nil, and forgets what c makes stale.
func (l *lookup) displace(c Change) json.RawMessage {
	parent, name := l, ""
	for _, name = range tokens(c.Path) {
		parent, l = l, l.open()[name]
		if l == nil {
			return nil
		}
	}
	old := l.value
	*l = lookup{}
	if index, err := strconv.Atoi(name); err == nil && c.Op != "replace" && IsArray(parent.value) {
		// The items from here on have moved.
		for ; parent.members[strconv.Itoa(index)] != nil; index++ {
			delete(parent.members, strconv.Itoa(index))
		}
		if c.Op == "add" {
			return nil
		}
	}
	return old
}

func (l *lookup) open() map[string]*lookup {
	if l.members == nil {
		members, err := Members(l.value)
		if err != nil {
			return nil
		}
		l.members = make(map[string]*lookup, len(members))
		for _, m := range members {
			l.members[m.Name] = &lookup{value: m.Value}
		}
	}
	return l.members
}
