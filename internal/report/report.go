// Package report is what the command line and the inspector know of a store:
// its threads, their histories and what each stage changed.
//
// Nothing that it returns holds a secret field, or the value of an answer, a
// signal, an item, or a subgraph's state or steps, for which no secret paths are saved.
package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// Statuses lists every status that a thread can have.
var Statuses = []checkpoint.Status{
	checkpoint.Running, checkpoint.Queued, checkpoint.Retrying, checkpoint.Yielded, checkpoint.Interrupted, checkpoint.Failed,
	checkpoint.Abandoned, checkpoint.Complete, checkpoint.Cancelled,
}

// A Store reports on the threads of a checkpoint store.
type Store struct{ Threads thread.Store }

// A Row is what is known of a thread without opening it, and so without its key.
type Row struct {
	Thread    string            `json:"thread"`
	Graph     string            `json:"graph"`
	Version   int               `json:"version"`
	Tenant    string            `json:"tenant,omitempty"`
	Status    checkpoint.Status `json:"status"`
	Next      []string          `json:"next,omitempty"`
	Gates     []string          `json:"gates,omitempty"`
	Asking    int               `json:"asking,omitempty"`
	Index     map[string]string `json:"index,omitempty"`
	CreatedAt time.Time         `json:"createdAt"`
	UpdatedAt time.Time         `json:"updatedAt"`
	WakeAt    time.Time         `json:"wakeAt,omitzero"`
}

func newRow(h *checkpoint.Head) Row {
	return Row{
		Thread: h.Thread, Graph: h.Graph, Version: h.StateSchemaVersion, Status: h.Status, Next: h.Next,
		Tenant: h.Tenant, Gates: h.Gates, Asking: h.Questions, Index: h.Index, CreatedAt: h.CreatedAt, UpdatedAt: h.UpdatedAt, WakeAt: h.WakeAt,
	}
}

// List returns a page of threads, last created first, and the cursor of the next page.
func (s Store) List(ctx context.Context, q checkpoint.Query) (rows []Row, next string, err error) {
	page, err := s.Threads.List(ctx, q)
	rows = make([]Row, len(page.Heads))
	for i := range page.Heads {
		rows[i] = newRow(&page.Heads[i])
	}
	return rows, page.Next, err
}

// Answer saves an answer. fresh is false if the question already had this very one.
func (s Store) Answer(ctx context.Context, id string, r thread.Reply) (fresh bool, err error) {
	err = s.post(func(threads thread.Store) error {
		saved, err := threads.Answer(ctx, id, r)
		if err != nil {
			return err
		}
		fresh = saved != nil
		return settle(ctx, threads, id, "answer")
	})
	return fresh, err
}

// Signal queues a signal. If nodes await its key, it must suit one of them.
func (s Store) Signal(ctx context.Context, id string, sig thread.Signal) error {
	return s.post(func(threads thread.Store) error {
		if err := threads.Signal(ctx, id, sig); err != nil {
			return err
		}
		return settle(ctx, threads, id, "signal")
	})
}

// post uses the keys only on a thread that needs them. Writing with them would
// seal a thread that is in the clear, and lock out the program that runs it.
func (s Store) post(write func(thread.Store) error) error {
	keyless := s.Threads
	keyless.Keys = nil
	err := write(keyless)
	if errors.Is(err, journal.ErrKey) && s.Threads.Keys != nil {
		return write(s.Threads)
	}
	return err
}

func settle(ctx context.Context, threads thread.Store, id, what string) error {
	err := threads.Settle(ctx, id)
	// In both these cases somebody has taken the message since.
	if err == nil || errors.Is(err, thread.ErrNoThread) || errors.Is(err, journal.ErrKey) {
		return nil
	}
	return fmt.Errorf("the %s is saved, but listings will not show it until the thread next runs: %w", what, err)
}

// A Filter picks threads, in the words that a person types.
type Filter struct {
	Graph, Tenant string
	Statuses      []string
	// OlderThan and NewerThan are ages, as [ParseAge] reads them.
	OlderThan, NewerThan string
	// Index holds pairs such as Customer=acme.
	Index  []string
	Asking bool
}

// Query checks the filter, and returns it in a store's terms.
func (f Filter) Query() (checkpoint.Query, error) {
	q := checkpoint.Query{Graph: strings.TrimSpace(f.Graph), Tenant: f.Tenant, Asking: f.Asking}
	for _, name := range f.Statuses {
		status := checkpoint.Status(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(Statuses, status) {
			return q, fmt.Errorf("%q is not a status; use one of %v", name, Statuses)
		}
		q.Statuses = append(q.Statuses, status)
	}
	for _, pair := range f.Index {
		field, value, ok := strings.Cut(pair, "=")
		field = strings.TrimSpace(field)
		if !ok || field == "" {
			return q, fmt.Errorf("%q is not an index field and its value; write it as Tenant=acme", pair)
		}
		if earlier, repeated := q.Index[field]; repeated && earlier != value {
			return q, fmt.Errorf("the index field %q is given twice, but a thread has only one value for it", field)
		}
		if q.Index == nil {
			q.Index = map[string]string{}
		}
		q.Index[field] = value
	}
	var older, newer error
	q.UpdatedBefore, older = ago(f.OlderThan)
	q.UpdatedAfter, newer = ago(f.NewerThan)
	return q, errors.Join(older, newer)
}

func ago(age string) (time.Time, error) {
	if age == "" {
		return time.Time{}, nil
	}
	d, err := ParseAge(age)
	return time.Now().Add(-d), err
}
