package checkpoint_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
)

func TestCheckThreadID(t *testing.T) {
	for _, id := range []string{"a", "order 7/refund", "日本\u3000語", "می\u200cخواهم", "👩\u200d💻", strings.Repeat("x", 512)} {
		if err := checkpoint.CheckThreadID(id); err != nil {
			t.Errorf("%q: %v", id, err)
		}
		if n := testing.AllocsPerRun(10, func() { _ = checkpoint.CheckThreadID(id) }); n > 0 {
			t.Errorf("%q: %v allocations", id, n)
		}
	}
	for id, want := range map[string]string{
		"":                                 "empty",
		strings.Repeat("x", 1<<20):         "1048576 bytes",
		strings.Repeat("é", 257):           "514 bytes",
		"a\xffb":                           "byte 1 is not UTF-8",
		"a\n":                              "U+000A at byte 1",
		"\x1b[2J":                          "U+001B",
		"a\u202eb":                         "U+202E",
		strings.Repeat("x", 500) + "\x7fx": "U+007F at byte 500",
	} {
		err := checkpoint.CheckThreadID(id)
		if !errors.Is(err, checkpoint.ErrThreadID) || !strings.Contains(err.Error(), want) {
			t.Fatalf("%.20q: got %v, want %q", id, err, want)
		}
		if text := err.Error(); len(text) > 200 || checkpoint.CheckThreadID(text) != nil {
			t.Errorf("%.20q: the error is long or unprintable: %q", id, text)
		}
	}
}

func TestDiscardKeepsNothing(t *testing.T) {
	l, err := checkpoint.Discard.Create(t.Context(), "a", "g", checkpoint.Commit{}, nil)
	if err != nil || l.Append(t.Context(), checkpoint.Commit{}) != nil {
		t.Fatal("a write failed", err)
	}
	if _, err := checkpoint.Discard.Head(t.Context(), "a"); !errors.Is(err, checkpoint.ErrNotFound) || checkpoint.Discard.Durable() {
		t.Fatal("the thread was kept", err)
	}
}
