// Package input checks the JSON that people and other programs send to a
// thread: its form, its size, and whether it meets a schema.
package input

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Package runtime documents these errors, as ErrInvalidInput and ErrTooLarge.
var (
	ErrInvalid  = errors.New("invalid input")
	ErrTooLarge = errors.New("too large")
)

// The limits on an answer or a signal.
const (
	MaxBytes      = 1 << 20
	maxInputDepth = 100
	// The validator does exact arithmetic, so a number's size is a cost.
	maxNumberLength = 400
	maxExponent     = 400
)

// A Problem is one thing that is wrong with an input.
type Problem struct {
	// Path is the JSON Pointer of the place, or empty for the whole input.
	Path    string
	Message string
}

// An Error lists what is wrong with an input. It matches [ErrInvalid].
type Error struct {
	Problems []Problem
	// withheld is what [Parse] knows of its one problem, and leaves for [Locate] to show.
	withheld *mistake
}

// A mistake is where in an input parsing stopped. Both parts may come from a secret.
type mistake struct {
	path []string
	// detail is the decoder's complaint, which quotes the input.
	detail string
}

func (e *Error) Error() string {
	const shown = 10
	var parts []string
	for _, p := range e.Problems[:min(len(e.Problems), shown)] {
		if p.Path == "" {
			parts = append(parts, p.Message)
		} else {
			parts = append(parts, fmt.Sprintf("at %.200q: %s", p.Path, p.Message))
		}
	}
	if more := len(e.Problems) - shown; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return ErrInvalid.Error() + ": " + strings.Join(parts, "; ")
}

func (e *Error) Unwrap() error { return ErrInvalid }

func invalid(path []string, format string, args ...any) *Error {
	return &Error{Problems: []Problem{{Message: fmt.Sprintf(format, args...)}}, withheld: &mistake{path: slices.Clone(path)}}
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func pointer(path []string) string {
	var b strings.Builder
	for _, token := range path {
		b.WriteString("/" + pointerEscaper.Replace(token))
	}
	return b.String()
}

// A Value is JSON from outside that is well formed and within the limits.
type Value struct {
	// Text is the JSON without a byte-order mark or the space around it.
	Text []byte
	// value is the JSON as the validator wants it.
	value any
}

// Parse checks JSON that somebody sent. Its errors name no path and quote
// nothing, as only a schema says what is secret; [Locate] adds what may be shown.
func Parse(raw []byte) (Value, error) {
	if len(raw) > MaxBytes {
		return Value{}, fmt.Errorf("%w: %w: it has %d bytes, and the limit is %d", ErrInvalid, ErrTooLarge, len(raw), MaxBytes)
	}
	text := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff")))
	if len(text) == 0 {
		return Value{}, invalid(nil, "it is empty")
	}
	if !utf8.Valid(text) {
		return Value{}, invalid(nil, "it is not UTF-8")
	}
	p := inputParser{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text}
	p.UseNumber()
	value, err := p.value()
	if err != nil {
		return Value{}, err
	}
	if rest := text[p.InputOffset():]; len(rest) > 0 {
		return Value{}, invalid(nil, "more follows the JSON value that ends on line %d", p.line(p.InputOffset()))
	}
	return Value{Text: bytes.Clone(text), value: value}, nil
}

// Digest is the same for inputs that differ only in spacing, escapes and order of members.
func (in Value) Digest() [16]byte {
	canonical, _ := json.Marshal(in.value) // it came from JSON
	sum := sha256.Sum256(canonical)
	return [16]byte(sum[:])
}

// An inputParser reads token by token, so that it knows the path of a mistake.
type inputParser struct {
	*json.Decoder
	text []byte
	path []string
}

func (p *inputParser) line(offset int64) int { return 1 + bytes.Count(p.text[:offset], []byte("\n")) }

func (p *inputParser) token() (json.Token, error) {
	token, err := p.Token()
	if err == nil {
		return token, nil
	}
	// What Token says of a mistake differs between versions of Go. Decode agrees on its kind and place.
	err = json.NewDecoder(bytes.NewReader(p.text)).Decode(new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return nil, invalid(p.path, "the JSON ends too soon")
	}
	malformed := invalid(p.path, "not JSON, near line %d", p.line(min(syntax.Offset, int64(len(p.text)))))
	malformed.withheld.detail = err.Error()
	return nil, malformed
}

func (p *inputParser) value() (any, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		if !bounded(string(token)) {
			return nil, invalid(p.path, "the number is too large or too long")
		}
	case json.Delim:
		if len(p.path) >= maxInputDepth {
			return nil, invalid(p.path, "it is nested more than %d deep", maxInputDepth)
		}
		if token == '[' {
			return p.array()
		}
		return p.object()
	}
	return token, nil
}

func (p *inputParser) member(name string) (any, error) {
	p.path = append(p.path, name)
	defer func() { p.path = p.path[:len(p.path)-1] }()
	return p.value()
}

func (p *inputParser) array() ([]any, error) {
	items := []any{}
	for p.More() {
		item, err := p.member(strconv.Itoa(len(items)))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.token()
	return items, err
}

func (p *inputParser) object() (map[string]any, error) {
	members := map[string]any{}
	for p.More() {
		token, err := p.token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string) // the decoder gives nothing else here
		if _, repeated := members[name]; repeated {
			return nil, invalid(append(p.path, name), "a member is given twice")
		}
		if members[name], err = p.member(name); err != nil {
			return nil, err
		}
	}
	_, err := p.token()
	return members, err
}

func bounded(number string) bool {
	if len(number) > maxNumberLength {
		return false
	}
	i := strings.IndexAny(number, "eE")
	if i < 0 {
		return true
	}
	exponent, err := strconv.Atoi(number[i+1:])
	return err == nil && -maxExponent <= exponent && exponent <= maxExponent
}
