package sample

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// A Counter serves one thread at a time, and never finishes.
//
//takeln:graph state=Job start=Serve
type Counter struct {
	Gate   runtime.Gate
	served chan struct{}
}

// Serve keeps its permit until its context ends.
//
//takeln:node gate=Gate next=END
func (c *Counter) Serve(ctx context.Context, _ *Job) error {
	c.served <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

// FillGate has the thread "holder" take the one permit of a gate until the test ends.
// It returns the way to leave another thread waiting there.
func FillGate(t testing.TB, store checkpoint.Store, gate string) (join func(thread, tenant string)) {
	c := &Counter{Gate: runtime.Gate{Name: gate, Concurrent: 1, PerTenant: 1, Rate: 60, Per: time.Minute}, served: make(chan struct{})}
	g := NewCounterGraph(c, store)
	var holder sync.WaitGroup
	holder.Go(func() { _, _ = g.Run(t.Context(), "holder", Job{}) }) // it ends with the test
	t.Cleanup(holder.Wait)
	<-c.served
	return func(thread, tenant string) {
		Run(t, g, thread, Job{}, runtime.Queued, runtime.Detach(), runtime.WithTenant(tenant))
		if res, err := g.Wake(t.Context(), thread); res.Status != runtime.Queued {
			t.Fatal(res.Status, err)
		}
	}
}
