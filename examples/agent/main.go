// Agent serves a chat in which a model reads and, with permission, writes the
// files in one folder. See README.md for how to talk to it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/openai/openai-go/v3"
	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

func main() {
	model := flag.String("model", "", "the model's `name` (required)")
	addr := flag.String("addr", "127.0.0.1:8080", "the `address` to listen on; there is no login")
	dir := flag.String("dir", "data", "the `folder` for chats.db, and for files/, which is all that the model can reach")
	budget := flag.Float64("budget", 200_000, "the `tokens` that one chat may use")
	flag.Parse()
	if *model == "" || os.Getenv("OPENAI_API_KEY")+os.Getenv("OPENAI_BASE_URL") == "" {
		fmt.Fprintln(os.Stderr, "agent: name a model with -model, and set OPENAI_API_KEY, OPENAI_BASE_URL or both")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, *addr, *dir, &Model{Client: openai.NewClient(), Name: *model}, *budget)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, addr, dir string, model *Model, budget float64) error {
	folder := filepath.Join(dir, "files")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	files, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer files.Close()
	store, err := sqlite.Open(ctx, filepath.Join(dir, "chats.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	graph := NewAgentGraph(&Agent{Model: model, Files: files}, store,
		runtime.WithBudget(budget), runtime.WithLimits(runtime.Limits{MaxSteps: 50}), runtime.LogTo(slog.Default()))

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Printf("Listening on http://%s\nThe model works in %s.\n", listener.Addr(), folder)

	tasks, ctx := errgroup.WithContext(ctx)
	web := &http.Server{Handler: (&server{graph: graph, life: ctx}).handler(), ReadHeaderTimeout: 10 * time.Second}
	tasks.Go(func() error { return graph.Serve(ctx) }) // finishes the turns that a restart cut short
	tasks.Go(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	tasks.Go(func() error {
		<-ctx.Done()
		patience, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return web.Shutdown(patience)
	})
	return tasks.Wait()
}
