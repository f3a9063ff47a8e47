package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
)

var smoke = settings{rounds: 1, round: time.Nanosecond, soak: 200 * time.Millisecond, tiny: true}

// Each row checks its own results, so running it is the test.
func TestEveryRowRunsAndFillsThePage(t *testing.T) {
	original, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	for _, sec := range sections {
		t.Run(sec.name, func(t *testing.T) {
			t.Parallel()
			page := filepath.Join(t.TempDir(), "performance.md")
			if err := os.WriteFile(page, original, 0o600); err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			err := run(t.Context(), smoke, []string{sec.name}, &out, page)
			if errors.Is(err, pgtest.ErrMissing) && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			if err != nil {
				t.Fatal(err)
			}
			if lines := strings.Count(out.String(), "\n| "); lines <= len(sec.rows()) {
				t.Errorf("%d rows and a heading gave %d lines:\n%s", len(sec.rows()), lines, &out)
			}
			written, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			table := strings.TrimSpace(strings.TrimPrefix(out.String(), "## "+sec.name))
			before, after, found := strings.Cut(string(written), table)
			if !found || !strings.HasPrefix(string(original), before) || !strings.HasSuffix(string(original), after) {
				t.Errorf("the page is not the old one around the new table:\n%s", written)
			}
		})
	}
}

func TestAWrongResultFailsItsRowAlone(t *testing.T) {
	sec := section{name: "sums", columns: []string{"case"}, rows: func() []row {
		return []row{
			single("wrong", func(*lab, int) trial {
				return repeating(1, 1, func() { inParallel(2, 2, func(i int) { expect("the sum", i, 0) }) })
			}),
			single("right", constructing),
		}
	}}
	var out strings.Builder
	err := sec.measure(t.Context(), smoke, &out)
	if err == nil || err.Error() != "sums: wrong: the sum is 1, not 0" {
		t.Errorf("got the error %v", err)
	}
	if strings.Contains(out.String(), "| wrong") || !strings.Contains(out.String(), "| right") {
		t.Errorf("got the table:\n%s", &out)
	}
}

func TestBadChoicesAreRefused(t *testing.T) {
	for want, c := range map[string]struct{ section, rows, profile, page string }{
		`"pears" is not`:       {section: "pears"},
		"no row matches":       {section: "peers", rows: "nothing like it"},
		"is of one row":        {section: "peers", rows: "chain", profile: "cpu.prof"},
		"takes whole sections": {section: "peers", rows: "chain", page: "page.md"},
	} {
		s := smoke
		s.rows, s.cpuProfile = regexp.MustCompile(c.rows), c.profile
		if err := run(t.Context(), s, []string{c.section}, io.Discard, c.page); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", c, err, want)
		}
	}
}

func TestFiguresReadWell(t *testing.T) {
	for _, c := range [][2]string{
		{duration(87.44), "87.4 ns"}, {duration(999.7), "1 µs"}, {duration(1_234_000), "1.23 ms"},
		{byteSize(0), "0 B"}, {byteSize(274_400), "274 KB"}, {number(1_002_003.4), "1,002,003"}, {times(20), "20×"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
