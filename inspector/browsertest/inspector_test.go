package browsertest

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

func serve[S any](t *testing.T, g *runtime.Graph[S]) {
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := g.Serve(ctx); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
}

func TestAnswerByKeyboardAndSeeTheThreadFinish(t *testing.T) {
	store, _ := sample.SQLite(t)
	b := open(t, store)
	gates := map[string]chan struct{}{"Tone": make(chan struct{}), "Publish": make(chan struct{})}
	g := sample.NewNewsroomGraph(&sample.Newsroom{Work: func(ctx context.Context, node string) error {
		if gate := gates[node]; gate != nil {
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}}, store, runtime.WithKeys(sample.Key))
	sample.Run(t, g, "tides", sample.Article{Topic: "tides"}, runtime.Queued, runtime.Detach())
	serve(t, g)

	b.visit("?thread=tides")
	b.see(`.node.running[data-node="Tone"]`)
	b.see(`.node.done[data-node="Facts"]`)
	close(gates["Tone"])
	b.see(`.node.waiting[data-node="Review"]`)
	b.read("#sections", "Inbox 1")

	// Verdict is chosen, FrontPage is passed over, and Embargo is too large.
	b.focus(".answer input[type=radio]")
	b.press(" " + kb.Tab + kb.Tab + "300" + kb.Tab + "Ship it" + kb.Tab + kb.Enter)
	b.read(`.answer fieldset[aria-invalid]`, "it is required")
	b.read(`.integer-field`, "at most 255")
	b.check(`document.activeElement.closest("[aria-invalid]").textContent.includes("FrontPage")`)

	// What is typed, and where, survives an update of the page.
	b.press(" " + kb.Tab + "12")
	if err := g.Signal(t.Context(), "tides", "nudge", runtime.JSON([]byte("1"))); err != nil {
		t.Fatal(err)
	}
	b.read("#waits", "nudge")
	b.check(`document.activeElement.value === "12"`)
	b.press(kb.Enter)

	b.read("#toast", "Answer saved")
	b.see(`.node.running[data-node="Publish"]`)
	close(gates["Publish"])
	b.read("#status", "complete")
	b.read("#timeline", `"publish" was answered by editor`)
	b.check(`!document.querySelector(".question") && document.querySelector('.node.idle[data-node="Alert"]')`)
	if res, err := g.Get(t.Context(), "tides"); err != nil || !slices.Contains(res.State.Notes, "Ship it") || res.State.URL == "" {
		t.Errorf("the thread ended with %+v, %v", res.State, err)
	}

	b.focus("#stage-3 a")
	b.press(kb.Enter)
	b.read("#stage-title", "Stage 3")
	b.read("#changes", "Draft 1")
	b.see(`.node.picked[data-node="Write"]`)
	b.check(`document.activeElement.matches("#stage-3 a") && !document.body.innerHTML.includes("` + sample.Secret + `")`)
	run(b, chromedp.Evaluate[bool]("history.back(), true"))
	b.read("#stage-title", "Stage 6")
	b.checkSound()
}

func TestHostileTextStaysTextAndListsFollowTheStore(t *testing.T) {
	store, _ := sample.SQLite(t)
	b := open(t, store)
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	id, job := hostileJob()
	sample.Run(t, g, id, job, runtime.Yielded)

	run(b, chromedp.EmulateViewport(390, 800))
	for _, query := range []string{"?view=inbox", "?thread=" + url.QueryEscape(id), "?"} {
		b.visit(query)
		b.read("main", "<img src=x")
		b.check(`!window.pwned && !document.querySelector("main img, main script")`)
		b.checkSound()
	}

	b.focus("tbody th a")
	sample.Run(t, g, "second", sample.Job{Ask: "Anything?"}, runtime.Yielded)
	b.read("tbody tr", "second")
	b.check(`document.activeElement.matches("tbody tr:nth-child(2) a")`)
	b.press(kb.Enter)
	b.read("h1", id)

	b.visit("?view=inbox")
	b.focus(".json-field textarea")
	b.press("{oops" + kb.Tab + kb.Enter)
	b.read(".json-field", "not JSON")
	if err := g.Cancel(t.Context(), "second"); err != nil {
		t.Fatal(err)
	}
	b.await(`document.querySelectorAll(".question").length === 1`)
	b.checkSound()
}

func hostileJob() (id string, job sample.Job) {
	long := strings.Repeat("W", 300)
	return `../<img src=x onerror=window.pwned=1>?a=b#"` + long, sample.Job{
		Owner: sample.Hostile + long, Steps: 2, Ask: sample.Hostile + "\n" + long + strings.Repeat("\nA long question goes on.", 30),
		Schema: `{"type":"object","required":["<b>name</b>","when"],"properties":{
			"<b>name</b>":{"type":"string","description":"<img src=x onerror=window.pwned=1> ` + long + `"},
			"when":{"type":"string","format":"date-time"},
			"pick":{"enum":["<script>window.pwned=1</script>","` + long + `"]},
			"day":{"enum":["Mon","Tue","Wed","Thu","Fri","Sat"]},
			"tags":{"type":"array","items":{"type":"string"}},
			"channels":{"type":"array","items":{"enum":["mail","chat"]}},
			"login":{"type":"object","properties":{"user":{"type":"string"},"password":{"type":"string","writeOnly":true}}},
			"limits":{"type":"object","additionalProperties":{"type":"integer"}}}}`,
	}
}
