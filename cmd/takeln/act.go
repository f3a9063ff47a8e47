package main

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

const actorUsage = "the `NAME` to record as the sender (default: your login)"

func actorOrLogin(actor string) string {
	if actor == "" {
		if u, err := user.Current(); err == nil {
			return u.Username
		}
	}
	return actor
}

func (a *app) answer() *cobra.Command {
	var actor string
	cmd := &cobra.Command{
		Use:   "answer THREAD QUESTION FILE",
		Short: "Answer an open question",
		Long: `Answer an open question with the JSON in FILE, or on standard input if FILE is -.
QUESTION is the id that takeln questions prints.

The answer is checked against the question's schema and saved. The
application's next Run, Resume, Serve or worker acts on it.`,
		Example: `  takeln answer draft-7 6f1c0a9e-3b52-4d0f-9d4e-0c8a7a51b2e3 approval.json
  echo '{"OK": true}' | takeln answer draft-7 6f1c0a9e-3b52-4d0f-9d4e-0c8a7a51b2e3 -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, question := args[0], args[1]
			return a.with(cmd.Context(), writing, func(ctx context.Context, store session) error {
				value, err := a.readValue(ctx, args[2])
				if err != nil {
					return err
				}
				fresh, err := store.Answer(ctx, id, thread.Reply{Question: question, Value: value, Actor: actorOrLogin(actor)})
				if errors.Is(err, thread.ErrNotAsked) {
					return suggestQuestion(ctx, store, id, question, err)
				} else if err != nil {
					return listProblems("answer", err)
				}
				result := struct {
					Thread   string `json:"thread"`
					Question string `json:"question"`
					Repeated bool   `json:"repeated"`
				}{id, question, !fresh}
				if !fresh {
					return a.say(result, "The question already has this answer.")
				}
				return a.say(result, "Answer saved. Thread %s goes on when the application next runs it.", id)
			})
		},
	}
	cmd.Flags().StringVar(&actor, "actor", "", actorUsage)
	return cmd
}

// suggestQuestion helps somebody who gave a question's key. The key is not
// accepted, since by then it may stand for a later question.
func suggestQuestion(ctx context.Context, store session, id, given string, cause error) error {
	if t, err := store.Thread(ctx, id); err == nil {
		for _, q := range t.Questions {
			if q.Key == given {
				return fmt.Errorf("%q is a key, and an answer needs the question's id: %s", given, q.ID)
			}
		}
	}
	return cause
}

// listProblems gives each thing that is wrong with an input a line of its own.
func listProblems(what string, err error) error {
	const shown = 20
	invalid, ok := errors.AsType[*input.Error](err)
	if !ok {
		return err
	}
	text := []string{"the " + what + " is not valid, and was not saved:"}
	for _, p := range invalid.Problems[:min(shown, len(invalid.Problems))] {
		text = append(text, line(joinSome(": ", report.Clip(p.Path, 200), p.Message)))
	}
	if more := len(invalid.Problems) - shown; more > 0 {
		text = append(text, fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(text, "\n"))
}

func (a *app) signal() *cobra.Command {
	var sig thread.Signal
	cmd := &cobra.Command{
		Use:   "signal THREAD KEY FILE",
		Short: "Send a signal to a thread",
		Long: `Send the JSON in FILE, or on standard input if FILE is -, as a signal with KEY.

If a node awaits KEY, the signal is checked against its type. Otherwise it is
queued, and checked when a node takes it.`,
		Example: `  takeln signal order-12 paid payment.json
  echo '{"Cents": 1250}' | takeln signal order-12 paid - --request-id evt_881`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.with(cmd.Context(), writing, func(ctx context.Context, store session) (err error) {
				if sig.Value, err = a.readValue(ctx, args[2]); err != nil {
					return err
				}
				sig.Key, sig.Actor = args[1], actorOrLogin(sig.Actor)
				if err := store.Signal(ctx, args[0], sig); err != nil {
					return listProblems("signal", err)
				}
				return a.say(struct {
					Thread string `json:"thread"`
					Key    string `json:"key"`
				}{args[0], sig.Key}, "Signal %q saved for thread %s.", sig.Key, args[0])
			})
		},
	}
	cmd.Flags().StringVar(&sig.Actor, "actor", "", actorUsage)
	cmd.Flags().StringVar(&sig.Request, "request-id", "", "an `ID` that makes a repeat of this signal do nothing")
	return cmd
}

// An outcome is what a command made of one thread.
type outcome struct {
	Thread string `json:"thread"`
	Result string `json:"result"`
}

// eachThread applies do to each thread, whatever becomes of the others.
func (a *app) eachThread(ctx context.Context, ids []string, do func(context.Context, session, checkpoint.Head) (string, error)) error {
	return a.with(ctx, writing, func(ctx context.Context, store session) error {
		outcomes := []outcome{}
		var errs []error
		for _, id := range ids {
			var result string
			head, err := store.Threads.Head(ctx, id)
			if err == nil {
				result, err = do(ctx, store, head)
			}
			if errs = append(errs, err); err == nil {
				outcomes = append(outcomes, outcome{id, result})
			}
			if ctx.Err() != nil {
				break
			}
		}
		return errors.Join(append(errs, a.print(outcomes, func() error {
			for _, o := range outcomes {
				a.printf("%s: %s", o.Thread, o.Result)
			}
			return nil
		}))...)
	})
}

func finished(head checkpoint.Head) bool {
	return head.Status == checkpoint.Complete || head.Status == checkpoint.Cancelled
}

func (a *app) cancel() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel THREAD...",
		Short: "End threads for good",
		Long: `End each thread's turn for good, and withdraw its questions. A process that is
running it has its nodes cancelled. The thread and its history are kept.

Waiting messages are cancelled too. Their turn method, and the graph's oncancel
nodes, run when the application next runs the thread, which is queued until then.
An undo that has begun goes on, unless it has failed: it is then given up.`,
		Example: `  takeln cancel draft-7 draft-8`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.eachThread(cmd.Context(), args, func(ctx context.Context, store session, head checkpoint.Head) (string, error) {
				if finished(head) && !head.Held { // so it has no messages, and no key is needed to tell
					return "already " + string(head.Status), nil
				}
				return store.Cancel(ctx, head.Thread)
			})
		},
	}
}
