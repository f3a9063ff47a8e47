package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// harmless reports whether a terminal does nothing with r but draw it. That
// rules out control codes, and the marks that reorder the text around them.
func harmless(r rune) bool {
	return ' ' <= r && r <= '~' || r != utf8.RuneError && (unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r))
}

// replaceHarmful respells each rune of text that is not harmless.
func replaceHarmful(text string, spell func(r rune) string) string {
	var out strings.Builder
	for {
		i := strings.IndexFunc(text, func(r rune) bool { return !harmless(r) })
		if i < 0 && out.Len() == 0 {
			return text
		} else if i < 0 {
			return out.String() + text
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		out.WriteString(text[:i])
		out.WriteString(spell(r))
		text = text[i+size:]
	}
}

func escape(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") }

// line makes stored text safe to print as part of one line.
func line(text string) string { return replaceHarmful(text, escape) }

// lines makes stored text safe to print, and indents its later lines so that
// they cannot pass for the command's own.
func lines(text, indent string) string {
	return replaceHarmful(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) string {
		switch r {
		case '\n':
			return "\n" + indent
		case '\t':
			return "    "
		default:
			return escape(r)
		}
	})
}

// safeJSON spells JSON so that it is safe to print, and means the same. It
// takes the encoder's output, where only the line breaks are not in strings.
func safeJSON(text string) string {
	return replaceHarmful(text, func(r rune) string {
		if r == '\n' {
			return "\n"
		}
		if high, low := utf16.EncodeRune(r); high != unicode.ReplacementChar {
			return fmt.Sprintf(`\u%04x\u%04x`, high, low)
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
}

// write prints text that has been made safe.
func (a *app) write(text string) {
	_, _ = a.out.WriteString(text) // the last flush reports any error
}

// printf prints one line, in which every string is taken for stored text.
func (a *app) printf(format string, args ...any) {
	a.write(line(fmt.Sprintf(format, args...)) + "\n")
}

// printText prints stored text that may have several lines.
func (a *app) printText(indent, text string) {
	a.write(indent + lines(strings.TrimRight(text, "\r\n"), indent) + "\n")
}

// printValue prints stored JSON over several lines.
func (a *app) printValue(indent string, value json.RawMessage) error {
	var out bytes.Buffer
	if err := json.Indent(&out, value, indent, "  "); err != nil {
		return err
	}
	a.write(indent + safeJSON(out.String()) + "\n")
	return nil
}

// print prints v as JSON if that was asked for, and otherwise calls text.
func (a *app) print(v any, text func() error) error {
	if !a.json {
		return text()
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if isTerminal(a.stdout) {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(v); err != nil {
		return err
	}
	a.write(safeJSON(out.String()))
	return nil
}

// say prints v as JSON if that was asked for, and otherwise one line.
func (a *app) say(v any, format string, args ...any) error {
	return a.print(v, func() error {
		a.printf(format, args...)
		return nil
	})
}

// note tells the user something beside the output.
func (a *app) note(format string, args ...any) {
	a.out.Flush()
	fmt.Fprintln(a.stderr, line(fmt.Sprintf(format, args...)))
}

// printTable aligns rows of stored text.
func (a *app) printTable(rows [][]string) {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, line(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for row := range strings.Lines(out.String()) {
		a.write(strings.TrimRight(row, " \n") + "\n")
	}
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// relative spells a time as its distance from now, such as "3m ago" or "in 2d".
func relative(t time.Time) string {
	const day = 24 * time.Hour
	format, d := "%d%s ago", time.Since(t)
	if d < -time.Second {
		format, d = "in %d%s", -d
	}
	switch {
	case d < time.Minute:
		return fmt.Sprintf(format, d/time.Second, "s")
	case d < time.Hour:
		return fmt.Sprintf(format, d/time.Minute, "m")
	case d < 2*day:
		return fmt.Sprintf(format, d/time.Hour, "h")
	default:
		return fmt.Sprintf(format, d/day, "d")
	}
}

func when(t time.Time) string { return clock(t) + " (" + relative(t) + ")" }

// joinSome joins the parts that are not empty.
func joinSome(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
