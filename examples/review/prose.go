package main

import (
	"regexp"
	"slices"
	"strings"
)

// A Note says that the text Old, which begins at the byte At, should be New.
type Note struct {
	At            int
	Old, New, Why string
}

// A rule replaces each match of its pattern with an expansion of its fix.
type rule struct {
	why     string
	pattern *regexp.Regexp
	fix     string
}

var styleRules = []rule{
	{"wordy", regexp.MustCompile(`(?i)\bdue to the fact that\b`), "because"},
	{"wordy", regexp.MustCompile(`(?i)\bthe majority of\b`), "most"},
	{"wordy", regexp.MustCompile(`(?i)\b(is|are) able to\b`), "can"},
	{"wordy", regexp.MustCompile(`(?i)\bprior to\b`), "before"},
	{"wordy", regexp.MustCompile(`(?i)\bin order to\b`), "to"},
	{"wordy", regexp.MustCompile(`(?i)\bmake(s?) use of\b`), "use$1"},
	{"filler", regexp.MustCompile(`(?i)\b(?:basically|really|very) (\w+)`), "$1"},
}

var (
	// Words that begin with u or eu are left alone, as spelling does not tell how they sound.
	article       = rule{"a or an", regexp.MustCompile(`\b([Aa]) ((?:[aio]|e[^u\W])\w*)`), "${1}n $2"}
	word          = regexp.MustCompile(`\w+`)
	sentenceStart = regexp.MustCompile(`(?:^|[.!?]\s+)([a-z]\w*)`)
)

func (r rule) check(text string) (notes []Note) {
	for _, m := range r.pattern.FindAllStringSubmatchIndex(text, -1) {
		fixed := r.pattern.ExpandString(nil, r.fix, text, m)
		notes = append(notes, Note{At: m[0], Old: text[m[0]:m[1]], New: string(fixed), Why: r.why})
	}
	return notes
}

func checkStyle(text string) (notes []Note) {
	for _, r := range styleRules {
		notes = append(notes, r.check(text)...)
	}
	return notes
}

func checkGrammar(text string) []Note {
	notes := article.check(text)
	for _, m := range word.FindAllStringIndex(text, -1) {
		w := text[m[0]:m[1]]
		if rest, ok := strings.CutPrefix(text[m[1]:], " "); ok && strings.HasPrefix(rest, w) && word.FindString(rest) == w {
			notes = append(notes, Note{At: m[0], Old: w + " " + w, New: w, Why: "said twice"})
		}
	}
	for _, m := range sentenceStart.FindAllStringSubmatchIndex(text, -1) {
		w := text[m[2]:m[3]]
		notes = append(notes, Note{At: m[2], Old: w, New: strings.ToUpper(w[:1]) + w[1:], Why: "capital"})
	}
	return notes
}

// revise applies notes. Of two that overlap it takes the first, and leaves the
// other for the reviewers to raise again.
func revise(text string, notes []Note) string {
	var revised strings.Builder
	done := 0
	for _, n := range slices.SortedStableFunc(slices.Values(notes), func(a, b Note) int { return a.At - b.At }) {
		if n.At >= done {
			revised.WriteString(text[done:n.At] + n.New)
			done = n.At + len(n.Old)
		}
	}
	return revised.String() + text[done:]
}
