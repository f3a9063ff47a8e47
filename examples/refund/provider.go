package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// The accounts with which the provider misbehaves as real ones do.
const (
	// hasty gets its webhook before the reply to its payment.
	hasty = "hasty"
	// patchy loses the first reply to its payment, after the money has gone.
	patchy = "patchy"
	// closed is refused.
	closed = "closed"
	// bouncing is accepted, but the money comes back.
	bouncing = "bouncing"
)

// A provider stands in for a payment service. It keeps its books in memory.
type provider struct {
	webhookURL string
	notices    sync.WaitGroup

	mu      sync.Mutex
	replies map[string]string // by idempotency key
	holds   map[string]int
	paid    int
}

func newProvider() *provider { return &provider{replies: map[string]string{}, holds: map[string]int{}} }

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var order Order
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id, fresh, err := p.book(r.URL.Path, r.Header.Get("Idempotency-Key"), order)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	if fresh && r.URL.Path == "/payments" {
		notice := Notice{ID: id, Reference: order.Reference, Arrived: order.Account != bouncing}
		if order.Account == hasty {
			p.notify(notice)
		}
		p.notices.Go(func() {
			time.Sleep(300 * time.Millisecond)
			p.notify(notice)
		})
		if order.Account == patchy {
			http.Error(w, "the gateway timed out", http.StatusGatewayTimeout)
			return
		}
	}
	fmt.Fprint(w, id)
}

// book carries out an order, unless it has seen its key.
func (p *provider) book(path, key string, order Order) (id string, fresh bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id, seen := p.replies[key]; seen {
		return id, false, nil
	}
	id = fmt.Sprint("entry-", len(p.replies)+1)
	switch cents, held := p.holds[order.Hold]; {
	case path == "/holds":
		p.holds[id] = order.Cents
	case !held:
		return "", false, errors.New("there is no such hold")
	case path == "/releases":
		delete(p.holds, order.Hold)
	case order.Account == closed:
		return "", false, errors.New("the account is closed")
	case order.Account != bouncing:
		delete(p.holds, order.Hold)
		p.paid += cents
	}
	p.replies[key] = id
	return id, true, nil
}

func (p *provider) notify(n Notice) {
	for range 10 {
		if status, _, err := post(context.Background(), p.webhookURL, n.ID, n); err == nil && status < http.StatusInternalServerError {
			return
		}
		time.Sleep(time.Second)
	}
}

// books returns the cents that were paid, and those that are still set aside.
func (p *provider) books() (paid, held int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cents := range p.holds {
		held += cents
	}
	return p.paid, held
}
