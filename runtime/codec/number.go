package codec

import (
	"math"
	"strconv"
	"strings"
)

type (
	signed interface {
		~int | ~int8 | ~int16 | ~int32 | ~int64
	}
	unsigned interface {
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
	}
)

const outOfRange = "the number is out of range"

// PutBool writes a boolean.
func PutBool[T ~bool](_ *Writer, b []byte, v *T) []byte { return strconv.AppendBool(b, bool(*v)) }

// ParseBool reads a boolean.
func ParseBool[T ~bool](r *Reader, v *T) { *v = T(r.bool()) }

func (r *Reader) bool() bool {
	if r.word("true") {
		return true
	}
	if !r.word("false") {
		r.expected("true or false")
	}
	return false
}

// PutInt writes a signed integer.
func PutInt[T signed](_ *Writer, b []byte, v *T) []byte { return appendInt(b, int64(*v)) }

// PutUint writes an unsigned integer.
func PutUint[T unsigned](_ *Writer, b []byte, v *T) []byte {
	return strconv.AppendUint(b, uint64(*v), 10)
}

func appendInt(b []byte, n int64) []byte {
	switch u := uint64(n); {
	case u < 10:
		return append(b, '0'+byte(u))
	case u < 100:
		return append(b, '0'+byte(u/10), '0'+byte(u%10))
	case u < 1000:
		return append(b, '0'+byte(u/100), '0'+byte(u/10%10), '0'+byte(u%10))
	case u < 10000:
		return append(b, '0'+byte(u/1000), '0'+byte(u/100%10), '0'+byte(u/10%10), '0'+byte(u%10))
	}
	return strconv.AppendInt(b, n, 10)
}

// ParseInt reads a signed integer in any spelling, such as 1.0 or 1e2.
func ParseInt[T signed](r *Reader, v *T) {
	size, negative := r.integer()
	n := int64(size)
	if negative {
		n = -n
	}
	if *v = T(n); int64(*v) != n || size != 0 && (n < 0) != negative {
		r.failAt(r.i, outOfRange, nil)
	}
}

// ParseUint reads an unsigned integer in any spelling.
func ParseUint[T unsigned](r *Reader, v *T) {
	size, negative := r.integer()
	if *v = T(size); uint64(*v) != size || negative && size != 0 {
		r.failAt(r.i, outOfRange, nil)
	}
}

func (r *Reader) integer() (size uint64, negative bool) {
	const safeDigits = 19
	s, i := r.s, r.i
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		size = size*10 + uint64(s[i]-'0')
	}
	if n := i - r.i; n == 1 || n > 1 && n <= safeDigits && s[r.i] != '0' {
		if i == len(s) || s[i] != '.' && s[i]|0x20 != 'e' {
			r.i = i
			return size, false
		}
	}
	text, negative := strings.CutPrefix(string(r.number("an integer")), "-")
	return r.wholeNumber(text), negative
}

// wholeNumber works on the digits, since a float64 would round them.
func (r *Reader) wholeNumber(text string) uint64 {
	const longest = len("18446744073709551615")
	var exponent int64
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		// An exponent that does not fit is clamped, which gives the right verdict.
		exponent, _ = strconv.ParseInt(text[e+1:], 10, 48)
		text = text[:e]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	zeros := exponent - int64(len(fraction)) + int64(len(padded)-len(digits))
	switch {
	case digits == "":
		return 0
	case zeros < 0:
		r.failAt(r.i, "expected an integer, not a fraction", nil)
	case zeros <= int64(longest):
		if size, err := strconv.ParseUint(digits+strings.Repeat("0", int(zeros)), 10, 64); err == nil {
			return size
		}
	}
	r.failAt(r.i, outOfRange, nil)
	return 0
}

// number checks a JSON number and returns its text.
func (r *Reader) number(what string) []byte {
	r.peek()
	start := r.i
	next := func(a, b byte) bool {
		ok := r.i < len(r.s) && (r.s[r.i] == a || r.s[r.i] == b)
		if ok {
			r.i++
		}
		return ok
	}
	if next('-', '-'); !next('0', '0') {
		r.digits(what)
	}
	if next('.', '.') {
		r.digits("a digit")
	}
	if next('e', 'E') {
		next('+', '-')
		r.digits("a digit")
	}
	return r.s[start:r.i]
}

func (r *Reader) digits(what string) {
	i := r.i
	for i < len(r.s) && r.s[i]-'0' <= 9 {
		i++
	}
	if i == r.i {
		r.expected(what)
	}
	r.i = i
}

// PutNumber writes a json.Number as a number, or as a string if it is none.
func PutNumber[T ~string](w *Writer, b []byte, v *T) []byte {
	s := string(*v)
	if s != "" && (s[0] == '-' || s[0]-'0' <= 9) && isValue([]byte(s)) {
		return append(b, s...)
	}
	return w.string(b, s)
}

// ParseNumber reads what PutNumber writes.
func ParseNumber[T ~string](r *Reader, v *T) {
	if c := r.peek(); c == '"' || c == '{' {
		*v = T(r.string())
	} else {
		*v = T(r.number("a number"))
	}
}

// PutFloat32 writes a number, or "NaN", "+Inf" or "-Inf".
func PutFloat32[T ~float32](_ *Writer, b []byte, v *T) []byte { return appendFloat(b, float64(*v), 32) }

