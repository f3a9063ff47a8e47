package mixtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

var (
	seeds    = flag.Int("seeds", 200, "how many seeds to try")
	fromSeed = flag.Int("from", 0, "the first seed to try")
	onlySeed = flag.Int("seed", -1, "try only this seed, and with -v print it")
)

const (
	thread      = "t"
	actsPerSeed = 40
	// Every so many seeds, one runs on SQLite.
	sqliteEvery = 50
)

func TestMixedFeaturesMatchTheReference(t *testing.T) {
	first, last := *fromSeed, *fromSeed+*seeds-1
	if *onlySeed >= 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { try(t, seed) })
		})
	}
}

// A trial is one seed's thread, on the runtime and on the reference.
type trial struct {
	*testing.T
	dice
	*program
	ref   *reference
	world *world
	store *crashingStore
	began time.Time

	release release
	// processes share the store and nothing else.
	processes [2]*runtime.Graph[State]
	// messages holds the message of every question by its id, and open the ids of the open ones by message.
	messages, open map[string]string
	// asked holds those that were open at the last check and have had no answer.
	asked map[string]string
	// lostIDs and lostKeys are those of the questions and the awaits that lost a race in the last act.
	lostIDs, lostKeys []string
	// keys are for signals that come early. Those of one race are listed together.
	keys [][]string
	// repeats make earlier calls again, with their request ids.
	repeats []func()
	// atCrash, if not nil, posts a message as the next call crashes.
	atCrash func() error
	// posting says that the call is a detached Send, which does not pass on the thread's error.
	posting bool
	// followed says that the reader had a cursor before the present act.
	followed bool
	pruned   bool
	reader   *reader
	outsider *outsider
	log      []string
}

func try(t *testing.T, seed int) {
	d, onSQLite := dice{rand.New(rand.NewPCG(uint64(seed), 0))}, (seed+1)%sqliteEvery == 0
	tr := &trial{T: t, dice: d, program: drawProgram(d), began: time.Now(), store: &crashingStore{store: openStore(t, onSQLite), gateSaved: make(chan struct{}, 1)}, messages: map[string]string{}}
	tr.drawGates(dice{rand.New(rand.NewPCG(uint64(seed), 3))}, onSQLite)
	tr.ref = newReference(tr.program, t.Fatalf)
	tr.world = &world{
		program: tr.program, began: tr.began, store: tr.store, returned: map[string]bool{}, labels: map[string]string{}, void: tr.ref.void, missing: tr.ref.missing,
		errorf: t.Errorf, dice: dice{rand.New(rand.NewPCG(uint64(seed), 1))},
		ran: map[string]bool{}, paid: map[string]int{}, succeeded: map[string]time.Time{}, handled: map[string]string{}, held: map[string]bool{},
		used: map[string]int{},
	}
	tr.outsider = newOutsider(t, dice{rand.New(rand.NewPCG(uint64(seed), 4))}, tr.world, tr.store.store)
	tr.keys = awaitKeys(tr.root.nodes)
	tr.restart(0)
	tr.restart(1)
	tr.reader = newReader(t, dice{rand.New(rand.NewPCG(uint64(seed), 2))}, tr.world.build(tr.root, tr.release, tr.store))
	defer tr.reader.leave()
	defer func() {
		if t.Failed() || *onlySeed >= 0 {
			t.Logf("-seed %d: failFast=%t served=%t ballast=%t sqlite=%t\n%v\n%s", seed, tr.failFast, tr.served, tr.ballast, onSQLite, tr.root, strings.Join(tr.log, "\n"))
		}
	}()
	tr.changeWeather()
	tr.start()
	tr.check()
	for i := 0; i < actsPerSeed && !t.Failed(); i++ {
		tr.followed = tr.reader.cursor != ""
		if tr.reader.away = tr.oneIn(6) || tr.reader.away && !tr.oneIn(4); !tr.reader.away {
			tr.reader.join(true)
		}
		tr.drawAct()()
		tr.reader.leave()
		tr.check()
	}
	if tr.gated && !t.Failed() {
		tr.clearGates()
	}
}

func openStore(t *testing.T, onSQLite bool) store {
	if !onSQLite {
		return memory.New()
	}
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "threads.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func (tr *trial) restart(process int) {
	onFailure := runtime.ContinueOnError
	if tr.failFast {
		onFailure = runtime.FailFast
	}
	retention := 1000 * day
	if tr.forgetful {
		retention = time.Hour
	}
	tr.processes[process] = tr.world.build(tr.root, tr.release, tr.store, runtime.WithStreamRetention(retention),
		runtime.WithWaveFailure(onFailure), runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1000}),
		runtime.WithRetry(runtime.RetryPolicy{MaxAttempts: maxAttempts, BaseDelay: time.Millisecond}))
}

func (tr *trial) must(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}

// view puts a result in the reference's terms.
func (tr *trial) view(res runtime.Result[State]) view {
	v := view{Status: res.Status, State: res.State, Turn: res.Turn, Pending: res.Pending}
	tr.open = map[string]string{}
	for _, q := range res.Questions {
		tr.messages[q.ID], tr.open[q.Message] = q.Message, q.ID
		if q.ExpiresAt.IsZero() || q.ExpiresAt.After(time.Now()) {
			v.Questions = append(v.Questions, q.Message)
		}
	}
	for _, id := range res.SetAside {
		v.SetAside = append(v.SetAside, tr.messages[id])
	}
	slices.Sort(v.Questions)
	slices.Sort(v.SetAside)
	if res.Status == runtime.Yielded || res.Status == runtime.Retrying {
		v.WakeDay = max(0, int((res.WakeAt.Sub(tr.began)+day*3/4)/day)) // a retry's half day counts as one
	}
	return v
}

