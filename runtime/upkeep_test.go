package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
)

func TestPrunedThreadKeepsAllThatItNeeds(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		inner := abc(asking("deep"))
		f := newFlow("Pay").node("Pay", "Sub Quick", spending(1)).
			node("Sub", "Wait", calling(inner.inMemory())).node("Quick", "Wait", nil).node("Wait", "END", awaitingPayment(), join)
		g, ctx, initial := f.on(store), t.Context(), state{Text: "first"}
		q := expect(t, runtime.Yielded)(g.Run(ctx, "t", initial, runtime.WithBudget(5))).Questions[0]
		must(t, g.Signal(ctx, "t", "paid", amount{Cents: 7}))
		must(t, g.Update(ctx, "t", saying("edit"))) // a checkpoint in the middle of a wave
		before := expect(t, runtime.Yielded)(g.Get(ctx, "t"))
		oldest := history(t, g, "t")[0].ID

		for _, dry := range []bool{true, false} {
			done, err := g.Prune(ctx, runtime.Retention{KeepLast: 1, DeleteFinished: true, DryRun: dry})
			must(t, err)
			equal(t, "pruned", done, runtime.Pruned{Threads: 1, Trimmed: 1, Checkpoints: 2})
		}
		equal(t, "checkpoints", len(history(t, g, "t")), 1)
		expect(t, "", runtime.ErrNoCheckpoint)(g.At(ctx, "t", oldest))
		equal(t, "the thread", expect(t, runtime.Yielded)(g.Run(ctx, "t", initial)), before)
		expect(t, runtime.Yielded, runtime.ErrThreadExists)(g.Run(ctx, "t", state{}))
		res := expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{Note: "yes"}))
		wantTrail(t, res, "Pay Quick edit Sub A B yes C Wait 7")
		equal(t, "cost", res.Usage.Cost, 1)
		inner.wantCalls(t, calls{"A": 1, "B": 2, "C": 1})
	})
}

func TestPruneByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, ctx := abc(asking("ok")).inMemory(), t.Context()
		finish := func(thread string) {
			res, _ := g.Run(ctx, thread, state{})
			expect(t, runtime.Complete)(g.ResumeWithInput(ctx, thread, res.Questions[0].ID, approval{}))
		}
		finish("old")
		expect(t, runtime.Yielded)(g.Run(ctx, "waiting", state{}))
		expect(t, runtime.Yielded)(g.Run(ctx, "recent", state{}))
		time.Sleep(48 * time.Hour)
		finish("too young to be looked at")
		finish("recent")

		done, err := g.Prune(ctx, runtime.Retention{OlderThan: 24 * time.Hour, DeleteFinished: true})
		must(t, err)
		equal(t, "pruned", done, runtime.Pruned{Threads: 3, Deleted: 1, Trimmed: 2, Checkpoints: 3})
		expect(t, "", runtime.ErrNoThread)(g.Get(ctx, "old"))
		finish("waiting")
	})
}

func TestPruneBesideLiveWork(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := counting(400).on(store)
		ctx, cancel := context.WithCancel(t.Context())
		var pruner sync.WaitGroup
		pruner.Go(func() {
			for ctx.Err() == nil {
				_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 3})
				if _, unread := g.Get(t.Context(), "t"); err != nil || unread != nil && !errors.Is(unread, runtime.ErrNoThread) {
					t.Error(err, unread)
				}
			}
		})
		res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		cancel()
		pruner.Wait()
		equal(t, "the thread", expect(t, runtime.Complete)(g.Get(t.Context(), "t")), res)
	})
}

func key(b byte) []byte { return bytes.Repeat([]byte{b}, 32) }

func TestSecretsAreSealed(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	store := openSQLite(t, filepath.Join(dir, "cards.db"))
	shop := &testgraph.Checkout{Confirm: func(ctx context.Context) error {
		_, err := runtime.Ask[approval](ctx, "pay", "the-question")
		return err
	}}
	with := func(opts ...runtime.Option) *runtime.Graph[testgraph.Card] {
		return testgraph.NewCheckoutGraph(shop, store, opts...)
	}
	card, expect := testgraph.Card{Holder: "the-holder", Number: "the-number"}, expectOf[testgraph.Card]

	_, err := with().Run(ctx, "t", card)
	wantText(t, err, "secret fields", "WithKeys")
	expect(t, runtime.Yielded)(testgraph.NewCheckoutGraph(shop, memory.New()).Run(ctx, "t", card))

	q := expect(t, runtime.Yielded)(with(runtime.WithKeys(key(1))).Run(ctx, "t", card)).Questions[0]
	_, err = with(runtime.WithKeys(key(2))).Resume(ctx, "t")
	wantError(t, err, runtime.ErrCheckpoint)
	wantText(t, err, "record 1", "a key that was not given")

	rotated := with(runtime.WithKeys(key(2), key(1)))
	expect(t, runtime.Queued)(rotated.ResumeWithInput(ctx, "t", q.ID, approval{Note: "the-answer"}, runtime.Detach()))
	for _, want := range []int{1, 0} {
		changed, err := rotated.Reseal(ctx)
		must(t, err)
		equal(t, "threads resealed", changed, want)
	}
	g := with(runtime.WithKeys(key(2)))
	card.Paid = true
	equal(t, "card", expect(t, runtime.Complete)(g.Resume(ctx, "t")).State, card)
	equal(t, "checkpoints", len(history(t, g, "t")), 2)

	var disk []byte
	files, err := filepath.Glob(filepath.Join(dir, "*.db*"))
	must(t, err)
	for _, file := range slices.DeleteFunc(files, func(f string) bool { return filepath.Ext(f) != ".db" && filepath.Ext(f) != ".db-wal" }) {
		data, err := os.ReadFile(file)
		must(t, err)
		disk = append(disk, data...)
	}
	for text, want := range map[string]bool{"the-holder": true, "the-number": false, "the-question": false, "the-answer": false} {
		equal(t, text+" is on disk", bytes.Contains(disk, []byte(text)), want)
	}
}

