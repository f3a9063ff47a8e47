package states

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"time"
	_ "time/tzdata"
	"unsafe"
)

// A maker makes and edits random values by reflection.
type maker struct {
	*rand.Rand
	// tame keeps to values that a person could give as an answer.
	tame bool
}

func one[T any](m maker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m maker) text() string {
	pieces := []string{"", "a", "b", "-", "0", "~1", "/", "\x00", "\"", "\\", "\n", "é", "世界", "😀", "<&>", "\u2028", "null", "plain text of some length "}
	if !m.tame {
		pieces = append(pieces, "\xff", "\xed\xa0\x80", "$go:ptr", "$go:bytes", "$go:int", "$go:key:")
	}
	var s strings.Builder
	for range one(m, 0, 1, 1, 1, 2, 6) {
		s.WriteString(one(m, pieces...))
	}
	return s.String()
}

func (m maker) float() float64 {
	if !m.tame && m.IntN(4) == 0 {
		return one(m, math.NaN(), math.Inf(1), math.Inf(-1), math.Float64frombits(m.Uint64()))
	}
	return one(m, 0, math.Copysign(0, -1), 1, 0.1, 1e21, 1e-7, 1790000604765.4075, m.NormFloat64(), float64(m.IntN(1e6))/100)
}

func (m maker) time() time.Time {
	paris, _ := time.LoadLocation("Europe/Paris")
	at := one(m, time.Time{}, time.Unix(m.Int64N(4e9), m.Int64N(1e9)), time.Unix(1e9, 0), time.Unix(-1e12, 5), time.Unix(1e13, 0))
	return at.In(one(m, time.UTC, time.Local, paris, time.FixedZone("", 5400), time.FixedZone("", 0), time.FixedZone("CET", 3600), time.FixedZone("odd", -61)))
}

var dynamic = map[reflect.Type][]any{
	reflect.TypeFor[Figure](): {Dot{}, &Group{}, Label{}},
	reflect.TypeFor[any](): {"", "", false, 0.0, 0.0, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		uintptr(0), float32(0), complex64(0), 0i, []any{}, []any{}, []any{}, map[string]any{}, map[string]any{}, map[string]any{}},
}

// whole returns a value for a type whose insides are its own business.
func (m maker) whole(t reflect.Type) any {
	switch reflect.Zero(t).Interface().(type) {
	case time.Time:
		return m.time()
	case Stamp:
		return Stamp(m.time())
	case netip.Addr:
		return one(m, netip.Addr{}, netip.IPv6Loopback(), netip.AddrFrom4([4]byte{10, 0, 0, byte(m.Uint32())}))
	case big.Int:
		return *new(big.Int).Lsh(big.NewInt(m.Int64N(9)+1), m.UintN(99))
	case Set:
		var s Set
		for range m.IntN(3) {
			s.add(m.IntN(5))
		}
		return s
	case json.RawMessage:
		return one(m, nil, json.RawMessage(m.text()), json.RawMessage(one(m, `{"b": 1, "a":[1.0]}`, ` 1`, `null`, `{"$go:bytes":""}`, `{ "$go:ptr":null}`, `"x"`, `{`)))
	case json.Number:
		return json.Number(one(m, "", "1.0", "-1e9", "1 ", m.text()))
	}
	return nil
}

func isWhole(t reflect.Type) bool { return maker{Rand: rand.New(rand.NewPCG(0, 0))}.whole(t) != nil }

// fields returns the saved fields of an addressable struct, made settable.
func fields(v reflect.Value) (all []reflect.Value) {
	for i := range v.NumField() {
		if f := v.Type().Field(i); f.Name != "_" && f.Tag.Get("takeln") != "transient" {
			all = append(all, reflect.NewAt(f.Type, unsafe.Pointer(v.Field(i).UnsafeAddr())).Elem())
		}
	}
	return all
}

func addressable(v reflect.Value) reflect.Value {
	p := reflect.New(v.Type()).Elem()
	p.Set(v)
	return p
}

