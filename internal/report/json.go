package report

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// A Member is an object's member, or an array's item with its index as its name.
type Member struct {
	Name  string
	Value json.RawMessage
}

// Members splits an object or an array, in order. Any other value has none.
func Members(value json.RawMessage) ([]Member, error) {
	object := IsObject(value)
	if !object && !IsArray(value) {
		return nil, nil
	}
	d := json.NewDecoder(bytes.NewReader(value))
	_, err := d.Token()
	var members []Member
	for err == nil && d.More() {
		var m Member
		if object {
			var name json.Token
			if name, err = d.Token(); err != nil {
				break
			}
			m.Name, _ = name.(string) // the decoder gives nothing else here
		} else {
			m.Name = strconv.Itoa(len(members))
		}
		err = d.Decode(&m.Value)
		members = append(members, m)
	}
	return members, err
}

// IsObject reports whether value, which has no space before it, is an object.
func IsObject(value json.RawMessage) bool { return len(value) > 0 && value[0] == '{' }

// IsArray reports whether value, which has no space before it, is an array.
func IsArray(value json.RawMessage) bool { return len(value) > 0 && value[0] == '[' }

// Object joins members into an object.
func Object(members []Member) json.RawMessage {
	out := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, Quote(m.Name)...), ':'), m.Value...)
	}
	return append(out, '}')
}

// Array joins the values of members into an array.
func Array(members []Member) json.RawMessage {
	out := []byte{'['}
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, m.Value...)
	}
	return append(out, ']')
}

// Quote returns text as a JSON string.
func Quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

var (
	tokenEscaper   = strings.NewReplacer("~", "~0", "/", "~1")
	tokenUnescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// pointerTo returns the JSON Pointer of a member of the value at pointer.
func pointerTo(pointer, name string) string { return pointer + "/" + tokenEscaper.Replace(name) }

func tokens(pointer string) []string {
	names := strings.Split(pointer, "/")[1:]
	for i, name := range names {
		names[i] = tokenUnescaper.Replace(name)
	}
	return names
}
