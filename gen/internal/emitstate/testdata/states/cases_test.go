package states

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/states/other"
	wire "github.com/takeln/takeln/runtime/codec"
)

func encode[S any](t testing.TB, v *S) string {
	t.Helper()
	data, err := stateOf[S]().Type.Append(nil, v)
	must(t, err)
	return string(data)
}

func parsed[S any](t testing.TB, data string) *S {
	t.Helper()
	v := new(S)
	must(t, stateOf[S]().Type.Parse([]byte(data), v))
	return v
}

func cloned[S any](t testing.TB, v *S) *S {
	t.Helper()
	clone := new(S)
	must(t, stateOf[S]().Type.Assign(clone, v))
	return clone
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestPlainDataIsWhatEncodingJSONWrites(t *testing.T) {
	for _, v := range []PlainState{{Number: "0"}, {
		Base: Base{"id", []string{"é\n"}}, Deep: &Deep{[]int{1}}, Title: "t", Dash: 1, Big: math.MinInt64, Quoted: `"q"`, Empty: "e", Zero: Point{1, 2},
		Small: 1e-7, Huge: 1e21, Bytes: []byte{255}, Fixed: [2]byte{1, 2}, ByInt: map[int]bool{9: true, 10: false}, ByLevel: map[Level]*string{3: nil},
		At: time.Date(2027, 1, 2, 3, 4, 5, 6, time.FixedZone("", -12345*60%86400)), Wait: time.Second, Raw: json.RawMessage(`{"b":1,"a":2}`), Number: "1.50",
		Any: map[string]any{"$ref": []any{1.5, "x", nil, true}}, Set: Set{map[int]bool{1: true}}, Clash: b{{1}},
	}} {
		want, err := json.Marshal(v)
		must(t, err)
		equal(t, encode(t, &v), string(want))
	}
}

// TestForms pins the forms that docs/state.md lists.
func TestForms(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	must(t, err)
	for want, v := range map[string]FormsState{
		`{"Text":{"$go:bytes":"/w=="}}`:        {Text: "\xff"},
		`{"Float":"NaN"}`:                      {Float: math.NaN()},
		`{"Float":-0}`:                         {Float: math.Copysign(0, -1)},
		`{"Complex":[1,2]}`:                    {Complex: 1 + 2i},
		`{"Slice":[]}`:                         {Slice: []int{}},
		`{"Pointer":{"$go:ptr":null}}`:         {Pointer: new([]int)},
		`{"Map":{"$go:key:/w==":1}}`:           {Map: map[string]int{"\xff": 1}},
		`{"Any":{"$go:int":1}}`:                {Any: 1},
		`{"Any":{"$go:slice":null}}`:           {Any: []any(nil)},
		`{"Figure":{"*Group":{"Parts":null}}}`: {Figure: &Group{}},
		`{"Raw":{"$go:bytes":"ew=="}}`:         {Raw: json.RawMessage("{")},
		`{"$go:Sparse":true}`:                  {Sparse: &Sparse{}},
		`{"At":{"$go:time":[1000000000000,0],"zone":"UTC","offset":0,"fixed":true}}`:     {At: time.Unix(1e12, 0).UTC()},
		`{"At":{"$go:time":"2027-01-02T08:00:00Z","zone":"Europe/Paris","offset":3600}}`: {At: time.Date(2027, 1, 2, 9, 0, 0, 0, paris)},
	} {
		equal(t, encode(t, &v), want)
		equal(t, dump(parsed[FormsState](t, want)), dump(&v))
	}
	equal(t, encode(t, &ShadowingState{Base: Base{ID: "inner"}, ID: 1}), `{"Base.ID":"inner","ID":1,"Time":"0001-01-01T00:00:00Z"}`)
}

func TestPatchesHoldOnlyTheChange(t *testing.T) {
	base := ChatState{Votes: map[string]int{}}
	for i := range 1000 {
		base.Messages = append(base.Messages, Message{"user", fmt.Sprint("message ", i)})
		base.Votes[fmt.Sprint(i)] = i
	}
	base.Counts = []int{1}
	base.Plan.Steps = []Box[*Chain]{{&Chain{Next: &Chain{}}}}
	const hi = `"value":{"Role":"","Text":"hi"}}`
	for want, edit := range map[string]func(*ChatState){
		``: func(*ChatState) {},
		`[{"op":"add","path":"/Messages/-",` + hi + `]`:                                      func(s *ChatState) { s.Messages = append(s.Messages, Message{Text: "hi"}) },
		`[{"op":"add","path":"/Messages/0",` + hi + `]`:                                      func(s *ChatState) { s.Messages = slices.Insert(s.Messages, 0, Message{Text: "hi"}) },
		`[{"op":"remove","path":"/Messages/0"}]`:                                             func(s *ChatState) { s.Messages = s.Messages[1:] },
		`[{"op":"remove","path":"/Messages/1"},{"op":"add","path":"/Messages/-",` + hi + `]`: func(s *ChatState) { s.Messages = append(slices.Delete(s.Messages, 1, 2), Message{Text: "hi"}) },
		`[{"op":"replace","path":"/Messages/500/Text","value":"hi"}]`:                        func(s *ChatState) { s.Messages[500].Text = "hi" },
		`[{"op":"replace","path":"/Messages","value":[{"Role":"user","Text":"message 0"}]}]`: func(s *ChatState) { s.Messages = s.Messages[:1] },
		`[{"op":"remove","path":"/Votes/7"},{"op":"add","path":"/Votes/a~1b","value":1}]`:    func(s *ChatState) { delete(s.Votes, "7"); s.Votes["a/b"] = 1 },
		`[{"op":"replace","path":"/Counts","value":[1,2,3,4,5,6]}]`:                          func(s *ChatState) { s.Counts = append(s.Counts, 2, 3, 4, 5, 6) },
		`[{"op":"replace","path":"/Plan/Steps/0/Value/Next/Label","value":"hi"}]`:            func(s *ChatState) { s.Plan.Steps[0].Value.Next.Label = "hi" },
	} {
		now := cloned(t, &base)
		edit(now)
		patch, err := stateOf[ChatState]().Type.AppendPatch([]byte("head"), &base, now)
		must(t, err)
		equal(t, string(patch), "head"+want)
	}
}

func TestWhatCannotBeSaved(t *testing.T) {
	chain, tree, list, group := &Chain{}, Tree{}, []any{nil}, &Group{}
	chain.Next, tree["a"], tree["b"], list[0], group.Parts = chain, tree, tree, list, []Figure{group, group}
	now := time.Now()
	for _, c := range []struct {
		state      LoopState
		path, says string
	}{
		{LoopState{Chain: chain}, "/Chain/Next/Next", "contains itself"},
		{LoopState{Tree: tree}, "/Tree/a/a", "contains itself"},
		{LoopState{Any: list}, "/Any/0/0", "contains itself"},
		{LoopState{Listed: list}, "/Listed/[]any/0", "contains itself"},
		{LoopState{Figure: group}, "/Figure/*Group/Parts/0/*Group", "contains itself"},
		{LoopState{Any: map[string]any{"k\x1b": []any{1, []string{"hunter2"}}}}, `/Any/k\x1b/1:`, "holds a []string"},
		{LoopState{Figure: &Dot{}}, "/Figure:", "holds a *states.Dot"},
		{LoopState{Vault: map[string]any{"hunter2": func() {}}}, "/Vault:", "holds a func()"},
		{LoopState{Floats: map[float64]int{math.NaN(): 1}}, "/Floats:", "NaN"},
		{LoopState{Times: map[time.Time]int{now: 1, now.Round(0): 2}}, "/Times:", "same text"},
		{LoopState{Halves: map[Half]int{2: 1}}, "/Halves:", "text changes"},
		{LoopState{Fussy: []Fussy{{[]string{"ok"}}, {}}}, "/Fussy/1:", "marshaler of states.Fussy panicked"},
		{LoopState{Fussy: []Fussy{{[]string{"error"}}}}, "/Fussy/0:", "returned an error"},
		{LoopState{Fussy: []Fussy{{[]string{"garbage"}}}}, "/Fussy/0:", "not JSON"},
		{LoopState{Fussy: []Fussy{{[]string{"unreadable"}}}}, "/Fussy/0:", "on what its marshaler wrote"},
	} {
		typ := stateOf[LoopState]().Type
		shadow := &LoopState{Chain: &Chain{Label: "before"}}
		before := dump(shadow)
		_, appendErr := typ.Append([]byte(`["a prefix`), &c.state)
		_, patchErr := typ.AppendPatch(nil, shadow, &c.state)
		_, adoptErr := typ.Adopt(nil, shadow, &c.state, acceptAll)
		for _, err := range []error{appendErr, patchErr, adoptErr, typ.Assign(shadow, &c.state)} {
			text := fmt.Sprint(err)
			if !errors.Is(err, wire.ErrEncode) || !strings.HasPrefix(text, "cannot encode "+c.path) || !strings.Contains(text, c.says) || strings.Contains(text, "hunter2") {
				t.Errorf("got %s, want %s and %s", text, c.path, c.says)
			}
		}
		if dump(shadow) != before || typ.Same(shadow, &c.state) {
			t.Errorf("%s: a failed Assign or Adopt changed its destination", c.path)
		}
	}
}

func TestAValueThatIsRespeltIsNoChange(t *testing.T) {
	live := &LoopState{Fussy: []Fussy{{[]string{"ok"}}}}
	patch, err := stateOf[LoopState]().Type.AppendPatch(nil, cloned(t, live), live)
	must(t, err)
	equal(t, string(patch), "")
}

func TestDepthLimit(t *testing.T) {
	typ := stateOf[LoopState]().Type
	last := &Chain{}
	live := &LoopState{Chain: last}
	for range wire.MaxDepth - 1 {
		live.Chain = &Chain{Next: live.Chain}
	}
	doc, shadow := encode(t, live), cloned(t, live)
	last.Label = "changed"
	patch, err := typ.AppendPatch(nil, shadow, live)
	must(t, err)
	patched, err := wire.Apply([]byte(doc), patch)
	must(t, err)
	if !typ.Same(parsed[LoopState](t, string(patched)), live) {
		t.Error("the longest list did not come back")
	}
	last.Next = &Chain{}
	if err := typ.Assign(shadow, live); !errors.Is(err, wire.ErrEncode) || len(err.Error()) > 200 {
		t.Errorf("a longer list gave %.300v", err)
	}
	if err := typ.Parse([]byte(`{"Any":`+strings.Repeat("[", 10*wire.MaxDepth)), new(LoopState)); !strings.Contains(fmt.Sprint(err), "levels deep") {
		t.Errorf("deep input gave %.300v", err)
	}
}

func TestFlatStateDoesNotAllocate(t *testing.T) {
	typ, buffer := stateOf[FlatState]().Type, make([]byte, 0, 1024)
	live, shadow := &FlatState{Name: "n", Ratio: 0.5, At: time.Now()}, &FlatState{}
	owner := typ.Claim(live)
	equal(t, testing.AllocsPerRun(100, func() {
		live.N++
		typ.Append(buffer, live)
		typ.AppendPatch(buffer, shadow, live)
		typ.Same(shadow, live)
		typ.Adopt(buffer, shadow, live, acceptAll)
		typ.Assign(shadow, live)
		typ.Unshare(live, owner)
	}), 0.0)
}

func TestUnshareWritesToNothingOutsideTheState(t *testing.T) {
	chain := &Chain{}
	outside := []Box[*Chain]{{chain}, {chain}}
	live := &ChatState{Messages: []Message{{}}}
	live.Plan.Steps = outside
	typ, given := stateOf[ChatState]().Type, &live.Messages[0]
	owner := typ.Unshare(live, nil)
	first := &live.Messages[0]
	typ.Unshare(live, owner)
	if outside[0].Value != chain || outside[1].Value != chain || live.Plan.Steps[0].Value == live.Plan.Steps[1].Value || first == given || &live.Messages[0] != first {
		t.Error("Unshare copied too much or too little")
	}
}

func TestForeignAndTransientFields(t *testing.T) {
	live := &ForeignState{Closed: []*other.Closed{{Shown: []string{"a"}}}, Done: make(chan int)}
	equal(t, encode(t, live), `{"Closed":[{"Shown":["a"]}]}`)
	clone := cloned(t, live)
	equal(t, clone, live)
	clone.Closed[0].Shown[0] = "b"
	equal(t, live.Closed[0].Shown[0], "a")
}

func TestChangedCode(t *testing.T) {
	equal(t, parsed[RenamedState](t, `{"legacy":{"a":[1]},"$go:Sparse":true,"user_id":"u"}`), &RenamedState{Owner: "u"})
	for data, want := range map[string]string{
		`{"Gone":1}`:                 "cannot decode /Gone: the type has no such field",
		`{"UserID":"a","Owner":"b"}`: "cannot decode /Owner: it is given twice",
		`{"Added":"hunter2"}`:        "cannot decode /Added: expected an integer",
	} {
		if err := stateOf[RenamedState]().Type.Parse([]byte(data), new(RenamedState)); !errors.Is(err, wire.ErrDecode) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v", data, err)
		}
	}
}

