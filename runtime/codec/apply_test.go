package codec

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestApplyKeepsOrderAndText(t *testing.T) {
	got, err := Apply([]byte(` {"z":1.50, "\u0061/":[1e2,{"k": "\u00e9"}],"gone":0,"":{"~":1}} `),
		[]byte(`[{"op":"add","path":"/a~1/1","value": -0 },{"path":"/gone","op":"remove"}]`), nil,
		[]byte(`[{"op":"add","path":"/new\n","value":{}},{"op":"add","path":"/new\n/x","value":1},{"op":"replace","path":"//~0","value":2}]`))
	if want := `{"z":1.50,"\u0061/":[1e2,-0,{"k": "\u00e9"}],"":{"~":2},"new\n":{"x":1}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestApplyRefuses(t *testing.T) {
	for _, op := range []string{
		`"op":"move","path":"/a","value":1`, `"op":"add","path":"/b"`, `"op":"add","value":1`, `"op":"remove","path":""`,
		`"op":"remove","path":"a"`, `"op":"remove","path":"/hunter2"`, `"op":"replace","path":"/hunter2","value":1`,
		`"op":"remove","path":"/a/1"`, `"op":"remove","path":"/a/-"`, `"op":"remove","path":"/a/00"`, `"op":"remove","path":"/a/+0"`,
		`"op":"add","path":"/a/2","value":1`, `"op":"add","path":"/a/0/x","value":1`, `"op":"add","path":"/b","value":hunter2`,
	} {
		_, err := Apply([]byte(`{"a":[1]}`), []byte(`[]`), []byte("[{"+op+"}]"))
		if !errors.Is(err, ErrDecode) || !strings.Contains(err.Error(), "patch 2 of 2") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", op, err)
		}
	}
}

func TestApplyEditsArraysAnywhere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var items []string
	var patches [][]byte
	for n := range 600 {
		if i := random.IntN(len(items) + 1); i < len(items) && random.IntN(2) == 0 {
			items, patches = slices.Delete(items, i, i+1), append(patches, fmt.Appendf(nil, `[{"op":"remove","path":"/%d"}]`, i))
		} else {
			items, patches = slices.Insert(items, i, fmt.Sprint(n)), append(patches, fmt.Appendf(nil, `[{"op":"add","path":"/%d","value":%d}]`, i, n))
		}
		if got, err := Apply([]byte(`[]`), patches...); err != nil || string(got) != "["+strings.Join(items, ",")+"]" {
			t.Fatalf("after %s got %s, %v; want %s", patches[n], got, err, items)
		}
	}
}

// TestApplyIsLinear has inputs that take a fraction of a second, or minutes if the work is quadratic.
func TestApplyIsLinear(t *testing.T) {
	const n = 100_000
	array := `{"a":[` + strings.Repeat(`0,`, 3*n) + `0]}`
	object := []byte(`{"a":{"":0`)
	for i := range n {
		object = fmt.Appendf(object, `,"%d":0`, i)
	}
	for _, c := range []struct{ doc, patch string }{
		{array, `[{"op":"remove","path":"/a/1"},{"op":"add","path":"/a/-","value":%d}]`},
		{array, `[{"op":"add","path":"/a/0","value":%d}]`},
		{array, `[{"op":"remove","path":"/a/100000","unused":%d}]`},
		{string(object) + "}}", `[{"op":"remove","path":"/a/%d"},{"op":"add","path":"/a/x%[1]d","value":1}]`},
	} {
		patches := make([][]byte, n)
		for i := range patches {
			patches[i] = fmt.Appendf(nil, c.patch, i)
		}
		start := time.Now()
		if _, err := Apply([]byte(c.doc), patches...); err != nil || time.Since(start) > 30*time.Second {
			t.Errorf("%s took %v: %v", c.patch, time.Since(start), err)
		}
	}
}
