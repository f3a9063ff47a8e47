package states

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	wire "github.com/takeln/takeln/runtime/codec"
)

// dump spells out all that must be saved of a value, without any generated code.
func dump(value any) string {
	var out strings.Builder
	dumpTo(&out, reflect.ValueOf(value))
	return out.String()
}

func dumpTo(out *strings.Builder, v reflect.Value) {
	v = addressable(v)
	switch x := v.Interface().(type) {
	case Stamp:
		if v.Kind() == reflect.Struct {
			dumpTo(out, reflect.ValueOf(time.Time(x)))
			return
		}
	case time.Time:
		fmt.Fprint(out, x.Unix(), x.Location(), x, x.AddDate(0, 6, 0))
		return
	case big.Int:
		out.WriteString(x.String())
		return
	}
	switch kind := v.Kind(); {
	case isWhole(v.Type()) && kind == reflect.Struct:
		fmt.Fprint(out, v)
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map}, kind) && v.IsNil():
		out.WriteString("nil")
	case kind == reflect.Pointer, kind == reflect.Interface:
		fmt.Fprintf(out, "%s:", v.Elem().Type())
		dumpTo(out, v.Elem())
	case kind == reflect.Map:
		var entries []string
		for k, value := range v.Seq2() {
			if k.CanFloat() && k.Float() == 0 {
				k = reflect.Zero(k.Type())
			}
			entries = append(entries, dump(k.Interface())+"="+dump(addressable(value).Addr().Interface()))
		}
		slices.Sort(entries)
		fmt.Fprint(out, entries)
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Struct:
		out.WriteString("{")
		for _, part := range parts(v) {
			dumpTo(out, part)
			out.WriteString(",")
		}
		out.WriteString("}")
	default:
		fmt.Fprintf(out, "%#v", v)
	}
}

// parts returns the values directly within an addressable one.
func parts(v reflect.Value) (all []reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		return fields(v)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			all = append(all, v.Index(i))
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			all = append(all, addressable(value))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			all = append(all, v.Elem())
		}
	case reflect.Interface:
		if !v.IsNil() {
			all = append(all, addressable(v.Elem()))
		}
	}
	return all
}

// shared reports a type through which two references within the values lead to the same memory.
func shared(inMarshalers bool, values ...any) reflect.Type {
	type span struct {
		from, to uintptr
		t        reflect.Type
	}
	var spans []span
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		var size uintptr
		switch v.Kind() {
		case reflect.Pointer:
			size = v.Type().Elem().Size()
		case reflect.Slice:
			size = v.Type().Elem().Size() * uintptr(v.Cap())
		case reflect.Map:
			size = 1
		case reflect.Struct:
			if t := v.Type(); isWhole(t) && (!inMarshalers || t != reflect.TypeFor[Set]() && t != reflect.TypeFor[big.Int]()) {
				return
			}
		}
		if size > 0 && !v.IsNil() {
			spans = append(spans, span{v.Pointer(), v.Pointer() + size, v.Type()})
		}
		for _, part := range parts(v) {
			walk(part)
		}
	}
	for _, v := range values {
		walk(reflect.ValueOf(v))
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for i := 1; i < len(spans); i++ {
		if spans[i].from < spans[i-1].to {
			return spans[i].t
		}
	}
	return nil
}

// alias makes places within v share memory, as s.Prev = s.Cur or s.Best = &s.All[0] would.
func (m maker) alias(v reflect.Value) {
	var places []reflect.Value
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		if places = append(places, v); !isWhole(v.Type()) && v.Kind() != reflect.Map {
			for _, part := range parts(v) {
				walk(part)
			}
		}
	}
	walk(v)
	for range 30 {
		switch to, from := one(m, places...), one(m, places...); {
		case to.Type() == from.Type():
			to.Set(from)
		case to.Type() == from.Addr().Type():
			to.Set(from.Addr())
		case to.Kind() == reflect.Slice && from.Kind() == reflect.Array && to.Type().Elem() == from.Type().Elem():
			to.Set(from.Slice(0, from.Len()))
		default:
			continue
		}
		if m.IntN(2) == 0 {
			return
		}
	}
}