func TestSecretsAndIndexes(t *testing.T) {
	s := stateOf[TaggedState]()
	equal(t, s.Secrets, []string{"/login/k~1ey", "/Folder/Key", "/Folder/Children/*", "/Either/Login/k~1ey", "/Token", "/Password"})
	equal(t, s.Index(&TaggedState{}), map[string]string{"Tries": "0", "Level": "L0"})
	due := time.Date(2027, 1, 2, 3, 0, 0, 0, time.FixedZone("CET", 3600))
	equal(t, s.Index(&TaggedState{Login: &Login{User: "é\""}, Tries: 2, Level: 3, Due: &due}),
		map[string]string{"login.user": "é\"", "Tries": "2", "Level": "L3", "Due": "2027-01-02T02:00:00Z"})
	err := stateOf[LoopState]().Type.Parse([]byte(`{"Vault":{"hunter2":nul}}`), new(LoopState))
	if text := fmt.Sprint(err); !strings.HasPrefix(text, "cannot decode /Vault: ") {
		t.Error(text)
	}
}

func TestSecretKeysStayOutOfErrors(t *testing.T) {
	grants := Grants{{Key: "hunter2"}: 1}
	data, err := grants.TakelnJSON()
	must(t, err)
	_, undecodable := grants.TakelnType().Restate([]byte(strings.Replace(string(data), `":{`, `":nul{`, 1)))
	_, unencodable := Grants{{Key: "hunter2"}: t}.TakelnJSON()
	for want, err := range map[string]error{"cannot decode the value: ": undecodable, "cannot encode the value: ": unencodable} {
		if text := fmt.Sprint(err); !strings.HasPrefix(text, want) || strings.Contains(text, "hunter2") {
			t.Error(text)
		}
	}
}

