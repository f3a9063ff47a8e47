package inspector_test

import (
	"log"
	"net/http"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/inspector"
)

func Example() {
	store, mux, key := memory.New(), http.NewServeMux(), make([]byte, 32)
	// These two stand for the application's own login.
	var userName func(*http.Request) string
	requireLogin := func(h http.Handler) http.Handler { return h }

	page, err := inspector.New(store,
		inspector.WithHosts("ops.example.com"),
		inspector.WithKeys(key),
		inspector.WithActor(userName),
	)
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/threads/", requireLogin(page))
}
