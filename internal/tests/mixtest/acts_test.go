package mixtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/runtime"
)

type (
	process = *runtime.Graph[State]
	result  = runtime.Result[State]
	// A request is a call to the runtime that is safe to repeat after a crash.
	request func(ctx context.Context, g process, opts ...runtime.Option) (result, error)
)

// drawAct picks something that could happen to the thread as it stands.
func (tr *trial) drawAct() func() {
	var acts []func()
	add := func(weight int, possible bool, act func()) {
		if possible {
			acts = append(acts, slices.Repeat([]func(){act}, weight)...)
		}
	}
	ref, v := tr.ref, tr.ref.view()
	if ref.shut && time.Since(tr.began)%day > 2*time.Hour { // see mayShut
		return tr.openDoor
	}
	add(12, len(tr.answerable()) > 0, tr.answer)
	add(20, len(tr.lostIDs) > 0, tr.answerLate)
	awaited, losers := tr.uncontested(ref.awaited()), tr.uncontested(tr.lostKeys)
	add(10, len(awaited) > 0, func() { tr.signal(oneOf(tr.dice, awaited...)) })
	add(3, len(tr.keys) > 0 && !ref.idle(), tr.signalEarly)
	add(20, len(losers) > 0 && !ref.idle(), func() { tr.signal(oneOf(tr.dice, losers...)) })
	add(8, v.WakeDay > 0, tr.passDay)
	add(1, true, tr.passDay)
	add(30, ref.due(), tr.wake)
	add(2, true, tr.wake)
	add(10, ref.stopped == runtime.Failed || v.Status == runtime.Interrupted || ref.edited, tr.resume)
	add(2, true, tr.resume)
	add(4, true, func() { tr.update("Topic") })
	add(3, true, func() { tr.update(oneOf(tr.dice, "Note", "Note", "Max", "Sum", "Last", "Owner")) })
	add(4, v.Status == runtime.Failed, func() { tr.update("Owner") })
	add(6, v.Status == runtime.Failed, tr.changeWeather)
	add(2, true, tr.changeWeather)
	add(2, true, tr.cancel)
	add(8, ref.hasUndo(), tr.cancel)
	add(20, ref.idle(), tr.nextTurn)
	add(1, !ref.idle(), tr.continueTooSoon)
	add(20, ref.idle(), tr.message)
	add(6, true, tr.message)
	add(2, len(tr.repeats) > 0, func() { oneOf(tr.dice, tr.repeats...)() })
	add(1, true, tr.reload)
	add(2, true, tr.prune)
	add(2, true, tr.deploy)
	add(12, tr.mayShut(), tr.shutDoor)
	add(1, ref.shut, tr.openDoor)
	add(5, ref.shut && ref.atDoor(), tr.openDoor)
	return oneOf(tr.dice, acts...)
}

func (tr *trial) note(format string, args ...any) {
	tr.log = append(tr.log, fmt.Sprintf("%2d. ", len(tr.log))+fmt.Sprintf(format, args...))
}

func (tr *trial) annotate(text ...any) { tr.log[len(tr.log)-1] += ", " + fmt.Sprint(text...) }

// unique returns a value that no other act has.
func (tr *trial) unique() string { return fmt.Sprint("v", len(tr.log)) }

func (tr *trial) start() {
	if tr.oneIn(3) {
		tr.message()
		return
	}
	tr.note("Run")
	initial := tr.initial()
	tr.ref.newTurn(initial)
	tr.run(tr.ref.turn, func(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
		return g.Run(ctx, thread, initial, opts...)
	})
}

func (tr *trial) nextTurn() {
	tr.note("Continue")
	edit := func(s *State) error { s.Trail = nil; return nil }
	s, id := tr.ref.shown, runtime.WithRequestID(tr.unique())
	tr.must(edit(&s))
	tr.ref.newTurn(s)
	tr.run(tr.ref.turn, func(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
		return g.Continue(ctx, thread, edit, append(opts, id)...)
	})
}

func (tr *trial) resume() {
	tr.note("Resume")
	id := runtime.WithRequestID(tr.unique())
	tr.ref.resume()
	tr.run(everyTurn, func(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
		return g.Resume(ctx, thread, append(opts, id)...)
	})
}

// answerable leaves out the questions whose answers would have a failed each node or branch
// go on and fail again, in a race with its siblings.
func (tr *trial) answerable() []string {
	var racy []string
	var search func(wave []*task, alone bool)
	search = func(wave []*task, alone bool) {
		alone = alone && count(wave, done) >= len(wave)-1
		for _, t := range wave {
			if t.halts && t.group() && !alone {
				(&scope{wave: []*task{t}}).visit(func(t *task) {
					for _, w := range t.waits {
						racy = append(racy, w.message)
					}
				})
			} else if t.branch != nil {
				search(t.branch.wave, alone)
			}
		}
	}
	search(tr.ref.root.wave, true)
	return slices.DeleteFunc(tr.ref.view().Questions, func(message string) bool { return slices.Contains(racy, message) })
}

