package takelnotel

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/takeln/takeln/runtime"
)

// The GenAI conventions have no Go package of their own.
const (
	keyOperation    = attribute.Key("gen_ai.operation.name")
	keyGraph        = attribute.Key("gen_ai.agent.name")
	keyThread       = attribute.Key("gen_ai.conversation.id")
	keyModel        = attribute.Key("gen_ai.request.model")
	keyInputTokens  = attribute.Key("gen_ai.usage.input_tokens")
	keyOutputTokens = attribute.Key("gen_ai.usage.output_tokens")
	keyErrorType    = attribute.Key("error.type")

	operation = "invoke_workflow"
)

const (
	keyStatus      = attribute.Key("takeln.run.status")
	keyTurn        = attribute.Key("takeln.turn")
	keyNode        = attribute.Key("takeln.node.name")
	keyAttempt     = attribute.Key("takeln.node.attempt")
	keyItem        = attribute.Key("takeln.node.item")
	keyOutcome     = attribute.Key("takeln.node.outcome")
	keyStepKey     = attribute.Key("takeln.step.key")
	keyBranch      = attribute.Key("takeln.branch.name")
	keyExecution   = attribute.Key("takeln.execution.id")
	keyParent      = attribute.Key("takeln.execution.parent_id")
	keyCost        = attribute.Key("takeln.usage.cost")
	keyDelay       = attribute.Key("takeln.retry.delay")
	keyQuestion    = attribute.Key("takeln.question.id")
	keyQuestionKey = attribute.Key("takeln.question.key")
)

// errorTypes keeps error.type to a few values. The first that matches counts.
var errorTypes = []struct {
	err  error
	name string
}{
	{runtime.ErrPartialWave, "partial_wave"}, {runtime.ErrPanic, "panic"}, {runtime.ErrBudget, "budget"},
	{runtime.ErrCheckpoint, "checkpoint"}, {runtime.ErrConflict, "conflict"}, {runtime.ErrCrashed, "crashed"},
	{runtime.ErrDeadlock, "deadlock"}, {runtime.ErrDecode, "decode"}, {runtime.ErrDepth, "depth"},
	{runtime.ErrEncode, "encode"}, {runtime.ErrExpired, "expired"}, {runtime.ErrInvalidInput, "invalid_input"},
	{runtime.ErrNodeNotFound, "node_not_found"}, {runtime.ErrStepLimit, "step_limit"}, {runtime.ErrTooLarge, "too_large"},
	{context.DeadlineExceeded, "timeout"}, {context.Canceled, "cancelled"},
}

func errorType(err error) attribute.KeyValue {
	for _, known := range errorTypes {
		if errors.Is(err, known.err) {
			return keyErrorType.String(known.name)
		}
	}
	return keyErrorType.String("_OTHER")
}

// ending describes the end of a run or an attempt. failure is nil for a node
// that only waits, or that was stopped through no fault of its own.
func ending(e *runtime.Event) (attrs []attribute.KeyValue, failure error) {
	how := keyOutcome.String("failed")
	switch {
	case e.Kind == runtime.EventRunEnd:
		how = keyStatus.String(string(e.Status))
	case e.Err == nil:
		how = keyOutcome.String("succeeded")
	case e.CutShort:
		return []attribute.KeyValue{keyOutcome.String("cut_short")}, nil
	case errors.Is(e.Err, runtime.ErrWaiting):
		return []attribute.KeyValue{keyOutcome.String("suspended")}, nil
	}
	if e.Err == nil {
		return []attribute.KeyValue{how}, nil
	}
	return []attribute.KeyValue{how, errorType(e.Err)}, e.Err
}

// appendPlace appends the key of a step's call, and the branch that the event is in. Keys
// are the user's, and so unbounded: they are for spans, and never for a metric.
func appendPlace(attrs []attribute.KeyValue, e *runtime.Event) []attribute.KeyValue {
	if e.Step {
		attrs = append(attrs, keyStepKey.String(valid(e.Key)))
	}
	if e.Branch != "" {
		attrs = append(attrs, keyBranch.String(e.Branch))
	}
	return attrs
}

// valid keeps stray bytes from making an exporter refuse a whole batch.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
