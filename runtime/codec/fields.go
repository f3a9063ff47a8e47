package codec

import (
	"fmt"
	"strings"
)

// A Lister calls [Field] for each field of a type that is otherwise saved by its marshalers.
type Lister[T any] = func(f *Fields, v *T)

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
func PutFields[T any](w *Writer, b []byte, v *T, list Lister[T]) []byte {
	f := Fields{w: w, b: append(openForm(b, "fields"), '{')}
	list(&f, v)
	return append(f.b, "}}"...)
}

// ParseFields reads what PutFields writes.
func ParseFields[T any](r *Reader, v *T, list Lister[T]) {
	if !r.form("fields") {
		r.expected("the fields of " + typeName[T]())
	}
	parseRestOfFields(r, v, list)
}

func parseRestOfFields[T any](r *Reader, v *T, list Lister[T]) {
	f := Fields{r: r}
	for more := r.openObject(); more; more = r.more('}') {
		name := r.name()
		f.name = name
		if list(&f, v); f.name == name {
			r.failAt(r.i, typeName[T]()+" has no such field; load the thread with the version of its package that saved it", nil)
		}
	}
	r.closeForm()
}

func typeName[T any]() string { return fmt.Sprintf("%T", (*T)(nil))[1:] }

// HasFields reports whether the struct T has n fields. An upgrade of its package may have added
// one that the generated code does not know, which no declaration can make the compiler notice.
func HasFields[T any](n int) bool {
	literal := strings.TrimPrefix(fmt.Sprintf("%#v", new(T)), "&"+typeName[T]())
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
