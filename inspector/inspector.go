// Package inspector is a web page for the threads in a store: their graphs,
// timelines and states, and an inbox of their open questions.
//
// It has no login of its own. Mount it behind yours, under any path:
//
//	page, err := inspector.New(store, inspector.WithHosts("ops.example.com"))
//	if err != nil {
//		return err
//	}
//	mux.Handle("/threads/", requireLogin(page))
//
// It is read-only unless [WithActor] names the person at the browser. It runs
// no node: the application acts on an answer at its next Run, Resume or Serve.
// Fields tagged secret never leave the server.
package inspector

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

// An Option is given to [New].
type Option func(*handler) error

// WithHosts lists the names under which the inspector is reached, such as
// "ops.example.com". It always answers to localhost and to IP addresses, and
// refuses other names, so that a web site cannot reach it by pointing its own
// name at the server (DNS rebinding). Ports are not compared.
func WithHosts(names ...string) Option {
	return func(h *handler) error {
		for _, name := range names {
			host := hostName(strings.TrimSpace(name))
			if host == "" || strings.ContainsAny(name, "/*,@") {
				return fmt.Errorf("%q is not a host's name, such as ops.example.com", name)
			}
			h.hosts[host] = true
		}
		return nil
	}
}

// WithActor allows answers. actor returns the name of the person who made a
// request, which is recorded with the answer, or "" if they may only read.
func WithActor(actor func(*http.Request) string) Option {
	return func(h *handler) error {
		h.actor = actor
		return nil
	}
}

// WithKeys gives the keys that the application gives to runtime.WithKeys.
// Without them a sealed thread is listed, but cannot be opened.
func WithKeys(current []byte, older ...[]byte) Option {
	return func(h *handler) (err error) {
		h.store.Threads.Keys, err = journal.NewKeys(append([][]byte{current}, older...)...)
		return err
	}
}

// WithGraph confines the inspector to the threads of the graph with that name.
func WithGraph(name string) Option {
	return func(h *handler) error {
		if h.store.Threads.Graph = name; name == "" {
			return errors.New("the graph's name is empty")
		}
		return nil
	}
}

// New returns the inspector of a store. It needs no [http.StripPrefix], and
// does not mind one: its pages differ only in their query strings.
func New(store checkpoint.Store, opts ...Option) (http.Handler, error) {
	if store == nil {
		return nil, errors.New("inspector: the store is nil")
	}
	h := &handler{store: report.Store{Threads: thread.Store{Backend: store}}, hosts: map[string]bool{"localhost": true}}
	for _, opt := range opts {
		if err := opt(h); err != nil {
			return nil, fmt.Errorf("inspector: %w", err)
		}
	}
	return h, nil
}
