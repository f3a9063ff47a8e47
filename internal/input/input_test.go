package input_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
)

// Each property but open holds a secret map, which the schema reaches in its own way.
const schema = `{
	"$defs": {"pins": {"type": "object", "writeOnly": true, "propertyNames": {"maxLength": 9}, "additionalProperties": {"type": "integer"}}},
	"type": "object", "additionalProperties": false,
	"properties": {
		"open":   {"type": "object", "additionalProperties": {"type": "integer"}},
		"closed": {"type": "object", "writeOnly": true, "additionalProperties": false},
		"ref":    {"$ref": "#/$defs/pins"},
		"list":   {"type": "array", "items": {"$ref": "#/$defs/pins"}},
		"byName": {"type": "object", "additionalProperties": {"$ref": "#/$defs/pins"}},
		"either": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/pins"}]},
		"again":  {"$ref": "#"}
	}
}`

// expect checks that err has a problem at path, none below it, and nothing of the secret.
func expect(t *testing.T, text string, err error, path string) {
	t.Helper()
	invalid, ok := errors.AsType[*input.Error](err)
	if !ok || !errors.Is(err, input.ErrInvalid) {
		t.Fatalf("%.80s: got %v", text, err)
	}
	at := slices.ContainsFunc(invalid.Problems, func(p input.Problem) bool { return p.Path == path })
	below := slices.ContainsFunc(invalid.Problems, func(p input.Problem) bool { return strings.HasPrefix(p.Path, path+"/") })
	if !at || below || strings.Contains(err.Error(), "Z") {
		t.Errorf("%.80s: got %v, want a problem at %q", text, err, path)
	}
}

func parse(t *testing.T, text string) input.Value {
	t.Helper()
	in, err := input.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// secretPlaces maps the path of a secret to a document in which % stands for it.
var secretPlaces = map[string]string{
	"/closed":    `{"closed":%}`,
	"/ref":       `{"ref":%}`,
	"/list/1":    `{"list":[{},%]}`,
	"/byName/al": `{"byName":{"al":%}}`,
	"/either":    `{"either":%}`,
	"/again/ref": `{"again":{"ref":%}}`,
	"/misspelt":  `{"misspelt":%}`,
}

func TestValidationStopsAtASecret(t *testing.T) {
	for path, document := range secretPlaces {
		for _, secret := range []string{`{"Z":"Z"}`, `{"Z":{"Z":1},"ZZZZZZZZZZ":1}`} {
			text := strings.Replace(document, "%", secret, 1)
			expect(t, text, parse(t, text).Validate([]byte(schema), false), path)
			expect(t, text, parse(t, text).Fit("", []byte(schema)), path)
		}
	}
	text := `{"open":{"a":"Z"}}`
	expect(t, text, parse(t, text).Validate([]byte(schema), false), "/open/a")
}

func TestParsingShowsNothingOfASecret(t *testing.T) {
	for path, document := range secretPlaces {
		for _, secret := range []string{`{"Z":1,"Z":2}`, `{"Z":1e999}`, `{"Z":Z}`, `{"Z":` + strings.Repeat("[", 200)} {
			text := strings.Replace(document, "%", secret, 1)
			_, err := input.Parse([]byte(text))
			expect(t, text, err, "")
			expect(t, text, input.Locate(err, "", []byte(schema)), path)
		}
	}
	text := `{"Number":"4111"Z"}`
	_, err := input.Parse([]byte(text))
	expect(t, text, input.Locate(err, testgraph.Card{}.TakelnType().Name, nil), "")
}

func TestLocateShowsWhatIsNotSecret(t *testing.T) {
	for _, c := range []struct{ text, schema, want string }{
		{`{"open":{"a":1,"a":2}}`, schema, `at "/open/a": a member is given twice`},
		{`{"a":[x]}`, "", `at "/a/0": not JSON, near line 1: invalid character 'x'`},
		{`{"a":{"b":1e999}}`, `{"type":"object"}`, `at "/a/b": the number is too large`},
	} {
		_, err := input.Parse([]byte(c.text))
		if err = input.Locate(err, "", []byte(c.schema)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestTypedTextThatIsNotUTF8(t *testing.T) {
	card := testgraph.Card{Holder: "\xff"}
	text, err := card.TakelnJSON()
	if err != nil {
		t.Fatal(err)
	}
	err = parse(t, string(text)).Fit(card.TakelnType().Name, nil)
	if want := `invalid input: at "/Holder": the text is not UTF-8`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestParsingSaysWhereJSONGoesWrong(t *testing.T) {
	for text, want := range map[string]string{
		"[":                "the JSON ends too soon",
		`{"a":["b`:         "the JSON ends too soon",
		"{\n\"a\":\n\nx}":  "not JSON, near line 4",
		"[1,\n2\n\n3\n\n]": "not JSON, near line 4",
	} {
		if _, err := input.Parse([]byte(text)); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
