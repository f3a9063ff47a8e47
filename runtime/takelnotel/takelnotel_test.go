package takelnotel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/research"
	"github.com/takeln/takeln/runtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// private is in every part of the state, in the question and in what is emitted.
const private = "confidential"

// A rig is an instrumented graph and what it has exported.
type rig struct {
	*runtime.Graph[research.Report]
	research.Researcher
	tracer  trace.Tracer
	spans   *tracetest.InMemoryExporter
	metrics *sdkmetric.ManualReader
}

func newRig(t *testing.T) *rig {
	r := &rig{spans: tracetest.NewInMemoryExporter(), metrics: sdkmetric.NewManualReader()}
	recorder := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans), sdktrace.WithSpanProcessor(recorder))
	t.Cleanup(func() {
		if started, ended := len(recorder.Started()), len(recorder.Ended()); started != ended {
			t.Errorf("%d spans started, and %d ended", started, ended)
		}
	})
	r.tracer = tracers.Tracer("test")
	r.Lookup = func(ctx context.Context, query string) (string, error) {
		_, span := r.tracer.Start(ctx, "lookup")
		span.End()
		return query, nil
	}
	r.Graph = research.NewResearcherGraph(&r.Researcher, memory.New(),
		Instrument(WithTracerProvider(tracers), WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics)))))
	return r
}

// trees draws the spans under parent, siblings in the order of their text.
func (r *rig) trees(parent trace.SpanID, indent string) []string {
	var drawn []string
	for _, s := range r.spans.GetSpans() {
		if s.Parent.SpanID() != parent {
			continue
		}
		line, attrs := indent+s.Name, attribute.NewSet(s.Attributes...)
		for _, key := range []attribute.Key{keyStatus, keyOutcome, keyErrorType} {
			if value, ok := attrs.Value(key); ok {
				line += ", " + value.AsString()
			}
		}
		if s.Status.Code == codes.Error {
			line += " (error)"
		}
		drawn = append(drawn, line+"\n"+strings.Join(r.trees(s.SpanContext.SpanID(), indent+"  "), ""))
	}
	slices.Sort(drawn)
	return drawn
}

func (r *rig) span(t *testing.T, name string) tracetest.SpanStub {
	t.Helper()
	for _, s := range r.spans.GetSpans() {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("there is no span %q", name)
	return tracetest.SpanStub{}
}

const firstRun = `request
  invoke_workflow research.Researcher, yielded
    node Approve, suspended
    node Plan, succeeded
      node Widen, succeeded
    node Search, succeeded
      lookup
    node Search, succeeded
      lookup
    node Summarize, succeeded
      node Write, failed, _OTHER (error)
      node Write, succeeded
`

func (r *rig) request(t *testing.T, thread string) runtime.Result[research.Report] {
	ctx, span := r.tracer.Start(t.Context(), "request")
	defer span.End()
	res, err := r.Run(ctx, thread, research.Report{Topic: private})
	if err != nil {
		t.Error(err)
	}
	return res
}

func TestSpanTree(t *testing.T) {
	r := newRig(t)
	res := r.request(t, "report-1")
	if _, err := r.ResumeWithInput(t.Context(), "report-1", res.Questions[0].ID, research.Approval{}); err != nil {
		t.Fatal(err)
	}
	want := []string{"invoke_workflow research.Researcher, complete\n  node Approve, succeeded\n", firstRun}
	if got := r.trees(trace.SpanID{}, ""); !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, ""), strings.Join(want, ""))
	}

	run := r.span(t, "invoke_workflow research.Researcher")
	wantAttributes(t, run.Attributes, "gen_ai.operation.name=invoke_workflow", "gen_ai.agent.name=research.Researcher", "gen_ai.conversation.id=report-1")
	if run.SpanKind != trace.SpanKindInternal || len(run.Events) != 2 || run.Events[0].Name != "takeln.retry" {
		t.Fatalf("the run is a span of kind %v, with events %v", run.SpanKind, run.Events)
	}
	wantAttributes(t, run.Events[1].Attributes, "takeln.question.key=publish", "takeln.question.id="+res.Questions[0].ID)
	wantAttributes(t, r.span(t, "node Write").Attributes, "gen_ai.agent.name=research.Writer", "takeln.node.attempt=0",
		"gen_ai.usage.input_tokens=10", "gen_ai.usage.output_tokens=4", "gen_ai.request.model=small", "takeln.usage.cost=0.25")

	for _, s := range r.spans.GetSpans() {
		text := s.Name + s.Status.Description + encode(s.Attributes)
		for _, e := range s.Events {
			text += encode(e.Attributes)
		}
		if strings.Contains(text, private) {
			t.Errorf("a span holds state: %s", text)
		}
	}
}

