package runtime

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/takeln/takeln/internal/engine"
)

// LogTo logs runs to logger, or to [slog.Default] if it is nil: a failed run as
// an error, a failed attempt as a warning, runs, the ends of nodes and steps, and
// questions as information, and the rest for debugging. It logs no state, no question's text
// and nothing that nodes emit or publish.
func LogTo(logger *slog.Logger) Option {
	logs := func(s *engine.Settings) { s.Logs = true }
	return Options(logs, WithObserver(func(e Event) {
		if e.Kind == EventEmit {
			return
		}
		logger, level := cmp.Or(logger, slog.Default()), levelOf(&e)
		if logger.Enabled(e.Context(), level) {
			logger.LogAttrs(e.Context(), level, "takeln "+string(e.Kind), attributesOf(&e)...)
		}
	}))
}

func levelOf(e *Event) slog.Level {
	switch {
	case e.Status == Failed, e.Kind == EventUnserved:
		return slog.LevelError
	case e.Err != nil && !e.CutShort && !errors.Is(e.Err, ErrWaiting):
		return slog.LevelWarn
	case e.Kind == EventRunStart, e.Kind == EventRunEnd, e.Kind == EventNodeEnd, e.Kind == EventQuestion:
		return slog.LevelInfo
	default:
		return slog.LevelDebug
	}
}

func attributesOf(e *Event) []slog.Attr {
	attrs := append(make([]slog.Attr, 0, 15), slog.String("thread", e.Thread), slog.String("graph", e.Graph))
	if e.Turn > 0 {
		attrs = append(attrs, slog.Int("turn", e.Turn))
	}
	if e.Node != "" {
		attrs = append(attrs, slog.String("node", e.Node), slog.String("execution", e.ExecutionID), slog.Int("attempt", e.Attempt))
	}
	if e.Step {
		attrs = append(attrs, slog.String("step_key", e.Key))
	}
	if e.Branch != "" {
		attrs = append(attrs, slog.String("branch", e.Branch))
	}
	if e.Status != "" {
		attrs = append(attrs, slog.String("status", string(e.Status)))
	}
	if e.CheckpointID != "" {
		attrs = append(attrs, slog.String("checkpoint", e.CheckpointID))
	}
	if q, ok := e.Data.(Question); ok {
		attrs = append(attrs, slog.String("question", q.ID), slog.String("key", q.Key))
	}
	if e.Duration != 0 {
		attrs = append(attrs, slog.Duration("duration", e.Duration))
	}
	if u := e.Usage; u != (Usage{}) {
		attrs = append(attrs, slog.Float64("cost", u.Cost), slog.Int("tokens_in", u.TokensIn),
			slog.Int("tokens_out", u.TokensOut), slog.String("model", u.Model))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	return attrs
}