func TestSealingAThreadThatBeganInTheClear(t *testing.T) {
	store, f, ctx := memory.New(), abc(asking("ok")), t.Context()
	q := expect(t, runtime.Yielded)(f.on(store).Run(ctx, "t", state{Text: "plain"})).Questions[0]
	sealed := f.on(store, runtime.WithKeys(key(1)))
	_, err := sealed.Prune(ctx, runtime.Retention{KeepLast: 1})
	must(t, err)
	expect(t, runtime.Yielded)(f.on(store).Get(ctx, "t"))

	_, err = sealed.Reseal(ctx)
	must(t, err)
	expect(t, "", runtime.ErrCheckpoint)(f.on(store).ResumeWithInput(ctx, "t", q.ID, approval{}))
	expect(t, runtime.Complete)(sealed.ResumeWithInput(ctx, "t", q.ID, approval{}))
	records, err := store.Read(ctx, "t", 1, 100)
	must(t, err)
	equal(t, "in the clear", slices.ContainsFunc(records, func(r checkpoint.Record) bool { return bytes.Contains(r.Data, []byte("plain")) }), false)
}

// A damagedStore passes what it loads through damage.
type damagedStore struct {
	checkpoint.Store
	damage func([]checkpoint.Record) []checkpoint.Record
}

func (s damagedStore) Load(ctx context.Context, thread string, upTo int64) (checkpoint.Thread, error) {
	loaded, err := s.Store.Load(ctx, thread, upTo)
	loaded.Records = s.damage(slices.Clone(loaded.Records))
	return loaded, err
}

func TestDamageIsNamedAndNothingRunsOnIt(t *testing.T) {
	type records = []checkpoint.Record
	ctx := t.Context()
	for _, opt := range []runtime.Option{nil, runtime.WithKeys(key(1))} {
		third := func(store checkpoint.Store, thread string) []byte {
			expect(t, runtime.Interrupted)(abc(nil).on(store, opt, runtime.WithInterruptAfter("C")).Run(ctx, thread, state{}))
			found, err := store.Read(ctx, thread, 3, 1)
			must(t, err)
			return found[0].Data
		}
		store := memory.New()
		own, foreign, namesake := third(store, "t"), third(store, "u"), third(memory.New(), "t")
		replace := func(data []byte) func(records) records { return func(r records) records { r[2].Data = data; return r } }
		flipped := slices.Clone(own)
		flipped[len(flipped)/2] ^= 1

		for name, test := range map[string]struct {
			damage func(records) records
			says   string
		}{
			"a flipped bit":    {replace(flipped), "record 3 "},
			"cut short":        {replace(own[:3]), "record 3 "},
			"another thread's": {replace(foreign), "record 3 "},
			"an earlier life":  {replace(namesake), "record 3 "},
			"reordered":        {func(r records) records { r[1].Data, r[2].Data = r[2].Data, r[1].Data; return r }, "record 2 "},
			"missing":          {func(r records) records { return slices.Delete(r, 1, 2) }, "record 2 "},
			"last missing":     {func(r records) records { return r[:3] }, "record 4 "},
			"first missing":    {func(r records) records { return r[1:] }, "snapshot that it builds on is missing"},
			"all missing":      {func(records) records { return nil }, "record 1 "},
		} {
			t.Run(name, func(t *testing.T) {
				f := abc(nil)
				res, err := f.on(damagedStore{store, test.damage}, opt).Resume(ctx, "t")
				expect(t, "", runtime.ErrCheckpoint)(res, err)
				wantText(t, err, test.says, `thread "t"`)
				f.wantCalls(t, calls{})
			})
		}
		equal(t, "records", lastSeq(t, store, "t"), 4)
		must(t, abc(nil).on(damagedStore{store, replace(nil)}).Delete(ctx, "t"))
	}
}

func TestSecretInputsAreNeitherShownNorSavedInTheClear(t *testing.T) {
	store, ctx, card := openSQLite(t, filepath.Join(t.TempDir(), "cards.db")), t.Context(), testgraph.Card{Number: "the-number"}
	shown := abc(asking("ok", runtime.Data(card))).on(store, runtime.WithKeys(key(1)))
	expect(t, runtime.Failed, runtime.ErrInvalidInput)(shown.Run(ctx, "shown", state{}))

	f := abc(func(ctx context.Context, _ *state) error {
		_, err := runtime.Await[testgraph.Card](ctx, "card")
		return err
	})
	_, err := f.on(store).Run(ctx, "t", state{})
	wantText(t, err, "WithKeys")
	wantText(t, f.on(store).Signal(ctx, "t", "card", card), "WithKeys")
	_, err = f.on(store).ResumeWithInput(ctx, "t", "any question", card)
	wantText(t, err, "WithKeys")
	sealed := f.on(store, runtime.WithKeys(key(1)))
	must(t, sealed.Signal(ctx, "t", "card", card))
	expect(t, runtime.Complete)(sealed.Resume(ctx, "t"))
}
