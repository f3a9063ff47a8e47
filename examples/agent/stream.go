package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/takeln/takeln/runtime"
)

// stream makes a call on the graph, and sends what happens as server-sent events.
func (s *server) stream(w http.ResponseWriter, r *http.Request, call func(ctx context.Context, chat string) (result, error)) {
	chat := r.PathValue("chat")
	// Subscribing first misses nothing, and a slow client never holds up the run.
	listening, stop := context.WithCancel(r.Context())
	events := s.graph.Subscribe(listening, chat)

	var res result
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		defer stop()
		res, err = call(s.life, chat)
	}()

	begun := false
	send := func(event string, data any) {
		if !begun {
			begun = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-store")
		}
		encoded, _ := json.Marshal(data) // which puts it on one line
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, encoded)
		_ = http.NewResponseController(w).Flush() // if the client has gone, listening ends
	}
	for e := range events {
		switch token, isToken := e.Data.(Token); {
		case isToken:
			send("token", token)
		case e.Kind == runtime.EventRetry:
			send("retry", map[string]any{"error": e.Err.Error(), "seconds": e.Duration.Seconds()})
		case e.Kind == runtime.EventMissed:
			send("missed", e.Data)
		}
	}
	<-returned

	switch {
	case err == nil || errors.Is(err, res.Err): // a turn that failed is an outcome, not a bad request
		send("done", viewOf(res))
	case begun:
		send("error", err.Error())
	default:
		refuse(w, err)
	}
}

// A view is a chat as clients see it.
type view struct {
	Status    runtime.Status `json:"status"`
	Error     string         `json:"error,omitempty"`
	Tokens    float64        `json:"tokens"`
	Questions []question     `json:"questions,omitempty"`
	Messages  []Message      `json:"messages"`
}

type question struct {
	ID        string          `json:"id"`
	Message   string          `json:"message"`
	Arguments json.RawMessage `json:"arguments"`
}

func viewOf(res result) view {
	v := view{Status: res.Status, Tokens: res.Usage.Cost, Messages: res.State.Messages}
	if res.Err != nil {
		v.Error = res.Err.Error()
	}
	for _, q := range res.Questions {
		v.Questions = append(v.Questions, question{q.ID, q.Message, q.Data})
	}
	return v
}
