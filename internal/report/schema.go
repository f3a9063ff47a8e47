package report

import (
	"cmp"
	"encoding/json"
	"slices"
)

// FieldKind says how a person gives a value.
type FieldKind string

// The kinds of field.
const (
	// Group is an object, with Fields.
	Group   FieldKind = "group"
	Text    FieldKind = "text"
	Number  FieldKind = "number"
	Integer FieldKind = "integer"
	Boolean FieldKind = "boolean"
	// Choice is one of Choices, and Choices a list of them.
	Choice  FieldKind = "choice"
	Choices FieldKind = "choices"
	// Lines is a list of strings.
	Lines FieldKind = "lines"
	// JSON is anything else.
	JSON FieldKind = "json"
)

// A Field is a part of an answer, as its JSON Schema describes it.
type Field struct {
	Kind FieldKind
	// Name is the member's, and Path its JSON Pointer.
	Name, Path  string
	Title, Help string
	// Format is a string's, such as date-time.
	Format             string
	Required, Nullable bool
	Secret             bool
	Default            json.RawMessage
	Choices            []json.RawMessage
	Fields             []*Field
	// Schema is the field's own part of the schema.
	Schema json.RawMessage
}

// keywords are those that shape a form. The validator sees all the others.
type keywords struct {
	Type               typeNames
	Title, Description string
	Format             string
	WriteOnly          bool
	Default, Const     json.RawMessage
	Enum               []json.RawMessage
	Properties, Items  json.RawMessage
	Required           []string
	// With any of these, the keywords above are only part of the story.
	Ref                              json.RawMessage `json:"$ref"`
	AnyOf, OneOf, AllOf, PrefixItems json.RawMessage
}

type typeNames []string

func (t *typeNames) UnmarshalJSON(data []byte) error {
	if IsArray(data) {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = typeNames{""}
	return json.Unmarshal(data, &(*t)[0])
}

// ParseSchema describes the answer that a schema asks for. Whatever has no
// plainer form, an absent schema included, is a field of kind [JSON].
func ParseSchema(schema json.RawMessage) *Field {
	f := parseField(schema, "", false)
	f.Required = true
	return f
}

func parseField(schema json.RawMessage, path string, secret bool) *Field {
	f := &Field{Kind: JSON, Path: path, Schema: schema, Secret: secret}
	var k keywords
	if json.Unmarshal(schema, &k) != nil {
		return f
	}
	f.Title, f.Help, f.Format, f.Default = k.Title, k.Description, k.Format, k.Default
	f.Secret = secret || k.WriteOnly || k.Format == "password"
	f.Nullable = slices.Contains(k.Type, "null")
	if k.Const != nil {
		k.Enum, f.Default = []json.RawMessage{k.Const}, k.Const
	}
	f.Choices = slices.DeleteFunc(k.Enum, func(v json.RawMessage) bool { return string(v) == "null" })
	types := slices.DeleteFunc(k.Type, func(name string) bool { return name == "null" })
	if len(types) == 0 && k.Properties != nil {
		types = typeNames{"object"}
	}
	switch {
	case len(f.Choices) > 0:
		f.Kind = Choice
	case len(k.Ref)+len(k.AnyOf)+len(k.OneOf)+len(k.AllOf)+len(k.PrefixItems) > 0:
	case len(types) == 1 && types[0] == "object":
		f.parseMembers(&k)
	case len(types) == 1 && types[0] == "array":
		if item := parseField(k.Items, path, f.Secret); item.Kind == Choice {
			f.Kind, f.Choices = Choices, item.Choices
		} else if item.Kind == Text {
			f.Kind, f.Secret = Lines, f.Secret || item.Secret
		}
	case len(types) == 1, len(types) > 0 && k.Format == "date-time": // a time may be an object too
		f.Kind = cmp.Or(scalarKinds[types[0]], JSON)
	}
	return f
}

var scalarKinds = map[string]FieldKind{"string": Text, "number": Number, "integer": Integer, "boolean": Boolean}

func (f *Field) parseMembers(k *keywords) {
	members, err := Members(k.Properties)
	unlisted := func(name string) bool {
		return !slices.ContainsFunc(members, func(m Member) bool { return m.Name == name })
	}
	if err != nil || len(members) == 0 || slices.ContainsFunc(k.Required, unlisted) {
		return
	}
	f.Kind = Group
	for _, m := range members {
		member := parseField(m.Value, pointerTo(f.Path, m.Name), f.Secret)
		member.Name, member.Required = m.Name, slices.Contains(k.Required, m.Name)
		f.Fields = append(f.Fields, member)
	}
}
