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
	b := appendTexts(append(make([]byte, 0, 192), `{"next":`...), s.Next)
	b = appendText(append(b, `,"graph":`...), s.GraphVersion)
	b = strconv.AppendInt(append(b, `,"state":`...), int64(s.StateSchemaVersion), 10)
	if len(s.Gates) > 0 {
		b = appendTexts(append(b, `,"gates":`...), s.Gates)
	}
	if s.Tenant != "" {
		b = appendText(append(b, `,"tenant":`...), s.Tenant)
	}
	if s.Priority != 0 {
		b = strconv.AppendInt(append(b, `,"priority":`...), int64(s.Priority), 10)
	}
	return string(append(b, '}'))
}

func appendTexts(b []byte, texts []string) []byte {
	b = append(b, '[')
	for i, text := range texts {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendText(b, text)
	}
	return append(b, ']')
}

// encodeNames returns a JSON array of those of the names that a thread can have, for [Dialect.Texts].
func encodeNames(names []string) string {
	valid := slices.DeleteFunc(append([]string{}, names...), func(name string) bool { return checkpoint.CheckThreadID(name) != nil })
	text, _ := json.Marshal(valid) // strings always encode
	return string(text)
}

func decodeSummary(text string, s *checkpoint.Summary) error {
	var saved struct {
		Next, Gates     []string
		Graph, Tenant   string
		State, Priority int
	}
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return err
	}
	for _, node := range saved.Next {
		s.Next = append(s.Next, decodeText(node))
	}
	for _, gate := range saved.Gates {
		s.Gates = append(s.Gates, decodeText(gate))
	}
	s.Share = checkpoint.Share{Tenant: decodeText(saved.Tenant), Priority: saved.Priority}
	s.GraphVersion, s.StateSchemaVersion = decodeText(saved.Graph), saved.State
	return nil
}

// encodeIndex includes the tenant among the terms, since a commit replaces them all.
func encodeIndex(index map[string]string, tenant string) (fields string, terms []int64) {
	if tenant != "" {
		terms = append(terms, tenantTerm(tenant))
	}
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
func term(key, value string) int64 { return hash(strconv.Itoa(len(key)) + ":" + key + value) }

// tenantTerm is the term of a tenant's threads. No field's text begins as its does.
func tenantTerm(tenant string) int64 { return hash("tenant:" + tenant) }

func hash(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
