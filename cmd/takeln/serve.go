package main

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/inspector"
)

func (a *app) serve() *cobra.Command {
	var port uint16
	var actor string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Open the web inspector on this machine",
		Long: `Serve the web inspector on the loopback address, until interrupted.

The URL that it prints holds a token, which is new each time, and without which
nothing is served. The inspector is read-only unless --actor is given.`,
		Example: `  takeln serve --store drafts.db
  takeln serve --actor on-call --port 7070`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			how := writing
			if actor == "" {
				how = reading
			}
			return a.with(cmd.Context(), how, func(ctx context.Context, store session) error {
				opts := []inspector.Option{inspector.WithActor(func(*http.Request) string { return actor })}
				if store.keys != nil {
					opts = append(opts, inspector.WithKeys(store.keys[0], store.keys[1:]...))
				}
				handler, err := inspector.New(store.Threads.Backend, opts...)
				if err != nil {
					return err
				}
				return a.listen(ctx, port, handler, actor)
			})
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `PORT` to listen on (default: any that is free)")
	cmd.Flags().StringVar(&actor, "actor", "", "allow answers, and record them under this `NAME`")
	return cmd
}

func (a *app) listen(ctx context.Context, port uint16, handler http.Handler, actor string) error {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	defer listener.Close()
	token := rand.Text()
	url := fmt.Sprintf("http://%s/%s/", listener.Addr(), token)
	if err := errors.Join(a.say(struct {
		URL string `json:"url"`
	}{url}, "%s", url), a.out.Flush()); err != nil {
		return err
	}
	if actor == "" {
		a.note("Open that URL in a browser. It is read-only; use --actor NAME to answer questions. Ctrl-C stops it.")
	} else {
		a.note("Open that URL in a browser. Answers are recorded as %s's. Ctrl-C stops it.", actor)
	}

	server := &http.Server{Handler: requireToken(token, handler), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // an answer gets a moment to be saved; a browser's spare connection is not waited for
	return nil
}

// requireToken serves only paths that begin with the token. A cookie would not
// do: browsers send it to every port of a host, and so to other users' servers.
func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			http.Error(w, "Open the whole URL that takeln serve printed. Its token changes at each start.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
