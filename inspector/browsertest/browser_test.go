package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/inspector"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
)

// patience is generous, since the machine may be busy.
const patience = 2 * time.Minute

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{os.Getenv("TAKELN_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "Chromium is not installed: run apt-get install chromium, or set TAKELN_TEST_CHROMIUM to a browser's path"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// A tab is a browser that looks at one inspector.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

// open serves the store's inspector under a nested path, to an editor.
func open(t *testing.T, store checkpoint.Store) *tab {
	t.Helper()
	opts := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.StartTimeout(patience), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	page, err := inspector.New(store, inspector.WithKeys(sample.Key), inspector.WithActor(func(*http.Request) string { return "editor" }))
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/ops/threads/", http.StripPrefix("/ops/threads", page))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	ctx, stop := chromedp.NewExecAllocator(context.Background(), opts...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)); err != nil {
		t.Fatal(err)
	}
	return &tab{t, ctx, server.URL + "/ops/threads/"}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// visit opens a page, and waits for its script to start. The page then notes its own faults.
func (b *tab) visit(query string) {
	b.t.Helper()
	run(b, chromedp.Navigate(b.base+query))
	b.await(`!document.querySelector("#live[hidden]")`)
	run(b, chromedp.Evaluate[bool](`window.faults = [];
		new ReportingObserver((found) => faults.push(...found.map((r) => r.body.effectiveDirective)), {buffered: true, types: ["csp-violation"]}).observe();
		addEventListener("error", (e) => faults.push(e.message));
		addEventListener("unhandledrejection", (e) => faults.push(String(e.reason)));
		true`))
}

// await waits until a JavaScript expression is true.
func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		// An error means that the page is being replaced.
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+condition+")")); holds {
			return
		}
	}
	b.t.Fatalf("never true: %s\nthe page says:\n%s", condition, run(b, chromedp.Evaluate[string]("document.body.innerText")))
}

func (b *tab) see(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)", selector))
}

func (b *tab) read(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q).textContent.includes(%q)", selector, text))
}

// check fails the test unless a JavaScript expression is true now.
func (b *tab) check(condition string) {
	b.t.Helper()
	if !run(b, chromedp.Evaluate[bool]("!!("+condition+")")) {
		b.t.Errorf("not true: %s", condition)
	}
}

func (b *tab) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

func (b *tab) focus(selector string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](fmt.Sprintf("document.querySelector(%q).focus(), true", selector)))
}

// checkSound fails on a script error, a breach of the policy, or a page that scrolls sideways.
func (b *tab) checkSound() {
	b.t.Helper()
	if faults := run(b, chromedp.Evaluate[[]string]("window.faults")); len(faults) > 0 {
		b.t.Errorf("the page had faults: %q", faults)
	}
	b.check("document.documentElement.scrollWidth <= innerWidth")
}
