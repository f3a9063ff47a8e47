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
	// stalled is paid, but the reply never comes.
	stalled = "stalled"
)

// A provider stands in for a payment service. It keeps its books in memory.
type provider struct {
	webhookURL string
	notices    sync.WaitGroup

	mu      sync.Mutex
	entries map[string]entry // by idempotency key
	holds   map[string]int
	// spent has the cents of the holds that were paid out.
	spent map[string]int
}

// An entry is an order that was carried out, or one that was reversed before it came.
type entry struct {
	Order
	// id is empty if it never came.
	id, path string
}

func newProvider() *provider {
	return &provider{entries: map[string]entry{}, holds: map[string]int{}, spent: map[string]int{}}
}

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
	if fresh && order.Account == stalled {
		<-r.Context().Done()
		return
	}
	if fresh && r.URL.Path == "/payments" && p.webhookURL != "" {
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
	if e, seen := p.entries[key]; seen && e.id == "" {
		return "", false, errors.New("the order was reversed before it came")
	} else if seen {
		return e.id, false, nil
	}
	id = fmt.Sprint("entry-", len(p.entries)+1)
	switch cents, held := p.holds[order.Hold]; {
	case path == "/holds":
		p.holds[id] = order.Cents
	case path == "/reversals":
		if err := p.reverse(order.Reverses); err != nil {
			return "", false, err
		}
	case !held:
		return "", false, errors.New("there is no such hold")
	case path == "/releases":
		delete(p.holds, order.Hold)
	case order.Account == closed:
		return "", false, errors.New("the account is closed")
	case order.Account != bouncing:
		delete(p.holds, order.Hold)
		p.spent[order.Hold] = cents
	}
	p.entries[key] = entry{order, id, path}
	return id, true, nil
}

// reverse returns a payment's money to its hold, or frees a hold.
func (p *provider) reverse(key string) error {
	e, seen := p.entries[key]
	switch {
	case !seen:
		p.entries[key] = entry{}
	case e.path == "/payments" && p.spent[e.Hold] > 0:
		p.holds[e.Hold] = p.spent[e.Hold]
		delete(p.spent, e.Hold)
	case e.path == "/holds" && p.spent[e.id] > 0:
		return errors.New("the hold has been paid out")
	case e.path == "/holds":
		delete(p.holds, e.id)
	}
	return nil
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
	for _, cents := range p.spent {
		paid += cents
	}
	return paid, held
}
