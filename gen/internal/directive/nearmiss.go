package directive

import (
	"go/token"
	"regexp"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
)

const prefix = "//takeln:"

// A head is the start of a comment that is, or may be meant as, a directive.
type head struct {
	// text runs from the slashes to the end of the word, and rest from there on.
	text, rest string
	word       string
	// certain is unset if the comment could also be prose. It then counts as a
	// directive only if the whole line reads as one.
	certain bool
}

var headPattern = regexp.MustCompile(`^(?://+|/\*+)[\s\p{Zs}@+#]*(?:go:)?([A-Za-z]{5,7})([\s\p{Zs}]*[:：;./_-]+[\s\p{Zs}]*|[\s\p{Zs}]+)([\pL\d_]*)`)

func readHead(comment string) (head, bool) {
	m := headPattern.FindStringSubmatch(comment)
	if m == nil {
		return head{}, false
	}
	tool, separator := m[1], m[2]
	h := head{text: m[0], word: m[3], rest: comment[len(m[0]):]}
	if strings.HasPrefix(comment, "/*") {
		h.rest = strings.TrimSuffix(h.rest, "*/")
	}
	if !strings.EqualFold(tool, "takeln") {
		misspelt := separator == ":" && diag.Closest(tool, []string{"takeln"}) != ""
		return h, misspelt
	}
	h.certain = strings.HasPrefix(comment, prefix) || separator == ":" && h.word != "" && !readsAsProse(h.rest)
	return h, true
}

// readsAsProse tells a sentence that happens to start with a directive's name from its arguments.
func readsAsProse(rest string) bool {
	return !strings.Contains(rest, "=") && len(strings.Fields(rest)) > 2
}

// CheckContinuation reports a comment next to d that holds nothing but more of its keys.
func (d *Directive) CheckContinuation(comment string, pos token.Position, diags *diag.List) {
	var found diag.List
	s := syntaxOf(d.Word)
	more := s.parse(&lexer{text: strings.TrimPrefix(comment, "//"), diags: &found})
	if len(found) == 0 && len(more.args) > 0 && strings.Contains(comment, "=") {
		diags.Add(pos, "a directive cannot go on over a second line", "move these keys to the "+prefix+d.Word+" line")
		d.Garbled = true
	}
}

// CheckBuried reports a directive that follows other text in the comment at the end of a field.
func CheckBuried(comment string, pos token.Position, diags *diag.List) {
	i := strings.LastIndex(comment, prefix)
	if i <= 0 {
		return
	}
	var found diag.List
	if d := Parse(comment[i:], pos, &found); d != nil && len(found) == 0 {
		diags.Add(shift(pos, i), prefix+d.Word+" is inside another comment, where it has no effect", "move the other text to a line above the field")
	}
}
