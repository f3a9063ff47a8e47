package takelnotel

import (
	"context"
	"fmt"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/takeln/takeln/runtime"
)

type tracing struct {
	tracer trace.Tracer

	// mu guards runs, and the nodes of each.
	mu   sync.Mutex
	runs map[int64]*run
}

// A run holds the spans that are open.
type run struct {
	span trace.Span
	// nodes is keyed by execution id.
	nodes map[string]trace.Span
}

func newTracing(tracer trace.Tracer) *tracing {
	return &tracing{tracer: tracer, runs: map[int64]*run{}}
}

func (t *tracing) observe(e runtime.Event) {
	switch e.Kind {
	case runtime.EventRunStart:
		t.startRun(&e)
	case runtime.EventRunEnd:
		t.endRun(&e)
	case runtime.EventNodeEnd:
		t.endNode(&e)
	case runtime.EventRetry:
		t.note(&e, "takeln.retry", keyAttempt.Int(e.Attempt), keyDelay.Float64(e.Duration.Seconds()))
	case runtime.EventQuestion:
		if q, ok := e.Data.(runtime.Question); ok {
			t.note(&e, "takeln.question", keyQuestion.String(q.ID), keyQuestionKey.String(valid(q.Key)))
		}
	}
}

// find returns nil for a run that has ended.
func (t *tracing) find(e *runtime.Event) *run {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.runs[e.Run]
}

func (t *tracing) startRun(e *runtime.Event) {
	_, span := t.tracer.Start(e.Context(), operation+" "+e.Graph,
		trace.WithAttributes(keyOperation.String(operation), keyGraph.String(e.Graph), keyThread.String(e.Thread), keyTurn.Int(e.Turn)))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runs[e.Run] = &run{span: span, nodes: map[string]trace.Span{}}
}

func (t *tracing) endRun(e *runtime.Event) {
	t.mu.Lock()
	r := t.runs[e.Run]
	delete(t.runs, e.Run)
	t.mu.Unlock()
	if r == nil {
		return
	}
	for _, span := range r.nodes { // called by an attempt that was left behind
		span.End()
	}
	end(r.span, e)
}

// note adds an event about a node to the run's span, as the node's has ended.
func (t *tracing) note(e *runtime.Event, name string, attrs ...attribute.KeyValue) {
	if r := t.find(e); r != nil {
		r.span.AddEvent(name, trace.WithAttributes(append(appendPlace(attrs, e), keyNode.String(e.Node), keyExecution.String(e.ExecutionID))...))
	}
}

// insideKey marks the context of a run's attempt, and so those of the children, steps and subgraphs that it calls.
type insideKey struct{ run *run }

func (t *tracing) startNode(ctx context.Context, e runtime.Event) context.Context {
	r := t.find(&e)
	if r == nil {
		return ctx
	}
	if ctx.Value(insideKey{r}) == nil {
		ctx = context.WithValue(trace.ContextWithSpan(ctx, r.span), insideKey{r}, true)
	}
	attrs := append(make([]attribute.KeyValue, 0, 9), keyGraph.String(e.Graph), keyThread.String(e.Thread), keyTurn.Int(e.Turn),
		keyNode.String(e.Node), keyExecution.String(e.ExecutionID), keyAttempt.Int(e.Attempt))
	if e.ParentID != "" {
		attrs = append(attrs, keyParent.String(e.ParentID))
	}
	if e.Items > 0 {
		attrs = append(attrs, keyItem.Int(e.Item))
	}
	kind := "node "
	if e.Step {
		kind = "step "
	}
	ctx, span := t.tracer.Start(ctx, kind+e.Node, trace.WithAttributes(appendPlace(attrs, &e)...))
	if displaced := t.swap(&e, span); displaced != nil {
		displaced.End()
	}
	return ctx
}

func (t *tracing) endNode(e *runtime.Event) {
	span := t.swap(e, nil)
	if span == nil {
		return
	}
	if u := e.Usage; u != (runtime.Usage{}) {
		span.SetAttributes(keyCost.Float64(u.Cost), keyInputTokens.Int(u.TokensIn), keyOutputTokens.Int(u.TokensOut))
		if u.Model != "" {
			span.SetAttributes(keyModel.String(valid(u.Model)))
		}
	}
	end(span, e)
}

// swap makes span, which may be nil, that of e's execution. It returns the span
// that the caller must now end, if any.
func (t *tracing) swap(e *runtime.Event, span trace.Span) trace.Span {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.runs[e.Run]
	if r == nil {
		return span
	}
	earlier := r.nodes[e.ExecutionID]
	if span == nil {
		delete(r.nodes, e.ExecutionID)
	} else {
		r.nodes[e.ExecutionID] = span
	}
	return earlier
}

func end(span trace.Span, e *runtime.Event) {
	attrs, failure := ending(e)
	span.SetAttributes(attrs...)
	if failure != nil {
		span.SetStatus(codes.Error, valid(fmt.Sprint(failure)))
	}
	span.End()
}
