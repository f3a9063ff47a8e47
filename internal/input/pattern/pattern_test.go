package pattern

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

func mustCompile(t *testing.T, b *Budget, source string) Pattern {
	t.Helper()
	p, err := b.Compile(source)
	if err != nil {
		t.Fatalf("%.80s: %v", source, err)
	}
	return p
}

func TestMeanings(t *testing.T) {
	for _, c := range []struct{ source, yes, no string }{
		{`b`, "abc", "ac"},
		{`^a$`, "a", "a\n"},
		{`^b`, "b", "a\nb"},
		{`^\d$`, "7", "٧"},
		{`^\w$`, "_", "é"},
		{`a\b`, "aé", "ab"},
		{`^\s+$`, "\v\u00a0\ufeff\u2003\u2028", "\u0085"},
		{`^.$`, "🙂", "\r"},
		{`^.$`, "\u0085", "\u2029"},
		{`^[^]$`, "\n", ""},
		{`^[\s][^\s]\S[\S]$`, "\u00a0abc", "\u00a0ab\u00a0"},
		{`^[][a]|^b`, "b", "a"},
		{`^a[]?$`, "a", "a]"},
		{`^\u00e9\u{1F642}\ud83d\ude42$`, "é🙂🙂", "u00e9"},
		{`^\cJ\0\x41$`, "\n\x00A", "cJ0A"},
		{`^\p{Letter}\P{Lu}$`, "Éé", "ÉÉ"},
		{`^\p{Script=Greek}\p{sc=Cyrl}\p{Emoji}$`, "αж🙂", "aж🙂"},
		{`^(?=.*\d)(?!.*\s).{4,}$`, "abc1", "ab 1"},
		{`(?<=\$\d+\.)\d\d(?<!00)`, "$10.50", "$10.00"},
		{`^(["'])\w*\1$`, `'a'`, `'a"`},
		{`^(?<twice>.)\k<twice>$`, "жж", "жз"},
		{`(?<=\1(ab))c`, "ababc", "baabc"},
		{`^(?:(a)|b)\1$`, "b", "a"},
		{`^(?:(a)|b)+\1$`, "ab", "aba"},
		{`^(?i:(k)\1)x$`, "k\u212ax", "kkX"},
		{`(?m:^b$)`, "a\rb\u2028c", "ab"},
		{`^(?s:.)(?i:a(?-i:b))\p{Zl}$`, "\nAb\u2028", "\nAB\u2028"},
		{`^(?i:\W[^k])$`, "-a", "-\u212a"},
		{`^(?:(?<n>a)|(?<n>b))\k<n>$`, "bb", "ba"},
		{`^[\b\]a-c-]+\p{Any}$`, "\b]b-\n", "d\n"},
		{`^a{1001}$`, strings.Repeat("a", 1001), strings.Repeat("a", 1000)},

		// ECMA-262 refuses these, and Go does not.
		{`^\d\-\_$`, "1-_", "1-_\n"},
		{`^(?=.*\@)\w`, "a@", "é@"},
		{`^[[:alpha:]]+$`, "ab", "a]"},
		{`^\pL\p{Greek}\x{41}$`, "aαA", "aaA"},
		{`(?i)\Aab\z`, "AB", "ABC"},
		{`^(?P<name>a)\Q.\E$`, "a.", "ab"},
		{`^{a}\b`, "{a}a", "{a}é"},
	} {
		p := mustCompile(t, new(Budget), c.source)
		if !p.MatchString(c.yes) || p.MatchString(c.no) {
			t.Errorf("%s should match %.20q and not %.20q", c.source, c.yes, c.no)
		}
		if p, ok := p.(*program); ok && p.linear {
			if inGo, err := regexp.Compile(p.inGo); err == nil && (!inGo.MatchString(c.yes) || inGo.MatchString(c.no)) {
				t.Errorf("%s means something else to Go, as %s", c.source, p.inGo)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	deep := strings.Repeat("(?=", maxDepth+1) + strings.Repeat(")", maxDepth+1)
	for _, source := range []string{
		`(`, `[b-a]`, `a**`, `(a)\2`, `\p{Nope}`, `\u12`, `(a)(?(1)b|c)`, `a{2,1}`,
		`(?=a)*`, `a)`, `[a`, `(?=a)[\d-x]`, `\k<a>`, `\u{110000}`, `a\`, deep, strings.Repeat("a", 1<<20),
	} {
		if _, err := new(Budget).Compile(source); err == nil {
			t.Errorf("%.20s was accepted", source)
		}
	}
}

func randomPattern(r *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	var source string
	for range 1 + r.IntN(3) {
		atom := pick("a", "b", "é", "ab", ".", "[ab]", "[^a]", `\w`, `\1`)
		switch kind := r.IntN(8); {
		case kind == 0:
			source += pick("^", "$", `\b`, `\B`, "|", "|")
			continue
		case kind == 1 && depth > 0:
			source += pick("(?=", "(?!", "(?<=", "(?<!") + randomPattern(r, depth-1) + ")"
			continue
		case kind <= 3 && depth > 0:
			atom = pick("(", "(?:", "(?m:") + randomPattern(r, depth-1) + ")"
		}
		source += atom + pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?")
	}
	return source
}

func TestAgreesWithRegexp2(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		source := randomPattern(r, 2) + "(" + randomPattern(r, 1) + ")" + randomPattern(r, 1)
		p, reference := mustCompile(t, new(Budget), source), regexp2.MustCompile(source, regexp2.ECMAScript|regexp2.Unicode)
		for range 10 {
			text := make([]rune, r.IntN(7))
			for i := range text {
				text[i] = []rune("aaabbAé\n")[r.IntN(8)]
			}
			want, err := reference.MatchRunes(text)
			if err != nil || p.MatchString(string(text)) != want {
				t.Fatalf("%s on %q: want %v, %v", source, string(text), want, err)
			}
		}
	}
}

func TestTheLargestAnswerFits(t *testing.T) {
	p := mustCompile(t, new(Budget), `^(?!.*\s)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==)?$`)
	if !p.MatchString(strings.Repeat("aB3+", 1<<18)) {
		t.Error("it does not match")
	}
}

func TestOrdinaryPatternsTakeLinearTime(t *testing.T) {
	long := strings.Repeat("a", 1<<20-20)
	for source, text := range map[string]string{
		`.*APPROVED.*`: long + "\nAPPROVED", `\S+@\S+`: long + " a@b", `^(.|\n)*$`: long, `^(a+)+$|[\s!]`: long + "\u00a0",
	} {
		if !mustCompile(t, new(Budget), source).MatchString(text) {
			t.Errorf("%s does not match", source)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	for _, c := range []struct{ source, text string }{
		{`^(a+)+\1$`, strings.Repeat("a", 60) + "!"},
		{`(?=(a|aa)+\1b)`, strings.Repeat("a", 100)},
		{`(a*)\1b`, strings.Repeat("a", 1<<20)},
		{`(?i)a{99}b`, strings.Repeat("a", 1<<20)},
		{`(?:(?:a?){99999}\b){99999}`, "b"},
	} {
		var b Budget
		p := mustCompile(t, &b, c.source)
		b.spent = maxSteps - 100_000
		if p.MatchString(c.text) || !b.Exceeded() {
			t.Errorf("%s stayed within its budget", c.source)
		}
		if _, err := b.Compile("a"); err == nil {
			t.Error("compiling goes on beyond the budget")
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var b Budget
	p, err := compile(`a*`, &b)
	if err != nil {
		t.Fatal(err)
	}
	m := machine{program: p, text: "aaaa", values: make([]int32, p.registers), trail: make([]wayBack, maxTrail-2, maxTrail)}
	if m.run(0, 0) || !b.Exceeded() || len(m.trail) > maxTrail {
		t.Errorf("the trail has %d entries", len(m.trail))
	}
}

// FuzzMatch compares the patterns that both parsers accept.
func FuzzMatch(f *testing.F) {
	f.Add(`^(?<a>[^\d\u0041-\u{5A}]{1,2}?|\p{L})+(?<!x)\k<a>\1$`, "ééé")
	f.Fuzz(func(t *testing.T, source, text string) {
		b := Budget{spent: maxSteps - 10_000}
		p, err := compile(source, &b)
		if err != nil || !utf8.ValidString(source+text) {
			return
		}
		got := p.MatchString(text)
		reference, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
		if err != nil || b.Exceeded() {
			return
		}
		reference.MatchTimeout = time.Second
		if want, err := reference.MatchString(text); err == nil && got != want {
			t.Errorf("%q on %q: got %v", source, text, got)
		}
	})
}
