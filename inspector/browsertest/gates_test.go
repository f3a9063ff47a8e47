package browsertest

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
)

func TestGates(t *testing.T) {
	const markup = "<img src=x onerror=window.pwned=1>"
	store := memory.New()
	join := sample.FillGate(t, store, "model "+markup)
	join("first", "acme")
	join("second", "acme")
	b := open(t, store)
	b.visit("?")
	b.focus(`#sections a[href="?view=gates"]`)
	b.press(kb.Enter)
	b.read(".gate .use", "1 of 1 running")
	b.read(".gate .holders", "holder")

	join(markup, markup)
	b.read(".gate .line", "3 threads waiting")
	b.check(`!window.pwned && !document.querySelector("main img")`)
	for size, width := range map[string]int64{"wide": 1360, "narrow": 390} {
		run(b, chromedp.EmulateViewport(width, 860))
		b.checkSound()
		b.save("gates-" + size)
	}

	b.focus(`.gate .line a[href="?tenant=acme"]`)
	b.press(kb.Enter)
	b.read(".threads", "at gate model")
	b.check(`document.querySelectorAll(".threads tbody tr").length == 2`)
	b.visit("?thread=first")
	b.read("#waits", "Serve waits at the gate model")
	b.see(".node.gated")
	b.checkSound()
	b.save("gated-thread")
}
