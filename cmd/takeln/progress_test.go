package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgress(t *testing.T) {
	for terminal, want := range map[bool]string{false: "longer\nlast\n", true: "\rlonger\rlast  \r      \r"} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			p := (&app{stderr: &out}).newProgress()
			p.terminal = terminal
			for _, text := range []string{"longer", "last"} {
				p.update(func() string { return "too soon" })
				time.Sleep(p.every)
				p.update(func() string { return text })
			}
			if p.clear(); out.String() != want {
				t.Errorf("it printed %q, want %q", &out, want)
			}
		})
	}
}