// PutFloat64 writes a number, or "NaN", "+Inf" or "-Inf".
func PutFloat64[T ~float64](_ *Writer, b []byte, v *T) []byte { return appendFloat(b, float64(*v), 64) }

// ParseFloat32 reads what PutFloat32 writes.
func ParseFloat32[T ~float32](r *Reader, v *T) { *v = T(r.float(32)) }

// ParseFloat64 reads what PutFloat64 writes.
func ParseFloat64[T ~float64](r *Reader, v *T) { *v = T(r.float(64)) }

// SameFloat tells -0 from 0, and takes all NaNs for one.
func SameFloat[T ~float32 | ~float64](a, b *T) bool { return sameFloat(float64(*a), float64(*b)) }

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// appendFloat chooses between plain and exponent notation as JavaScript and encoding/json do.
func appendFloat(b []byte, f float64, bits int) []byte {
	size := math.Abs(f)
	if math.IsNaN(f) || size > math.MaxFloat64 {
		return append(strconv.AppendFloat(append(b, '"'), f, 'g', -1, bits), '"')
	}
	if millionths := int64(size*1e6 + 0.5); bits == 64 && size < 1e9 && float64(millionths)/1e6 == size {
		return appendMillionths(b, millionths, math.Signbit(f))
	}
	usual := size >= 1e-6 && size < 1e21
	if bits == 32 {
		usual = float32(size) >= 1e-6 && float32(size) < 1e21
	}
	if usual || size == 0 {
		return strconv.AppendFloat(b, f, 'f', -1, bits)
	}
	b = strconv.AppendFloat(b, f, 'e', -1, bits)
	if n := len(b); string(b[n-3:n-1]) == "-0" {
		b = append(b[:n-2], b[n-1])
	}
	return b
}

// appendMillionths writes the short decimals that prices and scores are. With
// at most 15 digits, no other decimal of that length is the same float64.
func appendMillionths(b []byte, n int64, negative bool) []byte {
	if negative {
		b = append(b, '-')
	}
	b = appendInt(b, n/1e6)
	if n %= 1e6; n != 0 {
		b = append(b, '.')
	}
	for ; n != 0; n = n % 1e5 * 10 {
		b = append(b, '0'+byte(n/1e5))
	}
	return b
}

// shortDecimal reads a number such as 12.5 if it has at most 15 digits. Those and
// their scale are then exact in a float64, so that one division rounds correctly.
func (r *Reader) shortDecimal() (f float64, ok bool) {
	s := r.s[r.i:]
	digits, point, i := int64(0), -1, 0
	for ; i < len(s) && i <= 15; i++ {
		if c := s[i] - '0'; c <= 9 {
			digits = digits*10 + int64(c)
		} else if s[i] == '.' && point < 0 {
			point = i
		} else {
			break
		}
	}
	if i == 0 || i > 15 || point == 0 || point == i-1 || s[0] == '0' && i > 1 && point != 1 || i < len(s) && s[i]|0x20 == 'e' {
		return 0, false
	}
	if r.i += i; point < 0 {
		return float64(digits), true
	}
	return float64(digits) / math.Pow10(i-point-1), true
}

func (r *Reader) float(bits int) float64 {
	if bits == 64 {
		if f, ok := r.shortDecimal(); ok {
			return f
		}
	}
	if r.peek() == '"' {
		start := r.i
		switch r.text() {
		case "NaN":
			return math.NaN()
		case "+Inf":
			return math.Inf(1)
		case "-Inf":
			return math.Inf(-1)
		}
		r.i = start
	}
	f, err := strconv.ParseFloat(string(r.number("a number")), bits)
	if err != nil {
		r.failAt(r.i, outOfRange, nil)
	}
	return f
}

// PutComplex64 writes the real and imaginary parts as an array.
func PutComplex64[T ~complex64](_ *Writer, b []byte, v *T) []byte {
	return appendComplex(b, complex128(*v), 32)
}

// PutComplex128 writes the real and imaginary parts as an array.
func PutComplex128[T ~complex128](_ *Writer, b []byte, v *T) []byte {
	return appendComplex(b, complex128(*v), 64)
}

// ParseComplex64 reads what PutComplex64 writes.
func ParseComplex64[T ~complex64](r *Reader, v *T) { *v = T(r.complex(32)) }

// ParseComplex128 reads what PutComplex128 writes.
func ParseComplex128[T ~complex128](r *Reader, v *T) { *v = T(r.complex(64)) }

// SameComplex is SameFloat for both parts.
func SameComplex[T ~complex64 | ~complex128](a, b *T) bool {
	x, y := complex128(*a), complex128(*b)
	return sameFloat(real(x), real(y)) && sameFloat(imag(x), imag(y))
}

func appendComplex(b []byte, c complex128, bits int) []byte {
	b = appendFloat(append(b, '['), real(c), bits)
	return append(appendFloat(append(b, ','), imag(c), bits), ']')
}

func (r *Reader) complex(bits int) complex128 {
	r.need('[', "an array of two numbers")
	re := r.float(bits)
	r.need(',', "a comma")
	im := r.float(bits)
	r.need(']', "a closing bracket")
	return complex(re, im)
}
