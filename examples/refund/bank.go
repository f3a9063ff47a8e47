package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// An Order is a request to the provider.
type Order struct {
	Cents         int
	Hold, Account string
	// Reference comes back in the webhook.
	Reference string
	// Reverses is the idempotency key of the order that a reversal takes back.
	Reverses string
}

// A Notice is the body of a webhook. The provider may send one more than once.
type Notice struct {
	ID, Reference string
	Arrived       bool
}

// A Bank is a client of the payment provider at URL.
type Bank struct{ URL string }

// Post sends an order for the running node, and returns the id of what it made.
// The node's execution id is the same after a retry or a crash, so it tells the
// provider that it has seen the order before.
func (b *Bank) Post(ctx context.Context, path string, order Order) (string, error) {
	return b.send(ctx, path, runtime.Info(ctx).ExecutionID(), order)
}

// Reverse takes back the order that had the idempotency key. If that order never
// came, the provider refuses it from now on, since it may still be on its way.
func (b *Bank) Reverse(ctx context.Context, key string) error {
	// One node may reverse several orders, so its own execution id would not tell them apart.
	_, err := b.send(ctx, "/reversals", "reverse "+key, Order{Reverses: key})
	return err
}

func (b *Bank) send(ctx context.Context, path, key string, order Order) (string, error) {
	status, reply, err := post(ctx, b.URL+path, key, order)
	switch {
	case err != nil:
		return "", runtime.Retryable(err)
	case status >= http.StatusInternalServerError:
		return "", runtime.Retryable(errors.New(reply))
	case status != http.StatusOK:
		return "", errors.New(reply)
	}
	return reply, nil
}

func post[T Order | Notice](ctx context.Context, url, key string, body T) (status int, reply string, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return 0, "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Idempotency-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	return response.StatusCode, strings.TrimSpace(string(data)), err
}

// webhook turns the provider's notices into signals. It replies only once a
// signal is saved, and runs no node. A real one checks the provider's signature first.
func webhook(g *runtime.Graph[Refund]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var n Notice
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&n); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		err := g.Signal(r.Context(), n.Reference, "settled", Settlement{Arrived: n.Arrived}, runtime.WithRequestID(n.ID))
		switch {
		case err == nil, errors.Is(err, runtime.ErrFinished):
		case errors.Is(err, runtime.ErrNoThread), errors.Is(err, runtime.ErrThreadID), errors.Is(err, runtime.ErrWrongGraph):
			http.Error(w, "no such refund", http.StatusNotFound)
		default:
			http.Error(w, "send it again later", http.StatusServiceUnavailable)
		}
	}
}
