package sdktest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	anthropicparam "github.com/anthropics/anthropic-sdk-go/packages/param"
	"github.com/cloudwego/eino/schema"
	openaiparam "github.com/openai/openai-go/v3/packages/param"
)

// A maker fills in SDK values at random, by the SDKs' public means alone. One seed gives equal values that share nothing.
type maker struct {
	*rand.Rand
	// basic keeps an any to the types that it may hold in a plain struct.
	basic bool
}

func newMaker(seed uint64) maker { return maker{Rand: rand.New(rand.NewPCG(seed, 0))} }

// within returns the maker for one of a Chat's fields.
func (m maker) within(field int) maker {
	m.basic = reflect.TypeFor[Chat]().Field(field).Name == "Gemini"
	return m
}

func pick[T any](m maker, from ...T) T { return from[m.IntN(len(from))] }

func (m maker) text() string {
	return pick(m, "a", "<b> & \"c\"\n", "žluť 🐎", "cut \xe2\x82", "\u2028", "$go:fields", "null") + fmt.Sprint(m.IntN(1000))
}

type (
	port      string
	arguments struct {
		Port port  `json:"port"`
		Days int64 `json:"days"`
	}
)

// anything returns what programs put in an any.
func (m maker) anything(depth int) any {
	switch kind := m.IntN(12); {
	case kind == 0 && depth > 0:
		return []any{m.anything(depth - 1), nil}
	case kind <= 2 && depth > 0:
		return map[string]any{m.text(): m.anything(depth - 1), "$go:int": 1.5}
	}
	if m.basic || m.IntN(2) == 0 {
		return pick[any](m, m.text(), m.Float64(), m.IntN(9), int64(1<<60+m.IntN(9)), true)
	}
	return pick[any](m, json.Number("1e2"), []string{m.text()}, arguments{"<Brest>", 1<<60 + 1}, port("Brest"), json.RawMessage(`{"z":9007199254740993,"a":1}`))
}

type request interface {
	Overrides() (any, bool)
	SetExtraFields(map[string]any)
}

func isAnthropic(t reflect.Type) bool { return strings.Contains(t.PkgPath(), "anthropic") }

func isOption(t reflect.Type) bool { return strings.HasPrefix(t.Name(), "Opt[") }

func isUnion(t reflect.Type) bool {
	_, found := t.FieldByName("paramUnion")
	return found
}

