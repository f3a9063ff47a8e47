package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/tests/graphs/reception"
	threads "github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

var (
	interrupt = runtime.IfBusy(runtime.Interrupt)
	reject    = runtime.IfBusy(runtime.Reject)
)

// A desk is a graph whose turns a test can hold up.
type desk struct {
	*runtime.Graph[reception.Stay]
	*site
	// held gets a value when a turn begins to hold, and a value in release lets one go on.
	held, release chan struct{}
}

func (s *site) desk() *desk {
	d := &desk{site: s, held: make(chan struct{}, 16), release: make(chan struct{}, 16)}
	room := reception.NewRoomGraph(&reception.Room{Hold: func(ctx context.Context) error {
		d.held <- struct{}{}
		select {
		case <-d.release:
		case <-ctx.Done():
		case <-s.Context().Done(): // a worker's drain cancels no node
		}
		return ctx.Err()
	}}, s.store)
	d.Graph = reception.NewDeskGraph(&reception.Desk{Room: room}, s.store)
	return d
}

// staffed returns a desk that a worker runs.
func (s *site) staffed() *desk {
	d := s.desk()
	work(s, d.Graph, nil)
	return d
}

func (d *desk) try(thread, wish string, opts ...runtime.Option) (runtime.Result[reception.Stay], error) {
	ctx, stop := context.WithTimeout(d.Context(), patience)
	defer stop()
	return d.Send(ctx, thread, reception.Wish{Text: wish}, append(opts, runtime.Detach())...)
}

func (d *desk) send(thread, wish string, turn int, opts ...runtime.Option) runtime.Result[reception.Stay] {
	d.Helper()
	res, err := d.try(thread, wish, opts...)
	ok(d, err)
	if res.Turn != turn {
		d.Fatalf("%q has turn %d, want %d", wish, res.Turn, turn)
	}
	return res
}

// rests waits for the thread to come to rest, and checks where.
func (d *desk) rests(thread string, status runtime.Status, log string) {
	d.Helper()
	ctx, stop := context.WithTimeout(d.Context(), patience)
	defer stop()
	res, err := d.Wait(ctx, thread)
	if got := strings.Join(res.State.Log, " "); res.Status != status || got != log || !errors.Is(err, res.Err) {
		d.Fatalf("%s is %s after %q (%v), want %s after %q", thread, res.Status, got, err, status, log)
	}
}

// reads follows the thread from a cursor to the end of a turn. It returns the text that is left after resets, and how each turn ended.
func (d *desk) reads(thread, cursor string, lastTurn int) string {
	ctx, stop := context.WithTimeout(d.Context(), patience)
	defer stop()
	var shown []runtime.Event
	for e, err := range d.Stream(ctx, thread, cursor) {
		if err != nil {
			return err.Error()
		}
		ends := e.Kind == runtime.EventRunEnd && (e.Status == runtime.Complete || e.Status == runtime.Cancelled)
		if ends || e.Kind == runtime.EventEmit {
			shown = append(shown, e)
		} else if e.Kind == runtime.EventReset {
			shown = slices.DeleteFunc(shown, func(old runtime.Event) bool { return old.ExecutionID == e.ExecutionID })
		}
		if ends && e.Turn == lastTurn {
			break
		}
	}
	var words []string
	for _, e := range shown {
		words = append(words, strings.Trim(string(e.JSON), `"`)+string(e.Status))
	}
	return strings.Join(words, " ")
}

func TestWorkerRunsQueuedTurnsInOrder(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, _ string) {
		sender := siteAt(t, s.url).desk()
		first := sender.send("t", "a", 1)
		sender.send("t", "hold", 2)
		read := make(chan string, 1)
		go func() { read <- sender.reads("t", first.Cursor, 3) }()
		d := s.staffed()
		receive(t, d.held)
		sender.send("t", "b", 3)
		d.release <- struct{}{}
		sender.rests("t", runtime.Complete, "a done hold done b done")
		got := receive(t, read)
		if got != "a complete hold complete b complete" {
			t.Errorf("the stream has %q", got)
		}
	})
}

