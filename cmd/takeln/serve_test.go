package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

func TestServe(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	id := sample.Run(t, g, "a", sample.Job{Ask: "?"}, runtime.Yielded).Questions[0].ID
	status := func(r *http.Response, err error) int {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		r.Body.Close()
		return r.StatusCode
	}
	for _, c := range []struct {
		actor  string
		answer int
	}{{"", http.StatusForbidden}, {"editor", http.StatusOK}} {
		ctx, stop := context.WithCancel(t.Context())
		printed, stdout := io.Pipe()
		exited := make(chan int, 1)
		go func() {
			defer stdout.Close()
			a := &app{stdout: stdout, stderr: t.Output(), getenv: func(string) string { return "" }}
			exited <- a.run(ctx, []string{"serve", "--store", path, "--actor", c.actor})
		}()
		first, _ := bufio.NewReader(printed).ReadString('\n')
		base := strings.TrimSpace(first)
		if !strings.HasPrefix(base, "http://127.0.0.1:") {
			t.Fatalf("it printed %q", first)
		}
		root := base[:strings.LastIndex(base[:len(base)-1], "/")]
		for target, want := range map[string]int{base: http.StatusOK, root: http.StatusForbidden, base[:len(base)-2]: http.StatusForbidden} {
			if got := status(http.Get(target)); got != want { //nolint:bodyclose // status closes it
				t.Errorf("%s gave %d, want %d", target, got, want)
			}
		}
		form := url.Values{"question": {id}, "f": {"1"}}
		if got := status(http.PostForm(base+"?thread=a&question="+id, form)); got != c.answer { //nolint:bodyclose // status closes it
			t.Errorf("an answer by %q gave %d, want %d", c.actor, got, c.answer)
		}
		if stop(); <-exited != 0 {
			t.Error("it did not stop cleanly")
		}
	}
	newShell(t, path).says(0, "answered by editor", "history", "a")
}
