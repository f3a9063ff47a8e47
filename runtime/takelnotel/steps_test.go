package takelnotel

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

func TestStepsAndBranches(t *testing.T) {
	r := &rig{spans: tracetest.NewInMemoryExporter(), metrics: sdkmetric.NewManualReader()}
	var log strings.Builder
	// The step's first attempt fails, and so does its caller's.
	broker := &deal.Broker{Secret: private, Work: func(ctx context.Context, node deal.BrokerNode) error {
		if runtime.Info(ctx).Attempt() == 0 && (node == deal.BrokerNodePrice || node == deal.BrokerNodeDraft) {
			return runtime.RetryAfter(errors.New("busy"), 1)
		}
		return nil
	}}
	graphtest.Play(t, deal.Deal{Parts: []string{"rope\xff"}}, func(store checkpoint.Store) *runtime.Graph[deal.Deal] {
		return deal.NewBrokerGraph(broker, store, runtime.LogTo(slog.New(slog.NewTextHandler(&log, nil))), Instrument(
			WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans))),
			WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics)))))
	})

	want := []string{`invoke_workflow broker, complete
  node Close, succeeded
  node Credit, succeeded
  node Draft, failed, _OTHER (error)
    step Price, failed, _OTHER (error)
    step Price, succeeded
  node Draft, succeeded
  node Open, succeeded
  node Rate, succeeded
  node Sign, succeeded
`}
	if got := r.trees(trace.SpanID{}, ""); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, ""))
	}
	for name, want := range map[string]string{"step Price": "rope\uFFFD Draft", "node Rate": " Credit", "node Close": " "} {
		attrs := attribute.NewSet(r.span(t, name).Attributes...)
		key, _ := attrs.Value(keyStepKey)
		branch, _ := attrs.Value(keyBranch)
		if got := key.AsString() + " " + branch.AsString(); got != want {
			t.Errorf("%s has the key and branch %q", name, got)
		}
	}
	if text := log.String(); !strings.Contains(text, `attempt=1 step_key="rope\xff" branch=Draft`) || strings.Contains(text, private) {
		t.Errorf("it logged\n%s", text)
	}

	var collected metricdata.ResourceMetrics
	if err := r.metrics.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	var cost float64
	for _, m := range collected.ScopeMetrics[0].Metrics {
		var sets []attribute.Set
		switch data := m.Data.(type) {
		case metricdata.Sum[float64]:
			for _, point := range data.DataPoints {
				cost, sets = cost+point.Value, append(sets, point.Attributes)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				sets = append(sets, point.Attributes)
			}
		}
		if slices.ContainsFunc(sets, func(set attribute.Set) bool { return set.HasValue(keyStepKey) }) {
			t.Errorf("%s has a step's key", m.Name)
		}
	}
	if cost != 4.5 {
		t.Errorf("the cost is %v", cost)
	}
}
