package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
)

var commands = []string{"check", "lock", "graph", "init", "help", "version"}

// owners maps each flag that belongs to one command to that command.
var owners = map[string]string{"format": "graph", "graph": "graph", "template": "init"}

// parse reads a command line, on which flags may stand anywhere.
func parse(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("takelngen", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.config.Tags, "tags", "", "")
	flags.StringVar(&o.format, "format", "mermaid", "")
	flags.StringVar(&o.graph, "graph", "", "")
	flags.StringVar(&o.template, "template", "basic", "")
	flags.BoolVar(&o.version, "version", false, "")

	var words []string
	for ; len(args) > 0; args = flags.Args()[min(1, flags.NArg()):] {
		if err := flags.Parse(args); err != nil {
			return o, err
		}
		words = append(words, flags.Args()[:min(1, flags.NArg())]...)
	}
	if len(words) > 0 && slices.Contains(commands, words[0]) {
		o.command, words = words[0], words[1:]
	}
	o.config.Patterns = words

	var err error
	flags.Visit(func(f *flag.Flag) {
		if owner := owners[f.Name]; owner != "" && owner != o.command {
			err = fmt.Errorf("-%s is a flag of takelngen %s", f.Name, owner)
		}
	})
	if o.command == "init" && len(words) > 1 {
		err = errors.New("init takes one directory")
	}
	return o, err
}

// likelyCommand returns the command that a first word, which was taken for a package, starts like.
func (o options) likelyCommand() string {
	if o.command != "" || len(o.config.Patterns) == 0 || strings.ContainsAny(o.config.Patterns[0], "./") {
		return ""
	}
	for _, command := range commands {
		if strings.HasPrefix(o.config.Patterns[0], command[:2]) {
			return command
		}
	}
	return ""
}
