package browsertest

import (
	"context"
	"errors"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

var screenshots = flag.String("screenshots", "", "a `directory` in which to save pictures of the pages")

// TestPagesFit looks at each kind of page, wide and narrow.
func TestPagesFit(t *testing.T) {
	store, _ := sample.SQLite(t)
	b := open(t, store)
	hostile := fillNewsroom(t, store)
	for _, page := range []struct {
		name, query string
		submit      bool
	}{
		{name: "threads", query: "?"},
		{name: "thread", query: "?thread=spring-tides&step=6"},
		{name: "failed", query: "?thread=coastal-fog"},
		{name: "hostile", query: "?thread=" + url.QueryEscape(hostile)},
		{name: "inbox", query: "?view=inbox", submit: true},
	} {
		b.visit(page.query)
		if page.submit {
			b.focus(".integer-field input")
			b.press("1,5" + kb.Enter)
			b.see(".answer [role=alert]")
		}
		for size, width := range map[string]int64{"wide": 1360, "narrow": 390} {
			run(b, chromedp.EmulateViewport(width, 860))
			b.checkSound()
			b.save(page.name + "-" + size)
		}
	}
}

func (b *tab) save(name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}

// fillNewsroom makes a thread of each kind, and returns the id of the hostile one.
func fillNewsroom(t *testing.T, store checkpoint.Store) (hostile string) {
	hostile, job := hostileJob()
	errands := sample.NewErrandGraph(&sample.Errand{}, store)
	sample.Run(t, errands, hostile, job, runtime.Yielded)
	sample.Run(t, errands, "invoice-2041", sample.Job{Owner: "accounts", Await: "paid"}, runtime.Yielded)

	millis := map[string]time.Duration{"Plan": 60, "Search": 90, "Write": 310, "Facts": 120, "Tone": 70}
	g := sample.NewNewsroomGraph(&sample.Newsroom{Work: func(ctx context.Context, node string) error {
		if *screenshots != "" {
			time.Sleep(millis[node] * time.Millisecond)
		}
		if info := runtime.Info(ctx); node == "Facts" && (info.Attempt() == 0 || info.ThreadID() == "coastal-fog") {
			return runtime.Retryable(errors.New("model quill-2: 429 Too Many Requests"))
		}
		return nil
	}}, store, runtime.WithKeys(sample.Key))
	reply := func(id string, res runtime.Result[sample.Article], a sample.Approval) {
		if _, err := g.ResumeWithInput(t.Context(), id, res.Questions[0].ID, a, runtime.WithActor("night desk")); err != nil {
			t.Fatal(err)
		}
	}
	reply("comet-season", sample.Run(t, g, "comet-season", sample.Article{Topic: "comets", Desk: "space"}, runtime.Yielded), sample.Approval{Verdict: sample.Accept})
	sample.Run(t, g, "coastal-fog", sample.Article{Topic: "fog", Desk: "weather"}, runtime.Failed)
	sample.Run(t, g, "heat-pumps", sample.Article{Topic: "heat pumps", Desk: "energy"}, runtime.Interrupted, runtime.WithInterruptBefore(sample.NewsroomNodeWrite))
	res := sample.Run(t, g, "spring-tides", sample.Article{Topic: "tides", Desk: "science"}, runtime.Yielded, runtime.WithBudget(2.5))
	reply("spring-tides", res, sample.Approval{Verdict: sample.Revise, Comment: "Lead with the Moon."})
	return hostile
}
