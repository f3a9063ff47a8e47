package codec

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestLargeDocumentsAreSeldomCopied(t *testing.T) {
	var list any = slices.Repeat([]any{strings.Repeat("a line of text\n", 100)}, 2000)
	doc, err := anyType.Append(nil, &list)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name string
		most float64
		run  func() error
	}{
		// The race detector makes slices.Grow allocate twice.
		{"Append", 3.5, func() error { _, err := anyType.Append(nil, &list); return err }},
		{"Parse", 1.5, func() error { return anyType.Parse(doc, new(any)) }},
		{"Apply", 1.5, func() error { _, err := Apply(doc, []byte(`[{"op":"remove","path":"/7"}]`)); return err }},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := c.run()
		runtime.ReadMemStats(&after)
		if copies := float64(after.TotalAlloc-before.TotalAlloc) / float64(len(doc)); err != nil || copies > c.most {
			t.Errorf("%s allocated %.1f times the document: %v", c.name, copies, err)
		}
	}
}
