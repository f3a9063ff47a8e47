// Hello is the README's program: it drafts a greeting, and asks before it sends it.
package main

//go:generate go tool takelngen

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

// Letter is the state. It is saved after every step.
type Letter struct{ To, Text string }

// Approval is what a person answers.
//
//takeln:input
type Approval struct{ OK bool }

// Mailer is the graph. Its fields would hold clients, and are never saved.
//
//takeln:graph state=Letter start=Draft
type Mailer struct{}

//takeln:node next=Send
func (m *Mailer) Draft(_ context.Context, s *Letter) error {
	s.Text = "Hello, " + s.To + "!"
	return nil
}

//takeln:node next=END
func (m *Mailer) Send(ctx context.Context, s *Letter) error {
	answer, err := runtime.Ask[Approval](ctx, "send", "Send this? "+s.Text)
	if err == nil && answer.OK {
		fmt.Println("sent:", s.Text)
	}
	return err
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	store, err := sqlite.Open(ctx, "letters.db")
	if err != nil {
		return err
	}
	defer store.Close()
	g := NewMailerGraph(&Mailer{}, store)

	// Run starts the thread, or finds it where an earlier process left it.
	res, err := g.Run(ctx, "letter-1", Letter{To: "world"})
	if res.Status == runtime.Yielded && len(os.Args) > 1 {
		res, err = g.ResumeWithInput(ctx, "letter-1", res.Questions[0].ID, Approval{OK: os.Args[1] == "yes"})
	}
	for _, q := range res.Questions {
		fmt.Println(q.Message)
	}
	fmt.Println("status:", res.Status)
	return err
}
