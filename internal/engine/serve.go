package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/dispatch"
	"github.com/takeln/takeln/internal/journal"
)

// serving prepares a call that runs due threads. Its guards are like the graph's: they give way to each thread's own, and are not saved.
func (g *Graph) serving(name string, usable Use, opts Option) (call, error) {
	c, err := g.prepare(name, UseGuards|UseLive|usable, opts)
	c.served, c.guards = true, new(g.guards)
	c.guards.Override(&c.configured.Guards)
	c.configured = journal.Configured{}
	return c, err
}

// Wake runs a thread if it is due and nobody holds it.
func (g *Graph) Wake(ctx context.Context, id string, opts Option) (Result, error) {
	c, err := g.serving("Wake", 0, opts)
	if err = cmp.Or(err, checkpoint.CheckThreadID(id), ctx.Err()); err != nil {
		return Result{}, err
	}
	res, report := c.wake(ctx, id)
	return res, report.Err
}

func (c call) wake(ctx context.Context, id string) (Result, dispatch.Report) {
	c.ctx, c.id = ctx, id
	res, err := c.takeUp(nil)
	report := dispatch.Report{Err: err, Failed: err != nil && errors.Is(err, res.Err), Crashes: res.Crashes}
	if report.Refused() && ctx.Err() == nil {
		events := emitter{hub: &c.graph.Hub, settings: c.settings, ctx: ctx}
		events.emit(Event{Kind: EventUnserved, Thread: id, Graph: c.graph.Name(), Err: err})
	}
	return res, report
}

// Waker returns what package worker runs the graph's due threads with, and their store.
func (g *Graph) Waker(log *slog.Logger) (*dispatch.Waker, checkpoint.Store, error) {
	c, err := g.serving("a worker", 0, nil)
	return c.waker(log), c.store.Backend, err
}

func (c call) waker(log *slog.Logger) *dispatch.Waker {
	c.brief = true
	return &dispatch.Waker{Log: log, Wake: func(ctx context.Context, id string, drain <-chan struct{}) dispatch.Report {
		c, settings := c, *c.settings
		settings.Drain, c.settings = drain, &settings
		_, report := c.wake(ctx, id)
		return report
	}}
}

// Serve runs due threads until ctx ends or the drain closes.
func (g *Graph) Serve(ctx context.Context, opts Option) error {
	c, err := g.serving("Serve", UseMaxThreads, opts)
	if err != nil {
		return err
	}
	var log *slog.Logger
	if !c.settings.Logs {
		log = slog.With("graph", g.Name())
	}
	return c.waker(log).Serve(ctx, c.store.Backend, g.Name(), cmp.Or(c.settings.MaxThreads, defaultMaxThreads), c.settings.Drain)
}
