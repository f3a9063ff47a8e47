package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/internal/report"
)

func (a *app) questions() *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "questions [THREAD]",
		Short: "List the open questions, and what their answers must be",
		Example: `  takeln questions
  takeln questions --index Tenant=acme --older-than 1d
  takeln questions draft-7 --json | jq '.[0].schema'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.withThread(cmd.Context(), args[0], func(_ context.Context, _ session, t *report.Thread) error {
					return a.printAskers([]report.Asker{{Questions: t.Questions}})
				})
			}
			q, err := s.query()
			if err != nil {
				return err
			}
			return a.with(cmd.Context(), reading, func(ctx context.Context, store session) error {
				askers, more, err := collect(ctx, q, s.limit, store.Askers)
				if err != nil {
					return err
				}
				defer a.noteMore(more, s.limit)
				return a.printAskers(askers)
			})
		},
	}
	s.define(cmd)
	return cmd
}

// printAskers prints the questions that can be read, and then fails if others cannot.
func (a *app) printAskers(askers []report.Asker) error {
	questions := []report.Question{}
	var unread []error
	for _, asker := range askers {
		questions = append(questions, asker.Questions...)
		if asker.Err != nil {
			unread = append(unread, asker.Err)
		}
	}
	err := a.print(questions, func() error {
		for i := range questions {
			if err := a.printQuestion(&questions[i]); err != nil {
				return err
			}
			a.printf("")
		}
		if len(questions) > 0 {
			a.note("Answer with: takeln answer THREAD QUESTION FILE")
		} else if len(unread) == 0 {
			a.note("No open questions.")
		}
		return nil
	})
	if err == nil && len(unread) > 0 {
		return fmt.Errorf("the questions of %s cannot be read: %w", report.Count(len(unread), "thread"), unread[0])
	}
	return err
}

func (a *app) printQuestion(q *report.Question) error {
	var deadline string
	if q.Expired {
		deadline = "expired " + relative(q.ExpiresAt)
	} else if !q.ExpiresAt.IsZero() {
		deadline = "expires " + relative(q.ExpiresAt)
	}
	a.printf("Question %s of thread %s", q.ID, q.Thread)
	a.printf("  %s", joinSome("; ", fmt.Sprintf("%s asked %q %s", q.Node, q.Key, relative(q.AskedAt)), inBranch(q.Branch), deadline))
	if q.Race != nil {
		a.printf("  It is withdrawn by %s", q.Race.RivalsText(q.Key))
	}
	a.printText("  > ", q.Message)
	if len(q.Data) > 0 {
		a.printf("  Data:")
		if err := a.printValue("    ", q.Data); err != nil {
			return err
		}
	}
	root := report.ParseSchema(q.Schema)
	if root.Kind != report.Group {
		a.printf("  Answer: %s", describeField(root))
		return nil
	}
	a.printf("  Answer: an object with")
	a.printTable(fieldRows(nil, "    ", root))
	return nil
}

func fieldRows(rows [][]string, indent string, group *report.Field) [][]string {
	for _, f := range group.Fields {
		help, _, _ := strings.Cut(f.Help, "\n")
		rows = fieldRows(append(rows, []string{indent + f.Name, describeField(f), help}), indent+"  ", f)
	}
	return rows
}

func describeField(f *report.Field) string {
	var choices []string
	for _, choice := range f.Choices {
		choices = append(choices, string(choice))
	}
	text := map[report.FieldKind]string{
		report.Group: "an object", report.Text: "text", report.Number: "a number", report.Integer: "a whole number",
		report.Boolean: "true or false", report.Lines: "a list of text",
		report.Choice:  strings.Join(choices, " or "),
		report.Choices: "a list of " + strings.Join(choices, ", "),
		report.JSON:    "JSON (--json has its schema, if any)",
	}[f.Kind]
	if !f.Required {
		text += ", optional"
	}
	return text
}
