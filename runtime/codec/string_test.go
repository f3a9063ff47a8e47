package codec

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestUTF8IsWhatPackageUTF8Takes(t *testing.T) {
	edges := []byte{0, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc2, 0xff}
	text := bytes.Repeat([]byte{'a'}, 40)
	for first := range 256 {
		for n := range len(edges) * len(edges) * len(edges) {
			// The character lies across the end of a block, or of the text.
			for _, place := range [][2]int{{12, 40}, {14, 40}, {15, 40}, {30, 33}} {
				at, s := place[0], text[:place[1]]
				copy(text[at:], []byte{byte(first), edges[n%len(edges)], edges[n/len(edges)%len(edges)], edges[n/len(edges)/len(edges)]})
				if isUTF8(s) != utf8.Valid(s) {
					t.Fatalf("isUTF8 is wrong about %q", s)
				}
				copy(text[at:], "aaaa")
			}
		}
	}
}

func TestTextIsEscapedAsEncodingJSONDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `\`, "\n", "\r\t", "\b\f", "\x00", "\x1b", "\x7f", "/", "a", "é", "注", "🙂", "a stretch with nothing to escape in it"}
	for range 3000 {
		var text strings.Builder
		// Leaving some pieces out gives both crowded and sparse escapes.
		from := random.IntN(len(pieces))
		some := pieces[from : from+1+random.IntN(len(pieces)-from)]
		for range random.IntN(300) {
			text.WriteString(some[random.IntN(len(some))])
		}
		s := text.String()
		var want bytes.Buffer
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		if err, got := encoder.Encode(s), PutString(new(Writer), nil, &s); err != nil || string(got)+"\n" != want.String() {
			t.Fatalf("got %s, want %s, %v", got, &want, err)
		}
		checkStringRoundTrip(t, s)
		at := random.IntN(len(s) + 1)
		checkStringRoundTrip(t, s[:at]+"\xff"+s[at:])
	}
}
