//go:build cgo

package formattest

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/tour"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

var record = flag.Bool("record", false, "write the recordings of the current format")

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("the recordings are written only with -record")
	}
	var all []recording
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) {
			var p *player
			synctest.Test(t, func(t *testing.T) {
				p = newPlayer(t, name)
				scripts[name](p)
			})
			all = append(all, describe(t, p.recording, p.stated))
		})
	}
	if !t.Failed() {
		writeRecordings(t, filepath.Join(current, recordingsFile), all)
	}
}

// describe adds to each position of r what this code shows of it, and how it
// finishes it. If outcomes are stated, only those positions are kept.
func describe(t *testing.T, r recording, stated map[int]facts) recording {
	var shown, outcome facts
	for i := range r.Writes {
		p := r.cut(i + 1)
		if p.outcome = stated[i]; len(stated) == 0 {
			p.outcome = findOutcome(t, p)
		} else if p.outcome == nil {
			continue
		}
		p.inBubble(t, func(v *visitor) { p.shown = v.show() })
		r.Writes[i].Shown, r.Writes[i].Outcome = p.shown.since(shown), p.outcome.since(outcome)
		shown, outcome = p.shown, p.outcome
	}
	return r
}

// findOutcome finishes p twice, once with a longer log. An id that is the same both times is fixed by p.
func findOutcome(t *testing.T, p position) (outcome facts) {
	p.inBubble(t, func(v *visitor) { outcome = v.finish() })
	p.inBubble(t, func(v *visitor) {
		if v.get().Status == runtime.Cancelled { // the next turn's ids are all new
			for name := range outcome.only("ran ") {
				outcome[name] = anyID
			}
		}
		for range 20 {
			if err := v.tool.Signal(v.t.Context(), v.Thread, thread.Signal{Key: "filler", Value: []byte(word)}); !errors.Is(err, runtime.ErrFinished) {
				ok(v.t, err)
			}
		}
		again := v.finish()
		for name := range outcome.only("ran ", "answered ") {
			if again[name] != outcome[name] {
				outcome[name] = anyID
			}
		}
		again.check(v.t, outcome)
	})
	return outcome
}

// inBubble restores p in memory, at the time when it was saved, and visits it.
func (p position) inBubble(t *testing.T, do func(*visitor)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(p.time()))
		store := memory.New()
		p.restore(t, store)
		do(p.visit(t, store, p.Sealed))
	})
}

// A player takes a thread through a script.
type player struct {
	*recorder
	t     *testing.T
	end   context.CancelFunc
	world *tour.World
	graph *runtime.Graph[tour.State]
	// stated has the outcomes that the script gives, by the index of a write.
	stated map[int]facts

	visits sync.Mutex
	// once has what to do on the next visit of some work, or of any under "".
	once map[string]func(context.Context) error
	ids  map[string]string
}

func newPlayer(t *testing.T, name string) *player {
	graph, _, _ := strings.Cut(name, "/")
	p := &player{
		recorder: &recorder{Store: memory.New(), recording: recording{Thread: name, Graph: graph}},
		t:        t, stated: map[int]facts{}, once: map[string]func(context.Context) error{}, ids: map[string]string{},
	}
	p.world = &tour.World{Visit: p.visit, Delay: time.Hour}
	p.graph = p.world.Graph(graph, p.recorder)
	return p
}

// visit takes a time of its own for each piece of work, so that each ends in a commit of its own.
func (p *player) visit(ctx context.Context, work, executionID string) error {
	time.Sleep(time.Duration(1+crc32.ChecksumIEEE([]byte(work))%9973) * time.Microsecond)
	p.visits.Lock()
	p.ids[work] = executionID
	if p.once[work] == nil {
		work = ""
	}
	do := p.once[work]
	delete(p.once, work)
	p.visits.Unlock()
	if do == nil {
		return nil
	}
	return do(ctx)
}

func (p *player) on(work string, do func(context.Context) error) { p.once[work] = do }

// stop ends the context of the call that is running.
func (p *player) stop(ctx context.Context) error {
	p.end()
	<-ctx.Done()
	return ctx.Err()
}

// ballast has the next visit write so much that a snapshot follows, when the wave ends or its next holder begins.
func (p *player) ballast() {
	p.on("", func(ctx context.Context) (err error) {
		for range 100 {
			err = errors.Join(err, runtime.Spend(ctx, runtime.Usage{Model: strings.Repeat("x", 300)}))
		}
		return err
	})
}

// expect checks a call's status. Its error is part of the script.
func (p *player) expect(status runtime.Status) func(runtime.Result[tour.State], error) {
	return func(res runtime.Result[tour.State], err error) {
		p.t.Helper()
		if coarse(res.Status) != coarse(status) {
			p.t.Fatalf("it is %s (%v), not %s", res.Status, err, status)
		}
	}
}

