// Takelngen generates the wiring, merges and checkpoint codecs of the graphs
// that a Go package declares with //takeln: directives.
//
// Run it from go generate:
//
//	//go:generate go tool takelngen
//
// For its other commands, see takelngen -h.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/takeln/takeln/gen"
	"github.com/takeln/takeln/runtime/spec"
)

const usage = `takelngen generates code for the graphs that packages declare with //takeln: directives.

Usage:
  takelngen [packages]        write the generated files of each annotated package
  takelngen check [packages]  write nothing; fail on a mistake, on stale output,
                              or on a change that would strand saved threads
  takelngen lock [packages]   record in takeln.lock what saved threads depend on
  takelngen graph [packages]  print a diagram of each graph
  takelngen init [directory]  write a working graph and its test

Without packages, it works on the current directory.

Flags:
  -tags a,b       build tags, as for go build
  -format name    for graph: mermaid (default) or dot
  -graph name     for graph: draw only the graph with this type or name
  -template name  for init: basic (default), parallel or approval
  -version        print the version

Examples:
  //go:generate go tool takelngen
  go tool takelngen init -template approval ./refund
  go tool takelngen check ./...
  go tool takelngen graph -format dot | dot -Tsvg > graph.svg

Exit status: 0 on success, 1 if something is wrong with the packages, 2 for bad usage.
`

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

// options is a parsed command line.
type options struct {
	command                 string
	config                  gen.Config
	format, graph, template string
	version                 bool
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	o, err := parse(args)
	o.config.Log = stderr
	switch {
	case errors.Is(err, flag.ErrHelp) || o.command == "help":
		fmt.Fprint(stdout, usage)
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "takelngen: %v\nRun takelngen -h for usage.\n", err)
		return 2
	}
	err = o.execute(ctx, stdout)
	if err == nil {
		return 0
	}
	if !errors.Is(err, gen.ErrReported) {
		fmt.Fprintln(stderr, "takelngen:", err)
		if meant := o.likelyCommand(); meant != "" {
			fmt.Fprintf(stderr, "\tdid you mean takelngen %s?\n", meant)
		}
	}
	return 1
}

func (o options) execute(ctx context.Context, stdout io.Writer) error {
	switch {
	case o.version || o.command == "version":
		_, err := fmt.Fprintf(stdout, "takelngen %s (output version %d)\n", moduleVersion(), spec.Version)
		return err
	case o.command == "check":
		return gen.Check(ctx, o.config)
	case o.command == "lock":
		return gen.Lock(ctx, o.config)
	case o.command == "graph":
		return gen.Draw(ctx, o.config, stdout, o.format, o.graph)
	case o.command == "init":
		return gen.Init(ctx, o.config, stdout, o.template)
	}
	return gen.Generate(ctx, o.config)
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
