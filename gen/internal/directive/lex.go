package directive

import (
	"go/token"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A lexer splits the text after a directive's word into args.
type lexer struct {
	text  string
	at    int
	start token.Position
	diags *diag.List
	// garbled is set once some of the text has been skipped.
	garbled bool
}

func (l *lexer) pos() token.Position { return shift(l.start, l.at) }

func shift(pos token.Position, bytes int) token.Position {
	pos.Offset += bytes
	pos.Column += bytes
	return pos
}

func (l *lexer) skipSpace() {
	l.at = len(l.text) - len(strings.TrimLeftFunc(l.text[l.at:], unicode.IsSpace))
}

// take consumes the mark if it comes next.
func (l *lexer) take(mark string) bool {
	l.skipSpace()
	found := strings.HasPrefix(l.text[l.at:], mark)
	if found {
		l.at += len(mark)
	}
	return found
}

// ended reports whether only space, or a remark after //, is left.
func (l *lexer) ended() bool {
	l.skipSpace()
	return l.at == len(l.text) || strings.HasPrefix(l.text[l.at:], "//")
}

func (l *lexer) args() []*arg {
	var args []*arg
	for !l.ended() {
		first, ok := l.atom()
		if !ok {
			l.diags.Add(l.pos(), "unexpected "+l.text[l.at:l.at+1]+" in the directive", "remove it; write key=value, and a list as key=A,B")
			l.at++
			continue
		}
		if l.take("=") {
			a := &arg{key: first, assigned: true}
			if value, ok := l.value(); ok {
				a.values = l.list(value)
			}
			args = append(args, a)
		} else {
			args = append(args, &arg{key: first, values: l.list(first)})
		}
	}
	if l.take("//") && l.take("takeln:") {
		l.diags.Add(shift(l.pos(), -len(prefix)), "two directives share one line", "give each directive a line of its own, above the declaration")
	}
	return args
}

// list reads the values that follow first.
func (l *lexer) list(first Value) []Value {
	values := []Value{first}
	for l.take(",") {
		comma := shift(l.pos(), -1)
		if value, ok := l.value(); ok {
			values = append(values, value)
		} else {
			l.diags.Add(comma, "no value follows this comma", "remove it; commas separate the values of one key, and spaces separate keys")
		}
	}
	return values
}

// value reads an atom, unless it is the next key.
func (l *lexer) value() (Value, bool) {
	if l.ended() {
		return Value{}, false
	}
	from := l.at
	value, ok := l.atom()
	if ok && l.take("=") {
		l.at = from
		return Value{}, false
	}
	return value, ok
}

// atom reads a quoted string, or a word in which brackets may hold spaces and commas.
func (l *lexer) atom() (Value, bool) {
	pos, rest := l.pos(), l.text[l.at:]
	if rest[0] == '"' || rest[0] == '`' {
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			l.diags.Add(pos, "this quoted text is not a valid Go string", "close the quote, and write a backslash as \\\\")
			l.at, l.garbled = len(l.text), true
			return Value{Text: strings.TrimSpace(rest[1:]), Pos: pos}, true
		}
		l.at += len(quoted)
		text, _ := strconv.Unquote(quoted)
		return Value{Text: text, Pos: pos}, true
	}
	depth, end := 0, 0
	for end < len(rest) {
		r, size := utf8.DecodeRuneInString(rest[end:])
		if r == '=' || depth <= 0 && (r == ',' || unicode.IsSpace(r)) {
			break
		}
		switch r {
		case '[', '(', '{':
			depth++
		case ']', ')', '}':
			depth--
		}
		end += size
	}
	l.at += end
	if depth > 0 {
		l.diags.Add(pos, "a bracket in this value is not closed", "close it, or put the value in double quotes")
		l.garbled = true
	}
	return Value{Text: strings.TrimSpace(rest[:end]), Pos: pos}, end > 0
}
