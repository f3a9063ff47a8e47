//go:build cgo

package formattest

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/takeln/takeln/internal/tests/graphs/tour"
	"github.com/takeln/takeln/runtime"
)

// scripts make the recordings. Each is named after its graph, and what it does to the thread.
var scripts = map[string]func(*player){
	"waves/whole": func(p *player) {
		p.ballast()
		p.run(runtime.Interrupted)
		p.resume(runtime.Complete)
	},
	"waves/guarded": func(p *player) {
		p.on("first/Short@0", func(ctx context.Context) error { return runtime.Spend(ctx, runtime.Usage{Cost: 3}) })
		p.run(runtime.Interrupted, runtime.WithInterruptBefore("Flaky"), runtime.WithInterruptAfter("Fix"),
			runtime.WithBudget(3.5), runtime.WithLimits(runtime.Limits{MaxSteps: 2, MaxConcurrentNodes: 2}))
		p.resume(runtime.Failed)
		p.resume(runtime.Interrupted, runtime.WithBudget(math.Inf(1)), runtime.WithRequestID("more"))
		p.resume(runtime.Failed, runtime.WithInterruptBefore[string]())
	},
	"waves/crashed": func(p *player) {
		p.run(runtime.Abandoned, runtime.Detach(), runtime.WithCrashRecovery(runtime.FailOnCrash))
		p.crash(5)
		p.resume(runtime.Failed)
		p.on("first/Meet@0", p.stop)
		p.resume(runtime.Abandoned)
		p.crash(3, runtime.WithCrashRecovery(runtime.SkipAndContinue))
		p.crash(2)
		p.crash(4)
	},
	"waves/retrying": func(p *player) {
		p.run(runtime.Interrupted, runtime.WithInterruptBefore("Flaky"))
		p.ballast()
		p.crash(4)
		p.crash(2)
	},
	"waves/failed": func(p *player) {
		p.on("first/Check@0", fail)
		p.run(runtime.Failed, runtime.WithWaveFailure(runtime.ContinueOnError))
		p.update(func(s *tour.State) { s.Note, s.Total = "dhl", s.Total+100 })
		p.prune()
		p.on("first/Fix@0", fail)
		p.resume(runtime.Failed)
		p.update(func(s *tour.State) { s.Note = "post" })
		p.prune()
	},
	"waves/forked": func(p *player) {
		p.fork(2)
		p.update(func(s *tour.State) { s.Total = 100 })
		p.on("first/Short@1", func(ctx context.Context) error {
			if err := p.graph.Cancel(ctx, p.Thread); err != nil {
				return err
			}
			<-ctx.Done()
			return ctx.Err()
		})
		p.resume(runtime.Cancelled)
	},

	"waits/whole": func(p *player) {
		p.world.Lenient = true
		p.run(runtime.Yielded)
		p.answer("twice")
		p.wake()
		p.signal(0)
		p.wake()
		p.answer("twice")
		p.wake()
		p.wake()
		p.answer("hand")
		p.world.Lenient = false
		p.answerWith("picky", tour.Phrase{Text: "old", More: "than a word"})
		p.answer("picky")
		p.answer("reenter")
	},
	"waits/early": func(p *player) {
		p.run(runtime.Abandoned, runtime.Detach())
		ok(p.t, p.graph.Signal(p.t.Context(), p.Thread, "word", runtime.JSON([]byte(`"no word"`))))
		p.signal(0)
		ok(p.t, p.graph.Signal(p.t.Context(), p.Thread, "unwanted", tour.Word{}))
		p.resume(runtime.Yielded)
		p.answer("hand", runtime.Detach(), runtime.WithBudget(7))
		p.answer("twice", runtime.Detach())
		p.ballast()
		p.resume(runtime.Yielded)
		p.wake()
		p.answerUntyped("twice")
	},
	"waits/updated": func(p *player) {
		p.run(runtime.Yielded)
		p.answer("twice")
		p.update(func(s *tour.State) { s.Note = "dhl" })
		p.prune()
		p.resume(runtime.Yielded)
		p.signal(0)
		p.cancel()
		p.prune()
		p.expect(runtime.Yielded)(p.graph.Continue(p.t.Context(), p.Thread, nextTurn, runtime.WithRequestID("turn")))
	},
	"waits/sealed": func(p *player) {
		p.run(runtime.Yielded)
		p.seal()
		p.answer("hand")
		p.reseal()
		p.signal(0)
		p.answer("twice", runtime.Detach())
	},

	"lists/whole": func(p *player) {
		p.run(runtime.Yielded)
		p.answer("first/Map(ask)@0")
		p.signal(0)
		p.ballast()
		p.wake()
		p.signal(1)
		p.wake()
		p.answer("first/Solve(ask)@0")
	},
	"lists/relisted": func(p *player) {
		p.run(runtime.Interrupted, runtime.WithInterruptBefore("Map"))
		p.update(func(s *tour.State) { s.Items = []string{"last", "new", "plain"} })
		p.on("first/Map(last)@0", fail)
		p.on("first/Map(new)@0", fail)
		p.on("first/Map(plain)@0", fail)
		p.resume(runtime.Failed, runtime.WithWaveFailure(runtime.ContinueOnError))
		p.update(func(s *tour.State) { s.Items = []string{"ask", "plain", "new", "last"} })
		p.resume(runtime.Yielded)
		p.update(func(s *tour.State) { s.Note = "dhl" })
		p.prune()
		p.crashNext(7)
		p.answerWith("first/Map(ask)@0", tour.Word{Text: "old"})
		p.resume(runtime.Yielded)
		p.cancel()
	},

	"calls/whole": func(p *player) {
		p.run(runtime.Yielded)
		p.answer("first/Deputy@2")
		p.answer("first/outer/Wrap(y)@0")
		p.ballast()
		p.resume(runtime.Yielded)
		p.answer("first/Clerk@2")
		p.signal(0)
		p.signal(1)
		p.resume(runtime.Complete)
	},
	"calls/failed": func(p *player) {
		p.on("first/outer/Wrap(x)@0", fail)
		p.run(runtime.Failed, runtime.WithWaveFailure(runtime.ContinueOnError))
		p.resume(runtime.Yielded)
		p.answer("first/outer/Wrap(y)@0")
		p.resume(runtime.Yielded)
		p.update(func(s *tour.State) { s.Note = "dhl" })
		p.prune()
		p.signal(0)
		p.resume(runtime.Yielded)
		p.cancel()
	},

	// Release 17ac4b4 finishes these wrongly or not at all, so the scripts say what is right.
	"fallback/awaiting": func(p *player) {
		p.crashNext(3)
		p.run(runtime.Abandoned)
		p.shouldFinish("Send Collect", "first/invoice/Send@0", "first/invoice/Collect@0")
		p.resume(runtime.Yielded)
		p.shouldFinish("Send Collect", "first/invoice/Collect@0")
		p.update(func(s *tour.State) { s.Note = "dhl" })
		p.shouldFinish("Send Collect", "first/invoice/Collect@0")
		p.signal(0)
		p.shouldFinish("Send Collect", "first/invoice/Collect@0")
	},
	"rekeyed/stuck": func(p *player) {
		p.run(runtime.Yielded)
		p.update(func(s *tour.State) { s.Note = "dhl" })
		p.resume(runtime.Yielded)
		p.shouldFinish("Send Collect", "first/dhl/Collect@0")
		p.signal(0)
		p.shouldFinish("Send Collect", "first/dhl/Collect@0")
		p.resume(runtime.Yielded)
		p.shouldFinish("Send Collect", "first/dhl/Collect@0")
	},
	"pair/stuck": func(p *player) {
		p.on("first/a/Approve@0", linger)
		p.on("first/b/Approve@0", linger)
		p.run(runtime.Yielded)
		p.answer("first/a/Approve@0")
		p.resume(runtime.Yielded)
		p.shouldFinish("Work Work", "first/a/Approve@0", "first/a/Work@0", "first/b/Approve@0", "first/b/Work@0")
	},
}

func fail(context.Context) error { return errors.New("out of order") }

func linger(context.Context) error {
	time.Sleep(time.Second)
	return nil
}
