package sqlstore

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/takeln/takeln/checkpoint"
)

// appendText appends s, encoded, as a JSON string.
func appendText(b []byte, s string) []byte {
	if isPlain(s) {
		return append(append(append(b, '"'), s...), '"')
	}
	return strconv.AppendQuote(b, encodeText(s)) // of printable text, Go and JSON escape the same
}

func isPlain(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// encodeText makes s fit for JSONB, which holds neither NUL nor invalid UTF-8. Text that
// is not all printable becomes a Go string literal, as does text that would be taken for one.
func encodeText(s string) string {
	if strings.HasPrefix(s, `"`) || !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

func decodeText(s string) string {
	if strings.HasPrefix(s, `"`) {
		if text, err := strconv.Unquote(s); err == nil {
			return text
		}
	}
	return s
}

func encodeSummary(s *checkpoint.Summary) string {
	b := append(make([]byte, 0, 192), `{"next":[`...)
	for i, node := range s.Next {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendText(b, node)
	}
	b = appendText(append(b, `],"graph":`...), s.GraphVersion)
	b = strconv.AppendInt(append(b, `,"state":`...), int64(s.StateSchemaVersion), 10)
	return string(append(b, '}'))
}

func decodeSummary(text string, s *checkpoint.Summary) error {
	var saved struct {
		Next  []string
		Graph string
		State int
	}
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return err
	}
	for _, node := range saved.Next {
		s.Next = append(s.Next, decodeText(node))
	}
	s.GraphVersion, s.StateSchemaVersion = decodeText(saved.Graph), saved.State
	return nil
}

func encodeIndex(index map[string]string) (fields string, terms []int64) {
	b := []byte{'{'}
	for i, key := range slices.Sorted(maps.Keys(index)) {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendText(append(appendText(b, key), ':'), index[key])
		terms = append(terms, term(key, index[key]))
	}
	slices.Sort(terms)
	return string(append(b, '}')), slices.Compact(terms)
}

func decodeIndex(fields string) (map[string]string, error) {
	if fields == "{}" {
		return nil, nil
	}
	var saved map[string]string
	if err := json.Unmarshal([]byte(fields), &saved); err != nil {
		return nil, err
	}
	index := make(map[string]string, len(saved))
	for key, value := range saved {
		index[decodeText(key)] = decodeText(value)
	}
	return index, nil
}

// term stands for an index field and its value, which may be too long for a
// database's index. It is part of the storage format.
func term(key, value string) int64 {
	sum := sha256.Sum256([]byte(strconv.Itoa(len(key)) + ":" + key + value))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
