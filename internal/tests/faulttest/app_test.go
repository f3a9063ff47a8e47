//go:build cgo && linux

package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// lease is short, so that stalls outlast it soon. A busy machine may make it run out unasked, which is one more fault.
const lease = 600 * time.Millisecond

type verb string

const (
	start  verb = "start"
	look   verb = "look"
	resume verb = "resume"
	answer verb = "answer"
	signal verb = "signal"
	cancel verb = "cancel"
	post   verb = "post"
	prune  verb = "prune"
	ping   verb = "ping"
	// limit sets the size past which the process can write no file.
	limit verb = "limit"
)

// An order asks an app to make one call.
type order struct {
	ID       int64
	Verb     verb
	Thread   string `json:",omitempty"`
	Detach   bool   `json:",omitempty"`
	Initial  *Job   `json:",omitempty"`
	Question string `json:",omitempty"`
	Round    int    `json:",omitempty"`
	// Key is that of a signal or a question.
	Key  string `json:",omitempty"`
	Size uint64 `json:",omitempty"`
	// Request is the request id of a cancel or a message, and the message's text.
	Request    string `json:",omitempty"`
	Interrupts bool   `json:",omitempty"`
}

func isSealed(thread string) bool { return strings.HasPrefix(thread, "sealed") }

func isChat(thread string) bool { return strings.HasPrefix(thread, "sealed-chat") }

func isDeal(thread string) bool { return strings.HasPrefix(thread, "sealed-deal") }

func isDesk(thread string) bool { return strings.HasPrefix(thread, "desk") }

// graphOf returns the graph that a thread belongs to.
func graphOf(thread string, store checkpoint.Store, record Recorder, opts ...runtime.Option) *runtime.Graph[Job] {
	if isDesk(thread) {
		return NewDeskGraph(&Desk{}, store, opts...)
	}
	if isDeal(thread) {
		return NewDealGraph(&Deal{Record: record}, store, append(opts, runtime.WithKeys(key))...)
	}
	if isChat(thread) {
		chat := &Chat{Record: record, Booking: NewBookingGraph(&Booking{Record: record}, store)}
		return NewChatGraph(chat, store, append(opts, runtime.WithKeys(key))...)
	}
	flow := NewFlowGraph(&Flow{Record: record, Errand: NewErrandGraph(&Errand{Record: record}, store)}, store, opts...)
	if isSealed(thread) {
		return NewVaultGraph(&Vault{Flow: flow}, store, runtime.WithKeys(key))
	}
	return flow
}

// An app runs the due threads of every graph, and makes the calls that it is asked to.
type app struct {
	*witness
	flow, vault, chat, deal, desk *runtime.Graph[Job]
}

func newApp(name string, store checkpoint.Store, report func(event)) *app {
	w := &witness{Store: store, name: name, report: report, open: map[string][]string{}}
	graph := func(kind string) *runtime.Graph[Job] { return graphOf(kind, w, w.recorder(w.tenureOf)) }
	return &app{w, graph("plain"), graph("sealed"), graph("sealed-chat"), graph("sealed-deal"), graph("desk")}
}

// silence drops the log, since the observer hears of all that matters.
var silence = slog.New(slog.DiscardHandler)

func (a *app) serve(ctx context.Context, g *runtime.Graph[Job]) {
	err := g.Serve(ctx, runtime.WithObserver(a.observe), runtime.LogTo(silence))
	a.report(event{Kind: broke, Text: fmt.Sprint("Serve returned: ", err)})
}

// runWorker runs the plain threads, the chats and the deals through River. A worker that finds
// the database down as it starts returns, and is started again.
func (a *app) runWorker(ctx context.Context, store *postgres.Store) {
	record := a.recorder(func(string) string { return unseen })
	for pause(ctx, 20*time.Millisecond) {
		river := worker.New(store, worker.Config{Logger: silence})
		for _, kind := range []string{"plain", "sealed-chat", "sealed-deal"} {
			worker.Register(river, graphOf(kind, store, record, runtime.WithObserver(a.observe)))
		}
		a.report(event{Kind: relaunching, Text: fmt.Sprint(river.Run(ctx))})
	}
}

func (a *app) observe(e runtime.Event) {
	if e.Kind == runtime.EventRunEnd || e.Kind == runtime.EventUnserved {
		a.judge(e.Thread, e.Err)
	}
}

// judge reports an error unless the faults explain it.
func (a *app) judge(thread string, err error) {
	switch {
	case err == nil, errors.Is(err, checkpoint.ErrUnavailable), errors.Is(err, checkpoint.ErrLeaseLost):
	case isDesk(thread) && strings.Contains(err.Error(), errSpoiled.Error()):
	case errors.Is(err, runtime.ErrCrashed):
		a.report(event{Kind: gaveUp, Thread: thread, Text: err.Error()})
	case isTooLate(err):
		a.report(event{Kind: tooLate, Thread: thread, Text: err.Error()})
	default:
		a.report(event{Kind: broke, Thread: thread, Text: err.Error()})
	}
}

func isTooLate(err error) bool {
	return errors.Is(err, runtime.ErrNotAsked) || errors.Is(err, runtime.ErrFinished)
}

func (a *app) obey(ctx context.Context, o order) reply {
	res, err := a.call(ctx, o)
	a.judge(o.Thread, err)
	r := reply{Order: o.ID, Done: err == nil || isTooLate(err) || res.Status == runtime.Failed && o.Verb == start, Status: res.Status}
	if o.Verb == post {
		r.Done = res.Turn > 0 // which says that the message is saved, whatever the error
	}
	if len(res.Questions) > 0 {
		r.Question = &checkpoint.Question{ID: res.Questions[0].ID, Key: res.Questions[0].Key, AskedAt: res.Questions[0].AskedAt}
	}
	return r
}

