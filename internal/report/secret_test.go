package report

import (
	"encoding/json"
	"testing"
	"time"
)

func TestRedact(t *testing.T) {
	for _, c := range []struct{ secret, state, want string }{
		{"/Key", `{"A":1,"Key":{"x":1},"Z":9007199254740993}`, `{"A":1,"Key":"[secret]","Z":9007199254740993}`},
		{"/L/*/Key", `{"L":[{"Key":"s","B":2},null]}`, `{"L":[{"Key":"[secret]","B":2},null]}`},
		{"/M/*/Key", `{"M":{"a/b":{"Key":"s"}}}`, `{"M":{"a/b":{"Key":"[secret]"}}}`},
		{"/k~1e~0y", `{"k/e~y":"s"}`, `{"k/e~y":"[secret]"}`},
		{"/APIKey", `{"api_key":"s"}`, `{"api_key":"[secret]"}`},
		{"/Key", ` {"K\u0065y" : "s"}`, `{"Key":"[secret]"}`},
		{"", `{"A":1}`, Hidden},
		{"/Key", `{"Key":"s`, Hidden},
	} {
		if got := (secrets{}).with([]string{c.secret}).redact([]byte(c.state)); string(got) != c.want {
			t.Errorf("hiding %q in %s gave %s, want %s", c.secret, c.state, got, c.want)
		}
	}
}

func TestChanges(t *testing.T) {
	const before = `{"Vault":{"k":"s"},"L":[{"Key":"s","N":1}],"P":["a","b","c"]}`
	hidden := secrets{}.with([]string{"/Vault", "/L/*/Key"})
	for name, c := range map[string]struct{ patch, want string }{
		"at": {
			`[{"op":"replace","path":"/L/0/Key","value":"t"}]`,
			`[{"op":"replace","path":"/L/0/Key","value":"[secret]"}]`,
		},
		"under": {
			`[{"op":"remove","path":"/Vault/k"},{"op":"add","path":"/Vault/j","value":"t"}]`,
			`[{"op":"replace","path":"/Vault","value":"[secret]"}]`,
		},
		"above": {
			`[{"op":"remove","path":"/L/0"},{"op":"add","path":"/L/-","value":{"Key":"t","N":2}}]`,
			`[{"op":"remove","path":"/L/0","before":{"Key":"[secret]","N":1}},{"op":"add","path":"/L/-","value":{"Key":"[secret]","N":2}}]`,
		},
		"whole": {
			`[{"op":"replace","path":"","value":{"Vault":{"k":"t"}}}]`,
			`[{"op":"replace","path":"","value":{"Vault":"[secret]"},"before":{"Vault":"[secret]","L":[{"Key":"[secret]","N":1}],"P":["a","b","c"]}}]`,
		},
		"moved items have no before": {
			`[{"op":"add","path":"/P/1","value":"x"},{"op":"replace","path":"/P/2","value":"y"},{"op":"replace","path":"/P/0","value":"z"}]`,
			`[{"op":"add","path":"/P/1","value":"x"},{"op":"replace","path":"/P/2","value":"y"},{"op":"replace","path":"/P/0","value":"z","before":"a"}]`,
		},
	} {
		changes, err := hidden.changes([]byte(c.patch), &lookup{value: []byte(before)})
		if got, _ := json.Marshal(changes); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v\nwant %s", name, got, err, c.want)
		}
	}
}

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "1d12h": 36 * time.Hour, "0.5w": 84 * time.Hour, "0": 0} {
		if got, err := ParseAge(text); got != want || err != nil {
			t.Errorf("ParseAge(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "-1d", "1y", "1..d", "99999999w"} {
		if _, err := ParseAge(text); err == nil {
			t.Errorf("ParseAge(%q) gave no error", text)
		}
	}
}

func TestAResultThatNamesNoSecretIsHiddenIfTheStateHasOne(t *testing.T) {
	const result = `{"Key":"s","N":1}`
	key := secrets{}.with([]string{"/Key"})
	for _, c := range []struct {
		state, result secrets
		want          string
	}{
		{nil, nil, result},
		{key, nil, Hidden},
		{key, key, `{"Key":"[secret]","N":1}`},
		{nil, key, `{"Key":"[secret]","N":1}`},
	} {
		hidden := editionSecrets{state: c.state, results: resultSecrets{"Login": c.result}}
		if got := hidden.result("Login", []byte(result)); string(got) != c.want {
			t.Errorf("with %q secret in the state and %q in the result: %s, want %s", c.state, c.result, got, c.want)
		}
	}
}
