package diag

import (
	"cmp"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Warn records a finding that does not stop generation.
func (l *List) Warn(pos token.Position, message, fix string) {
	*l = append(*l, Diagnostic{Pos: pos, Message: message, Fix: fix, Warning: true})
}

// Failed reports whether the list holds an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return !d.Warning })
}

// Format returns the findings in source order, each once, with paths relative to dir.
func (l List) Format(dir string) string {
	sorted := slices.Clone(l)
	slices.SortStableFunc(sorted, func(a, b Diagnostic) int { return Compare(a.Pos, b.Pos) })
	var out strings.Builder
	seen := map[Diagnostic]bool{}
	for _, d := range sorted {
		if seen[d] {
			continue
		}
		seen[d] = true
		if rel, err := filepath.Rel(dir, d.Pos.Filename); err == nil && len(rel) < len(d.Pos.Filename) {
			d.Pos.Filename = rel
		}
		if d.Pos.Filename != "" {
			out.WriteString(printable(d.Pos.String()) + ": ")
		}
		if d.Warning {
			out.WriteString("warning: ")
		}
		out.WriteString(printable(d.Message) + "\n")
		if d.Fix != "" {
			out.WriteString("\tfix: " + printable(d.Fix) + "\n")
		}
	}
	return out.String()
}

// Compare orders positions by file name, then by place in the file.
func Compare(a, b token.Position) int {
	return cmp.Or(cmp.Compare(a.Filename, b.Filename), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

// At writes a second position for use inside a message, without its directory.
func At(pos token.Position) string {
	pos.Filename = filepath.Base(pos.Filename)
	return pos.String()
}

// printable escapes whatever in s would act on a terminal instead of showing.
func printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Either lists words as "a, b or c".
func Either(words []string) string { return series(words, " or ") }

// All lists words as "a, b and c".
func All(words []string) string { return series(words, " and ") }

func series(words []string, conjunction string) string {
	const most = 24
	if len(words) > most {
		words = append(words[:most-1:most-1], strconv.Itoa(len(words)-most+1)+" more")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + conjunction + words[len(words)-1]
}
