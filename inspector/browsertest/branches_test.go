package browsertest

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

func TestBranchesStepsAndARace(t *testing.T) {
	store, _ := sample.SQLite(t)
	b := open(t, store)
	g := deal.NewBrokerGraph(&deal.Broker{Secret: sample.Secret}, store, runtime.WithKeys(sample.Key))
	sample.Run(t, g, "yacht", deal.Deal{Parts: []string{"rope", sample.Hostile}, Patience: 72 * time.Hour}, runtime.Yielded,
		runtime.WithNode(deal.BrokerNodePrice, runtime.NodeConfig{Timeout: time.Minute}))

	b.visit("?thread=yacht")
	b.see(`.node.waiting[data-node="Sign"]`)
	b.see(`.node.step.done[data-node="Price"]`)
	b.check(`document.querySelectorAll(".canvas .edge.split.taken").length === 2 && document.querySelector(".canvas .edge.call")`)
	b.read("#facts .setting", "timeout 1m")
	b.read("#branch-Draft", "Sign waiting")
	b.read("#branch-Credit .changes", "/Rating")
	b.read("#waits .race", "whichever comes first")
	b.read(".attempts .attempts .result", "rope")
	b.read(".attempts .attempts", "<img src=x")
	b.check(`!window.pwned && !document.querySelector("main img, main script") && !document.body.innerHTML.includes("` + sample.Secret + `")`)
	for size, width := range map[string]int64{"wide": 1360, "narrow": 390} {
		run(b, chromedp.EmulateViewport(width, 860))
		b.checkSound()
		b.save("branches-" + size)
	}

	// The form goes as soon as a rival has won, though nobody has run the thread.
	if err := g.Signal(t.Context(), "yacht", "retracted", deal.Retraction{}); err != nil {
		t.Fatal(err)
	}
	b.read("#waits .race", `the signal "retracted" came first`)
	b.check(`!document.querySelector(".question")`)

	serve(t, g)
	b.read("#status", "complete")
	b.read("#stage-2", "Branch Credit: Credit, Rate")
	b.check(`!document.querySelector(".branch")`)
	b.checkSound()
}
