package directive

import (
	"go/token"
	"strconv"
	"strings"
	"testing"

	"github.com/takeln/takeln/gen/internal/diag"
)

// FuzzParse checks that no comment makes the parser panic, point outside the
// comment, keep a malformed value or pass over a directive in silence, and
// that a clean directive means the same with other spacing.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"//takeln:graph state=Pair[int, string] start=A, B name=\"a b\" version=2",
		"//takeln:node next=A,END retry=all attempts=3 backoff=1s,2m timeout=30s budget=0.5 gate=Model // why",
		"//takeln:node each=Plan.Tasks id=ID needs=After into=Results limit=4 join=false pause=before",
		"//takeln:node next= retry=all, =",
		"//takeln:route from=A to=B,C\r",
		"//takeln:merge func=pkg.F",
		"//takeln:oneof A,*B, map[string]any",
		"//takeln:was `old",
		"//takeln:migrate from=1 //takeln:input",
		"// Takeln: node",
		"/*taklen:dropped X*/",
		"// takeln graphs are durable",
	} {
		f.Add(seed)
	}
	start := token.Position{Filename: "f.go", Line: 1, Column: 1}
	f.Fuzz(func(t *testing.T, comment string) {
		var diags diag.List
		d := Parse(comment, start, &diags)
		clean := len(diags) == 0
		if d == nil && clean && strings.HasPrefix(comment, prefix) {
			t.Fatal("the directive was ignored")
		}
		CheckBuried(comment, start, &diags)
		for _, found := range diags {
			if found.Pos.Offset < 0 || found.Pos.Offset > len(comment) || found.Message == "" || found.Fix == "" {
				t.Fatalf("bad diagnostic %+v", found)
			}
		}
		if d == nil {
			return
		}
		if clean && (d.Garbled || !strings.HasPrefix(comment, prefix+d.Word)) {
			t.Fatalf("a slip was not reported: %+v", d)
		}
		for name, a := range d.args {
			for _, v := range a.values {
				if !syntaxOf(d.Word).key(name).form.accepts(v.Text) {
					t.Fatalf("kept %s=%q", name, v.Text)
				}
			}
		}
		if clean {
			again := Parse(respace(d), start, &diags)
			if again == nil || respace(again) != respace(d) {
				t.Fatalf("%q does not read back", respace(d))
			}
		}
		d.CheckContinuation(comment, start, &diags)
	})
}

// respace writes d out again with loose spacing and every value quoted.
func respace(d *Directive) string {
	list := func(values []Value) string {
		var quoted []string
		for _, v := range values {
			quoted = append(quoted, strconv.Quote(v.Text))
		}
		return strings.Join(quoted, " ,\t")
	}
	text := prefix + d.Word + "  " + list(d.Operands)
	for _, name := range syntaxOf(d.Word).keyNames() {
		if d.Has(name) {
			text += " " + name
		}
		if values := d.List(name); len(values) > 0 {
			text += " = " + list(values)
		}
	}
	return text + " \r"
}
