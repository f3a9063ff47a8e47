package emitstate

import (
	"bytes"
	"encoding/json"
	"go/constant"
	"go/types"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/gen/internal/shape"
	"github.com/takeln/takeln/runtime/codec"
)

// An object is a JSON object that keeps its order, so that a form shows fields as they were declared.
type object []keyword

type keyword struct {
	name  string
	value any
}

// MarshalJSON implements [json.Marshaler].
func (o object) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o))
	for i, k := range o {
		members[i] = jsonText(k.name) + ":" + jsonText(k.value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func (o object) get(name string) any {
	if i := slices.IndexFunc(o, func(k keyword) bool { return k.name == name }); i >= 0 {
		return o[i].value
	}
	return nil
}

// with returns a copy of o with the keyword set.
func (o object) with(name string, value any) object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(k keyword) bool { return k.name == name }); i >= 0 {
		o[i].value = value
		return o
	}
	return append(o, keyword{name, value})
}

func (o object) described(doc string) object {
	if doc = strings.TrimSpace(doc); doc == "" {
		return o
	}
	return o.with("description", doc)
}

// jsonText encodes a value that cannot fail to encode.
func jsonText(v any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return strings.TrimSuffix(out.String(), "\n")
}

// schemaOf returns the JSON Schema of an input or an event.
func schemaOf(t *shape.Type) string {
	s := schema{recursive: t.Recursive(), refs: map[*shape.Type]string{t: "#"}}
	top := object{{"$schema", "https://json-schema.org/draft/2020-12/schema"}}
	if named, ok := types.Unalias(t.Go).(*types.Named); ok {
		top = top.with("title", named.Obj().Name())
	}
	top = append(top, s.spell(t)...)
	if len(s.defs) > 0 {
		top = top.with("$defs", s.defs)
	}
	return jsonText(top)
}

type schema struct {
	recursive map[*shape.Type]bool
	refs      map[*shape.Type]string
	defs      object
}

// of describes t in place, unless it contains itself.
func (s *schema) of(t *shape.Type) object {
	if !s.recursive[t] {
		return s.spell(t)
	}
	if s.refs[t] == "" {
		name := "type" + strconv.Itoa(len(s.refs))
		s.refs[t] = "#/$defs/" + name
		definition := s.spell(t)
		s.defs = s.defs.with(name, definition)
	}
	return object{{"$ref", s.refs[t]}}
}

func typed(names ...string) object {
	if len(names) == 1 {
		return object{{"type", names[0]}}
	}
	return object{{"type", names}}
}

func (s *schema) spell(t *shape.Type) object {
	o := s.structure(t)
	if values := enum(t); len(values) > 0 {
		o = o.with("enum", values)
	}
	if t.SecretAsWhole() {
		o = o.with("writeOnly", true)
	}
	return o.described(t.Doc)
}

func (s *schema) structure(t *shape.Type) object {
	switch t.Kind {
	case shape.Bool:
		return typed("boolean")
	case shape.Int:
		return typed("integer").with("minimum", int64(math.MinInt64)>>(64-t.Bits)).with("maximum", int64(math.MaxInt64)>>(64-t.Bits))
	case shape.Uint:
		return typed("integer").with("minimum", 0).with("maximum", uint64(math.MaxUint64)>>(64-t.Bits))
	case shape.Float:
		return typed("number")
	case shape.Number:
		return typed("number", "string")
	case shape.Complex:
		return typed("array").with("items", typed("number")).with("minItems", 2).with("maxItems", 2)
	case shape.String, shape.TextMarshaler:
		return typed("string")
	case shape.Quoted:
		var quoted []any
		for _, value := range enum(t.Elem) {
			quoted = append(quoted, jsonText(value))
		}
		if len(quoted) > 0 {
			return typed("string").with("enum", quoted)
		}
		return typed("string")
	case shape.Bytes:
		return typed("string", "null").with("contentEncoding", "base64")
	case shape.Time:
		// The object is the form for a time in a named zone.
		return typed("string", "object").with("format", "date-time").with("required", []string{codec.Reserved + "time"})
	case shape.Slice:
		return typed("array", "null").with("items", s.of(t.Elem))
	case shape.Array:
		return typed("array").with("items", s.of(t.Elem)).with("minItems", t.Len).with("maxItems", t.Len)
	case shape.Map:
		o := typed("object", "null").with("additionalProperties", s.of(t.Elem))
		if values := enum(t.Key); len(values) > 0 && t.Key.Kind == shape.String {
			return o.with("propertyNames", object{{"enum", values}})
		}
		return o
	case shape.Pointer:
		return s.pointer(t)
	case shape.Struct:
		return s.members(t)
	case shape.Union:
		var properties object
		for _, v := range t.Variants {
			properties = properties.with(v.Name, s.of(v.Type))
		}
		return typed("object", "null").with("properties", properties).with("additionalProperties", false).
			with("minProperties", 1).with("maxProperties", 1)
	}
	return object{}
}

func (s *schema) pointer(t *shape.Type) object {
	target := s.of(t.Elem)
	if len(target) == 0 {
		return target
	}
	if t.Elem.Nullable() {
		form := typed("object").with("required", []string{codec.Reserved + "ptr"})
		return object{{"anyOf", []object{target, form}}}
	}
	switch names := target.get("type").(type) {
	case string:
		target = target.with("type", []string{names, "null"})
	case []string:
		target = target.with("type", append(slices.Clip(names), "null"))
	default:
		return object{{"anyOf", []object{target, typed("null")}}}
	}
	if values, ok := target.get("enum").([]any); ok {
		return target.with("enum", append(slices.Clip(values), nil))
	}
	return target
}

func (s *schema) members(t *shape.Type) object {
	properties, required := object{}, []string(nil)
	for _, m := range t.Members {
		f := m.Field()
		if m.Marker {
			properties = append(properties, keyword{m.Name, object{{"const", true}}})
			continue
		}
		property := s.of(f.Type).described(f.Doc)
		if m.Secret() {
			property = property.with("writeOnly", true)
		}
		properties = append(properties, keyword{m.Name, property})
		if !f.Optional && f.Type.Kind != shape.Pointer && len(m.Embedding()) == 0 {
			required = append(required, m.Name)
		}
	}
	o := typed("object").with("properties", properties)
	if len(required) > 0 {
		o = o.with("required", required)
	}
	return o.with("additionalProperties", false)
}

// enum returns the JSON values of a type's constants.
func enum(t *shape.Type) (values []any) {
	for _, c := range t.Enum {
		switch t.Kind {
		case shape.String:
			// Versions of encoding/json differ in how they write the replacement for a byte that is not UTF-8.
			values = append(values, string([]rune(constant.StringVal(c))))
		case shape.Int, shape.Uint:
			values = append(values, json.Number(constant.ToInt(c).ExactString()))
		}
	}
	return values
}
