package codec

import (
	"fmt"
	"strings"
)

// A Lister calls [Field] for each field of what v points to, which is otherwise saved by marshalers.
// It and its users are not generic: an SDK has hundreds of structs, and each instance takes time to compile.
type Lister = func(f *Fields, v any)

// Fields writes or reads the form {"$go:fields":{…}}, which has a value's fields that are not zero.
type Fields struct {
	w *Writer
	b []byte
	r *Reader
	// name is that of the member to read, and empty once it has been.
	name string
}

// Field writes or reads one field.
func Field[T any](f *Fields, name string, v *T, put Putter[T], parse Parser[T], same Comparer[T]) {
	switch {
	case f.reads(name):
		parse(f.r, v)
	case f.r == nil && !IsZero(v, same):
		f.b = put(f.w, f.member(name), v)
	}
}

// Constant is Field for a string that an SDK writes, and so reads back, as its default if it is empty.
func Constant[T interface {
	~string
	Default() T
}](f *Fields, name string, v *T) {
	if f.r != nil || !f.w.sketching || *v != (*v).Default() {
		Field(f, name, v, PutString, ParseString, SameValue)
	}
}

func (f *Fields) reads(name string) bool {
	if f.r == nil || f.name != name {
		return false
	}
	f.name = ""
	return true
}

func (f *Fields) member(name string) []byte {
	b, _ := appendEscaped(append(Comma(f.b), '"'), name)
	return append(b, `":`...)
}

// PutFields writes v field by field.
func PutFields(w *Writer, b []byte, v any, list Lister) []byte {
	f := Fields{w: w, b: append(openForm(b, "fields"), '{')}
	w.enterPointer(b, struct{ fieldsOf any }{v}) // the pointer itself may have been entered just now
	list(&f, v)
	w.leave()
	return append(f.b, "}}"...)
}

// ParseFields reads what PutFields writes.
func ParseFields(r *Reader, v any, list Lister) {
	if !r.form("fields") {
		r.expected("the fields of " + typeName(v))
	}
	parseRestOfFields(r, v, list)
}

func parseRestOfFields(r *Reader, v any, list Lister) {
	f := Fields{r: r}
	r.enter()
	for more := r.openObject(); more; more = r.more('}') {
		name := r.name()
		f.name = name
		if list(&f, v); f.name == name {
			r.failAt(r.i, typeName(v)+" has no such field; load the thread with the version of its package that saved it", nil)
		}
	}
	r.leave()
	r.closeForm()
}

// Nil consumes a null, if one comes next.
func (r *Reader) Nil() bool { return r.null() }

// typeName returns that of what v points to.
func typeName(v any) string { return fmt.Sprintf("%T", v)[1:] }

// HasFields reports whether the zero struct that v points to has n fields. An upgrade of its package may have added
// one that the generated code does not know, which no declaration can make the compiler notice.
func HasFields(v any, n int) bool {
	literal := strings.TrimPrefix(fmt.Sprintf("%#v", v), "&"+typeName(v))
	depth, quoted := 0, false
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '(' || c == '[':
			depth++
		case c == '}' || c == ')' || c == ']':
			depth--
		case c == ':' && depth == 1:
			n--
		}
	}
	return n == 0
}