func (tr *trial) answer() {
	message, value := oneOf(tr.dice, tr.answerable()...), tr.unique()
	tr.note("answer %s with %s", message, value)
	id := tr.open[message]
	delete(tr.asked, message)
	tr.ref.answer(message, value)
	tr.run(everyTurn, func(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
		return g.ResumeWithInput(ctx, thread, id, Reply{value}, opts...)
	})
}

func (tr *trial) wake() {
	tr.note("Wake")
	tr.drive(everyTurn, tr.wakeThrough)
	if tr.listed() {
		tr.Error("the thread is still due after Wake")
	}
}

func (tr *trial) signal(key string) {
	value := tr.unique()
	tr.note("Signal %s with %s", key, value)
	tr.ref.signal(key, value)
	tr.must(oneOf(tr.dice, tr.processes[:]...).Signal(tr.Context(), thread, key, Reply{value}))
}

// uncontested leaves out the keys that two subgraphs await, as they do after an update until
// their caller's attempt has ended. Either might be given the signal first.
func (tr *trial) uncontested(keys []string) []string {
	awaited := tr.ref.awaited()
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		i := slices.Index(awaited, key)
		return i >= 0 && slices.Contains(awaited[i+1:], key)
	})
}

func (tr *trial) update(field string) {
	v := tr.IntN(3)
	tr.note("Update %s to %d", field, v)
	tr.ref.update(field, v)
	clear(tr.world.handled) // the caller may now take another path
	tr.send(func(ctx context.Context, g process, _ ...runtime.Option) (result, error) {
		return result{}, g.Update(ctx, thread, func(s *State) error { *s.numbers()[field] = v; return nil })
	})
}

func (tr *trial) prune() {
	keep := 1 + tr.IntN(2)
	tr.note("Prune to %d", keep)
	tr.reader.leave()
	tr.pruned, tr.reader.lossy = true, true
	_, err := oneOf(tr.dice, tr.processes[:]...).Prune(tr.Context(), runtime.Retention{KeepLast: keep})
	tr.must(err)
}

func (tr *trial) passDay() {
	tr.ref.passDay()
	tr.note("day %d", tr.ref.day)
	tr.reader.leave() // a store that polls would do so all day
	tr.reader.lossy = tr.reader.lossy || tr.forgetful
	time.Sleep(day + quiet)
}

func (tr *trial) changeWeather() {
	w := weather(tr.IntN(4))
	tr.note("weather %d", w)
	tr.ref.weather, tr.world.weather = w, w
}

func (tr *trial) deploy() {
	if tr.oneIn(2) || tr.ref.stopped == runtime.Cancelled || tr.ref.root.phase == unwinding { // a cancelled node's results may follow their items
		tr.note("deploy new names")
		tr.release.renames++
	} else {
		tr.note("deploy a new version")
		tr.release.migrations++
		tr.ref.migrate()
	}
	tr.restart(0)
	tr.restart(1)
}

// detaches draws whether a call hands the thread over.
func (tr *trial) detaches() bool { return tr.served || tr.oneIn(4) }

// run makes a call that runs the thread up to the end of turn last, or else hands it over.
func (tr *trial) run(last int, call request) {
	if !tr.detaches() {
		tr.drive(last, call)
		return
	}
	tr.annotate("detached")
	tr.compare("the call's result", tr.send(call, runtime.Detach()), tr.ref.view())
}

// drive has both platforms run what is due, up to the end of turn last.
func (tr *trial) drive(last int, call request) {
	want := tr.ref.drive(last, func() { tr.meanwhile(last) })
	tr.compare("the call's result", tr.send(call), want)
}

// meanwhile may have a message arrive while the thread is running. The reference gets it
// now, and the runtime when it has come to the same point.
func (tr *trial) meanwhile(last int) {
	ctx, g, value := tr.Context(), oneOf(tr.dice, tr.processes[:]...), tr.unique()+"m"
	var post func() error
	questions, keys, choice := tr.ref.view().Questions, tr.uncontested(tr.ref.awaited()), tr.IntN(12)
	switch {
	case tr.crashy && (last != everyTurn || choice > 0 && choice < 8): // a repeat of the call might go another way
		return
	case choice > 8 && tr.followed: // the reader is to begin with the first turn
		post = tr.messageMeanwhile(g, value)
	case choice == 0, choice == 8 && tr.ref.hasUndo():
		tr.annotate("meanwhile Cancel")
		tr.ref.cancel()
		post = func() error { return g.Cancel(ctx, thread) }
	case choice < 4 && len(keys) > 0:
		key := oneOf(tr.dice, keys...)
		tr.annotate("meanwhile Signal ", key)
		tr.ref.signal(key, value)
		post = func() error { return g.Signal(ctx, thread, key, Reply{value}) }
	case choice < 7 && len(questions) > 0:
		message := oneOf(tr.dice, questions...)
		tr.annotate("meanwhile answer ", message)
		delete(tr.asked, message)
		tr.ref.answer(message, value)
		post = func() error {
			res, err := g.Get(ctx, thread)
			if tr.view(res); err == nil {
				_, err = g.ResumeWithInput(ctx, thread, tr.open[message], Reply{value}, runtime.Detach())
			}
			return err
		}
	}
	if tr.crashy {
		tr.atCrash = post
	} else {
		tr.world.meanwhile = post
	}
}