func encode(attrs []attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

func wantAttributes(t *testing.T, attrs []attribute.KeyValue, want ...string) {
	t.Helper()
	got := strings.Split(encode(attrs), ",")
	for _, attr := range want {
		if !slices.Contains(got, attr) {
			t.Errorf("%s is not among %v", attr, got)
		}
	}
}

func TestConcurrentRunsKeepTheirOwnTrees(t *testing.T) {
	r := newRig(t)
	var runs sync.WaitGroup
	for i := range 8 {
		runs.Go(func() { r.request(t, fmt.Sprint("report-", i)) })
	}
	runs.Wait()
	if got := r.trees(trace.SpanID{}, ""); !slices.Equal(got, slices.Repeat([]string{firstRun}, 8)) {
		t.Errorf("got:\n%s", strings.Join(got, ""))
	}
}

func TestFailures(t *testing.T) {
	for kind, lookup := range map[string]func(context.Context, string) (string, error){
		"_OTHER": func(context.Context, string) (string, error) { return "", errors.New("bad byte \xff") },
		"panic":  func(context.Context, string) (string, error) { panic("oops") },
		"timeout": func(context.Context, string) (string, error) {
			time.Sleep(time.Hour) // so that it is left behind
			return "", nil
		},
	} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.Lookup = lookup
				_, err := r.Run(t.Context(), "report-1", research.Report{})
				time.Sleep(2 * time.Hour)
				for _, name := range []string{"invoke_workflow research.Researcher", "node Search"} {
					s := r.span(t, name)
					wantAttributes(t, s.Attributes, "error.type="+kind)
					if s.Status.Code != codes.Error || strings.Contains(s.Status.Description, "\xff") {
						t.Errorf("%s has the status %+v, after %v", name, s.Status, err)
					}
				}
			})
		})
	}
}

func TestSiblingOfAFailureIsNoError(t *testing.T) {
	r, waiting := newRig(t), make(chan struct{})
	r.Lookup = func(ctx context.Context, _ string) (string, error) {
		if index, _ := runtime.Info(ctx).Item(); index == 0 {
			<-waiting
			return "", errors.New("no luck")
		}
		close(waiting)
		<-ctx.Done()
		return "", ctx.Err()
	}
	_, err := r.Run(t.Context(), "report-1", research.Report{})
	want := "  node Search, cut_short\n  node Search, failed, _OTHER (error)\n"
	if got := strings.Join(r.trees(trace.SpanID{}, ""), ""); !strings.Contains(got, want) {
		t.Errorf("after %v, got:\n%s", err, got)
	}
	wantAttributes(t, r.span(t, "node Search").Attributes, "takeln.node.item=0")
}

func TestForgetsARunAndEndsItsSpans(t *testing.T) {
	r := newRig(t)
	tr := newTracing(r.tracer)
	event := func(kind runtime.EventKind) runtime.Event {
		return runtime.Event{Kind: kind, Run: 1, ExecutionID: "child"}
	}
	tr.observe(event(runtime.EventRunStart))
	// A child of an attempt that was left behind may never end, or start late.
	tr.startNode(t.Context(), event(runtime.EventNodeStart))
	tr.startNode(t.Context(), event(runtime.EventNodeStart))
	tr.observe(event(runtime.EventRunEnd))
	tr.startNode(t.Context(), event(runtime.EventNodeStart))
	if len(tr.runs) != 0 || len(r.spans.GetSpans()) != 3 {
		t.Errorf("%d runs are kept, and %d spans have ended", len(tr.runs), len(r.spans.GetSpans()))
	}
}

func TestMetrics(t *testing.T) {
	r := newRig(t)
	r.request(t, "report-1")
	var collected metricdata.ResourceMetrics
	if err := r.metrics.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	var got []string
	add := func(name string, attrs attribute.Set, value any) {
		got = append(got, fmt.Sprintf("%s{%s} %v", name, encode(attrs.ToSlice()), value))
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Count)
			}
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Value)
			}
		case metricdata.Sum[float64]:
			for _, p := range data.DataPoints {
				add(m.Name, p.Attributes, p.Value)
			}
		}
	}
	slices.Sort(got)
	const want = `gen_ai.invoke_agent.duration{gen_ai.agent.name=research.Researcher,gen_ai.operation.name=invoke_workflow,takeln.run.status=yielded} 1
takeln.node.duration{error.type=_OTHER,gen_ai.agent.name=research.Writer,takeln.node.name=Write,takeln.node.outcome=failed} 1
takeln.node.duration{gen_ai.agent.name=research.Researcher,takeln.node.name=Approve,takeln.node.outcome=suspended} 1
takeln.node.duration{gen_ai.agent.name=research.Researcher,takeln.node.name=Plan,takeln.node.outcome=succeeded} 1
takeln.node.duration{gen_ai.agent.name=research.Researcher,takeln.node.name=Search,takeln.node.outcome=succeeded} 2
takeln.node.duration{gen_ai.agent.name=research.Researcher,takeln.node.name=Summarize,takeln.node.outcome=succeeded} 1
takeln.node.duration{gen_ai.agent.name=research.Researcher,takeln.node.name=Widen,takeln.node.outcome=succeeded} 1
takeln.node.duration{gen_ai.agent.name=research.Writer,takeln.node.name=Write,takeln.node.outcome=succeeded} 1
takeln.node.retries{gen_ai.agent.name=research.Writer,takeln.node.name=Write} 1
takeln.usage.cost{gen_ai.agent.name=research.Writer,gen_ai.request.model=small,takeln.node.name=Write} 0.5
takeln.usage.input_tokens{gen_ai.agent.name=research.Writer,gen_ai.request.model=small,takeln.node.name=Write} 20
takeln.usage.output_tokens{gen_ai.agent.name=research.Writer,gen_ai.request.model=small,takeln.node.name=Write} 8`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
