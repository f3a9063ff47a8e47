package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/checkpoint"
)

// plainWord matches what no shell would expand. Nothing else from the store is offered to one.
var plainWord = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./:@+-]*$`)

// complete offers what a command's next argument can be, going by its usage line.
func (a *app) complete(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names := parameters(cmd)
	if checkArgs(cmd, append(make([]string, max(len(args), len(names)-1)), typed)) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name := strings.Trim(names[min(len(args), len(names)-1)], "[].")
	if name == "FILE" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	var words []string
	// A store that cannot be read offers nothing; the command will say why.
	_ = a.with(ctx, reading, func(ctx context.Context, store session) (err error) {
		if name == "THREAD" {
			words, err = threadWords(ctx, store, cmd.Name() == "answer" || cmd.Name() == "questions")
		} else {
			words, err = waitWords(ctx, store, args[0], name)
		}
		return err
	})
	words = slices.DeleteFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, typed) || !plainWord.MatchString(word)
	})
	return words, cobra.ShellCompDirectiveNoFileComp
}

func threadWords(ctx context.Context, store session, asking bool) (ids []string, err error) {
	rows, _, err := store.List(ctx, checkpoint.Query{Asking: asking, Limit: 1000})
	for _, row := range rows {
		ids = append(ids, row.Thread)
	}
	return ids, err
}

// waitWords returns the ids of a thread's questions, or the keys of the signals that it awaits.
func waitWords(ctx context.Context, store session, id, parameter string) (words []string, err error) {
	t, err := store.Thread(ctx, id)
	if err != nil {
		return nil, err
	}
	if parameter == "QUESTION" {
		for _, q := range t.Questions {
			words = append(words, q.ID)
		}
		return words, nil
	}
	for _, w := range t.Waits {
		if w.Kind == "signal" {
			words = append(words, w.Key)
		}
	}
	return words, nil
}
