package runtime_test

import (
	"context"
	"flag"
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
			wantLinear(t, *waitingItems, func(n int) map[string]int64 { return measure(newCrowd(t, n)) })
		})
	}
}

// wantLinear compares the costs of n things and of a sixth as many, which would differ 36 times if each cost as much as all.
func wantLinear(t *testing.T, n int, measure func(n int) map[string]int64) {
	const times, allowed = 6, 12
	few, many := measure(n/times), measure(n)
	for what := range few {
		t.Logf("%s: %d for %d, and %d for %d", what, few[what], n/times, many[what], n)
		if many[what] > allowed*few[what] {
			t.Errorf("%s grow too fast", what)
		}
	}
}

func TestCostGrowsWithTheNumberOfStepsAndNoFaster(t *testing.T) {
	// stepping runs a node that does then after each of n steps, and answers all that it asks.
	stepping := func(t *testing.T, n int, then work) map[string]int64 {
		c := &crowd{store: meteredStore{memory.New(), new(atomic.Int64), new(atomic.Int64)}}
		f := newFlow("A").step("Pay")
		f.node("A", "END", func(ctx context.Context, s *state) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = inTurn(f.calling("Pay", "k", nil), then)(ctx, s)
			}
			s.Trail = nil
			return err
		})
		g := f.on(c.store)
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		defer func() { equal(t, "steps paid for", f.calls["Pay/k"], n) }()
		return c.cost(func() {
			res, err := g.Wake(t.Context(), "t")
			for err == nil && res.Status == runtime.Yielded {
				res, err = g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, approval{})
			}
			expect(t, runtime.Complete)(res, err)
		})
	}
	t.Run("in one run", func(t *testing.T) {
		wantLinear(t, 10**waitingItems, func(n int) map[string]int64 { return stepping(t, n, returning(nil)) })
	})
	t.Run("with a question after each", func(t *testing.T) {
		wantLinear(t, *waitingItems/2, func(n int) map[string]int64 {
			cost := stepping(t, n, asking("ok"))
			return map[string]int64{"bytes read": cost["bytes read"], "bytes written": cost["bytes written"]} // the node runs again from its top
		})
	})
}
