package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/takeln/takeln/internal/journal"
)

// between returns the changes that lead from one state to another.
func (s secrets) between(from, to *journal.Document) ([]Change, error) {
	before, unreadable := from.JSON()
	after, err := to.JSON()
	if err := errors.Join(unreadable, err); err != nil {
		return nil, err
	}
	return s.hide(diff(nil, "", before, after)), nil
}

// diff appends the changes to the value at pointer.
func diff(changes []Change, pointer string, before, after json.RawMessage) []Change {
	if bytes.Equal(before, after) {
		return changes
	}
	old, unreadable := Members(before)
	now, err := Members(after)
	switch {
	case unreadable != nil || err != nil:
	case IsObject(before) && IsObject(after):
		return diffObjects(changes, pointer, old, now)
	case IsArray(before) && IsArray(after) && len(old) == len(now):
		return diffObjects(changes, pointer, old, now)
	case IsArray(before) && IsArray(after) && isPrefix(old, now):
		for _, item := range now[len(old):] {
			changes = append(changes, Change{Op: "add", Path: pointer + "/-", Value: item.Value})
		}
		return changes
	}
	return append(changes, Change{Op: "replace", Path: pointer, Value: after, Before: before})
}

func isPrefix(short, long []Member) bool {
	same := func(a, b Member) bool { return len(diff(nil, "", a.Value, b.Value)) == 0 }
	return len(short) <= len(long) && slices.EqualFunc(short, long[:len(short)], same)
}

func diffObjects(changes []Change, pointer string, old, now []Member) []Change {
	unmatched := make(map[string]json.RawMessage, len(old))
	for _, m := range old {
		unmatched[m.Name] = m.Value
	}
	for _, m := range now {
		if before, kept := unmatched[m.Name]; kept {
			changes = diff(changes, pointerTo(pointer, m.Name), before, m.Value)
			delete(unmatched, m.Name)
		} else {
			changes = append(changes, Change{Op: "add", Path: pointerTo(pointer, m.Name), Value: m.Value})
		}
	}
	for _, m := range old {
		if _, gone := unmatched[m.Name]; gone {
			changes = append(changes, Change{Op: "remove", Path: pointerTo(pointer, m.Name), Before: m.Value})
		}
	}
	return changes
}
