package codec

import (
	"encoding/base64"
	"strings"
	"time"
	"unicode/utf8"
)

// Keys turns a map's keys into member names and back.
type Keys[K comparable] struct {
	// text may fail the writer at b, where the map starts.
	text  func(w *Writer, b []byte, k K) string
	parse func(text string) (k K, ok bool)
	// loose is set if different keys may give one text.
	loose bool
	// unsteady is set if a key's text may differ on another machine, as a time's does with its zones.
	unsteady bool
}

// StringKeys is for keys that are their own names.
func StringKeys[K ~string]() *Keys[K] {
	return &Keys[K]{
		text:  func(_ *Writer, _ []byte, k K) string { return string(k) },
		parse: func(text string) (K, bool) { return K(text), true },
	}
}

// TextKeys is for keys with text marshalers.
func TextKeys[K comparable](m *Marshaler[K]) *Keys[K] {
	return &Keys[K]{
		text: func(w *Writer, b []byte, k K) string {
			text, _ := m.checked(w, b, &k)
			// Patches made after a resume must find the key under the same name.
			if !m.becomes(text, text) {
				w.fail(b, "a key's text changes when it is read back", nil)
			}
			return string(text)
		},
		parse: func(text string) (k K, ok bool) {
			return k, m.decode(&k, []byte(text)) == nil
		},
		loose: true,
	}
}

// ValueKeys is for keys that are named by their JSON, without any quotes around it.
func ValueKeys[K comparable](put Putter[K], parse Parser[K]) *Keys[K] {
	var zero K
	_, isTime := any(zero).(time.Time)
	return &Keys[K]{
		text: func(w *Writer, b []byte, k K) string {
			if k == zero {
				k = zero // -0 is the same key as 0
			}
			dry := w.dry
			w.dry = false
			text := strings.Trim(string(put(w, b[len(b):], &k)), `"`)
			if w.dry = dry; text == "NaN" {
				w.fail(b, "a key is NaN, which can never be looked up", nil)
			}
			return text
		},
		parse: func(text string) (k K, ok bool) {
			if onlyValue([]byte(text)) == nil {
				text = `"` + text + `"`
			}
			return k, text != `"NaN"` && parseWithin(text, &k, parse)
		},
		loose: isTime, unsteady: isTime,
	}
}

// escapedKey starts the name of a key that cannot stand for itself. Its bytes follow in base64.
const escapedKey = Reserved + "key:"

func (keys *Keys[K]) name(w *Writer, b []byte, k K) string {
	text := keys.text(w, b, k)
	if strings.HasPrefix(text, Reserved) || !utf8.ValidString(text) {
		return escapedKey + base64.StdEncoding.EncodeToString([]byte(text))
	}
	return text
}

func (keys *Keys[K]) read(r *Reader) K {
	text := r.name()
	var err error
	if encoded, escaped := strings.CutPrefix(text, escapedKey); escaped {
		var data []byte
		data, err = base64.StdEncoding.DecodeString(encoded)
		text = string(data)
	}
	k, ok := keys.parse(text)
	if !ok || err != nil {
		r.failAt(r.i, "the name is not a valid key of this map", nil)
	}
	return k
}
