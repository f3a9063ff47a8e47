package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

var (
	claimed  = Refund{Account: "ann", Cents: 500}
	approved = graphtest.Answer("approve", Decision{Approved: true})
)

// newWorld returns a desk with a provider of its own. If cancelAt is a path, the refund is
// cancelled when the provider has carried out that order, and the reply is lost.
func newWorld(t *testing.T, cancelAt string) graphtest.World[Refund] {
	p := newProvider()
	var graph atomic.Pointer[runtime.Graph[Refund]]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != cancelAt {
			p.ServeHTTP(w, r)
			return
		}
		p.ServeHTTP(httptest.NewRecorder(), r)
		if err := graph.Load().Cancel(t.Context(), "test"); err != nil { // the process has crashed
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return graphtest.World[Refund]{
		Graph: func(store checkpoint.Store) *runtime.Graph[Refund] {
			graph.Store(NewDeskGraph(&Desk{Bank: &Bank{URL: server.URL}, Deadline: time.Hour}, store))
			return graph.Load()
		},
		Effects: func() []string {
			paid, held := p.books()
			effects := []string{fmt.Sprintf("paid %d, held %d", paid, held)}
			p.mu.Lock()
			defer p.mu.Unlock()
			for _, e := range p.entries {
				if e.id != "" {
					effects = append(effects, e.path+p.entries[e.Reverses].path)
				}
			}
			slices.Sort(effects)
			return effects
		},
	}
}

func TestCancelReversesEachOrderOnce(t *testing.T) {
	const square = "paid 0, held 0"
	held := []string{"/holds", "/reversals/holds", square}
	paid := []string{"/holds", "/payments", "/reversals/holds", "/reversals/payments", square}
	for name, c := range map[string]struct {
		cancelAt string
		script   []graphtest.Cue
		want     []string
	}{
		"the hold's reply is lost":    {cancelAt: "/holds", want: held},
		"it waits for approval":       {script: []graphtest.Cue{graphtest.Cancel()}, want: held},
		"the payment's reply is lost": {cancelAt: "/payments", script: []graphtest.Cue{approved}, want: paid},
		"it waits for the webhook":    {script: []graphtest.Cue{approved, graphtest.Cancel()}, want: paid},
		"the payment is never sent": {
			script: []graphtest.Cue{approved, graphtest.During(DeskNodePay, graphtest.Cancel())},
			want:   []string{"/holds", "/reversals", "/reversals/holds", square},
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := newWorld(t, c.cancelAt)
			got := graphtest.Play(t, claimed, world.Graph, c.script...)
			if effects := world.Effects(); got.Status != runtime.Cancelled || !slices.Equal(effects, c.want) {
				t.Errorf("it is %s, with %q; want %q", got.Status, effects, c.want)
			}

			// No crash changes that, in the undo or before it.
			var script []graphtest.CrashOption
			for _, cue := range c.script {
				script = append(script, cue)
			}
			graphtest.Crash(t, claimed, func() graphtest.World[Refund] { return newWorld(t, c.cancelAt) }, script...)
		})
	}
}

func TestPaymentThatComesAfterItsReversalIsRefused(t *testing.T) {
	p := newProvider()
	server := httptest.NewServer(p)
	defer server.Close()
	desk, refund := &Desk{Bank: &Bank{URL: server.URL}}, claimed
	if err := desk.Reserve(graphtest.NewContext(t, graphtest.At("a", DeskNodeReserve)), &refund); err != nil {
		t.Fatal(err)
	}
	pay := graphtest.NewContext(t, graphtest.At("a", DeskNodePay))
	cutShort := runtime.Unfinished{Node: string(DeskNodePay), ExecutionID: runtime.Info(pay).ExecutionID()}
	if err := desk.Undo(graphtest.NewContext(t, graphtest.Unfinished(cutShort)), &Refund{}); err != nil {
		t.Fatal(err)
	}
	if err := desk.Pay(pay, &refund); err == nil {
		t.Error("the late payment was made")
	}
}
