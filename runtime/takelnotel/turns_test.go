package takelnotel

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/concierge"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

func TestTurnsAndUndo(t *testing.T) {
	spans := tracetest.NewInMemoryExporter()
	var log strings.Builder
	graph := func(store checkpoint.Store) *runtime.Graph[concierge.Chat] {
		return concierge.NewConciergeGraph(&concierge.Concierge{Hotel: concierge.Rooms{}}, store,
			Instrument(WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)))),
			runtime.LogTo(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	}
	graphtest.Play(t, concierge.Chat{}, graph,
		graphtest.Send(concierge.Message(private)), // the reply publishes it
		graphtest.Send(concierge.Message("")),
		graphtest.Send(concierge.Message("book")),
		graphtest.During(concierge.ConciergeNodeBook, graphtest.Cancel()),
	)

	var got []string
	for _, s := range spans.GetSpans() {
		attrs := attribute.NewSet(s.Attributes...)
		turn, _ := attrs.Value(keyTurn)
		status, _ := attrs.Value(keyStatus)
		outcome, _ := attrs.Value(keyOutcome)
		got = append(got, fmt.Sprintf("%d %s %s%s %t", turn.AsInt64(), s.Name, status.AsString(), outcome.AsString(), s.Status.Code == codes.Error))
		if text := fmt.Sprint(s.Status, encode(s.Attributes), s.Events); strings.Contains(text, private) {
			t.Errorf("%s has %s", s.Name, text)
		}
	}
	if want := []string{
		"1 node Reply succeeded false",
		"1 invoke_workflow concierge complete false",
		"2 invoke_workflow concierge failed true",
		"3 node Reply succeeded false",
		"3 node Book cut_short false",
		"3 invoke_workflow concierge queued false",
		"3 node Undo succeeded false",
		"3 invoke_workflow concierge cancelled false",
	}; !slices.Equal(got, want) {
		t.Errorf("the spans are\n%s", strings.Join(got, "\n"))
	}

	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, private) || !strings.Contains(line, " turn=") {
			t.Errorf("it logged %s", line)
		}
	}
	if !strings.Contains(log.String(), `level=ERROR msg="takeln run.end" thread=test graph=concierge turn=2 status=failed`) {
		t.Errorf("the declined turn is no error in\n%s", &log)
	}
}
