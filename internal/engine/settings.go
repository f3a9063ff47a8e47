package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// An Option changes the settings of a graph or of one call. It may be nil.
type Option = func(*Settings)

// Settings are what options set. A zero field is not set.
type Settings struct {
	// Store is the graph's store, or a view of it that an option has put in its place.
	Store checkpoint.Store
	// Route derives the context under which the store creates a thread.
	Route func(context.Context) context.Context
	// Share is that of a new thread.
	Share checkpoint.Share
	Keys  *journal.Keys
	// Guards, Request and Actor are saved with the thread.
	journal.Configured
	// Named lists the nodes that WithNode was given.
	Named                  []NamedNode
	MaxRecords, MaxThreads int
	Retention              time.Duration
	IfBusy                 Busy

	Observers []func(Event)
	Contexts  []func(context.Context, Event) context.Context
	// Logs says that one of the observers is a log.
	Logs   bool
	Detach bool
	// InTurn has each branch go as far as it can while nothing beside it runs, so that a test's runs repeat.
	InTurn bool
	// Drain, once closed, lets running nodes finish and starts no more.
	Drain <-chan struct{}

	// Err is an option's complaint about its argument.
	Err   error
	given []givenOption
}

// A NamedNode is one that an option names. Graph is empty unless it was given as a generated constant.
type NamedNode struct{ Graph, Name string }

// Busy is documented by its twin in package runtime.
type Busy int

// What Send does while a turn is unfinished.
const (
	Enqueue Busy = iota
	Reject
	Interrupt
)

// A Use is a kind of option, or a set of them. A call refuses the kinds that it would lose.
type Use uint16

// The kinds of option. Keys, and Detach where nothing runs, are never lost.
const (
	UseGuards Use = 1 << iota
	// UseLive is for those that last only as long as the call.
	UseLive
	UseRequest
	UseActor
	UseRoute
	UseMaxThreads
	UseIfBusy
	// UseGraph is for those that no call can use.
	UseGraph

	// saved are those that any call that changes a thread under its lease can save.
	saved = UseGuards | UseRequest | UseActor
)

type givenOption struct {
	use  Use
	name string
}

// Give notes that an option of some kind was given.
func (s *Settings) Give(use Use, name string) { s.given = append(s.given, givenOption{use, name}) }

// Refuse makes the call, or each call of the graph, fail because of an option's argument.
func (s *Settings) Refuse(format string, args ...any) {
	s.Err = errors.Join(s.Err, fmt.Errorf("%w: %w", thread.ErrInvalidInput, fmt.Errorf(format, args...)))
}

// with returns the settings of a call that can use the given kinds of option.
func (s *Settings) with(opts Option, call string, usable Use) *Settings {
	if opts == nil {
		return s
	}
	c := *s
	c.Observers, c.Contexts, c.Named = slices.Clip(c.Observers), slices.Clip(c.Contexts), nil
	opts(&c)
	if c.Detach && usable&UseLive != 0 && usable&UseRequest != 0 {
		call, usable = call+" with Detach", usable&^UseLive
	}
	for _, given := range c.given {
		if given.use&usable == 0 {
			c.Refuse("%s can neither use nor save %s; give that to the graph, or to a call that can", call, given.name)
		}
	}
	return &c
}

// checkSealed refuses to save what, which has secret fields, to a disk in the clear.
func (s *Settings) checkSealed(what string) error {
	if s.Keys == nil && s.Store != nil && s.Store.Durable() {
		return fmt.Errorf("%w: %s has secret fields, so it needs runtime.WithKeys to be saved in this store", thread.ErrCheckpoint, what)
	}
	return nil
}

var defaultGuards = journal.Guards{
	MaxConcurrentNodes: 64, MaxSteps: 1000, MaxDAGNodes: 10_000, MaxCheckpointBytes: 10 << 20, MaxDepth: 8,
	OnCrash: uint8(spec.CrashRerun), ContinueOnError: new(false),
}

const (
	defaultMaxRecords = 10_000
	defaultMaxThreads = 64
)
