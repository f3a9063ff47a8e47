package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// A bar shows how far parsing has come. Items start in order, so the furthest
// one says so even in a run that goes on from another.
type bar struct {
	out io.Writer
	// redraw says that out is a terminal. A log gets a line for every tenth instead.
	redraw bool

	// parsed counts the files of this run alone.
	parsed int
	// step is the last that was drawn, counting from 1.
	step int
}

// observe needs no lock, as a run calls its observers serially.
func (b *bar) observe(e runtime.Event) {
	switch {
	case e.Kind == runtime.EventNodeEnd && e.Items > 0 && e.Err == nil:
		b.parsed++
		b.draw(e.Item+1, e.Items)
	case e.Kind == runtime.EventRunEnd && b.redraw && b.step > 0:
		fmt.Fprintln(b.out)
	}
}

func (b *bar) draw(done, total int) {
	const width = 40
	steps, format := 10, "%s\n"
	if b.redraw {
		steps, format = 200, "\r%s"
	}
	step := 1 + steps*done/total
	if step <= b.step {
		return
	}
	b.step = step
	full := width * done / total
	fmt.Fprintf(b.out, format, fmt.Sprintf("%s%s %d/%d files", strings.Repeat("█", full), strings.Repeat("░", width-full), done, total))
}
