// Takeln lists, reads, answers and tidies the threads in a store, without the
// code of the graphs that run them. Run takeln help for its commands.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/internal/journal"
)

const (
	exitFailed  = 1
	exitMisused = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	os.Exit(a.run(ctx, os.Args[1:]))
}

// An app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string

	// out buffers stdout, and keeps the first error in writing to it.
	out *bufio.Writer

	store, schema, keyFile string
	json                   bool
}

// A failure is an error in doing what was asked. Any other error is in the asking.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// run returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	a.out = bufio.NewWriterSize(a.stdout, 64<<10)
	root := a.command()
	root.SetArgs(append([]string{}, args...)) // cobra would take nil for os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if flushErr := a.out.Flush(); err == nil && flushErr != nil {
		err = failure{flushErr}
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(a.stderr, "takeln:", lines(maskPasswords(strings.TrimSpace(err.Error()), args), "  "))
	if errors.Is(err, journal.ErrKey) {
		fmt.Fprintln(a.stderr, "Give the application's keys with --key-file or in "+envKeys+".")
	}
	if _, failed := errors.AsType[failure](err); failed {
		return exitFailed
	}
	fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitMisused
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "takeln",
		Short: "See, answer and tidy the threads in a takeln store",
		Long: `See, answer and tidy the threads in a takeln store.

takeln needs none of your code, and runs no node. What it saves, your
application acts on at its next Run, Resume or Serve, or through a worker.

Environment:
  ` + envStore + `      the store, if there is no --store
  ` + envSchema + `     the Postgres schema, if there is no --schema
  ` + envKeyFile + `   the key file, if there is no --key-file
  ` + envKeys + `       the keys themselves, if there is no key file`,
		Example: `  export TAKELN_STORE=drafts.db
  takeln list --status failed
  takeln history draft-7
  takeln questions
  takeln serve --actor on-call`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	root.SetOut(a.out)
	root.SetErr(a.stderr)

	// The environment is not given as the defaults, since help would print it.
	flags := root.PersistentFlags()
	flags.StringVar(&a.store, "store", "", "a SQLite file or a Postgres URL, as `PATH|URL`")
	flags.StringVar(&a.schema, "schema", "", "the `NAME` of the store's Postgres schema (default takeln)")
	flags.StringVar(&a.keyFile, "key-file", "", "a `FILE` of keys in hex or base64, one a line, the current one first")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Look:", []*cobra.Command{a.list(), a.show(), a.history(), a.questions(), a.gates(), a.schedules(), a.serve()}},
		{"Act:", []*cobra.Command{a.answer(), a.signal(), a.cancel()}},
		{"Tidy:", []*cobra.Command{a.delete(), a.prune(), a.reseal()}},
		{"Keep:", []*cobra.Command{a.backup(), a.restore()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			cmd.Args = checkArgs
			cmd.ValidArgsFunction = a.complete
			cmd.Flags().SortFlags = false
			cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
			root.AddCommand(cmd)
		}
	}
	return root
}

// parameters returns the names of a command's arguments, as its usage line has them.
func parameters(cmd *cobra.Command) []string { return strings.Fields(cmd.Use)[1:] }

// checkArgs holds a command to its usage line, where [X] may be left out and X... repeated.
func checkArgs(cmd *cobra.Command, args []string) error {
	names := parameters(cmd)
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing from: takeln %s", strings.TrimSuffix(names[len(args)], "..."), cmd.Use)
	case len(args) > len(names) && !strings.HasSuffix(cmd.Use, "..."):
		return fmt.Errorf("too many arguments for: takeln %s; a store is given with --store", cmd.Use)
	}
	return nil
}
