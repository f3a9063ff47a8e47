package report

import (
	"encoding/json"
	"testing"

	"github.com/takeln/takeln/internal/journal"
)

func TestChangesBetweenStates(t *testing.T) {
	hidden := secrets{}.with([]string{"/keys", "/users/*/pin"})
	for _, c := range []struct{ before, after, want string }{
		{`{"a":1,"b":{"c":2,"d":3}}`, `{"b":{"d":3,"c":2},"a":1}`, `null`},
		{`{"a/b":1,"c":2}`, `{"c":2,"d":3}`, `[{"op":"add","path":"/d","value":3},{"op":"remove","path":"/a~1b","before":1}]`},
		{`{"a":[1,2]}`, `{"a":[1,3]}`, `[{"op":"replace","path":"/a/1","value":3,"before":2}]`},
		{`{"a":[1,2]}`, `{"a":[2]}`, `[{"op":"replace","path":"/a","value":[2],"before":[1,2]}]`},
		{`{"a":{}}`, `{"a":[]}`, `[{"op":"replace","path":"/a","value":[],"before":{}}]`},
		{`{"keys":{"x":1}}`, `{"keys":{"y":1}}`, `[{"op":"replace","path":"/keys","value":"[secret]"}]`},
		{`{"users":[{"pin":1}]}`, `{"users":null}`, `[{"op":"replace","path":"/users","value":null,"before":[{"pin":"[secret]"}]}]`},
	} {
		changes, err := hidden.between(&journal.Document{Base: []byte(c.before)}, &journal.Document{Base: []byte(c.after)})
		if got, _ := json.Marshal(changes); err != nil || string(got) != c.want {
			t.Errorf("from %s to %s: got %s, %v", c.before, c.after, got, err)
		}
	}
}