func (v view) String() string {
	v.State.Ballast = fmt.Sprint(len(v.State.Ballast))
	return fmt.Sprintf("%s, turn %d, %d pending, questions %v, set aside %v, wakes on day %d\n\t%+v",
		v.Status, v.Turn, v.Pending, v.Questions, v.SetAside, v.WakeDay, v.State)
}

func (tr *trial) compare(source string, res runtime.Result[State], want view) {
	if res.Status == tr.ref.stopped && !tr.ref.finished() && want.Status == runtime.Queued && tr.ref.turnDue() {
		res.Status = runtime.Queued // a failed or interrupted thread is not reported so because a time has come
	}
	if got, want := tr.view(res).String(), want.String(); got != want {
		tr.checkRan()
		tr.Fatalf("%s differs from the reference (Err: %v)\n got %s\nwant %s", source, res.Err, got, want)
	}
}

// check compares the thread at rest with the reference, and with the store's head.
func (tr *trial) check() {
	res, err := oneOf(tr.dice, tr.processes[:]...).Get(tr.Context(), thread)
	tr.must(err)
	tr.log[len(tr.log)-1] += fmt.Sprint(" -> ", res.Status, res.Next)
	tr.compare("Get", res, tr.ref.view())

	w, ref := tr.world, tr.ref
	tr.checkRan()
	tr.checkNext(res)
	tr.noteLost()
	clear(w.ran)
	clear(ref.ran)
	clear(ref.void)
	clear(ref.missing)
	if tr.crashy { // a turn method runs again if its result was lost
		w.heard = slices.Compact(w.heard)
	}
	if !slices.Equal(w.heard, ref.heard) {
		tr.Errorf("the turn method was called with %v, and in the reference with %v", w.heard, ref.heard)
	}
	// A crash may repeat work, and lose what was spent on it.
	needed, paid := total(ref.paid), total(w.paid)
	if cost := int(res.Usage.Cost); cost < needed || cost > paid || res.Usage.TokensIn > w.attempts ||
		w.crashes == 0 && (!maps.Equal(w.paid, ref.paid) || res.Usage.TokensIn != w.attempts) {
		tr.Errorf("the thread has spent %+v, after %d attempts\n got successes %v\nwant successes %v", res.Usage, w.attempts, w.paid, ref.paid)
	}
	saved, err := tr.store.Load(tr.Context(), thread, checkpoint.Latest)
	tr.must(err)
	tr.checkHead(res, &saved)
	if tr.gated {
		tr.checkGates()
	}
	tr.checkStream(res, len(saved.Inbox) == 0)
	if tr.oneIn(4) {
		tr.checkWait(res)
	}
}

func (tr *trial) checkRan() {
	if got, want := tr.world.ran, tr.ref.ran; !maps.Equal(got, want) {
		tr.Errorf("other work ran than in the reference\n got %v\nwant %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// checkNext sees that the due nodes are listed, those inside branches too.
func (tr *trial) checkNext(res result) {
	var got []string
	for _, name := range res.Next {
		got = append(got, strings.TrimRight(name, "x"))
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(tr.ref.root.next())); tr.ref.root.phase != unwinding && !slices.Equal(got, want) {
		tr.Errorf("Next has %v, and the reference %v", got, want)
	}
}

// checkWait sees that Wait returns only for a thread at rest, and then agrees with Get.
func (tr *trial) checkWait(got result) {
	ctx, cancel := context.WithTimeout(tr.Context(), time.Millisecond)
	defer cancel()
	res, err := oneOf(tr.dice, tr.processes[:]...).Wait(ctx, thread)
	want, expected := res.Err, tr.ref.view()
	if got.Status == runtime.Queued || got.Status == runtime.Retrying {
		want = context.DeadlineExceeded
	} else if tr.ref.declined == tr.ref.turn {
		expected.Status = runtime.Failed
	}
	if !errors.Is(err, want) || (res.Err != nil) != (res.Status == runtime.Failed) {
		tr.Errorf("Wait returned %v for a thread that is %s", err, got.Status)
	}
	tr.compare("Wait", res, expected)
}

func total(counts map[string]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// listed reports whether Serve would be offered the thread.
func (tr *trial) listed() bool {
	agenda, err := tr.store.Due(tr.Context(), []string{tr.root.name}, time.Now(), 1)
	tr.must(err)
	return len(agenda.Due) > 0
}

func (tr *trial) checkHead(res runtime.Result[State], saved *checkpoint.Thread) {
	// The head does not know what the inbox holds, nor whether a failure holds up a wait that has ended.
	head, vague := saved.Head, len(saved.Inbox) > 0 || res.Status == runtime.Failed
	timed := !vague && res.Status != runtime.Interrupted && !tr.ref.parked() // only the head has the time of a branch beside a pause
	if listed, due := tr.listed(), tr.ref.due(); head.Held || due && !listed || listed && !due && !vague {
		tr.Errorf("the store has the thread as held=%t due=%t, and the reference as due=%t", head.Held, listed, due)
	}
	if len(saved.Inbox) == 0 && !tr.listed() && (head.Status != res.Status || head.Questions != len(res.Questions) || timed && !head.WakeAt.Equal(res.WakeAt)) {
		tr.Errorf("the head has %+v, and Get has %s with %d questions and WakeAt %v", head.Summary, res.Status, len(res.Questions), res.WakeAt)
	}
}