func (a *app) call(ctx context.Context, o order) (res runtime.Result[Job], err error) {
	g := a.flow
	switch {
	case isDesk(o.Thread):
		g = a.desk
	case isChat(o.Thread):
		g = a.chat
	case isDeal(o.Thread):
		g = a.deal
	case isSealed(o.Thread):
		g = a.vault
	}
	var opts []runtime.Option
	if o.Detach {
		opts = append(opts, runtime.Detach())
	}
	if o.Request != "" {
		opts = append(opts, runtime.WithRequestID(o.Request))
	}
	if o.Interrupts {
		opts = append(opts, runtime.IfBusy(runtime.Interrupt))
	}
	if o.Key == byAnswer || o.Key == bySignal {
		e := event{Kind: entering, Thread: o.Thread, Key: o.Key, Run: a.newName()}
		a.report(e)
		e.Kind = entered
		defer a.report(e)
	}
	switch o.Verb {
	case post:
		e := event{Kind: posting, Thread: o.Thread, Text: o.Request, Interrupts: o.Interrupts}
		a.report(e)
		res, err = g.Send(ctx, o.Thread, Note{Text: o.Request, To: o.Thread}, opts...)
		if res.Turn > 0 {
			e.Kind, e.Round = posted, res.Turn
			a.report(e)
		}
	case start:
		return g.Run(ctx, o.Thread, *o.Initial, opts...)
	case look:
		return g.Get(ctx, o.Thread)
	case resume:
		return g.Resume(ctx, o.Thread)
	case answer:
		return a.answer(ctx, g, o, opts)
	case signal:
		text := signalText(o.Thread, o.Round)
		err = g.Signal(ctx, o.Thread, o.Key, Note{Text: text}, runtime.WithRequestID(text))
		if err == nil && o.Key == bySignal {
			a.report(event{Kind: signalled, Thread: o.Thread})
		}
	case cancel:
		a.report(event{Kind: cancelling, Thread: o.Thread})
		if err = g.Cancel(ctx, o.Thread, opts...); err == nil {
			a.report(event{Kind: cancelled, Thread: o.Thread})
		}
	case prune:
		_, err = graphOf(o.Thread, narrowed{a.witness, o.Thread}, Recorder{}).Prune(ctx, runtime.Retention{KeepLast: 1})
	case limit:
		var limits syscall.Rlimit
		if err = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limits); err == nil {
			limits.Cur = min(o.Size, limits.Max)
			err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limits)
		}
	case ping:
	}
	return res, err
}

// answer gives every try a text of its own, so that a later one cannot hide the loss of an earlier.
func (a *app) answer(ctx context.Context, g *runtime.Graph[Job], o order, opts []runtime.Option) (runtime.Result[Job], error) {
	e := event{Kind: offering, Thread: o.Thread, Round: o.Round, Question: o.Question, Text: a.newName()}
	a.report(e)
	res, err := g.ResumeWithInput(ctx, o.Thread, o.Question, Note{Text: e.Text}, opts...)
	switch {
	case err == nil:
		e.Kind = answered
	case errors.Is(err, runtime.ErrNotAsked) && isDeal(o.Thread):
		e.Kind = refused
	case errors.Is(err, runtime.ErrAnswered):
		return res, nil
	default:
		return res, err
	}
	a.report(e)
	return res, nil
}

func signalText(thread string, round int) string { return fmt.Sprint(thread, "/", round) }

// narrowed lists only one thread, so that pruning leaves the logs of the others for the checker.
type narrowed struct {
	checkpoint.Store
	thread string
}

func (n narrowed) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	q.Index = map[string]string{"Name": n.thread}
	return n.Store.List(ctx, q)
}

type closingStore interface {
	checkpoint.Store
	Close() error
}

// open waits out whatever fault is under way.
func open(ctx context.Context, address string) (store closingStore, err error) {
	for {
		if strings.HasPrefix(address, "postgres") {
			store, err = postgres.Open(ctx, address, postgres.WithLease(lease))
		} else {
			store, err = sqlite.Open(ctx, address)
		}
		if !errors.Is(err, checkpoint.ErrUnavailable) || !pause(ctx, 20*time.Millisecond) {
			return store, err
		}
	}
}

// work is the main function of an app's process. It reads orders until its standard input ends.
func work(name, address string) {
	ctx, evidence := context.Background(), os.NewFile(3, "evidence")
	store := must(open(ctx, address))
	a := newApp(name, store, func(e event) { must(evidence.Write(e.line())) })
	if store, ok := store.(*postgres.Store); ok {
		go a.runWorker(ctx, store)
	} else {
		go a.serve(ctx, a.flow)
		go a.serve(ctx, a.chat)
	}
	go a.serve(ctx, a.vault)
	go a.serve(ctx, a.deal)
	go a.serve(ctx, a.desk)
	for orders := json.NewDecoder(os.Stdin); ; {
		var o order
		if orders.Decode(&o) != nil {
			return
		}
		obey := func() {
			a.report(event{Kind: replied, Thread: o.Thread, Text: string(o.Verb), Reply: new(a.obey(ctx, o))})
		}
		if o.Verb == limit { // in order, or a full disk could outlast the order that ends it
			obey()
		} else {
			go obey()
		}
	}
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
