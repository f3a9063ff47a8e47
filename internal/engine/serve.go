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
func (g *Graph) serving(name string, usable Use, opts Option) (operation, error) {
	op, err := g.prepare(name, UseGuards|UseLive|usable, opts)
	op.served, op.guards = true, new(g.guards)
	op.guards.Override(&op.configured.Guards)
	op.configured = journal.Configured{}
	return op, err
}

// Wake runs a thread if it is due and nobody holds it.
func (g *Graph) Wake(ctx context.Context, id string, opts Option) (Result, error) {
	op, err := g.serving("Wake", 0, opts)
	if err = cmp.Or(err, checkpoint.CheckThreadID(id), ctx.Err()); err != nil {
		return Result{}, err
	}
	res, report := op.wake(ctx, id)
	return res, report.Err
}

func (op operation) wake(ctx context.Context, id string) (Result, dispatch.Report) {
	op.ctx, op.id = ctx, id
	res, err := op.takeUp(nil)
	if !op.brief { // otherwise the thread takes its turn among those that are due
		res, err = op.goOn(res, err)
	}
	report := dispatch.Report{Err: err, Failed: err != nil && errors.Is(err, res.Err), Crashes: res.Crashes}
	if report.Refused() && ctx.Err() == nil {
		events := emitter{hub: &op.graph.Hub, settings: op.settings, ctx: ctx}
		events.emit(Event{Kind: EventUnserved, Thread: id, Graph: op.graph.Name(), Err: err})
	}
	return res, report
}

// Waker returns what package worker runs the graph's due threads with, and their store.
func (g *Graph) Waker(log *slog.Logger) (*dispatch.Waker, checkpoint.Store, error) {
	op, err := g.serving("a worker", 0, nil)
	return op.waker(log), op.store.Backend, err
}

func (op operation) waker(log *slog.Logger) *dispatch.Waker {
	op.brief = true
	w := &dispatch.Waker{Log: log, Wake: func(ctx context.Context, id string, places *dispatch.Places, drain <-chan struct{}) dispatch.Report {
		op, settings := op, *op.settings
		settings.Drain, op.settings, op.places = drain, &settings, places
		_, report := op.wake(ctx, id)
		return report
	}}
	if g := op.graph; g.keeper != nil {
		w.Tend, w.Uphold = g.keeper.Tend, func(ctx context.Context) { g.keeper.Uphold(ctx, g.limits) }
		w.Decline = g.keeper.Decline
	}
	return w
}

// Serve runs due threads until ctx ends or the drain closes.
func (g *Graph) Serve(ctx context.Context, opts Option) error {
	op, err := g.serving("Serve", UseMaxThreads, opts)
	if err != nil {
		return err
	}
	var log *slog.Logger
	if !op.settings.Logs {
		log = slog.With("graph", g.Name())
	}
	return op.waker(log).Serve(ctx, op.store.Backend, g.Name(), cmp.Or(op.settings.MaxThreads, defaultMaxThreads), op.settings.Drain)
}
