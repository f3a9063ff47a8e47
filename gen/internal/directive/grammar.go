package directive

import (
	"go/parser"
	"go/token"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A syntax is what may follow one word.
type syntax struct {
	word    string
	example string
	keys    []key
	// operands is set for a word that takes a bare list instead of keys.
	operands *form
}

type key struct {
	name     string
	form     form
	example  string
	required bool
}

// A form is what the values of a key must look like.
type form struct {
	// wants completes the sentence "x is not …".
	wants   string
	accepts func(string) bool
	// most is the greatest number of values; zero allows any number.
	most int
	// bare lets the key stand without a value.
	bare    bool
	choices []string
}

// maxNameBytes bounds a graph's name, which stores index.
const maxNameBytes = 200

var (
	nodes     = form{wants: "the name of a node", accepts: token.IsIdentifier}
	node      = form{wants: nodes.wants, accepts: token.IsIdentifier, most: 1}
	field     = form{wants: "the name of a field", accepts: isPath, most: 1}
	function  = form{wants: "the name of a function", accepts: isPath, most: 1}
	oldNames  = form{wants: "a name", accepts: isPrintable}
	goTypes   = form{wants: "a Go type", accepts: isExpr}
	goType    = form{wants: goTypes.wants, accepts: isExpr, most: 1}
	label     = form{wants: "printable text of at most 200 bytes", accepts: isLabel, most: 1}
	count     = form{wants: "a whole number of at least 1", accepts: isCount, most: 1}
	amount    = form{wants: "a number above zero", accepts: isAmount, most: 1}
	duration  = form{wants: "a duration above zero, with a unit (ms, s, m or h)", accepts: isDuration, most: 1}
	durations = form{wants: duration.wants, accepts: isDuration, most: 2}
	rule      = form{bare: true}
	flag      = func() form { f := oneOf("true", "false"); f.bare = true; return f }()
)

// attemptKeys are those that a node shares with a step.
var attemptKeys = []key{
	{"retry", oneOf("all"), "retry=all, with attempts=N for the number of tries", false},
	{"attempts", count, "attempts=5", false},
	{"backoff", durations, "backoff=1s or backoff=1s,30s", false},
	{"timeout", duration, "timeout=30s", false},
	{"budget", amount, "budget=0.50", false},
	{"gate", field, "gate=Model, where Model is a runtime.Gate field of the graph", false},
}

var grammar = []syntax{
	{word: Graph, example: "state=Draft start=Write", keys: []key{
		{"state", goType, "state=Draft", true},
		{"start", nodes, "start=Write", true},
		{"oncancel", nodes, "oncancel=Undo", false},
		{"name", label, "name=billing.refund", false},
		{"version", count, "version=2", false},
	}},
	{word: Node, example: "next=END", keys: slices.Concat([]key{
		{"next", nodes, "next=A,B or next=END", false},
		{"branches", nodes, "branches=A,B", false},
		{"after", nodes, "after=A,B", false},
		{"to", nodes, "to=A,B", false},
		{"join", flag, "join or join=false", false},
		{"catch", node, "catch=Recover", false},
		{"oncatch", oneOf("skip", "run"), "oncatch=skip or oncatch=run", false},
	}, attemptKeys, []key{
		{"pause", func() form { f := oneOf("before", "after"); f.most = 2; return f }(), "pause=before or pause=after", false},
		{"oncrash", oneOf("rerun", "skip", "fail"), "oncrash=rerun, oncrash=skip or oncrash=fail", false},
		{"each", field, "each=Calls", false},
		{"into", field, "into=Results", false},
		{"append", field, "append=Messages", false},
		{"limit", count, "limit=8", false},
		{"id", field, "id=ID", false},
		{"needs", field, "needs=After", false},
		{"child", flag, "child", false},
	})},
	{word: Step, example: "timeout=30s", keys: attemptKeys},
	{word: Route, example: "from=Review", keys: []key{
		{"from", nodes, "from=Review", true},
		{"to", nodes, "to=A,B", false},
	}},
	{word: Turn},
	{word: Merge, example: "append", keys: []key{
		{"append", rule, "append", false},
		{"sum", rule, "sum", false},
		{"min", rule, "min", false},
		{"max", rule, "max", false},
		{"keys", rule, "keys", false},
		{"last", rule, "last", false},
		{"func", function, "func=combine", false},
	}},
	{word: Input},
	{word: Event},
	{word: OneOf, example: "Text,*Image", operands: &goTypes},
	{word: Was, example: "OldName", operands: &oldNames},
	{word: Dropped, example: "OldField", operands: &oldNames},
	{word: Migrate, example: "from=1", keys: []key{{"from", count, "from=1", true}}},
}

// synonyms are what people who know other frameworks write for a word or key.
var synonyms = map[string]string{
	"edge": Route, "router": Route, "activity": Step, "task": Node, "workflow": Graph, "reducer": Merge,
	"reduce": Merge, "renamed": Was, "removed": Dropped, "drop": Dropped, "migration": Migrate,
	"message": Turn, "publish": Event, "emit": Event, "cancel": "oncancel", "undo": "oncancel", "compensate": "oncancel",
	"retries": "attempts", "max_attempts": "attempts", "then": "next", "goto": "next", "entry": "start",
	"onerror": "catch", "interrupt": "pause", "foreach": "each", "concurrency": "limit",
	"fork": "branches", "split": "branches", "semaphore": "gate", "throttle": "gate", "ratelimit": "gate", "rate_limit": "gate",
	"add": "sum", "concat": "append", "overwrite": "last", "replace": "last",
}

func suggest(typed string, known []string) string {
	if meant := synonyms[strings.ToLower(typed)]; slices.Contains(known, meant) {
		return meant
	}
	return diag.Closest(typed, known)
}

func words() []string {
	var all []string
	for _, s := range grammar {
		all = append(all, s.word)
	}
	return all
}

func syntaxOf(word string) *syntax {
	if i := slices.IndexFunc(grammar, func(s syntax) bool { return s.word == word }); i >= 0 {
		return &grammar[i]
	}
	return nil
}

func (s *syntax) key(name string) *key {
	if i := slices.IndexFunc(s.keys, func(k key) bool { return k.name == name }); i >= 0 {
		return &s.keys[i]
	}
	return nil
}

func (s *syntax) keyNames() []string {
	var all []string
	for _, k := range s.keys {
		all = append(all, k.name)
	}
	return all
}

func (s *syntax) usage() string { return strings.TrimSpace(prefix + s.word + " " + s.example) }

func oneOf(choices ...string) form {
	return form{
		wants:   diag.Either(choices),
		accepts: func(s string) bool { return slices.Contains(choices, s) },
		most:    1,
		choices: choices,
	}
}

func isPath(s string) bool {
	return !slices.ContainsFunc(strings.Split(s, "."), func(part string) bool { return !token.IsIdentifier(part) })
}

func isExpr(s string) bool {
	_, err := parser.ParseExpr(s)
	return err == nil
}

func isPrintable(s string) bool {
	return s != "" && utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}

func isLabel(s string) bool { return len(s) <= maxNameBytes && isPrintable(s) }

// isCount keeps to 32 bits, so that the output compiles for every platform.
func isCount(s string) bool {
	n, err := strconv.ParseInt(s, 10, 32)
	return err == nil && n > 0
}

func isAmount(s string) bool {
	x, err := strconv.ParseFloat(s, 64)
	return err == nil && x > 0 && !math.IsInf(x, 0)
}

func isDuration(s string) bool {
	d, err := time.ParseDuration(s)
	return err == nil && d > 0
}
