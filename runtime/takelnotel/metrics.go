package takelnotel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/takeln/takeln/runtime"
)

type metrics struct {
	runDuration, nodeDuration metric.Float64Histogram
	retries, unserved         metric.Int64Counter
	inputTokens, outputTokens metric.Int64Counter
	cost                      metric.Float64Counter
}

// handle reports an instrument's error. The instrument can be used all the same.
func handle[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}

func newMetrics(meter metric.Meter) *metrics {
	// Buckets double, as those of the conventions do.
	seconds := func(name, description string, first float64, buckets int) metric.Float64Histogram {
		bounds := make([]float64, buckets)
		for i := range bounds {
			bounds[i] = first * float64(int(1)<<i)
		}
		return handle(meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(bounds...)))
	}
	count := func(name, unit, description string) metric.Int64Counter {
		return handle(meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description)))
	}
	return &metrics{
		runDuration:  seconds("gen_ai.invoke_agent.duration", "The duration of a run, until it completes, waits or fails.", 0.1, 13),
		nodeDuration: seconds("takeln.node.duration", "The duration of one attempt of a node or a step.", 0.01, 16),
		retries:      count("takeln.node.retries", "{retry}", "Failed attempts that are to be retried."),
		unserved:     count("takeln.run.unserved", "{run}", "Times that a due thread could not be run by this process."),
		inputTokens:  count("takeln.usage.input_tokens", "{token}", "Input tokens that nodes have spent."),
		outputTokens: count("takeln.usage.output_tokens", "{token}", "Output tokens that nodes have spent."),
		cost: handle(meter.Float64Counter("takeln.usage.cost", metric.WithUnit("{cost}"),
			metric.WithDescription("What nodes have spent, in the unit of the budget."))),
	}
}

func (m *metrics) observe(e runtime.Event) {
	ctx, node := e.Context(), keyNode.String(e.Node)
	with := func(attrs ...attribute.KeyValue) metric.MeasurementOption {
		return metric.WithAttributeSet(attribute.NewSet(append(attrs, keyGraph.String(e.Graph))...))
	}
	switch e.Kind {
	case runtime.EventRunEnd:
		attrs, _ := ending(&e)
		m.runDuration.Record(ctx, e.Duration.Seconds(), with(append(attrs, keyOperation.String(operation))...))
	case runtime.EventNodeEnd:
		attrs, _ := ending(&e)
		m.nodeDuration.Record(ctx, e.Duration.Seconds(), with(append(attrs, node)...))
	case runtime.EventRetry:
		m.retries.Add(ctx, 1, with(node))
	case runtime.EventUnserved:
		m.unserved.Add(ctx, 1, with(errorType(e.Err)))
	case runtime.EventSpend:
		attrs := []attribute.KeyValue{node}
		if e.Usage.Model != "" {
			attrs = append(attrs, keyModel.String(valid(e.Usage.Model)))
		}
		spender := with(attrs...)
		m.cost.Add(ctx, e.Usage.Cost, spender)
		m.inputTokens.Add(ctx, int64(e.Usage.TokensIn), spender)
		m.outputTokens.Add(ctx, int64(e.Usage.TokensOut), spender)
	}
}
