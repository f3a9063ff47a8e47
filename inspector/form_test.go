package inspector

import (
	"net/url"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/report"
)

func TestFormsBecomeJSON(t *testing.T) {
	const group = `{"required":["a","b"],"properties":{"a":{"type":"string"},"b":{"type":"boolean"},"c":{"type":"string"},
		"d":{"type":"object","required":["e"],"properties":{"e":{"type":"string"}}}}}`
	for _, c := range []struct{ schema, form, want string }{
		{``, `f= {"a": 1} `, `{"a": 1}`},
		{``, `f={a}`, `illegible`},
		{``, `f=`, `illegible`},
		{`{"type":"string"}`, `f= one%0D%0Atwo`, `" one\ntwo"`},
		{`{"type":["string","object"],"format":"date-time"}`, `f= 2030-01-31T09:00:00Z `, `"2030-01-31T09:00:00Z"`},
		{`{"type":"integer"}`, `f=18446744073709551615`, `18446744073709551615`},
		{`{"type":"integer"}`, `f=%2B007 `, `7`},
		{`{"type":"integer"}`, `f=00`, `0`},
		{`{"type":"number"}`, `f=-.5`, `-0.5`},
		{`{"type":"number"}`, `f=1,500`, `illegible`},
		{`{"type":"number"}`, `f=-e5`, `illegible`},
		{`{"type":["number","null"]}`, `f=`, `null`},
		{`{"type":"boolean"}`, `f=false`, `false`},
		{`{"type":"boolean"}`, ``, `illegible`},
		{`{"enum":["a",2]}`, `f="a"`, `"a"`},
		{`{"type":"array","items":{"type":"string"}}`, `f=a %0D%0A%0D%0Ab`, `["a","b"]`},
		{`{"type":"array","items":{"enum":["a","b"]}}`, `f="a"&f="b"`, `["a","b"]`},
		{`{"type":"array","items":{"enum":["a","b"]}}`, ``, `[]`},
		{group, ``, `{"a":""}`},
		{group, `f.1=true&f.3.0=x`, `{"a":"","b":true,"d":{"e":"x"}}`},
		{group, `f.1=true,"c":"smuggled"`, `illegible`},
	} {
		form, err := url.ParseQuery(c.form)
		if err != nil {
			t.Fatal(err)
		}
		got, legible := newForm("q", report.ParseSchema([]byte(c.schema))).read(form)
		if !legible {
			got = []byte("illegible")
		}
		if string(got) != c.want {
			t.Errorf("%s under %s gave %s, want %s", c.form, strings.Join(strings.Fields(c.schema), ""), got, c.want)
		}
	}
}