func recorder(t *testing.T, name string) func(map[string]any) {
	file, err := os.Create(name)
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return func(c map[string]any) { must(t, json.NewEncoder(file).Encode(c)) }
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachRandom runs a test several times on each random type.
func eachRandom(t *testing.T, rounds int, test func(t *testing.T, s state, m maker, live reflect.Value)) {
	for i, s := range states {
		if typ := reflect.TypeOf(s.zero()).Elem(); strings.HasPrefix(typ.Name(), "Random") {
			t.Run(typ.Name(), func(t *testing.T) {
				m := maker{Rand: rand.New(rand.NewPCG(seed, uint64(i)))}
				for range rounds {
					test(t, s, m, m.make(typ, 0))
				}
			})
		}
	}
}

func TestStepsComeBackExactly(t *testing.T) {
	record := recorder(t, "patches.jsonl")
	eachRandom(t, 8, func(t *testing.T, s state, m maker, value reflect.Value) {
		live, shadow := value.Addr().Interface(), s.zero()
		expect := func(what string, got any) {
			t.Helper()
			if dump(got) != dump(live) || !s.same(got, live) || !s.same(live, got) {
				t.Fatalf("%s gave\n%s\nnot\n%s", what, dump(got), dump(live))
			}
		}
		load := func(what string, doc []byte) {
			t.Helper()
			loaded, data := s.zero(), bytes.Clone(doc)
			if err := s.parse(data, loaded); err != nil || !json.Valid(doc) {
				t.Fatalf("%s: %v\n%s", what, err, doc)
			}
			clear(data)
			expect(what, loaded)
		}
		snapshot, err := s.encode(live)
		must(t, errors.Join(err, s.assign(shadow, live)))
		before := snapshot
		var patches [][]byte
		for step := range 12 {
			for range m.IntN(4) {
				m.edit(value, 0)
			}
			doc, err := s.encode(live)
			must(t, err)
			load("a snapshot", doc)

			patch, err := s.patch(shadow, live)
			must(t, err)
			if unchanged := dump(shadow) == dump(live); unchanged != (patch == nil) || unchanged != s.same(shadow, live) || unchanged != bytes.Equal(doc, before) {
				t.Fatalf("from %s\nto %s\nthe patch is %s", before, doc, patch)
			} else if !unchanged {
				record(map[string]any{"Old": string(before), "Patch": string(patch), "New": string(doc)})
			}
			patches, before = append(patches, patch), doc
			patched, err := wire.Apply(snapshot, patches...)
			must(t, err)
			load(fmt.Sprintf("the patch %s", patch), patched)

			merged := s.zero()
			must(t, s.assign(merged, shadow))
			s.mergeOfLone(merged, shadow, live)
			expect("merging one branch", merged)

			untouched := dump(shadow)
			if _, err := s.adopt(shadow, live, os.ErrInvalid); !errors.Is(err, os.ErrInvalid) || dump(shadow) != untouched {
				t.Fatalf("a refused patch gave %v and left %s", err, dump(shadow))
			}
			if step%3 == 0 {
				must(t, s.assign(shadow, live))
			} else if adopted, err := s.adopt(shadow, live, nil); err != nil || !bytes.Equal(adopted, patch) {
				t.Fatalf("Adopt gave %s, %v, not %s", adopted, err, patch)
			}
			expect("Assign or Adopt", shadow)
			if typ := shared(true, shadow, live); typ != nil {
				t.Fatalf("a copy shares a %s", typ)
			}
		}
	})
}

func TestUnshare(t *testing.T) {
	aliased := 0
	eachRandom(t, 60, func(t *testing.T, s state, m maker, value reflect.Value) {
		live, shadow := value.Addr().Interface(), s.zero()
		var owner *wire.Owner
		for range 3 { // after the first time, most of the memory is known to be the value's own
			m.alias(value)
			before := dump(shadow)
			if err := s.assign(shadow, live); err != nil {
				if !strings.Contains(err.Error(), "contains itself") || dump(shadow) != before {
					t.Fatalf("%v left %s", err, dump(shadow))
				}
				return
			}
			if shared(false, live) != nil {
				aliased++
			}
			owner = s.unshare(live, owner)
			if typ := shared(false, live, shadow); typ != nil || dump(live) != dump(shadow) {
				t.Fatalf("still shared: %v\n%s\nwas\n%s", typ, dump(live), dump(shadow))
			}
		}
	})
	if aliased < 50 {
		t.Errorf("only %d values had anything to unshare", aliased)
	}
}

func TestAnswersMeetTheirSchemas(t *testing.T) {
	record := recorder(t, "answers.jsonl")
	eachRandom(t, 20, func(t *testing.T, _ state, m maker, value reflect.Value) {
		m.tame = true
		value = m.make(value.Type(), 0)
		data, err := value.Interface().(interface{ TakelnJSON() ([]byte, error) }).TakelnJSON()
		must(t, err)
		schema := value.MethodByName("TakelnInput").Call(nil)[0].Elem().FieldByName("Schema").String()
		record(map[string]any{"Schema": schema, "Value": string(data), "Valid": true})
	})
	for answer, valid := range reviews {
		record(map[string]any{"Schema": Review{}.TakelnInput().Schema, "Value": answer, "Valid": valid})
	}
}
