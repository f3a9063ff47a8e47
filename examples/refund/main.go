// Refund pays out refunds as a saga, against a payment provider that runs on a
// local port and misbehaves. Nothing here polls on a thread's behalf: answers,
// webhooks, deadlines and a cancel wake it.
//
//	go run ./examples/refund                            # SQLite and Serve
//	go run ./examples/refund -postgres "$DATABASE_URL"  # Postgres and workers
//
// The graph is in desk.go, and the two ways to run it are in serve.go.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/runtime"
)

// A claim is a refund, and what its approver will do.
type claim struct {
	Refund
	// decision is nil if the approver is away.
	decision *Decision
}

var claims = []claim{
	{Refund{Account: hasty, Cents: 1200}, &Decision{Approved: true}},
	{Refund{Account: patchy, Cents: 3400}, &Decision{Approved: true}},
	{Refund{Account: closed, Cents: 560}, &Decision{Approved: true}},
	{Refund{Account: bouncing, Cents: 780}, &Decision{Approved: true}},
	{Refund{Account: stalled, Cents: 2500}, &Decision{Approved: true}},
	{Refund{Account: "doubtful", Cents: 99_000}, &Decision{}},
	{Refund{Account: "ignored", Cents: 910}, nil},
}

func main() {
	url := flag.String("postgres", "", "run on workers, in the schema refund_example of the database at this `URL`")
	deadline := flag.Duration("deadline", 3*time.Second, "how long an approval may take")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *url, *deadline, claims, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "refund:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, url string, deadline time.Duration, claims []claim, out io.Writer) error {
	say := log.New(out, "", 0)
	provider := newProvider()
	bank := httptest.NewServer(provider)
	defer bank.Close()
	desk := &Desk{Bank: &Bank{URL: bank.URL}, Deadline: deadline}

	narrate := runtime.WithObserver(func(e runtime.Event) {
		account, _, _ := strings.Cut(e.Thread, "/")
		switch {
		case e.Kind == runtime.EventRetry:
			say.Printf("%-9s %s will try again: %v", account, e.Node, e.Err)
		case e.Kind == runtime.EventNodeEnd && e.Err == nil:
			say.Printf("%-9s %s is done", account, e.Node)
		}
	})
	do := func(ctx context.Context, g *runtime.Graph[Refund]) error {
		hooks := httptest.NewServer(webhook(g))
		defer hooks.Close()
		provider.webhookURL = hooks.URL
		defer provider.notices.Wait()

		outcomes := make([]string, len(claims))
		group, ctx := errgroup.WithContext(ctx)
		for i, c := range claims {
			group.Go(func() (err error) {
				outcomes[i], err = c.pursue(ctx, g)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		say.Println()
		for i, c := range claims {
			say.Printf("%-9s %s", c.Account, outcomes[i])
		}
		paid, held := provider.books()
		say.Printf("\nThe provider paid %d cents, and still holds %d.", paid, held)
		return nil
	}
	if url == "" {
		return onSQLite(ctx, desk, do, narrate)
	}
	return onPostgres(ctx, url, desk, do, narrate)
}

// pursue plays the people involved: it files the claim, looks at it now and
// then, answers its question, and cancels it if its payment stalls. None of its calls runs a node.
func (c claim) pursue(ctx context.Context, g *runtime.Graph[Refund]) (outcome string, err error) {
	thread := c.Account + "/" + rand.Text()
	res, err := g.Run(ctx, thread, c.Refund, runtime.Detach())
	for err == nil && res.Err == nil && res.Status != runtime.Complete && res.Status != runtime.Cancelled {
		if len(res.Questions) > 0 && c.decision != nil {
			res, err = g.ResumeWithInput(ctx, thread, res.Questions[0].ID, *c.decision, runtime.WithActor("approver"), runtime.Detach())
			c.decision = nil
			continue
		}
		if c.Account == stalled && slices.Contains(res.Next, string(DeskNodePay)) {
			time.Sleep(500 * time.Millisecond) // the claimant's patience
			if err := g.Cancel(ctx, thread); err != nil {
				return "", err
			}
		}
		time.Sleep(50 * time.Millisecond)
		res, err = g.Get(ctx, thread)
	}
	return res.State.Outcome, cmp.Or(err, res.Err)
}
