package codec

import (
	"bytes"
	"encoding/json"
)

// A Param is a pointer to a request struct of OpenAI's SDK, Anthropic's, or another that has their package
// param. Besides its fields it may hide extra ones, or JSON that is sent in its place.
type Param interface {
	Overrides() (any, bool)
	SetExtraFields(map[string]any)
}

// Params reaches what the request structs of one SDK hide.
type Params struct {
	setJSON           func(data []byte, v Param)
	isNull, isOmitted func(any) bool
	omit              any
}

// NewParams takes the like-named members of an SDK's package param.
func NewParams[Settable any](setJSON func([]byte, Settable), isNull, isOmitted func(any) bool, omit any) *Params {
	return &Params{func(data []byte, v Param) { setJSON(data, any(v).(Settable)) }, isNull, isOmitted, omit}
}

// Overridden takes the results of a Param's Overrides.
func Overridden(_ any, overridden bool) bool { return overridden }

// Bare reports whether a Param hides nothing.
func Bare(overridden bool, extras map[string]any) bool { return !overridden && extras == nil }

// extrasOf returns nil for a struct that has a field in the place of the method, and so ignores the hidden ones.
func extrasOf(v Param) map[string]any {
	if v, ok := v.(interface{ ExtraFields() map[string]any }); ok {
		return v.ExtraFields()
	}
	return nil
}

// override returns the JSON that stands for v, or nil.
func (p *Params) override(v Param) (json.RawMessage, error) {
	value, overridden := v.Overrides()
	data, isJSON := value.(json.RawMessage)
	switch {
	case !overridden || isJSON && data != nil:
		return data, nil
	case p.isNull(v):
		return json.RawMessage("null"), nil
	}
	return jsonOf(value)
}

// Same compares what two structs hide.
func (p *Params) Same(a, b Param) bool {
	_, overridesA := a.Overrides()
	_, overridesB := b.Overrides()
	if overridesA || overridesB {
		x, errA := p.override(a)
		y, errB := p.override(b)
		return errA == nil && errB == nil && SameBytes(&x, &y)
	}
	x, y := extrasOf(a), extrasOf(b)
	if len(x) != len(y) {
		return false
	}
	for name, value := range x {
		other, has := y[name]
		if omitted := value == p.omit; !has || omitted != (other == p.omit) || !omitted && !sameLoose(value, other) {
			return false
		}
	}
	return true
}

// Own unshares what a struct hides.
func (p *Params) Own(o *Owner, v Param) {
	mark := o.Writes()
	if _, overridden := v.Overrides(); overridden {
		data, _ := p.override(v) // the value has been accepted
		if OwnFlatSlice(o, &data); o.Wrote(mark) {
			p.setJSON(data, v)
		}
	} else if extras := extrasOf(v); extras != nil {
		OwnMap(o, &extras, func(o *Owner, value *any) {
			if *value != p.omit {
				OwnLoose(o, value)
			}
		})
		if o.Wrote(mark) {
			v.SetExtraFields(extras)
		}
	}
}

// The members that [Hidden] writes.
const (
	overrideMember = Reserved + "override"
	extraMember    = Reserved + "extra"
	presentMember  = Reserved + "present"
)

// Hidden writes or reads what a request struct hides. It comes after the struct's fields. target is what v points to.
func Hidden(f *Fields, p *Params, v Param, target any) {
	if f.r != nil {
		p.parseHidden(f, v)
		return
	}
	override, err := p.override(v)
	switch extras := extrasOf(v); {
	case err != nil:
		value, _ := v.Overrides()
		f.w.fail(f.member(overrideMember), unwritable(value), err)
	case override != nil && string(override) == "null":
		f.b = append(f.member(overrideMember), override...)
	case override != nil:
		f.b = PutRaw(f.w, f.member(overrideMember), &override)
	case len(extras) > 0:
		f.b = PutMap(f.w, f.member(extraMember), &extras, anyKeys, func(w *Writer, b []byte, value *any) []byte {
			if *value == p.omit {
				return append(openForm(b, "omit"), "true}"...)
			}
			return PutLoose(w, b, value)
		})
	case bytes.HasSuffix(f.b, []byte("{")) && !p.isOmitted(target):
		f.b = append(f.member(presentMember), "true"...)
	}
}

func (p *Params) parseHidden(f *Fields, v Param) {
	switch r := f.r; {
	case f.reads(overrideMember):
		data := json.RawMessage("null")
		ParseRaw(r, &data)
		p.setJSON(data, v)
	case f.reads(extraMember):
		var extras map[string]any
		ParseMap(r, &extras, anyKeys, func(r *Reader, value *any) {
			if !r.form("omit") {
				ParseLoose(r, value)
				return
			}
			ParseMarker(r)
			r.closeForm()
			*value = p.omit
		})
		v.SetExtraFields(extras)
	case f.reads(presentMember):
		ParseMarker(r)
		v.SetExtraFields(nil)
	}
}

// A Marshaled is a pointer to a request struct that has marshalers.
type Marshaled interface {
	json.Marshaler
	json.Unmarshaler
}

func marshalParam(v Marshaled) (data []byte, err error) {
	defer catchPanic(&err)
	return v.MarshalJSON()
}

func unmarshalParam(v Marshaled, data []byte) (err error) {
	defer catchPanic(&err)
	return v.UnmarshalJSON(bytes.Clone(data))
}

// PutParam writes a request struct that lies within another: as its SDK does, if it comes back whole
// from that into blank, a zero value. It never writes null, which a pointer to the struct may.
func PutParam(w *Writer, b []byte, v, blank Marshaled, list Lister) []byte {
	if !w.dry && !w.sketching {
		data, err := marshalParam(v)
		if err == nil && string(data) != "null" && comesBack(w, b, v, blank, list, data,
			func(data []byte) error { return unmarshalParam(blank, data) }, func() ([]byte, error) { return marshalParam(blank) }) {
			return append(b, data...)
		}
	}
	return PutFields(w, b, v, list)
}

// ParseParam reads what PutParam writes.
func ParseParam(r *Reader, v Marshaled, list Lister) {
	start := r.i
	if r.form("fields") {
		parseRestOfFields(r, v, list)
	} else if err := unmarshalParam(v, r.raw()); err != nil {
		r.failAt(start, "the unmarshaler of "+typeName(v)+" refused it", err)
	}
}

// ParseOption reads an SDK's optional value. One that is left out is not read at all.
func ParseOption[O, T any](r *Reader, v *O, parse Parser[T], some func(T) O, null func() O) {
	if r.null() {
		*v = null()
		return
	}
	var value T
	parse(r, &value)
	*v = some(value)
}

// SameZero reports whether two values are both zero, or both not. An SDK leaves out only what is.
func SameZero[T comparable](a, b *T) bool {
	var zero T
	return (*a == zero) == (*b == zero)
}

// PutNull writes the empty slice or map that an SDK sends as null.
func PutNull(b []byte) []byte { return append(openForm(b, "null"), "true}"...) }

// Null consumes what PutNull writes, if it comes next.
func (r *Reader) Null() bool {
	if !r.form("null") {
		return false
	}
	ParseMarker(r)
	r.closeForm()
	return true
}
