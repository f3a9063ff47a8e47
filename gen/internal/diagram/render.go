package diagram

import (
	"fmt"
	"io"
	"strings"
	"text/template"
	"unicode"

	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/templates"
)

// A Format is a diagram language.
type Format struct {
	name      string
	lineBreak string
	escape    func(string) string
}

var formats = []Format{
	{"mermaid", "<br/>", escapeMermaid},
	{"dot", `\n`, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace},
}

// FormatNamed returns the format with the given name.
func FormatNamed(name string) (Format, error) {
	for _, f := range formats {
		if strings.EqualFold(f.name, name) {
			return f, nil
		}
	}
	return Format{}, fmt.Errorf("there is no diagram format %q; use mermaid or dot", name)
}

// Write draws the graphs as one diagram.
func (f Format) Write(w io.Writer, graphs []*model.Graph) error {
	t, err := template.New(f.name+".tmpl").Funcs(template.FuncMap{
		"text": f.escape,
		"lines": func(lines []string) string {
			escaped := make([]string, len(lines))
			for i, line := range lines {
				escaped[i] = f.escape(line)
			}
			return strings.Join(escaped, f.lineBreak)
		},
	}).ParseFS(templates.Files, "diagram/"+f.name+".tmpl")
	if err != nil {
		return err
	}
	var pictures []picture
	used := ids{}
	for _, g := range graphs {
		pictures = append(pictures, paint(g, used))
	}
	return t.Execute(w, pictures)
}

// escapeMermaid writes as entities all that Mermaid could read as markup, Markdown, an icon or a directive.
func escapeMermaid(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' ' || r == '.' {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	// Even inside quotes, "direction TB" is a statement.
	return strings.ReplaceAll(out.String(), "direction ", "direction#32;")
}
