package inspector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

// patience bounds a request, since a store that is down is otherwise tried for a minute.
const patience = 20 * time.Second

var safetyHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

type handler struct {
	store   report.Store
	hosts   map[string]bool
	actor   func(*http.Request) string
	origins http.CrossOriginProtection
}

// A visit is one request, and the means to answer it.
type visit struct {
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	store report.Store
	actor string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range safetyHeaders {
		w.Header().Set(name, value)
	}
	if host := hostName(r.Host); !h.answersTo(host) {
		http.Error(w, fmt.Sprintf("The inspector does not answer to the name %[1]q. If that name is yours, pass inspector.WithHosts(%[1]q) to inspector.New.", host), http.StatusForbidden)
		return
	}
	if err := h.origins.Check(r); err != nil {
		http.Error(w, "The inspector takes answers only from its own pages.", http.StatusForbidden)
		return
	}
	v := &visit{w: w, r: r, query: r.URL.Query(), store: h.store}
	if h.actor != nil {
		v.actor = h.actor(r)
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	if err := v.route(ctx); err != nil {
		v.fail(ctx, err)
	}
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// answersTo admits any address, as rebinding needs a name.
func (h *handler) answersTo(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || h.hosts[host]
}

func (v *visit) route(ctx context.Context) error {
	switch view := v.query.Get("view"); {
	case v.r.Method == http.MethodPost:
		return v.answer(ctx)
	case v.r.Method != http.MethodGet && v.r.Method != http.MethodHead:
		v.w.Header().Set("Allow", "GET, HEAD, POST")
		return refusal{http.StatusMethodNotAllowed, "The inspector takes only GET, HEAD and POST."}
	case v.query.Has("asset"):
		return v.asset()
	case view == "inbox":
		return v.inbox(ctx)
	case view == "gates":
		return v.gates(ctx)
	case view == "schedules":
		return v.schedules(ctx)
	case view == "state":
		return v.state(ctx)
	case view != "":
		return errNoPage
	case v.query.Get("thread") != "":
		return v.thread(ctx)
	default:
		return v.threads(ctx)
	}
}

// A refusal is an error in a request.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

var errNoPage = refusal{http.StatusNotFound, "The inspector has no such page."}

// number returns a parameter that counts from 0, or otherwise if it is absent.
func (v *visit) number(name string, otherwise int) (int, error) {
	if v.query.Get(name) == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(v.query.Get(name))
	if err != nil || n < 0 {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("The parameter %s must be a whole number.", name)}
	}
	return n, nil
}

func (v *visit) fail(ctx context.Context, err error) {
	p := page{Title: "This cannot be shown", status: http.StatusInternalServerError}
	var advice string
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case isRefusal:
		p.Title, p.status = http.StatusText(refused.status), refused.status
	case errors.Is(err, thread.ErrNoThread), errors.Is(err, thread.ErrWrongGraph), errors.Is(err, checkpoint.ErrThreadID):
		// Another graph's thread is not admitted to exist.
		p.Title, p.status = "No such thread", http.StatusNotFound
		err = fmt.Errorf("%w: %q", thread.ErrNoThread, v.query.Get("thread"))
	case errors.Is(err, report.ErrNoStage):
		p.Title, p.status = "No such stage", http.StatusNotFound
	case errors.Is(err, thread.ErrNotAsked), errors.Is(err, thread.ErrAnswered):
		p.Title, p.status = "This question is no longer open", http.StatusConflict
		advice = "It has been answered or withdrawn, or it has expired. This answer was not saved."
	case errors.Is(err, journal.ErrKey):
		p.Title, p.status, advice = "This thread is sealed", http.StatusForbidden, keyAdvice
	case errors.Is(err, checkpoint.ErrUnavailable), ctx.Err() != nil:
		p.Title, p.status = "The store is not answering", http.StatusServiceUnavailable
	}
	v.render("error", p, struct{ Title, Message, Advice string }{p.Title, err.Error(), advice})
}

const keyAdvice = "Give the application's keys to inspector.WithKeys, or to takeln serve with --key-file."
