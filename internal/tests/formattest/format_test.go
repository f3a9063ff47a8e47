//go:build cgo

package formattest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

const (
	sqliteFile   = "threads.sqlite"
	postgresFile = "threads.sql"

	// Each step of an order, from where the thread stands.
	fromCool    = "Cool"
	fromPay     = "Pay " + fromCool
	fromApprove = "Approve " + fromPay
	fromWave    = "Reserve tea cake Label Send " + fromApprove
	fromTake    = "Take " + fromWave

	// Answers and signals tell those in the fixtures from those that the test gives.
	savedApprover, newApprover = "saved", "new"
	savedCents, newCents       = 700, 1
)

var (
	key     = bytes.Repeat([]byte{1}, 32)
	current = folderOf(journal.Format)
)

// A specimen is what a thread in the fixtures is, and what finishing it takes.
type specimen struct {
	status runtime.Status
	// left lists the steps that have yet to run, in any order.
	left string
	// approved and paid say that the answer and the signal are saved.
	approved, paid bool
	// turns is how many times Take has run by the end, if that is not once.
	turns int
	// edited says that an update has renamed the customer.
	edited bool
	// tip is what was spent beyond the cost of each turn.
	tip float64
	// since is the first format whose fixtures have the thread, if they do not all.
	since int
}

var specimens = map[string]specimen{
	"detached":    {status: runtime.Queued, left: fromTake},
	"killed":      {status: runtime.Abandoned, left: fromTake},
	"mid-wave":    {status: runtime.Abandoned, left: "cake Send " + fromApprove},
	"asking":      {status: runtime.Yielded, left: fromApprove},
	"unread":      {status: runtime.Queued, left: fromApprove, approved: true, paid: true},
	"sealed":      {status: runtime.Queued, left: fromPay, approved: true, paid: true},
	"awaiting":    {status: runtime.Yielded, left: fromPay, approved: true},
	"sleeping":    {status: runtime.Queued, left: fromCool, approved: true, paid: true},
	"pruned":      {status: runtime.Interrupted, left: fromPay, approved: true, paid: true},
	"interrupted": {status: runtime.Interrupted, left: fromApprove, edited: true},
	"failed":      {status: runtime.Failed, left: "Send " + fromApprove},
	"cancelled":   {status: runtime.Cancelled, left: fromTake, turns: 2},
	"complete":    {status: runtime.Complete, approved: true, paid: true},
	"continued":   {status: runtime.Yielded, left: fromApprove, turns: 2},
	"earlier":     {status: runtime.Interrupted, left: fromTake},
	"overran":     {status: runtime.Failed, left: fromWave, tip: 2},
	"relisted":    {status: runtime.Interrupted, left: fromWave},
	"rebased":     {status: runtime.Yielded, left: fromApprove},
	"retrying":    {status: runtime.Queued, left: "Reserve " + fromApprove, since: 2},
	"retimed":     {status: runtime.Queued, left: fromCool, approved: true, paid: true, edited: true, since: 2},
	"set-aside":   {status: runtime.Yielded, left: fromApprove, edited: true, since: 2},
	"updated":     {status: runtime.Failed, left: "Send " + fromApprove, edited: true, since: 2},
}

func folderOf(format int) string { return filepath.Join("testdata", fmt.Sprint("format", format)) }

// specimensOf returns the threads in the fixtures of a format.
func specimensOf(format int) map[string]specimen {
	present := maps.Clone(specimens)
	maps.DeleteFunc(present, func(_ string, s specimen) bool { return s.since > format })
	if format == 1 { // which saved a detached thread as it did one that had crashed
		present["detached"] = specimens["killed"]
	}
	return present
}

func initial(id string) Order { return Order{Customer: id, Items: []string{"tea", "cake"}} }

// newTurn leaves all but the trail for the next turn to overwrite.
func newTurn(o *Order) error {
	o.Trail = nil
	return nil
}

func (s specimen) final(id string) Order {
	o := initial(id)
	o.Prices, o.Approver, o.Paid, o.Oddities = []int{300, 400}, newApprover, newCents, oddities()
	o.Trail = strings.Fields("Take Reserve Label Send Approve Pay Cool")
	if s.approved {
		o.Approver = savedApprover
	}
	if s.paid {
		o.Paid = savedCents
	}
	if s.edited {
		o.Customer = strings.ToUpper(id)
	}
	return o
}

