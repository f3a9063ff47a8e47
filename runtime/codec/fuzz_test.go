package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzReader compares the reader with encoding/json, which differs only where
// it repairs bad UTF-8, overwrites duplicates or gives up on depth.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		`null`, ` [true, false] `, `{"a":{"b":[1,2.5e-3,-0]}}`, `"\ud83d\ude00\ud800x\u0000\/é"`, `1e400`, `100e-2`,
		`"\ud83d\ude\8"`, `"\ud83d\udeXY"`,
		`["\n\t\"é\\a\u001b\r\n\"ok\" and a plain stretch \"", "注文 заказ 🙂 and more"]`, `-9223372036854775808`, `18446744073709551616`, `{"a":1,"a":2}`, `{"$go:int":1}`, `[1,]`, `01`, "\"\xff\"",
		`{"Name":"a long enough name","Count":12,"Tags":["x"]}`, `{"Count":1.0,"N\u0061me":""}`,
		`[{"op":"add","path":"/a/0","value":{}},{"op":"remove","path":"/b~1"}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkStringRoundTrip(t, string(data))
		if patched, err := Apply([]byte(`{"a":[1,{"b":2}],"b/":3}`), data); err == nil && !isValue(patched) {
			t.Fatalf("the patch gave %q", patched)
		}
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) >= 10_000 || bytes.HasPrefix(data, []byte("\ufeff")) {
			return
		}
		valid := json.Valid(data) && utf8.Valid(data)
		if _, err := Apply(data); (err == nil) != valid {
			t.Fatalf("Apply gave %v, but valid is %v", err, valid)
		}
		checkAny(t, data, valid)
		checkAny(t, append(bytes.Repeat([]byte{' '}, shortInput), data...), valid)
		checkInteger(t, data, valid)
		checkFloat(t, data)

		var got, want record
		if err := recordType.Parse(data, &got); err == nil && !bytes.Contains(data, []byte(Reserved)) {
			want.Count = got.Count // encoding/json refuses 1.0
			_ = json.Unmarshal(data, &want)
			if !valid || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, want %+v; valid is %v", got, want, valid)
			}
		}
	})
}

func checkStringRoundTrip(t *testing.T, s string) {
	var v, back any = s, nil
	data, err := anyType.Append(nil, &v)
	if err := errors.Join(err, anyType.Parse(data, &back)); err != nil || back != v {
		t.Fatalf("%q came back as %q: %v", s, back, err)
	}
	if isUTF8(s) != utf8.ValidString(s) {
		t.Fatalf("isUTF8 is wrong about %q", s)
	}
	if err := json.Unmarshal(data, &back); err != nil || utf8.ValidString(s) && back != v {
		t.Fatalf("encoding/json reads %s as %q: %v", data, back, err)
	}
}

func checkAny(t *testing.T, data []byte, valid bool) {
	var got, want any
	err, wantErr := anyType.Parse(data, &got), json.Unmarshal(data, &want)
	plain, _ := json.Marshal(want)
	switch {
	case err != nil && !errors.Is(err, ErrDecode):
		t.Fatalf("%v is not ErrDecode", err)
	case !valid && err == nil:
		t.Fatal("accepted invalid JSON")
	case !valid, err != nil && strings.HasSuffix(err.Error(), givenTwice):
	case bytes.Contains(plain, []byte(Reserved)), bytes.Contains(data, []byte(Reserved)):
	case (err == nil) != (wantErr == nil), err == nil && !reflect.DeepEqual(got, want):
		t.Fatalf("got %#v, %v; want %#v, %v", got, err, want, wantErr)
	}
}

func checkInteger(t *testing.T, data []byte, valid bool) {
	var got int64
	err := New(Funcs[int64]{Parse: ParseInt[int64]}).Parse(data, &got)
	text := strings.TrimSpace(string(data))
	if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); len(exponent) > 4 {
		return // too slow for math/big
	}
	want, isNumber := new(big.Rat).SetString(text)
	fits := valid && isNumber && want.IsInt() && want.Num().IsInt64()
	if (err == nil) != fits || fits && got != want.Num().Int64() {
		t.Fatalf("got %d, %v; want %v", got, err, want)
	}
}

func checkFloat(t *testing.T, data []byte) {
	var f float64
	if json.Unmarshal(data, &f) != nil {
		return
	}
	if want, _ := json.Marshal(f); !bytes.Equal(PutFloat64(nil, nil, &f), want) {
		t.Fatalf("%s is written as %s", want, PutFloat64(nil, nil, &f))
	}
}
