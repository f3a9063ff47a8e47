package inspector

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/report"
)

// A control is a field of a form, with what was entered in it.
type control struct {
	*report.Field
	// ID is unique in the page, and Input within the form.
	ID, Input string
	Label     string
	Options   []option
	Controls  []*control

	Entered  string
	Problems []string
	// illegible says that what was entered could not be made into JSON.
	illegible bool
}

type option struct {
	Label  string
	Value  string
	Chosen bool
}

// fewOptions is as many as are shown side by side, rather than in a menu.
const fewOptions = 5

// newForm builds the controls of a schema. They are named by position, since a
// member's name may be any text.
func newForm(question string, root *report.Field) *control {
	c := newControl(question, "f", root)
	c.Label = "Answer"
	return c
}

func newControl(question, input string, f *report.Field) *control {
	c := &control{Field: f, ID: question + "-" + input, Input: input, Label: cmp.Or(f.Title, f.Name)}
	if f.Kind == report.Boolean {
		c.Options = []option{{Label: "Yes", Value: "true"}, {Label: "No", Value: "false"}}
	}
	for _, choice := range f.Choices {
		c.Options = append(c.Options, option{Label: cmp.Or(plain(choice), `""`), Value: compact(choice)})
	}
	for i, member := range f.Fields {
		c.Controls = append(c.Controls, newControl(question, input+"."+strconv.Itoa(i), member))
	}
	c.preset()
	return c
}

// preset enters the schema's default.
func (c *control) preset() {
	if c.Default == nil || string(c.Default) == "null" {
		return
	}
	items, _ := report.Members(c.Default) // the schema has been parsed whole
	var texts []string
	switch c.Kind {
	case report.Boolean, report.Choice, report.JSON:
		texts = []string{compact(c.Default)}
	case report.Choices:
		for _, item := range items {
			texts = append(texts, compact(item.Value))
		}
	case report.Lines:
		for _, item := range items {
			texts = append(texts, plain(item.Value))
		}
	default:
		texts = []string{plain(c.Default)}
	}
	c.enter(texts)
}

// enter fills the control in. A secret is not kept, so that no page holds it.
func (c *control) enter(texts []string) {
	if c.Secret {
		return
	}
	c.Entered = strings.Join(texts, "\n")
	for i := range c.Options {
		c.Options[i].Chosen = slices.Contains(texts, c.Options[i].Value)
	}
}

func plain(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func compact(raw json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Compact(&out, raw) // the schema has been parsed whole
	return out.String()
}

// Menu reports whether the options are too many to show at once.
func (c *control) Menu() bool { return c.Kind == report.Choice && len(c.Options) > fewOptions }

// Hint says how to write what has no control of its own.
func (c *control) Hint() string {
	switch {
	case c.Kind == report.Lines:
		return "One on each line"
	case c.Kind == report.JSON:
		return "JSON"
	case c.Format == "date-time":
		return "Such as 2030-01-31T09:00:00Z"
	case c.Format == "date":
		return "Such as 2030-01-31"
	}
	return ""
}

// SchemaText is shown beside a control that takes JSON.
func (c *control) SchemaText() string {
	var out bytes.Buffer
	if string(c.Schema) == "{}" || json.Indent(&out, c.Schema, "", "  ") != nil {
		return ""
	}
	return report.Clip(out.String(), longestText)
}

// read returns the answer that a form holds, and whether every field could be read.
func (c *control) read(form url.Values) (answer json.RawMessage, legible bool) {
	if answer, _ = c.value(form); answer == nil && !c.illegible {
		c.reject("it is required")
	}
	return answer, !slices.ContainsFunc(c.all(nil), func(c *control) bool { return c.illegible })
}

func (c *control) all(controls []*control) []*control {
	controls = append(controls, c)
	for _, member := range c.Controls {
		controls = member.all(controls)
	}
	return controls
}

func (c *control) reject(problem string) {
	c.Problems, c.illegible = append(c.Problems, problem), true
}

// value returns the control's JSON, or nil to leave it out, and whether anything was entered.
func (c *control) value(form url.Values) (value json.RawMessage, entered bool) {
	if c.Kind == report.Group {
		var members []report.Member
		for _, member := range c.Controls {
			value, filled := member.value(form)
			if entered = entered || filled; value != nil {
				members = append(members, report.Member{Name: member.Name, Value: value})
			}
		}
		if !entered && !c.Required {
			return nil, false
		}
		return report.Object(members), entered
	}
	// Browsers send every line break as CRLF.
	text := strings.ReplaceAll(strings.Join(form[c.Input], "\n"), "\r\n", "\n")
	c.enter(strings.Split(text, "\n"))
	if c.Kind != report.Text || c.Format != "" && !c.Secret {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		return c.blank(), false
	}
	value, err := c.parse(text)
	if invalid, ok := errors.AsType[*input.Error](err); ok {
		for _, p := range invalid.Problems {
			c.reject(locate(p.Path, p.Message))
		}
	} else if err != nil {
		c.reject(err.Error())
	}
	return value, true
}

// blank is the value of a control that was left empty. Nothing is made up for
// a number or a choice: an approval must never be given by default.
func (c *control) blank() json.RawMessage {
	switch {
	case !c.Required:
		return nil
	case c.Kind == report.Text && c.Format == "":
		return json.RawMessage(`""`)
	case c.Kind == report.Lines, c.Kind == report.Choices:
		return json.RawMessage(`[]`)
	case c.Nullable:
		return json.RawMessage(`null`)
	}
	return nil
}

// number takes a number apart as people write it, with a plus or leading zeros or none.
var number = regexp.MustCompile(`^(?:\+|(-))?0*([0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

func (c *control) parse(text string) (json.RawMessage, error) {
	switch c.Kind {
	case report.Text:
		return report.Quote(text), nil
	case report.Lines:
		var items []report.Member
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" {
				items = append(items, report.Member{Value: report.Quote(line)})
			}
		}
		return report.Array(items), nil
	case report.Choices:
		text = "[" + strings.ReplaceAll(text, "\n", ",") + "]"
	case report.Number, report.Integer:
		parts := number.FindStringSubmatch(text)
		if parts == nil || !strings.ContainsAny(strings.TrimSuffix(text, parts[4]), "0123456789") {
			return nil, errors.New("it must be a number in plain digits, such as 1200, with a point before any decimals")
		}
		text = parts[1] + cmp.Or(parts[2], "0") + parts[3] + parts[4]
	}
	in, err := input.Parse([]byte(text))
	return in.Text, err
}

// blame puts each problem beside the innermost control that it is about, and returns those of no control.
func (c *control) blame(problems []input.Problem) (general []string) {
	const perControl = 10
	for _, p := range problems {
		at := c.holder(p.Path)
		switch problem := locate(p.Path[len(at.Path):], p.Message); {
		case at.illegible: // it was left out, and has its own problem
		case at == c && c.Kind == report.Group && len(general) < perControl:
			general = append(general, problem)
		case (at != c || c.Kind != report.Group) && len(at.Problems) < perControl:
			at.Problems = append(at.Problems, problem)
		}
	}
	return general
}

func (c *control) holder(path string) *control {
	for _, member := range c.Controls {
		if strings.HasPrefix(path+"/", member.Path+"/") {
			return member.holder(path)
		}
	}
	return c
}

func locate(path, message string) string {
	if path == "" {
		return message
	}
	return "at " + report.Clip(path, textPerValue) + ": " + message
}
