package inspector_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/inspector"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

var asEditor = inspector.WithActor(func(*http.Request) string { return "editor" })

// A site is an inspector, called with no network.
type site struct {
	t testing.TB
	http.Handler
}

func newSite(t testing.TB, store checkpoint.Store, opts ...inspector.Option) site {
	t.Helper()
	h, err := inspector.New(store, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return site{t, h}
}

// call posts form unless it is empty, with pairs of a header and its value, and demands a status.
func (s site) call(status int, query, form string, headers ...string) *httptest.ResponseRecorder {
	s.t.Helper()
	r := httptest.NewRequest(http.MethodGet, "http://localhost:8080/any/path"+query, strings.NewReader(form))
	if form != "" {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	w := httptest.NewRecorder()
	if s.ServeHTTP(w, r); w.Code != status {
		s.t.Fatalf("%s %s %q gave %d, want %d:\n%s", r.Method, query, headers, w.Code, status, w.Body)
	}
	return w
}

func (s site) shows(status int, query string, wants ...string) string {
	s.t.Helper()
	body := s.call(status, query, "").Body.String()
	for _, want := range wants {
		if !strings.Contains(body, want) {
			s.t.Errorf("%s lacks %q:\n%s", query, want, body)
		}
	}
	return body
}

func TestHosts(t *testing.T) {
	s := newSite(t, memory.New(), inspector.WithHosts("Ops.example.com:443"))
	for _, host := range []string{"localhost", "127.0.0.1:80", "[::1]:8080", "192.0.2.1", "ops.example.com:8443", "OPS.example.com."} {
		s.call(http.StatusOK, "", "", "Host", host)
	}
	for _, host := range []string{"", "other.example", "localhost.other.example", "127.0.0.1.other.example", "x.ops.example.com"} {
		if w := s.call(http.StatusForbidden, "?asset=icon.svg", "", "Host", host); !strings.Contains(w.Body.String(), "WithHosts") {
			t.Errorf("%q is refused with %s", host, w.Body)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for i, opt := range []inspector.Option{
		inspector.WithHosts("https://ops.example.com"), inspector.WithHosts(""), inspector.WithHosts("*"),
		inspector.WithKeys([]byte("short")), inspector.WithGraph(""),
	} {
		if _, err := inspector.New(memory.New(), opt); err == nil {
			t.Errorf("option %d is accepted", i)
		}
	}
}

func TestAnswering(t *testing.T) {
	store := memory.New()
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	const schema = `{"type":"object","required":["n"],"properties":{"n":{"type":"integer","maximum":9},"pin":{"type":"string","writeOnly":true}}}`
	id := sample.Run(t, g, "a", sample.Job{Ask: "How many?", Schema: schema}, runtime.Yielded).Questions[0].ID
	action, form := "?thread=a&question="+id, "question="+id+"&f.1="+sample.Secret+"&f.0="

	readOnly := newSite(t, store)
	if strings.Contains(readOnly.shows(http.StatusOK, "?view=inbox", "How many?", "read-only"), "Send the answer") {
		t.Error("a reader is offered the button")
	}
	readOnly.call(http.StatusForbidden, action, form+"1")
	newSite(t, store, asEditor, inspector.WithGraph("newsroom")).call(http.StatusNotFound, action, form+"1")

	s := newSite(t, store, asEditor, inspector.WithKeys(sample.Key))
	s.call(http.StatusForbidden, action, form+"1", "Origin", "http://other.example")
	s.call(http.StatusForbidden, action, form+"1", "Origin", "http://localhost:9090")
	s.call(http.StatusForbidden, action, form+"1", "Sec-Fetch-Site", "same-site")
	s.call(http.StatusBadRequest, action, form+"1", "Content-Type", "text/plain")
	s.call(http.StatusBadRequest, action, form+strings.Repeat("1", 5<<20))
	page := s.call(http.StatusUnprocessableEntity, action, form+"10").Body.String()
	if !strings.Contains(page, `f.0-notes" class="notes"><p class="problem">it must be at most 9`) || strings.Contains(page, sample.Secret) {
		t.Errorf("the form came back as\n%s", page)
	}

	revision := s.call(http.StatusOK, "?thread=a", "").Header().Get("ETag")
	s.call(http.StatusNotModified, "?thread=a", "", "If-None-Match", revision)
	saved := s.call(http.StatusSeeOther, action, form+"3", "Origin", "http://localhost:8080").Header().Get("Location")
	s.call(http.StatusOK, "?thread=a", "", "If-None-Match", revision)
	if strings.Contains(s.shows(http.StatusOK, saved, "Answer saved", "answered by editor"), sample.Secret) {
		t.Error("the answer's value is shown")
	}
	s.shows(http.StatusOK, "?view=inbox", "No question")
	s.call(http.StatusConflict, action, form+"4")

	// The application has no keys, and the inspector's must not have locked it out.
	if res, err := g.Resume(t.Context(), "a"); err != nil || res.State.Got != `{"n":3,"pin":"`+sample.Secret+`"}` {
		t.Errorf("the application got %q, %v", res.State.Got, err)
	}
}

// Every page that a link leads to works, and none holds a secret or stored markup.
func TestCrawl(t *testing.T) {
	store := memory.New()
	news := sample.NewNewsroomGraph(&sample.Newsroom{}, store, runtime.WithKeys(sample.Key))
	sample.Run(t, news, "a&b=<script>", sample.Article{Topic: sample.Hostile, Desk: sample.Hostile}, runtime.Yielded)
	errands := sample.NewErrandGraph(&sample.Errand{}, store)
	sample.Run(t, errands, "failed", sample.Job{Fail: sample.Hostile}, runtime.Failed)
	sample.Run(t, errands, "..", sample.Job{Await: "paid"}, runtime.Yielded)
	if err := errands.Signal(t.Context(), "..", "early", sample.Payment{Card: sample.Secret}, runtime.WithActor(sample.Hostile)); err != nil {
		t.Fatal(err)
	}

	s := newSite(t, store, asEditor, inspector.WithKeys(sample.Key))
	links := regexp.MustCompile(`(?:href|src)="([^"#]+)`)
	seen := map[string]bool{"?": true}
	for queue := []string{"?"}; len(queue) > 0; queue = queue[1:] {
		w := s.call(http.StatusOK, queue[0], "")
		body := w.Body.String()
		if strings.Contains(body, sample.Secret) || !strings.Contains(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s shows a secret or has no policy", queue[0])
		}
		if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/html") {
			continue
		}
		if strings.Contains(body, "<script>") || strings.Contains(body, "<img src=x") || strings.Contains(body, "ZgotmplZ") {
			t.Errorf("%s has stored markup", queue[0])
		}
		for _, m := range links.FindAllStringSubmatch(body, -1) {
			if link := html.UnescapeString(m[1]); link[0] != '?' {
				t.Errorf("%s has the link %q, which depends on the mount path", queue[0], link)
			} else if !seen[link] {
				seen[link], queue = true, append(queue, link)
			}
		}
	}
	if want := "?step=3&thread=" + url.QueryEscape("a&b=<script>") + "&view=state"; !seen[want] {
		t.Errorf("the crawl never reached %s", want)
	}

	s.shows(http.StatusOK, "?view=inbox", `\u009b31m\u202e`)

	keyless := newSite(t, store)
	keyless.shows(http.StatusOK, "?graph=newsroom", "1 question")
	keyless.shows(http.StatusForbidden, "?thread="+url.QueryEscape("a&b=<script>"), "sealed", "WithKeys")
	keyless.shows(http.StatusOK, "?view=inbox", "cannot be read", "WithKeys")
}

func TestPagingAndMistakes(t *testing.T) {
	store := memory.New()
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	sample.Run(t, g, "long", sample.Job{Steps: 130, Owner: "sales"}, runtime.Complete)
	for i := range 50 {
		sample.Run(t, g, fmt.Sprint("job-", i), sample.Job{}, runtime.Complete)
	}
	s := newSite(t, store)
	older := func(query string) string {
		return html.UnescapeString(regexp.MustCompile(`href="([^"]+)" rel="next"`).FindStringSubmatch(s.shows(http.StatusOK, query))[1])
	}
	s.shows(http.StatusOK, older("?"), ">long<")
	s.shows(http.StatusOK, older("?thread=long"), `id="stage-107"`, `id="stage-83"`, "30 more items")
	s.shows(http.StatusOK, "?thread=long&at=7", `id="stage-7"`, "Stage 7 ")
	s.shows(http.StatusOK, "?index=Owner=sales&newer=1h&older=&status=complete", ">long<")
	s.shows(http.StatusOK, "?older=1d", "No thread matches")
	s.shows(http.StatusBadRequest, "?newer=soon", "not an age")
	s.shows(http.StatusBadRequest, "?thread=long&step=x", "whole number")
	s.shows(http.StatusNotFound, "?thread=long&step=999", "stages 0 to 132")
	s.shows(http.StatusNotFound, "?thread=nope", "No such thread")
	s.shows(http.StatusNotFound, "?asset=../inspector.go")
}

// BenchmarkPages times each page among 100,000 threads in SQLite, one of which has 10,000 stages.
func BenchmarkPages(b *testing.B) {
	store, _ := sample.SQLite(b)
	sample.Crowd(b, store)
	handler := newSite(b, store, asEditor).Handler
	for _, page := range []struct{ name, query string }{
		{"threads", "?"}, {"threads-failed", "?status=failed"}, {"threads-index", "?index=Owner=owner-7"},
		{"inbox", "?view=inbox"}, {"thread", "?thread=job-100"}, {"long-thread", "?thread=long"},
		{"long-thread-step", "?thread=long&at=5000"}, {"long-state", "?thread=long&view=state"},
	} {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				site{b, handler}.call(http.StatusOK, page.query, "")
			}
		})
	}
	b.Run("long-thread-unchanged", func(b *testing.B) {
		s := site{b, handler}
		revision := s.call(http.StatusOK, "?thread=long", "").Header().Get("ETag")
		for b.Loop() {
			s.call(http.StatusNotModified, "?thread=long", "", "If-None-Match", revision)
		}
	})
}
