// Review revises a text until two reviewers are content, and asks whether to
// publish it. Stop it whenever you like, even with kill -9: the next run goes on
// from the last finished step.
//
//	go run ./examples/review
//
// The graph is in editor.go.
package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

//go:embed draft.txt
var firstDraft string

const thread = "tides"

func main() {
	cache, _ := os.UserCacheDir() // without one, the folder is made here
	dir := flag.String("dir", filepath.Join(cache, "takeln-review"), "the `folder` for saved progress and the published text")
	pace := flag.Duration("pace", 300*time.Millisecond, "the pause after each line of progress")
	flag.Parse()

	var keyboard io.Reader
	if term.IsTerminal(int(os.Stdin.Fd())) {
		keyboard = os.Stdin
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *dir, *pace, keyboard, os.Stdout)
	stop()
	if errors.Is(err, context.Canceled) {
		fmt.Println("\nStopped. Run it again to go on from here.")
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "review:", err)
		os.Exit(1)
	}
}

// run takes the thread as far as it can go. keyboard is nil if nobody is there to answer.
func run(ctx context.Context, dir string, pace time.Duration, keyboard io.Reader, out io.Writer) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, "review.db")
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer store.Close()
	fmt.Fprintf(out, "Each step is saved in %s.\nPress Ctrl-C at any time, then run this again.\n\n", path)

	editor := &Editor{Destination: filepath.Join(dir, "tides.txt"), Pace: pace}
	g := NewEditorGraph(editor, store, runtime.WithObserver(func(e runtime.Event) {
		if e.Kind == runtime.EventEmit {
			fmt.Fprintf(out, "%-8s %s\n", e.Node, e.Data)
		}
	}))

	// Continue starts a thread that is new or has finished, and refuses one that is under way.
	res, err := g.Continue(ctx, thread, func(d *Draft) error {
		*d = Draft{Text: firstDraft}
		return nil
	})
	if errors.Is(err, runtime.ErrUnfinished) {
		fmt.Fprintf(out, "Going on where the last run stopped, at %s.\n", strings.Join(res.Next, " and "))
		res, err = g.Resume(ctx, thread)
	}
	if err != nil {
		return err
	}

	if res.Status == runtime.Yielded {
		question := res.Questions[0]
		approval, answered := ask(ctx, question.Message, keyboard, out)
		if !answered {
			fmt.Fprintln(out, "\nThe question is saved. Run this again at a terminal to answer it.")
			return nil
		}
		if _, err := g.ResumeWithInput(ctx, thread, question.ID, approval); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "\nFinished. The next run starts again from the first draft.")
	return nil
}

// ask puts a question to the person at the keyboard, who may leave it for later.
func ask(ctx context.Context, message string, keyboard io.Reader, out io.Writer) (a Approval, answered bool) {
	fmt.Fprintf(out, "\n%s ", message)
	if keyboard == nil {
		return a, false
	}
	lines := bufio.NewReader(keyboard)
	for {
		fmt.Fprint(out, "[yes/no/later] ")
		typed := make(chan string, 1)
		go func() { // a read cannot be cancelled, and Ctrl-C must not wait for it
			line, _ := lines.ReadString('\n') // the end of input reads as "later"
			typed <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-ctx.Done():
			return a, false
		case line := <-typed:
			switch line {
			case "y", "yes", "n", "no":
				return Approval{OK: line[0] == 'y'}, true
			case "", "l", "later", "q", "quit":
				return a, false
			}
		}
	}
}