// reviews says of each answer whether it meets the schema of a Review.
var reviews = map[string]bool{
	`{"verdict":"publish","stars":255}`:                            true,
	`{"verdict":"reject","stars":1.0,"second":null,"within":1234}`: true,
	`{"verdict":"reject","stars":0,"second":"publish"}`:            true,
	`{"verdict":"maybe","stars":1}`:                                false,
	`{"verdict":"reject","stars":1,"second":"maybe"}`:              false,
	`{"verdict":"reject","stars":256}`:                             false,
	`{"verdict":"reject"}`:                                         false,
	`{"verdict":"reject","stars":1,"other":1}`:                     false,
}

func TestInputs(t *testing.T) {
	equal(t, Publish.TakelnInput().Name, "example.com/states.Verdict")
	equal(t, Publish.TakelnInput().Schema, `{"$schema":"https://json-schema.org/draft/2020-12/schema","title":"Verdict","type":"string",`+
		`"enum":["publish","reject"],"description":"Verdict is what the reviewer decides."}`)
	input := Review{}.TakelnInput()
	if !strings.Contains(input.Schema, `decides."},"stars":{"type":"integer","minimum":0,"maximum":255,"description":"Stars counts from 0."},"second"`) {
		t.Error(input.Schema)
	}
	for _, spelling := range []string{
		`{"verdict":"publish","stars":100}`, "\ufeff {\r\n\t\"stars\" : 1e2 ,\"v\\u0065rdict\":\"\\u0070ublish\" }\r\n", `{"stars":100.00,"second":null,"verdict":"publish"}`,
	} {
		var got Review
		must(t, input.Type.Parse([]byte(spelling), &got))
		equal(t, got, Review{Verdict: Publish, Stars: 100})
	}
	for answer, want := range map[string]string{
		``:                               "the value: the JSON ends",
		`null`:                           "the value: expected an object",
		`{} {}`:                          "the value: expected the end",
		`{"stars":256}`:                  "/stars: the number is out of range",
		`{"stars":-1}`:                   "/stars: the number is out of range",
		`{"stars":1e999999999999999999}`: "/stars: the number is out of range",
		`{"stars":1.5}`:                  "/stars: expected an integer, not a fraction",
		`{"stars":1,"stars":1}`:          "/stars: it is given twice",
		`{"notes":{"a":1,"\u0061":2}}`:   "/notes/a: it is given twice",
		`{"verdict":null}`:               "/verdict: expected a string",
		"{\"verdict\":\"\xff\"}":         "/verdict: the text is not UTF-8",
	} {
		if err := input.Type.Parse([]byte(answer), new(Review)); !errors.Is(err, wire.ErrDecode) || !strings.HasPrefix(err.Error(), "cannot decode "+want) {
			t.Errorf("%s gave %v", answer, err)
		}
	}
}
