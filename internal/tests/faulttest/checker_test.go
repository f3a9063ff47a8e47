//go:build cgo && linux

package faulttest

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

// unfence takes the test of the lease out of the functions through which the store commits.
const unfence = `DO $$
	DECLARE f text;
	BEGIN
		FOR f IN SELECT pg_get_functiondef(oid) FROM pg_proc WHERE proname ~ '^takeln_(commit|step|write)' LOOP
			EXECUTE regexp_replace(f, 't\.lease = (c\.)?token', 'true', 'g');
		END LOOP;
	END $$`

func errorOf[T any](_ T, err error) error { return err }

func TestCheckerCatchesBrokenFencing(t *testing.T) {
	for _, name := range []string{"plain", "sealed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			intact := outliveLease(t, name, "")
			if !slices.ContainsFunc(intact.events, func(e event) bool { return e.Kind == fenced }) {
				t.Error("with the fence whole, no write was refused")
			}
			ok(t, intact.check())
			if err := outliveLease(t, name, unfence).check(); !errors.Is(err, errFormer) {
				t.Errorf("with the fence broken, the checker found %v", err)
			}
		})
	}
}

// outliveLease stalls a holder that is about to save its first task, and has it
// go on once another has the thread. That one has yet to read or write, so
// nothing but the lease is in the way, and the end state is right either way.
func outliveLease(t *testing.T, thread, sabotage string) *dossier {
	ctx, url, l := t.Context(), pgtest.URL(t), newLedger()
	proxy, store := pgtest.NewProxy(t, url), mustOpen(t, url)
	if sabotage != "" {
		ok(t, pgtest.Exec(url, sabotage))
	}
	stalled, ousted, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var stalledOnce, oustedOnce atomic.Bool
	former := newApp("former", mustOpen(t, proxy.URL()), func(e event) {
		if len(e.Stamps) > 0 && !stalledOnce.Swap(true) {
			proxy.SetDown(true)
			close(stalled)
			<-ousted
			proxy.SetDown(false)
		}
		l.add(e)
	})
	heir := newApp("heir", store, func(e event) {
		if l.add(e); e.Kind == holds && !oustedOnce.Swap(true) {
			close(ousted)
			<-ended
		}
	})

	s := script{initial: Job{Name: thread, Until: 1, Rounds: 1}}
	go func() {
		defer close(ended)
		former.obey(ctx, order{Verb: start, Thread: thread, Initial: &s.initial})
	}()
	select {
	case <-stalled:
	case <-ended:
		t.Fatalf("the first holder took no task: %v", l.of(thread))
	}
	ok(t, errorOf(s.perform(ctx, heir.obey, l, nil)))
	d, err := investigate(ctx, store, s.initial, l.of(thread))
	ok(t, err)
	return d
}

// Each case alters the dossier of a faultless thread as one kind of fault would.
func TestCheckerCatchesEachFault(t *testing.T) {
	last := func(d *dossier, kind eventKind) *event {
		for i, e := range slices.Backward(d.events) {
			if e.Kind == kind {
				return &d.events[i]
			}
		}
		panic("no event is " + kind)
	}
	// rerun has the last task run once more, under a new lease.
	rerun := func(d *dossier) {
		e := *last(d, ran)
		e.Tenure, e.Run = "late", "again"
		d.events = append(d.events, event{Kind: asking, Tenure: "late"}, event{Kind: holds, Tenure: "late"}, e)
	}
	for name, c := range map[string]struct {
		alter func(*dossier)
		want  error
	}{
		"nothing":             {func(*dossier) {}, nil},
		"unfinished":          {func(d *dossier) { d.result.Status = runtime.Yielded }, errState},
		"merged twice":        {func(d *dossier) { d.result.State.Total++ }, errState},
		"signal repeated":     {func(d *dossier) { d.result.State.Signals[1] = d.result.State.Signals[0] }, errState},
		"charged twice":       {func(d *dossier) { d.result.UsageByModel[0].TokensIn++ }, errState},
		"not charged":         {func(d *dossier) { d.result.UsageByModel = d.result.UsageByModel[1:] }, errState},
		"execution changed":   {func(d *dossier) { rerun(d); last(d, ran).Execution = "other" }, errState},
		"answer replaced":     {func(d *dossier) { d.result.State.Answers[0] = "other" }, errLost},
		"record replaced":     {func(d *dossier) { d.log[3]++ }, errLost},
		"item replaced":       {func(d *dossier) { d.result.State.Trail[3] += "0" }, errLost},
		"task saved twice":    {func(d *dossier) { d.stored = append(d.stored, d.stored[0]+"0") }, errLost},
		"task repeated":       {rerun, errRanAgain},
		"holder ousted":       {func(d *dossier) { d.events = append(d.events, event{Kind: fenced}) }, errOusted},
		"crashes imagined":    {func(d *dossier) { d.events = slices.Insert(d.events, 0, event{Kind: gaveUp}) }, errUnexpected},
		"cancel imagined":     {func(d *dossier) { d.result.Status = runtime.Cancelled }, errState},
		"refused for nothing": {func(d *dossier) { d.events = append(d.events, event{Kind: tooLate}) }, errUnexpected},
		"strange error":       {func(d *dossier) { d.events = append(d.events, event{Kind: broke}) }, errUnexpected},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, l := memory.New(), newLedger()
			s := script{initial: Job{Name: "sealed", Rounds: 2}}
			ok(t, errorOf(s.perform(t.Context(), newApp("only", store, l.add).obey, l, nil)))
			d, err := investigate(t.Context(), store, s.initial, l.of("sealed"))
			ok(t, err)
			d.tenured = true
			if c.alter(d); !errors.Is(d.check(), c.want) {
				t.Errorf("got %v, want %v", d.check(), c.want)
			}
		})
	}
}
