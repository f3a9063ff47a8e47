// Command bench measures takeln, and prints the tables of docs/performance.md.
// Run it in its own directory:
//
//	go run .                                          # all sections but the soak
//	go run . -write peers growth                      # and put them into the page
//	go run . -rows 'chain.*Discard' -cpuprofile cpu.prof peers
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	goruntime "runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const pagePath = "../docs/performance.md"

// A section is one table.
type section struct {
	name    string
	columns []string
	rows    func() []row
	// onDemand leaves the section out unless it is named.
	onDemand bool
}

// A row measures one case, and adds its lines to the table.
type row struct {
	name    string
	measure func(*lab, *table)
}

var sections = []section{peers, wide, growth, gates, soak}

// settings are what the flags choose.
type settings struct {
	rows                   *regexp.Regexp
	rounds                 int
	round, soak            time.Duration
	million                bool
	cpuProfile, memProfile string
	// tiny shrinks every input, for the smoke test.
	tiny bool
}

func (s settings) profiling() bool { return s.cpuProfile != "" || s.memProfile != "" }

func main() {
	var s settings
	flag.Func("rows", "measure only the rows whose names match `regexp`", func(text string) (err error) {
		s.rows, err = regexp.Compile(text)
		return err
	})
	flag.IntVar(&s.rounds, "rounds", 5, "rounds to take the median of")
	flag.DurationVar(&s.round, "round", 0, "least length of a round (default: the section's own)")
	flag.DurationVar(&s.soak, "soak", 10*time.Minute, "length of the soak")
	flag.BoolVar(&s.million, "million", false, "give the crowded store a million finished threads, which takes minutes")
	flag.StringVar(&s.cpuProfile, "cpuprofile", "", "write a CPU profile of takeln's side of one row to `file`")
	flag.StringVar(&s.memProfile, "memprofile", "", "write an allocation profile of takeln's side of one row to `file`")
	write := flag.Bool("write", false, "also put the tables into "+pagePath)
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "usage: go run . [flags] [peers] [wide] [growth] [gates] [soak]")
		flag.PrintDefaults()
	}
	flag.Parse()
	goruntime.MemProfileRate = 0 // until the row to be profiled runs

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	page := ""
	if *write {
		page = pagePath
	}
	err := run(ctx, s, flag.Args(), os.Stdout, page)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints the named sections to out and, unless page is empty, puts them into that file.
func run(ctx context.Context, s settings, names []string, out io.Writer, page string) error {
	chosen, err := choose(s, names)
	if err != nil {
		return err
	}
	if page != "" && (s.rows != nil || s.profiling()) {
		return errors.New("-write takes whole sections, so it goes with neither -rows nor a profile")
	}
	var failures []error
	for _, sec := range chosen {
		fmt.Fprintf(out, "## %s\n\n", sec.name)
		var text strings.Builder
		err := sec.measure(ctx, s, io.MultiWriter(out, &text))
		fmt.Fprintln(out)
		if err == nil && page != "" {
			err = updatePage(page, sec.name, text.String())
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// choose returns the sections to measure, leaving out those in which no row matches.
func choose(s settings, names []string) ([]section, error) {
	for _, name := range names {
		if !slices.ContainsFunc(sections, func(sec section) bool { return sec.name == name }) {
			return nil, fmt.Errorf("%q is not peers, wide, growth, gates or soak; flags go before sections", name)
		}
	}
	var chosen []section
	var matched []string
	for _, sec := range sections {
		wanted := slices.Contains(names, sec.name) || len(names) == 0 && !sec.onDemand
		if rows := sec.matching(s); wanted && len(rows) > 0 {
			chosen = append(chosen, sec)
			for _, r := range rows {
				matched = append(matched, sec.name+": "+r.name)
			}
		}
	}
	switch {
	case s.rounds < 1:
		return nil, errors.New("-rounds must be at least 1")
	case s.soak < 100*time.Millisecond:
		return nil, errors.New("-soak must be at least 100ms")
	case len(matched) == 0:
		return nil, fmt.Errorf("no row matches %q", s.rows)
	case s.profiling() && len(matched) > 1:
		return nil, fmt.Errorf("a profile is of one row; pick one of these with -rows:\n\t%s", strings.Join(matched, "\n\t"))
	}
	return chosen, nil
}

func (sec section) matching(s settings) []row {
	return slices.DeleteFunc(sec.rows(), func(r row) bool { return s.rows != nil && !s.rows.MatchString(r.name) })
}

// measure prints the section's table line by line. It goes on past a row that fails.
func (sec section) measure(ctx context.Context, s settings, out io.Writer) error {
	site := newSite(ctx, s)
	defer site.keeper.close()
	t := newTable(out, sec.columns)
	var failures []error
	for _, r := range sec.matching(s) {
		if err := site.inLab(ctx, func(l *lab) { r.measure(l, t) }); err != nil {
			failures = append(failures, fmt.Errorf("%s: %s: %w", sec.name, r.name, err))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	fmt.Fprintf(out, "\n%s\n", site.describe())
	return errors.Join(failures...)
}