func (p *player) run(status runtime.Status, opts ...runtime.Option) {
	p.t.Helper()
	p.expect(status)(p.graph.Run(p.t.Context(), p.Thread, firstTurn(), opts...))
}

func (p *player) resume(status runtime.Status, opts ...runtime.Option) {
	p.t.Helper()
	var ctx context.Context
	ctx, p.end = context.WithCancel(p.t.Context())
	defer p.end()
	p.expect(status)(p.graph.Resume(ctx, p.Thread, opts...))
}

// wake runs the thread an hour later, until it waits again.
func (p *player) wake() {
	p.t.Helper()
	time.Sleep(p.world.Delay)
	p.expect(runtime.Yielded)(p.graph.Wake(p.t.Context(), p.Thread))
}

// crashNext lets n more commits through, and then fails one.
func (p *player) crashNext(n int) { p.failIn = n + 1 }

// crash resumes the thread, and dies after n commits.
func (p *player) crash(n int, opts ...runtime.Option) {
	p.t.Helper()
	p.crashNext(n)
	p.resume(runtime.Abandoned, opts...)
}

func (p *player) open() []runtime.Question {
	res, err := p.graph.Get(p.t.Context(), p.Thread)
	ok(p.t, err)
	return res.Questions
}

func (p *player) question(key string) string {
	p.t.Helper()
	open := p.open()
	i := slices.IndexFunc(open, func(q runtime.Question) bool { return q.Key == key })
	if i < 0 {
		p.t.Fatalf("%s is not among the questions %+v", key, open)
	}
	return open[i].ID
}

func (p *player) answer(key string, opts ...runtime.Option) {
	p.t.Helper()
	p.answerWith(key, tour.Word{Text: "old"}, opts...)
}

func (p *player) answerWith(key string, in runtime.Input, opts ...runtime.Option) {
	p.t.Helper()
	_, err := p.graph.ResumeWithInput(p.t.Context(), p.Thread, p.question(key), in, append(opts, runtime.WithActor("editor"))...)
	if !errors.Is(err, errPowerCut) {
		ok(p.t, err)
	}
}

func (p *player) answerUntyped(key string) {
	p.t.Helper()
	tool := report.Store{Threads: thread.Store{Backend: p.recorder}}
	_, err := tool.Answer(p.t.Context(), p.Thread, thread.Reply{Question: p.question(key), Value: []byte(`{"Text":"old"}`)})
	ok(p.t, err)
}

// signal sends the first turn's nth signal.
func (p *player) signal(n int) {
	ok(p.t, p.graph.Signal(p.t.Context(), p.Thread, "word", tour.Word{Text: "old"}, runtime.WithRequestID(request(firstTurn(), n))))
}

func (p *player) update(edit func(*tour.State)) {
	p.t.Helper()
	ok(p.t, p.graph.Update(p.t.Context(), p.Thread, func(s *tour.State) error {
		edit(s)
		return nil
	}))
}

func (p *player) cancel() { ok(p.t, p.graph.Cancel(p.t.Context(), p.Thread)) }

func (p *player) prune() {
	_, err := p.graph.Prune(p.t.Context(), runtime.Retention{KeepLast: 1})
	ok(p.t, err)
}

func (p *player) seal() {
	p.Sealed, p.graph = true, p.world.Graph(p.Graph, p.recorder, runtime.WithKeys(key))
}

func (p *player) reseal() {
	_, err := p.graph.Reseal(p.t.Context())
	ok(p.t, err)
}

// fork makes the thread a copy of another's nth checkpoint.
func (p *player) fork(n int) {
	p.expect(runtime.Interrupted)(p.graph.Run(p.t.Context(), "original", firstTurn()))
	var ids []string
	for meta, err := range p.graph.History(p.t.Context(), "original") {
		ok(p.t, err)
		ids = append(ids, meta.ID)
	}
	ok(p.t, p.graph.Fork(p.t.Context(), "original", ids[n], p.Thread))
}

// shouldFinish states the outcome of the present position: its trail, and all the work that runs.
func (p *player) shouldFinish(trail string, works ...string) {
	res, err := p.graph.Get(p.t.Context(), p.Thread)
	ok(p.t, err)
	res.State.Trail = strings.Fields(trail)
	outcome := facts{"final state": fmt.Sprintf("%+v", res.State), "final usage": spent(res.Usage)}
	for _, work := range works {
		outcome["ran "+work] = cmp.Or(p.ids[work], anyID)
	}
	for _, q := range res.Questions {
		outcome["answered "+q.Key+" #0"] = q.ID
	}
	p.stated[len(p.Writes)-1] = outcome
}
