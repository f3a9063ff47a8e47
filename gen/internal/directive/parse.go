package directive

import (
	"fmt"
	"go/token"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
)

// Parse reads a comment that starts at pos, and returns nil if it is prose.
// After a slip whose meaning is plain, it reports the slip and returns what was
// meant, so that one mistake gives one message.
func Parse(comment string, pos token.Position, diags *diag.List) *Directive {
	h, ok := readHead(comment)
	if !ok {
		return nil
	}
	s := syntaxOf(h.word)
	if s == nil {
		s = syntaxOf(suggest(h.word, words()))
	}
	if s == nil {
		if h.certain {
			diags.Add(pos, h.text+" is not a directive", unknownWordFix(h.word))
		}
		return nil
	}
	var found diag.List
	d := s.parse(&lexer{text: h.rest, start: shift(pos, len(h.text)), diags: &found})
	d.Pos = pos
	s.checkComplete(d, &found)
	if h.text != prefix+s.word {
		if !h.certain && (len(found) > 0 || !strings.EqualFold(h.word, s.word)) {
			return nil
		}
		diags.Add(pos, h.text+" is not a directive", "write "+prefix+s.word)
	}
	*diags = append(*diags, found...)
	return d
}

func unknownWordFix(word string) string {
	for _, s := range grammar {
		if k := s.key(word); k != nil {
			return fmt.Sprintf("%s is a key: write %s%s %s", word, prefix, s.word, k.example)
		}
	}
	if word == "secret" || word == "transient" || word == "index" || word == "json" {
		return fmt.Sprintf("write it as a struct tag: `takeln:%q`", word)
	}
	return "follow " + prefix + " with " + diag.Either(words())
}

func (s *syntax) parse(l *lexer) *Directive {
	d := &Directive{Word: s.word, args: map[string]*arg{}}
	var previous *key
	for i, a := range l.args() {
		if s.operands == nil {
			previous = s.addArg(d, a, previous, l.diags)
			continue
		}
		if a.assigned || i > 0 {
			l.diags.Add(a.key.Pos, prefix+s.word+" takes one list, separated by commas", "write it like "+s.usage())
			d.Garbled = true
		}
		kept := s.operands.filter(a.values, s.word+" ", s.usage(), l.diags)
		d.Operands = append(d.Operands, kept...)
		d.Garbled = d.Garbled || len(kept) < len(a.values)
	}
	d.Garbled = d.Garbled || l.garbled
	return d
}

// addArg checks one arg and returns the key that it stands for, if any.
func (s *syntax) addArg(d *Directive, a *arg, previous *key, diags *diag.List) *key {
	k := s.key(a.key.Text)
	if k == nil {
		if k = s.unknownKey(d, a, previous, diags); k == nil {
			d.Garbled = true
			return previous
		}
	}
	if earlier := d.args[k.name]; earlier != nil {
		fix := "keep one of them"
		if k.form.most == 0 && !k.form.bare {
			fix = "list the values in one: " + k.name + "=A,B"
			earlier.values = append(earlier.values, k.form.filter(a.values, "", "", new(diag.List))...)
		}
		diags.Add(a.key.Pos, k.name+" is given twice", fix)
		return k
	}
	d.args[k.name] = a
	values := a.values
	a.values = nil
	switch {
	case !a.assigned && len(values) > 1:
		diags.Add(values[1].Pos, "a comma follows "+k.name+", which is not a list", "separate keys with spaces")
		d.Garbled = true
	case !a.assigned && k.form.bare:
	case !a.assigned || len(values) == 0:
		diags.Add(a.key.Pos, k.name+" has no value", "write it like "+k.example)
	case k.form.accepts == nil:
		diags.Add(a.key.Pos, k.name+" takes no value", "write just "+k.name)
	case k.form.most > 0 && len(values) > k.form.most:
		diags.Add(values[k.form.most].Pos, "too many values for "+k.name+"=", "write it like "+k.example)
	default:
		a.values = k.form.filter(values, k.name+"=", k.example, diags)
		d.Garbled = d.Garbled || k.form.most == 0 && len(a.values) < len(values)
	}
	return k
}