func newGraph(id string, store checkpoint.Store, shop Shop) *runtime.Graph[Order] {
	shop.Courier = NewCourierGraph(&Courier{Hook: shop.Hook}, store)
	if id == "sealed" {
		return NewShopGraph(&shop, store, runtime.WithKeys(key))
	}
	return NewShopGraph(&shop, store)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openStore opens the store at a path or URL until the test ends.
func openStore(t *testing.T, address string) checkpoint.Store {
	t.Helper()
	var store interface {
		checkpoint.Store
		Close() error
	}
	var err error
	if strings.HasPrefix(address, "postgres") {
		store, err = postgres.Open(t.Context(), address)
	} else {
		store, err = sqlite.Open(t.Context(), address)
	}
	ok(t, err)
	t.Cleanup(func() { ok(t, store.Close()) })
	return store
}

// restorers make a store of a fixture, and return its address.
var restorers = map[string]func(t *testing.T, fixture []byte) string{
	sqliteFile: func(t *testing.T, fixture []byte) string {
		path := filepath.Join(t.TempDir(), sqliteFile)
		ok(t, os.WriteFile(path, fixture, 0o600))
		return path
	},
	postgresFile: func(t *testing.T, fixture []byte) string {
		url := pgtest.URL(t)
		ok(t, pgtest.Exec(url, string(fixture)))
		return url
	},
}

func eachFixture(t *testing.T, dir string, test func(*testing.T, checkpoint.Store)) {
	for name, restore := range restorers {
		t.Run(filepath.Base(dir)+"/"+name, func(t *testing.T) {
			fixture, err := os.ReadFile(filepath.Join(dir, name))
			ok(t, err)
			test(t, openStore(t, restore(t, fixture)))
		})
	}
}

func TestSavedThreadsFinish(t *testing.T) {
	for format := 1; format <= journal.Format; format++ {
		eachFixture(t, folderOf(format), func(t *testing.T, store checkpoint.Store) {
			checkCatalogue(t, store, specimensOf(format))
			for id, s := range specimensOf(format) {
				t.Run(id, func(t *testing.T) { s.finish(t, store, id) })
			}
		})
	}
}

func TestFixtureNeedsNoLaterDate(t *testing.T) {
	fixture, err := os.ReadFile(filepath.Join(current, sqliteFile))
	ok(t, err)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(24 * time.Hour) // to 2 January 2000, long before most of its records
		store := openStore(t, restorers[sqliteFile](t, fixture))
		checkCatalogue(t, store, specimens)
		for id, s := range specimens {
			s.finish(t, store, id)
		}
	})
}