// The canceller's store has no worker, and its process runs no node.
func TestWorkerRunsUndos(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, _ string) {
		d, other := s.staffed(), siteAt(t, s.url).desk()
		for wish, status := range map[string]runtime.Status{"hold": runtime.Running, "ask": runtime.Yielded, "fail": runtime.Failed} {
			for _, way := range []string{"Cancel", "interrupt", "command line"} {
				thread := wish + " and " + way
				first := other.send(thread, wish, 1)
				if wish == "hold" {
					receive(t, d.held)
				}
				eventually(t, "it is "+string(status), func() bool {
					res, _ := other.Get(t.Context(), thread)
					return res.Status == status
				})
				want, turns := "vacate regret cancelled", 1
				switch way {
				case "interrupt":
					other.send(thread, "b", 2, interrupt)
					other.rests(thread, runtime.Complete, wish+" undone b done")
					want, turns = want+" b complete", 2
				case "Cancel":
					ok(t, other.Cancel(t.Context(), thread))
					other.rests(thread, runtime.Cancelled, wish+" undone")
				default: // it has no graph
					ok(t, threads.Store{Backend: other.store}.Cancel(t.Context(), thread, journal.Cancelled{}))
					other.rests(thread, runtime.Cancelled, wish+" undone")
				}
				if got := other.reads(thread, first.Cursor, turns); got != want {
					t.Errorf("the stream of %s has %q", thread, got)
				}
			}
		}
	})
}

func TestDrainLeavesTurnsAndUndosToAnotherWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.desk()
	stop := work(s, d.Graph, nil)
	for _, thread := range []string{"queued", "interrupted"} {
		d.send(thread, "hold", 1)
		receive(t, d.held)
	}
	d.send("queued", "b", 2)
	var draining sync.WaitGroup
	draining.Go(stop)
	time.Sleep(100 * time.Millisecond)
	d.send("interrupted", "b", 2, interrupt)
	eventually(t, "the interrupted turn holds no longer", func() bool {
		res, _ := d.Get(t.Context(), "interrupted")
		return res.Status != runtime.Running
	})
	d.release <- struct{}{}
	draining.Wait()
	s.staffed()
	d.rests("queued", runtime.Complete, "hold done b done")
	d.rests("interrupted", runtime.Complete, "hold undone b done")
}

func TestUndoWaitsForAWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.desk()
	_, err := d.Send(t.Context(), "t", reception.Wish{Text: "ask"})
	ok(t, err)
	ok(t, d.Cancel(t.Context(), "t"))
	await(t, d.Graph, "t", runtime.Queued)
	siteAt(t, s.url).staffed()
	d.rests("t", runtime.Cancelled, "ask undone")
}

// narrowSite returns a site whose store and transactions share a pool of one connection.
func narrowSite(t *testing.T, url string) *site {
	config, err := pgxpool.ParseConfig(url)
	ok(t, err)
	config.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	ok(t, err)
	t.Cleanup(pool.Close)
	store, err := postgres.New(t.Context(), pool)
	ok(t, err)
	t.Cleanup(func() { store.Close() })
	return &site{TB: t, url: url, store: store, pool: pool}
}

func TestIdleReadersCostNoConnection(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, _ string) {
		const waiting = 100
		d := narrowSite(t, s.url).desk()
		var readers sync.WaitGroup
		defer readers.Wait()
		for i := range waiting {
			thread := fmt.Sprint(i)
			d.send(thread, "a", 1)
			readers.Go(func() {
				if got := d.reads(thread, "", 1); got != "a complete" {
					t.Errorf("the stream of %s has %q", thread, got)
				}
			})
			readers.Go(func() {
				if res, err := d.Wait(t.Context(), thread); res.Status != runtime.Complete {
					t.Errorf("%s is %s: %v", thread, res.Status, err)
				}
			})
		}
		// Once they have all settled, only the store's one poll is left.
		eventually(t, "the readers run no queries", func() bool {
			before := d.pool.Stat().AcquireCount()
			time.Sleep(500 * time.Millisecond)
			return d.pool.Stat().AcquireCount()-before < waiting/2
		})
		ok(t, d.pool.Ping(t.Context())) // nobody has kept the only connection
		s.staffed()
	})
}