// unknownKey reports a key that the word does not take, and returns the one that was meant, if any.
func (s *syntax) unknownKey(d *Directive, a *arg, previous *key, diags *diag.List) *key {
	noun := "key"
	if s.word == Merge {
		noun = "rule"
	}
	name := a.key.Text
	message := fmt.Sprintf("%s%s has no %s %s", prefix, s.word, noun, name)
	meant := s.key(suggest(name, s.keyNames()))
	before, after, colon := strings.Cut(name, ":")
	switch {
	case name == "gate":
		diags.Add(a.key.Pos, message, "move it to each node, step or child whose attempts should wait at the gate")
	case len(s.keys) == 0:
		diags.Add(a.key.Pos, prefix+s.word+" takes nothing after it", "remove "+name+", or start a remark with //")
	case colon && s.key(before) != nil:
		diags.Add(a.key.Pos, message, "write "+before+"="+after)
	case meant != nil && (a.assigned || meant.form.bare):
		diags.Add(a.key.Pos, message, "did you mean "+meant.name+"?")
		return meant
	case !a.assigned && previous != nil && !d.args[previous.name].assigned && !previous.form.bare:
		// The missing = has been reported.
	case !a.assigned && previous != nil && previous.form.most == 0 && !previous.form.bare:
		diags.Add(a.key.Pos, message, "separate the values of "+previous.name+"= with commas, or start a remark with //")
	case name == Was && (s.word == Node || s.word == Step):
		diags.Add(a.key.Pos, message, "put "+syntaxOf(Was).usage()+" on a line of its own")
	case name == "oncancel" && s.word == Node:
		diags.Add(a.key.Pos, message, "move it to the "+prefix+Graph+" line: cancelling undoes the graph as a whole")
	case s.word == Step && syntaxOf(Node).key(name) != nil:
		diags.Add(a.key.Pos, message, "remove it, or move it to the node that calls the step; a step takes "+diag.Either(s.keyNames()))
	default:
		diags.Add(a.key.Pos, message, "use "+diag.Either(s.keyNames()))
	}
	return nil
}

// filter returns the values that have the form, and reports the others.
func (f *form) filter(values []Value, lead, example string, diags *diag.List) []Value {
	var kept []Value
	for _, v := range values {
		if f.accepts(v.Text) {
			kept = append(kept, v)
			continue
		}
		fix := "write it like " + example
		if meant := diag.Closest(v.Text, f.choices); meant != "" {
			fix = "did you mean " + lead + meant + "?"
		}
		diags.Add(v.Pos, fmt.Sprintf("in %s%s, %q is not %s", lead, v.Text, v.Text, f.wants), fix)
	}
	return kept
}

// checkComplete reports what a directive lacks.
func (s *syntax) checkComplete(d *Directive, diags *diag.List) {
	if d.Garbled {
		return
	}
	for _, k := range s.keys {
		if k.required && !d.Has(k.name) {
			diags.Add(d.Pos, prefix+s.word+" lacks "+k.name+"=", "write it like "+s.usage())
		}
	}
	if s.operands != nil && len(d.Operands) == 0 {
		diags.Add(d.Pos, prefix+s.word+" names nothing", "write it like "+s.usage())
	}
	if s.word == Merge && len(d.args) != 1 {
		diags.Add(d.Pos, prefix+"merge takes exactly one rule", "use append, sum, min, max, keys, last or func=F")
	}
}

// Rule returns the rule of a merge directive, or "" if it has not exactly one.
func (d *Directive) Rule() string {
	if len(d.args) == 1 {
		for name := range d.args {
			return name
		}
	}
	return ""
}
