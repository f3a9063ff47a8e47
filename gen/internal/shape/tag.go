package shape

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A tag is what a field's json and takeln tags say.
type tag struct {
	name                                 string
	skipped, omitEmpty, omitZero, quoted bool
	secret, transient, index, reflected  bool
	// mistakes have reasons that follow the field's name.
	mistakes []problem
}

// isPlain reports whether an embedded struct with this tag is simply promoted.
func (t tag) isPlain() bool {
	return t.name == "" && !t.skipped && !t.secret && !t.transient && !t.index && !t.reflected && len(t.mistakes) == 0
}

var takelnOptions = []string{"secret", "transient", "index", "json"}

func parseTag(text string) (t tag) {
	json := reflect.StructTag(text).Get("json")
	t.skipped = json == "-"
	name, options, _ := strings.Cut(json, ",")
	// encoding/json ignores a name with any other character.
	if !t.skipped && !strings.ContainsFunc(name, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", c)
	}) {
		t.name = name
	}
	for option := range strings.SplitSeq(options, ",") {
		switch option {
		case "omitempty":
			t.omitEmpty = true
		case "omitzero":
			t.omitZero = true
		case "string":
			t.quoted = true
		case "secret", "transient":
			t.mistake(fmt.Sprintf("has %s in its json tag, where it does nothing", option), fmt.Sprintf("write takeln:%q", option))
		}
	}

	value, found := reflect.StructTag(text).Lookup("takeln")
	t.findNearMisses(text, found)
	if !found {
		return t
	}
	for option := range strings.SplitSeq(value, ",") {
		switch option = strings.TrimSpace(option); option {
		case "secret":
			t.secret = true
		case "transient":
			t.transient = true
		case "index":
			t.index = true
		case "json":
			t.reflected = true
		default:
			t.mistake(fmt.Sprintf("has the unknown option %q in its takeln tag", option), optionFix(option))
		}
	}
	return t
}

func (t *tag) mistake(reason, fix string) {
	t.mistakes = append(t.mistakes, problem{reason: reason, fix: fix})
}

func optionFix(option string) string {
	meant := diag.Closest(option, takelnOptions)
	switch {
	case option == "-":
		meant = "transient"
	case strings.HasPrefix(option, "merge"):
		return "merge rules are comments, as in //takeln:merge append"
	case meant == "":
		return "use " + diag.Either(takelnOptions) + ", with commas between them"
	}
	return fmt.Sprintf("write takeln:%q", meant)
}

// tagPair matches key:"value" and its misspellings.
var tagPair = regexp.MustCompile(`([\w-]+)\s*[:=]?\s*("(?:[^"\\]|\\.)*"?|'[^']*'?|[\w,]*)`)

// findNearMisses looks for what was meant as a takeln tag but that Go does not read as one.
func (t *tag) findNearMisses(text string, found bool) {
	for _, pair := range tagPair.FindAllStringSubmatch(text, -1) {
		key, value := pair[1], strings.Trim(pair[2], `"'`)
		first, _, _ := strings.Cut(value, ",")
		switch {
		case key == "takeln" && found:
			found = false
		case strings.EqualFold(key, "takeln"), diag.Closest(key, []string{"takeln"}) != "" && diag.Closest(first, takelnOptions) != "":
			t.mistake(fmt.Sprintf("has %s in its tag, which Go does not read as its takeln tag", strings.TrimSpace(pair[0])),
				fmt.Sprintf("write takeln:%q once, with only spaces between tags", value))
		}
	}
}