// saved returns the indexes of the fields that a request or encoding/json has.
// Eino's ToolInfo hides some of its own, so it is only as exact as its marshalers.
func saved(t reflect.Type) (indexes []int) {
	for i := range t.NumField() {
		if f := t.Field(i); f.IsExported() && f.Tag.Get("json") != "-" && t != reflect.TypeFor[schema.ToolInfo]() {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// fill makes v anew.
func (m maker) fill(v reflect.Value, depth int) {
	v.SetZero()
	switch t := v.Type(); t.Kind() {
	case reflect.String:
		if constant := v.MethodByName("Default"); constant.IsValid() && m.IntN(8) > 0 {
			v.Set(pick(m, reflect.Zero(t), constant.Call(nil)[0]))
		} else {
			v.SetString(m.text())
		}
	case reflect.Bool:
		v.SetBool(m.IntN(2) == 0)
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(pick(m, 0, int64(m.Int32()), int64(1500*time.Millisecond)))
	case reflect.Uint8:
		v.SetUint(uint64(m.IntN(256)))
	case reflect.Float32, reflect.Float64:
		v.SetFloat(pick(m, 0, 0.25, m.Float64()))
	case reflect.Interface:
		v.Set(reflect.ValueOf(m.anything(2)))
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		m.fill(v.Elem(), depth)
	case reflect.Slice:
		n := m.IntN(3)
		v.Set(reflect.MakeSlice(t, n, n))
		for i := range n {
			m.fill(v.Index(i), depth)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range m.IntN(3) {
			m.setKey(v, depth)
		}
	case reflect.Struct:
		m.fillStruct(v, depth)
	}
}

func (m maker) setKey(v reflect.Value, depth int) {
	value := reflect.New(v.Type().Elem()).Elem()
	m.fill(value, depth)
	v.SetMapIndex(reflect.ValueOf(pick(m, "k", "a/b", "$go:int")), value)
}

func (m maker) fillStruct(v reflect.Value, depth int) {
	t, fields := v.Type(), saved(v.Type())
	switch {
	case isOption(t) && m.IntN(4) == 0:
		_ = v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON([]byte("null"))
	case isOption(t):
		m.fill(v.Field(0), depth)
		if data, _ := json.Marshal(v.Field(0).Interface()); m.IntN(4) > 0 { // as NewOpt would have it
			_ = v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(data)
		}
	case depth == 0:
	case isUnion(t):
		m.fill(v.Field(pick(m, fields...)), depth-1)
	default:
		for _, i := range fields {
			if m.IntN(len(fields)) < 3 {
				m.fill(v.Field(i), depth-1)
			}
		}
	}
	if r, ok := reflect.TypeAssert[request](v.Addr()); ok && m.IntN(12) == 0 {
		m.hide(r, t)
	}
}

// hide gives a request struct extra fields, or JSON to send in its place.
func (m maker) hide(r request, t reflect.Type) {
	omit, setJSON := any(openaiparam.Omit), reflect.ValueOf(openaiparam.SetJSON)
	if isAnthropic(t) {
		omit, setJSON = anthropicparam.Omit, reflect.ValueOf(anthropicparam.SetJSON)
	}
	switch kind := m.IntN(6); {
	case kind < 2 || isUnion(t):
		raw := pick(m, `null`, `{"type":"from the future","n":9007199254740993}`, `{"id":"msg_1","type":"message","status":"completed"}`)
		setJSON.Call([]reflect.Value{reflect.ValueOf([]byte(raw)), reflect.ValueOf(r)})
	case kind == 2:
		r.SetExtraFields(pick(m, nil, map[string]any{"type": omit}))
	default:
		r.SetExtraFields(map[string]any{"reasoning_content": m.anything(1)}) // Anthropic sends several in any order
	}
}

// A place is a way from a state to a value in it: indexes of fields and items.
type place []int

// somewhere returns a place within v, at any depth.
func (m maker) somewhere(v reflect.Value) place {
	var within []int
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			within = append(within, i)
		}
	case v.Kind() == reflect.Struct && !isOption(v.Type()):
		within = saved(v.Type())
		if set := slices.DeleteFunc(slices.Clone(within), func(i int) bool { return v.Field(i).IsZero() }); isUnion(v.Type()) || len(set) > 0 && m.IntN(4) > 0 {
			within = set
		}
	}
	if len(within) == 0 || m.IntN(10) == 0 {
		return nil
	}
	i := pick(m, within...)
	return append(place{i}, m.somewhere(place{i}.in(v))...)
}

func (p place) in(v reflect.Value) reflect.Value {
	for _, i := range p {
		if v = reflect.Indirect(v); v.Kind() == reflect.Slice {
			v = v.Index(i)
		} else {
			v = v.Field(i)
		}
	}
	return v
}

// edit changes v, and where it can, only the memory that v refers to.
func (m maker) edit(v reflect.Value) {
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		v = v.Elem()
	}
	r, isRequest := reflect.TypeAssert[request](v.Addr())
	switch raw, _ := reflect.TypeAssert[json.RawMessage](v); {
	case isRequest && m.editHidden(r):
	case isRequest && !isUnion(v.Type()) && m.IntN(2) == 0:
		m.hide(r, v.Type())
	case bytes.Contains(raw, []byte(`"z"`)): // any other may have been a struct, in the control
		editDigit(raw)
	case v.Kind() == reflect.Map && !v.IsNil():
		m.setKey(v, 3)
	case v.Kind() == reflect.Slice && v.Len() > 1 && m.IntN(2) == 0:
		v.Set(v.Slice(1, v.Len()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		m.fill(v.Index(v.Len()-1), 8)
	default:
		m.fill(v, 8)
	}
}

func (m maker) editHidden(r request) bool {
	override, _ := r.Overrides()
	if raw, ok := override.(json.RawMessage); ok {
		return editDigit(raw)
	}
	if r, ok := r.(interface{ ExtraFields() map[string]any }); ok && r.ExtraFields()["reasoning_content"] != nil {
		r.ExtraFields()["reasoning_content"] = m.anything(1)
		return true
	}
	return false
}

func editDigit(raw json.RawMessage) bool {
	i := slices.IndexFunc(raw, func(c byte) bool { return '1' <= c && c <= '9' })
	if i >= 0 {
		raw[i] = '1' + (raw[i]-'0')%9
	}
	return i >= 0
}
