package inspector

import (
	"encoding/json"

	"github.com/takeln/takeln/internal/report"
)

// A state may have megabytes, and a page shows only so much of it.
const (
	stateValues, changeValues, dataValues = 1500, 600, 200

	// A long list keeps its first few members and, as lists mostly grow at the end, more of its last.
	firstMembers, lastMembers = 20, 80
	longestText               = 4000
	textPerValue              = 200
	deepest                   = 24
	// openDepth is how many levels are unfolded to begin with.
	openDepth = 2
)

// A value is JSON, made ready to show.
type value struct {
	// Name is that of a member.
	Name string
	// Kind is string, literal, secret, fold, or gap for what is left out.
	Kind    string
	Text    string
	Open    bool
	Members []*value
}

// A tree makes values until it has used up its allowance of them, and of their text.
type tree struct{ values, text int }

func newTree(values int) *tree { return &tree{values, values * textPerValue} }

func (t *tree) value(raw json.RawMessage, depth int) *value {
	t.values--
	switch {
	case len(raw) == 0:
		return nil
	case string(raw) == report.Hidden:
		return &value{Kind: "secret", Text: "secret"}
	case report.IsObject(raw) || report.IsArray(raw):
		return t.fold(raw, depth)
	}
	v := &value{Kind: "string"}
	if raw[0] != '"' || json.Unmarshal(raw, &v.Text) != nil {
		v.Kind, v.Text = "literal", string(raw)
	}
	v.Text = clip(min(longestText, max(t.text, textPerValue)), v.Text)
	t.text -= len(v.Text)
	return v
}

func (t *tree) fold(raw json.RawMessage, depth int) *value {
	empty, member := "[]", "item"
	if report.IsObject(raw) {
		empty, member = "{}", "field"
	}
	members, err := report.Members(raw)
	if err != nil || depth > deepest {
		return &value{Kind: "gap", Text: "nested too deeply to show"}
	}
	if len(members) == 0 {
		return &value{Kind: "literal", Text: empty}
	}
	v := &value{Kind: "fold", Text: report.Count(len(members), member), Open: depth == 0 || depth < openDepth && len(members) <= firstMembers}
	left := 0
	skip := func() {
		if left > 0 {
			v.Members, left = append(v.Members, &value{Kind: "gap", Text: report.Count(left, "more "+member)}), 0
		}
	}
	for i, m := range members {
		// However big its first field is, a state shows all the others.
		if t.values <= 0 && depth > 0 || i >= firstMembers && i < len(members)-lastMembers {
			left++
			continue
		}
		skip()
		shown := t.value(m.Value, depth+1)
		shown.Name = clip(textPerValue, m.Name)
		v.Members = append(v.Members, shown)
	}
	skip()
	return v
}
