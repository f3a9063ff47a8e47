package runtime_test

import (
	"context"
	"flag"
	"fmt"
	goruntime "runtime"
	"sync/atomic"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

var waitingItems = flag.Int("waiting", 600, "how many items wait in the larger run of the tests of growth")

// A meteredStore counts the bytes of records and messages that pass either way.
type meteredStore struct {
	*memory.Store
	read, written *atomic.Int64
}

func sizeOf(records []checkpoint.Record, inbox []checkpoint.Message) (n int64) {
	for _, r := range records {
		n += int64(len(r.Data))
	}
	for _, m := range inbox {
		n += int64(len(m.Data))
	}
	return n
}

func (s meteredStore) Load(ctx context.Context, thread string, upTo int64) (checkpoint.Thread, error) {
	saved, err := s.Store.Load(ctx, thread, upTo)
	s.read.Add(sizeOf(saved.Records, saved.Inbox))
	return saved, err
}

func (s meteredStore) Read(ctx context.Context, thread string, from int64, limit int) ([]checkpoint.Record, error) {
	records, err := s.Store.Read(ctx, thread, from, limit)
	s.read.Add(sizeOf(records, nil))
	return records, err
}

func (s meteredStore) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error {
	s.written.Add(int64(len(data)))
	return s.Store.Post(ctx, thread, stamp, key, data)
}

func (s meteredStore) Acquire(ctx context.Context, thread string, h checkpoint.Holder) (checkpoint.Lease, error) {
	lease, err := s.Store.Acquire(ctx, thread, h)
	if err != nil {
		return nil, err
	}
	return meteredLease{lease.(checkpoint.Peeker), s}, nil
}

type meteredLease struct {
	checkpoint.Peeker
	store meteredStore
}

func (l meteredLease) Append(ctx context.Context, c checkpoint.Commit) error {
	l.store.written.Add(sizeOf(c.Records, nil))
	return l.Peeker.Append(ctx, c)
}

func (l meteredLease) Inbox(ctx context.Context) ([]checkpoint.Message, error) {
	inbox, err := l.Peeker.Inbox(ctx)
	l.store.read.Add(sizeOf(nil, inbox))
	return inbox, err
}

// A crowd is a thread whose items each await a signal of their own.
type crowd struct {
	t     *testing.T
	flow  *flow
	store meteredStore
	graph *graph
	items []item
}

func newCrowd(t *testing.T, n int) *crowd {
	c := &crowd{t: t, store: meteredStore{memory.New(), new(atomic.Int64), new(atomic.Int64)}, items: numberedItems(n)}
	c.flow = newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
		return it.ID, errorOf(runtime.Await[amount](ctx, it.ID))
	})
	c.graph = c.flow.on(c.store)
	expect(t, runtime.Yielded)(c.graph.Run(t.Context(), "t", state{Items: c.items}))
	return c
}

func (c *crowd) signal(it item) { must(c.t, c.graph.Signal(c.t.Context(), "t", it.ID, amount{})) }

// cost returns what do reads, writes and allocates.
func (c *crowd) cost(do func()) map[string]int64 {
	var before, after goruntime.MemStats
	read, written := c.store.read.Load(), c.store.written.Load()
	goruntime.ReadMemStats(&before)
	do()
	goruntime.ReadMemStats(&after)
	return map[string]int64{
		"bytes read": c.store.read.Load() - read, "bytes written": c.store.written.Load() - written,
		"allocations": int64(after.Mallocs - before.Mallocs), "bytes allocated": int64(after.TotalAlloc - before.TotalAlloc),
	}
}

func TestCostGrowsWithTheNumberOfWaitingItemsAndNoFaster(t *testing.T) {
	for name, measure := range map[string]func(*crowd) map[string]int64{
		"queueing a signal for each": func(c *crowd) map[string]int64 {
			return c.cost(func() {
				for _, it := range c.items {
					c.signal(it)
				}
			})
		},
		"reading and waking them in another process": func(c *crowd) map[string]int64 {
			for _, it := range c.items {
				c.signal(it)
			}
			return c.cost(func() {
				expect(c.t, runtime.Queued)(c.flow.on(c.store).Get(c.t.Context(), "t"))
				expect(c.t, runtime.Complete)(c.flow.on(c.store).Wake(c.t.Context(), "t"))
			})
		},
		"serving them one by one": func(c *crowd) map[string]int64 {
			ended := make(chan runtime.Status, 1)
			serve(c.t, c.graph, runtime.WithObserver(func(e runtime.Event) {
				if e.Kind == runtime.EventRunEnd {
					ended <- e.Status
				}
			}))
			return c.cost(func() {
				var status runtime.Status
				for _, it := range c.items {
					c.signal(it)
					status = <-ended
				}
				equal(c.t, "status", status, runtime.Complete)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			// Six times the items would cost 36 times as much if each cost as much as all.
			const times, allowed = 6, 12
			few, many := measure(newCrowd(t, *waitingItems/times)), measure(newCrowd(t, *waitingItems))
			for what := range few {
				text := fmt.Sprintf("%s: %d for %d items, and %d for %d", what, few[what], *waitingItems/times, many[what], *waitingItems)
				if t.Log(text); many[what] > allowed*few[what] {
					t.Errorf("%s grow too fast", what)
				}
			}
		})
	}
}
