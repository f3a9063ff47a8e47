// Package takelnotel reports a graph's runs to OpenTelemetry.
//
//	g := NewWriterGraph(w, store, takelnotel.Instrument())
//
// Each run is a span under the caller's, and each attempt of a node is a span
// under that, with those of its steps below it. A call that gets a step's saved
// outcome has none. A node finds its span in its context, so its own calls nest below
// it. Names follow version 0.1.0 of the GenAI semantic conventions where those
// have one, and otherwise begin with "takeln.".
//
// Each turn is a run of its own, and so is the undo of a cancelled one. A turn
// whose turn method fails is a failed run with no nodes.
//
// Spans and metrics hold no state, no message, no question's text and nothing that
// nodes emit or publish. They do hold thread ids, the keys of questions and steps, and the text of errors.
package takelnotel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/takeln/takeln/runtime"
)

// scope is the name of the tracer and the meter.
const scope = "github.com/takeln/takeln/runtime/takelnotel"

// An Option is given to [Instrument].
type Option func(*providers)

type providers struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
}

// WithTracerProvider sends spans to p rather than to the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(c *providers) { c.tracers = p }
}

// WithMeterProvider sends metrics to p rather than to the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(c *providers) { c.meters = p }
}

// Instrument returns the option that records spans and metrics. Give it to the
// graph's constructor, so that it also covers recovery and [runtime.Graph.Serve].
// It covers subgraphs too, and any number of graphs may share it.
func Instrument(opts ...Option) runtime.Option {
	var p providers
	for _, opt := range opts {
		opt(&p)
	}
	if p.tracers == nil {
		p.tracers = otel.GetTracerProvider()
	}
	if p.meters == nil {
		p.meters = otel.GetMeterProvider()
	}
	t, m := newTracing(p.tracers.Tracer(scope)), newMetrics(p.meters.Meter(scope))
	return runtime.Options(runtime.WithNodeContext(t.startNode), runtime.WithObserver(t.observe), runtime.WithObserver(m.observe))
}