func (m maker) make(t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	if whole := m.whole(t); whole != nil {
		v.Set(reflect.ValueOf(whole))
		return v
	}
	if m.IntN(7) == 0 || depth > 6 {
		return v
	}
	size := one(m, 0, 1, 2, 3, 3, 9/(1+depth/2))
	switch {
	case v.CanInt():
		v.SetInt(one(m, 1, -1, m.Int64N(20000), int64(m.Uint64()), -1<<(t.Bits()-1), 1<<(t.Bits()-1)-1))
	case v.CanUint():
		v.SetUint(one(m, 1, m.Uint64(), math.MaxUint64))
	case v.CanFloat():
		v.SetFloat(m.float())
	case v.CanComplex():
		v.SetComplex(complex(m.float(), m.float()))
	}
	switch t.Kind() {
	case reflect.Bool:
		v.SetBool(m.IntN(2) == 0)
	case reflect.String:
		v.SetString(m.text())
	case reflect.Pointer:
		v.Set(m.make(t.Elem(), depth+1).Addr())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, size, size+m.IntN(2)))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			v.Index(i).Set(m.make(t.Elem(), depth+1))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range size {
			v.SetMapIndex(m.key(t.Key()), m.make(t.Elem(), depth+1))
		}
	case reflect.Struct:
		for _, f := range fields(v) {
			f.Set(m.make(f.Type(), depth+1))
		}
	case reflect.Interface:
		if t.NumMethod() == 0 {
			t = reflect.TypeFor[any]()
		}
		v.Set(m.make(reflect.TypeOf(one(m, dynamic[t]...)), depth+1))
	}
	return v
}

// key returns a key that is equal to itself after loading.
func (m maker) key(t reflect.Type) reflect.Value {
	if t == reflect.TypeFor[time.Time]() {
		return reflect.ValueOf(time.Unix(m.Int64N(5), 0).UTC())
	}
	for {
		if k := m.make(t, 0); k.Equal(k) {
			return k
		}
	}
}

// edit changes one place within v, in place.
func (m maker) edit(v reflect.Value, depth int) {
	t := v.Type()
	if isWhole(t) || m.IntN(12) == 0 {
		v.Set(m.make(t, depth))
		return
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct && len(fields(v)) > 0:
		m.edit(one(m, fields(v)...), depth+1)
	case kind == reflect.Pointer && !v.IsNil():
		m.edit(v.Elem(), depth+1)
	case kind == reflect.Interface && !v.IsNil():
		held := addressable(v.Elem())
		m.edit(held, depth+1)
		v.Set(held)
	case (kind == reflect.Array || kind == reflect.Slice && m.IntN(3) == 0) && v.Len() > 0:
		m.edit(v.Index(m.IntN(v.Len())), depth+1)
	case kind == reflect.Slice && v.Len() > 0:
		edited := reflect.MakeSlice(t, 0, 0)
		from := m.IntN(v.Len() + 1)
		to := from + m.IntN(v.Len()-from+1)
		for _, kept := range one(m, [][2]int{{0, v.Len()}}, [][2]int{{from, to}}, [][2]int{{0, from}, {to, v.Len()}}, [][2]int{{0, 0}, {0, to}}) {
			edited = reflect.AppendSlice(edited, v.Slice(kept[0], kept[1]))
			for range m.IntN(3) {
				edited = reflect.Append(edited, m.make(t.Elem(), depth+1))
			}
		}
		v.Set(edited)
	case kind == reflect.Map && !v.IsNil():
		for range 1 + m.IntN(8) {
			k := m.key(t.Key())
			if held := v.MapIndex(k); !held.IsValid() {
				v.SetMapIndex(k, m.make(t.Elem(), depth+1))
			} else if held = addressable(held); m.IntN(2) == 0 {
				m.edit(held, depth+1)
				v.SetMapIndex(k, held)
			} else {
				v.SetMapIndex(k, reflect.Value{})
			}
		}
	default:
		v.Set(m.make(t, depth))
	}
}
