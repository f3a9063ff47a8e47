package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
)

// A table prints Markdown as its lines come.
type table struct{ out io.Writer }

func newTable(out io.Writer, columns []string) *table {
	t := &table{out}
	t.add(columns...)
	fmt.Fprintln(out, strings.Repeat("|---", len(columns))+"|")
	return t
}

func (t *table) add(cells ...string) { fmt.Fprintln(t.out, "|", strings.Join(cells, " | "), "|") }

// updatePage replaces what stands between a section's markers.
func updatePage(path, section, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- begin "+section+" -->", "<!-- end "+section+" -->"
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks %s and then %s", path, begin, end)
	}
	return os.WriteFile(path, []byte(before+begin+"\n"+text+end+after), 0o644)
}

// number writes x with about three significant digits, or as a whole number if it has more.
func number(x float64) string {
	switch {
	case math.Abs(x) >= 100:
		return thousands(int(math.Round(x)))
	case math.Abs(x) >= 10:
		return strings.TrimSuffix(strconv.FormatFloat(x, 'f', 1, 64), ".0")
	}
	return strconv.FormatFloat(math.Round(x*100)/100, 'f', -1, 64)
}

func thousands(n int) string {
	if n > -1000 && n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), max(n, -n)%1000)
}

func scaled(x float64, units ...string) string {
	for math.Abs(x) >= 999.5 && len(units) > 1 {
		x, units = x/1000, units[1:]
	}
	return number(x) + " " + units[0]
}

func duration(nanos float64) string { return scaled(nanos, "ns", "µs", "ms", "s") }
func byteSize(n float64) string     { return scaled(n, "B", "KB", "MB", "GB") }
func times(ratio float64) string    { return number(ratio) + "×" }

// A verdict gathers a line's targets, and those that it missed.
type verdict struct{ targets, missed []string }

func (v *verdict) require(target string, met bool) {
	v.targets = append(v.targets, target)
	if !met {
		v.missed = append(v.missed, target)
	}
}

func (v *verdict) target() string { return strings.Join(v.targets, "; ") }

func (v *verdict) result() string {
	switch {
	case len(v.targets) == 0:
		return ""
	case len(v.missed) == 0:
		return "met"
	case len(v.targets) == 1:
		return "**missed**"
	}
	return "**missed** " + strings.Join(v.missed, "; ")
}
