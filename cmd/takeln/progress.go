package main

import (
	"fmt"
	"io"
	"time"
)

// A progress is a line on standard error: redrawn on a terminal, and repeated now and then in a log.
type progress struct {
	w        io.Writer
	terminal bool
	every    time.Duration
	last     time.Time
	width    int
}

func (a *app) newProgress() *progress {
	p := &progress{w: a.stderr, terminal: isTerminal(a.stderr), every: 5 * time.Second, last: time.Now()}
	if p.terminal {
		p.every = 100 * time.Millisecond
	}
	return p
}

func (p *progress) update(describe func() string) {
	if time.Since(p.last) < p.every {
		return
	}
	p.last = time.Now()
	if !p.terminal {
		fmt.Fprintln(p.w, describe())
		return
	}
	p.width, _ = fmt.Fprintf(p.w, "\r%-*s", p.width-1, describe())
}

func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.w, "\r%*s\r", p.width-1, "")
	}
}
