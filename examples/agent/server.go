package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/takeln/takeln/runtime"
)

const maxRequestBytes = 256 << 10

type result = runtime.Result[Chat]

// A server puts the graph behind HTTP.
type server struct {
	graph *runtime.Graph[Chat]
	// life ends when the program does. Turns run under it, so that a client
	// that hangs up does not throw away a reply that is being paid for.
	life context.Context
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /chats/{chat}", s.get)
	mux.HandleFunc("POST /chats/{chat}/messages", s.say)
	mux.HandleFunc("POST /chats/{chat}/answers/{question}", s.answer)
	mux.HandleFunc("POST /chats/{chat}/resume", s.resume)
	mux.HandleFunc("POST /chats/{chat}/cancel", s.cancel)
	return keepOutWebPages(http.MaxBytesHandler(mux, maxRequestBytes))
}

// keepOutWebPages stops a site that the user visits from talking to the agent,
// whether directly or by pointing a name of its own at this address.
func keepOutWebPages(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(host); err != nil && !strings.EqualFold(host, "localhost") {
			http.Error(w, "address the server as localhost or by its IP address", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) get(w http.ResponseWriter, r *http.Request) {
	res, err := s.graph.Get(r.Context(), r.PathValue("chat"))
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(viewOf(res)) // the client has gone
}

func (s *server) say(w http.ResponseWriter, r *http.Request) {
	var message struct{ Text string }
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		refuse(w, fmt.Errorf(`%w: the body should be {"text": "…"}: %w`, runtime.ErrInvalidInput, err))
		return
	}
	key := r.Header.Get("Idempotency-Key")
	if key == "" || strings.TrimSpace(message.Text) == "" {
		refuse(w, fmt.Errorf("%w: a message needs some text, and an Idempotency-Key header of its own", runtime.ErrInvalidInput))
		return
	}
	s.stream(w, r, func(ctx context.Context, chat string) (result, error) {
		return s.graph.Continue(ctx, chat, func(c *Chat) error {
			c.Say(message.Text)
			return nil
		}, runtime.WithRequestID(key))
	})
}

// answer needs no key, since a question's id belongs to one asking.
func (s *server) answer(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		refuse(w, fmt.Errorf("%w: %w", runtime.ErrInvalidInput, err))
		return
	}
	s.stream(w, r, func(ctx context.Context, chat string) (result, error) {
		return s.graph.ResumeWithInput(ctx, chat, r.PathValue("question"), runtime.JSON(body))
	})
}

func (s *server) resume(w http.ResponseWriter, r *http.Request) {
	s.stream(w, r, func(ctx context.Context, chat string) (result, error) { return s.graph.Resume(ctx, chat) })
}

func (s *server) cancel(w http.ResponseWriter, r *http.Request) {
	if err := s.graph.Cancel(r.Context(), r.PathValue("chat")); err != nil {
		refuse(w, err)
		return
	}
	s.get(w, r)
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, runtime.ErrInvalidInput), errors.Is(err, runtime.ErrThreadID):
		status = http.StatusBadRequest
	case errors.Is(err, runtime.ErrNoThread), errors.Is(err, runtime.ErrNotAsked):
		status = http.StatusNotFound
	case errors.Is(err, runtime.ErrUnfinished), errors.Is(err, runtime.ErrAnswered):
		status = http.StatusConflict
	case errors.Is(err, context.Canceled):
		status = http.StatusServiceUnavailable
	}
	http.Error(w, err.Error(), status)
}
