package codec

import (
	"errors"
	"strconv"
	"strings"
)

// Every error from this package wraps one of these. It names a path, as a JSON
// Pointer that stops at a secret field, and never a value.
var (
	ErrEncode = errors.New("cannot encode")
	ErrDecode = errors.New("cannot decode")
)

// A failure is the panic that unwinds generated code.
type failure struct {
	// before is the JSON up to the place of the failure, from which its path follows.
	before string
	reason string
	// cause is a marshaler's error. Its text may quote a value, so it is never shown.
	cause error
}

func (f *failure) Error() string { return f.reason }

// asFailure passes on any panic that is not a failure.
func asFailure(recovered any) *failure {
	f, ok := recovered.(*failure)
	if !ok && recovered != nil {
		panic(recovered)
	}
	return f
}

// report returns the error for a failure in a document that starts at offset start.
func (f *failure) report(kind error, start int) error {
	place := "the value"
	if path := pathAt(f.before[min(start, len(f.before)):]); path != "" {
		place = path
	}
	e := &pathError{text: kind.Error() + " " + place + ": " + f.reason, wrapped: []error{kind}}
	if f.cause != nil {
		e.wrapped = append(e.wrapped, f.cause)
	}
	return e
}

type pathError struct {
	text    string
	wrapped []error
}

func (e *pathError) Error() string   { return e.text }
func (e *pathError) Unwrap() []error { return e.wrapped }

// pathAt returns the JSON Pointer of the value that starts, or is under way,
// where the unfinished document ends. It is shortened and made safe to print.
func pathAt(unfinished string) string {
	type level struct {
		array bool
		index int
		name  string // with its quotes, or empty between members
	}
	var open []level
	for i := 0; i < len(unfinished); i++ {
		top := len(open) - 1
		switch c := unfinished[i]; {
		case c == '{' || c == '[':
			open = append(open, level{array: c == '['})
		case top < 0:
			return ""
		case c == '}' || c == ']':
			open = open[:top]
		case c == ',':
			open[top].index++
			open[top].name = ""
		case c == '"':
			start := i
			for i++; i < len(unfinished) && unfinished[i] != '"'; i++ {
				if unfinished[i] == '\\' {
					i++
				}
			}
			if i < len(unfinished) && open[top].name == "" {
				open[top].name = unfinished[start : i+1]
			}
		}
	}

	const head, tail = 12, 4
	var path strings.Builder
	for i, l := range open {
		switch {
		case i >= head && i < len(open)-tail:
			if i == head {
				path.WriteString("/…")
			}
		case l.array:
			path.WriteString("/" + strconv.Itoa(l.index))
		case l.name != "" && l.name != `"`+Reserved+`fields"`:
			path.WriteString("/" + printable(tokenEscaper.Replace((&Reader{s: []byte(l.name)}).text())))
		}
	}
	return path.String()
}

func printable(name string) string {
	const longest = 80
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "") + "…"
	}
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}