// checkCatalogue shows that the saved indexes still lead to the threads.
func checkCatalogue(t *testing.T, store checkpoint.Store, present map[string]specimen) {
	having := func(statuses ...runtime.Status) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(present)), func(id string) bool { return !slices.Contains(statuses, present[id].status) })
	}
	expect := func(what string, heads []checkpoint.Head, want ...string) {
		t.Helper()
		var got []string
		for _, head := range heads {
			got = append(got, head.Thread)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	list := func(q checkpoint.Query, want ...string) {
		t.Helper()
		page, err := store.List(t.Context(), q)
		ok(t, err)
		expect(fmt.Sprintf("%+v", q), page.Heads, want...)
	}
	list(checkpoint.Query{Graph: "shop"}, slices.Sorted(maps.Keys(present))...)
	for _, statuses := range [][]runtime.Status{{runtime.Failed, runtime.Cancelled}, {runtime.Queued}, {runtime.Abandoned}} {
		list(checkpoint.Query{Graph: "shop", Statuses: statuses}, having(statuses...)...)
	}
	list(checkpoint.Query{Index: map[string]string{"Customer": "INTERRUPTED"}}, "interrupted")
	agenda, err := store.Due(t.Context(), []string{"shop"}, time.Now(), len(specimens))
	ok(t, err)
	expect("due", agenda.Due, having(runtime.Queued, runtime.Abandoned)...)
}

func (s specimen) finish(t *testing.T, store checkpoint.Store, id string) {
	var mu sync.Mutex
	var ran []string
	ctx, g := t.Context(), newGraph(id, store, Shop{Hook: func(_ context.Context, step string) error {
		mu.Lock()
		defer mu.Unlock()
		ran = append(ran, step)
		return nil
	}})
	res, err := g.Get(ctx, id)
	if ok(t, err); res.Status != s.status || (res.Err != nil) != (s.status == runtime.Failed) {
		t.Fatalf("it is %s (%v), not %s", res.Status, res.Err, s.status)
	}
	savedCursor := res.Cursor
	for meta, err := range g.History(ctx, id) {
		ok(t, err)
		_, err = g.At(ctx, id, meta.ID)
		ok(t, err)
	}

	if s.status == runtime.Cancelled {
		res, err = g.Continue(ctx, id, newTurn)
	} else {
		res, err = g.Resume(ctx, id)
	}
	ok(t, err)
	if !s.paid {
		ok(t, g.Signal(ctx, id, "payment", Payment{Cents: newCents}))
	}
	if len(res.Questions) > 0 {
		_, err = g.ResumeWithInput(ctx, id, res.Questions[0].ID, Approval{By: newApprover})
		ok(t, err)
	}
	_, err = g.Resume(ctx, id)
	ok(t, err)

	res, err = g.Get(ctx, id)
	ok(t, err)
	if want := s.final(id); res.Status != runtime.Complete || !reflect.DeepEqual(res.State, want) {
		t.Errorf("it ended %s with\n%+v, want\n%+v", res.Status, res.State, want)
	}
	turns := cmp.Or(s.turns, 1)
	if want := (runtime.Usage{Model: "clerk", Cost: 0.25*float64(turns) + s.tip, TokensIn: 3 * turns, TokensOut: 4 * turns}); res.Usage != want {
		t.Errorf("it spent %+v, want %+v", res.Usage, want)
	}
	if slices.Sort(ran); !slices.Equal(ran, slices.Sorted(strings.FieldsSeq(s.left))) {
		t.Errorf("it ran %v, want %s", ran, s.left)
	}
	if _, err := g.Run(ctx, id, initial(id)); err != nil {
		t.Errorf("it no longer knows its initial state: %v", err)
	}
	checkStream(t, g, id, "", turns)
	if s.status != runtime.Complete {
		checkStream(t, g, id, savedCursor, turns)
	}
}

// checkStream shows that a finished thread's stream leads to the end of its last turn.
func checkStream(t *testing.T, g *runtime.Graph[Order], id, cursor string, turns int) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	for e, err := range g.Stream(ctx, id, cursor) {
		if ok(t, err); e.Status == runtime.Complete && e.Turn == turns {
			return
		}
	}
	t.Errorf("its stream after %q has no end of turn %d", cursor, turns)
}

func TestFixturesCoverTheFormat(t *testing.T) {
	const entries = "Advanced Attempted Called Cancelled Claimed Configured Continued Declined Dropped Edited Finished GaveUp Lapsed Left Listed Missed Opened " +
		"Overran Published Rebased Refused Replied Resumed Retimed Reversed Sent Shown Signalled Spent Stopped Streamed Summoned Superseded Told Transition"
	eachFixture(t, current, func(t *testing.T, store checkpoint.Store) {
		ctx, seen := t.Context(), map[string]bool{}
		keys, err := journal.NewKeys(key)
		ok(t, err)
		for _, id := range append(slices.Collect(maps.Keys(specimens)), chatThread, dealThread, summonedThread) {
			ok(t, thread.Store{Backend: store, Keys: keys}.Replay(ctx, id, 0,
				func(_ *journal.Thread, e journal.Entry) { seen[reflect.TypeOf(e).Elem().Name()] = true },
				func(*journal.Thread) bool { return true }))
		}
		if got := strings.Join(slices.Sorted(maps.Keys(seen)), " "); got != entries {
			t.Errorf("the entries are\n%s, want\n%s", got, entries)
		}

		load := func(id string) checkpoint.Thread {
			saved, err := store.Load(ctx, id, checkpoint.Latest)
			ok(t, err)
			return saved
		}
		if len(load("unread").Inbox) != 2 || len(load("sealed").Inbox) != 1 {
			t.Error("the inboxes have been read")
		}
		if oldest, err := store.Read(ctx, "pruned", 1, 1); err != nil || oldest[0].Seq == 1 {
			t.Errorf("the pruned thread has its first record (%v)", err)
		}
		if _, err := NewShopGraph(&Shop{}, store).Get(ctx, "sealed"); err == nil {
			t.Error("the sealed thread opens without its key")
		}
		killed, err := thread.Store{Backend: store}.Load(ctx, "killed")
		if ok(t, err); killed.Status != runtime.Running {
			t.Errorf("the killed thread was left %s", killed.Status)
		}
	})
}
