package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/claims"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// option logs all of a graph's events to l.
func (l *logText) option() runtime.Option {
	return runtime.LogTo(slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func TestSecretPlanStaysOutOfErrorsAndLogs(t *testing.T) {
	secret := func(n *node) { n.Each.(*spec.Items[state, item, string]).Secret = true }
	for name, c := range map[string]struct {
		plan string
		want error
	}{
		"a task fails":    {"SEKRIT", errBoom},
		"a cycle":         {"SEKRIT<SEKRIT2 SEKRIT2<SEKRIT", runtime.ErrDeadlock},
		"an unknown task": {"SEKRIT<SEKRIT2", runtime.ErrNodeNotFound},
		"a repeated id":   {"SEKRIT SEKRIT", runtime.ErrConflict},
	} {
		for _, policy := range []runtime.WaveFailure{runtime.FailFast, runtime.ContinueOnError} {
			t.Run(fmt.Sprint(name, " ", policy), func(t *testing.T) {
				var log logText
				var caught string
				fail := func(context.Context, *state, item, []string) (string, error) { return "", errBoom }
				g := newFlow("Solve").each("Solve", "END", true, 0, fail, secret).inMemory(log.option(), runtime.WithWaveFailure(policy))
				initial := state{Items: itemsNamed(c.plan)}
				wantHushed(t, "the error", fmt.Sprintf("%+v", expect(t, runtime.Failed, c.want)(g.Run(t.Context(), "t", initial)).Err))
				wantHushed(t, "the saved error", expect(t, runtime.Failed)(g.Get(t.Context(), "t")).Err.Error())
				wantHushed(t, "a record", fmt.Sprint(g.Records()))

				expect(t, runtime.Complete)(newFlow("Solve").each("Solve", "END", true, 0, fail, secret, catch("Mend")).
					node("Mend", "END", func(ctx context.Context, _ *state) error {
						caught = runtime.Info(ctx).Failure().Message
						return nil
					}).inMemory(log.option(), runtime.WithWaveFailure(policy)).Run(t.Context(), "t", initial))
				wantHushed(t, "the failure that a catch gets", caught)
				wantHushed(t, "the log", log.String())
			})
		}
	}
}

func stores(t *testing.T, store checkpoint.Store, thread, text string) bool {
	t.Helper()
	records, err := store.Read(t.Context(), thread, 1, math.MaxInt32)
	must(t, err)
	for _, r := range records {
		if bytes.Contains(r.Data, []byte(text)) {
			return true
		}
	}
	return false
}

func TestPruningLeavesOnlyADigestOfTheInitialState(t *testing.T) {
	forget := func(_ context.Context, s *state) error {
		s.Text = ""
		return nil
	}
	for name, c := range map[string]struct {
		flow   *flow
		status runtime.Status
	}{
		"complete":    {abc(forget), runtime.Complete},
		"waiting":     {newFlow("A").node("A", "B", forget).node("B", "END", asking("ok")), runtime.Yielded},
		"a long life": {newFlow("A").node("A", "B", forget).pick("B", "B END", churning(40)), runtime.Complete},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, store checkpoint.Store) {
				g, ctx, initial := c.flow.on(store), t.Context(), state{Text: hushHush}
				expect(t, c.status)(g.Run(ctx, "t", initial))
				equal(t, "stored at first", stores(t, store, "t", hushHush), true)
				_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
				must(t, err)
				equal(t, "stored after pruning", stores(t, store, "t", hushHush), false)

				must(t, g.Fork(ctx, "t", history(t, g, "t")[0].ID, "copy"))
				equal(t, "stored in a fork", stores(t, store, "copy", hushHush), false)
				expect(t, c.status)(g.Run(ctx, "t", initial))
				wantError(t, errorOf(g.Run(ctx, "t", state{Text: "other"})), runtime.ErrThreadExists)
			})
		})
	}
}

// churning picks B so many times, and writes enough to bring on snapshots.
func churning(times int) func(context.Context, *state) (string, error) {
	return func(_ context.Context, s *state) (string, error) {
		if s.N++; s.N >= times {
			return "END", nil
		}
		s.Extra = fmt.Sprintf("%02000d", s.N)
		return "B", nil
	}
}

const hushHush = "SEKRIT"

func wantHushed(t *testing.T, what, text string) {
	t.Helper()
	if strings.Contains(text, hushHush) {
		t.Errorf("%s tells the secret: %s", what, text)
	}
}

func TestSecretKeysOfAnInputStayOutOfErrors(t *testing.T) {
	var log logText
	g := newFlow("Ask Await").node("Ask", "END", func(ctx context.Context, _ *state) error {
		return errorOf(runtime.Ask[claims.Pins](ctx, "pins", "PINs?"))
	}).node("Await", "END", func(ctx context.Context, _ *state) error {
		return errorOf(runtime.Await[claims.Pins](ctx, "pins"))
	}).inMemory(log.option())
	q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Questions[0]
	for _, text := range []string{
		`{"ByCard":{"SEKRIT":"1234"}}`, `{"ByCard":{"SEKRIT":1234}}`, `{"ByCard":{"SEKRIT":1.0}}x`,
		`{"ByCard":{"SEKRIT":1,"SEKRIT":2}}`, `{"ByCard":{"SEKRIT":}}`, `{"ByCard":{"SEKRIT":1e999}}`,
	} {
		for _, err := range []error{
			errorOf(g.ResumeWithInput(t.Context(), "t", q.ID, raw(text))), g.Signal(t.Context(), "t", "pins", raw(text)),
		} {
			if !errors.Is(err, runtime.ErrInvalidInput) {
				t.Fatalf("%s: got %v", text, err)
			}
			wantHushed(t, "the refusal of "+strings.ReplaceAll(text, hushHush, "key"), err.Error())
		}
	}
	wantHushed(t, "the log", log.String())
}
