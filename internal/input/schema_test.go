package input_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/takeln/takeln/internal/input"
)

// The bubble is where users test their graphs, and nothing may outlive it.
func TestSchemasThatTheSpecificationAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct{ schema, good, bad string }{
			{`{"pattern":"^(?=.*\\d)(.)\\1\\u00e9"}`, `"aaé1"`, `"abé1"`},
			{`{"pattern":"^\\s$"}`, `"\u00a0"`, `"a"`},
			{`{"patternProperties":{"^(?!x-)":false}}`, `{"x-a":1}`, `{"a":1}`},
			{`{"format":"regex"}`, `"(?<=a)b"`, `"(?<=a"`},
			{`{"$id":"order.json","items":{"$ref":"line.json"},"$defs":{"a":{"$id":"line.json","type":"integer"}}}`, `[1]`, `[[]]`},
			{`{"items":{"$ref":"a/b#/$defs/c"},"$defs":{"b":{"$id":"a/b","$defs":{"c":{"$ref":"../d"}}},"d":{"$id":"/d","const":1}}}`, `[1]`, `[2]`},
		} {
			if err := errors.Join(input.CheckSchema([]byte(c.schema)), parse(t, c.good).Validate([]byte(c.schema), false)); err != nil {
				t.Errorf("%s: %v", c.schema, err)
			}
			if err := parse(t, c.bad).Validate([]byte(c.schema), false); !errors.Is(err, input.ErrInvalid) {
				t.Errorf("%s on %s: got %v", c.schema, c.bad, err)
			}
		}
	})
}

func TestSchemasReferToNothingOutside(t *testing.T) {
	for _, schema := range []string{
		`{"items":{"$ref":"line.json"}}`,
		`{"$id":"order.json","items":{"$ref":"../line.json"}}`,
		`{"$id":"file:///schemas/order.json","items":{"$ref":"line.json"}}`,
		`{"$ref":"https://example.invalid/line.json"}`,
	} {
		if err := input.CheckSchema([]byte(schema)); err == nil || !strings.Contains(err.Error(), "may not refer to a file or a URL") {
			t.Errorf("%s: got %v", schema, err)
		}
	}
}

func TestAnAnswerThatIsTooCostlyIsRefused(t *testing.T) {
	// The limit is on the whole answer, and a match that was given up does not count as one that failed.
	schema := []byte(`{"items":{"not":{"pattern":"(?i)a{999}b"}}}`)
	item := `"` + strings.Repeat("c", 20_000) + `"`
	for range 3 {
		if err := parse(t, "["+item+"]").Validate(schema, true); err != nil {
			t.Fatal(err)
		}
	}
	err := parse(t, "["+item+","+item+","+item+"]").Validate(schema, true)
	if !errors.Is(err, input.ErrInvalid) || !strings.Contains(err.Error(), "too much work") {
		t.Errorf("got %v", err)
	}
}
