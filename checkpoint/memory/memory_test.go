package memory_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/checkpointtest"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/checkpoint/memory"
)

func TestContract(t *testing.T) {
	checkpointtest.Run(t, func(*testing.T) checkpointtest.Subject {
		return checkpointtest.Subject{Store: memory.New()}
	})
}

// A plainStore has none of the optional interfaces, and takes only the statuses that any store must.
type plainStore struct{ checkpoint.Store }

type plainLease struct{ checkpoint.Lease }

func (s plainStore) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	if status := first.Summary.Status; status == checkpoint.Queued || status == checkpoint.Retrying {
		return nil, errors.New("unknown status")
	}
	l, err := s.Store.Create(ctx, thread, graph, first, h)
	if l == nil {
		return nil, err
	}
	return plainLease{l}, nil
}

func TestContractWithoutOptionalInterfaces(t *testing.T) {
	checkpointtest.Run(t, func(*testing.T) checkpointtest.Subject {
		return checkpointtest.Subject{Store: plainStore{memory.New()}}
	})
}

func TestUnindexed(t *testing.T) { storetest.Unindexed(t, memory.New()) }

func TestReadsOfALongLog(t *testing.T) {
	storetest.Long(t, memory.New(), 1000, func(_ string, read func(testing.TB)) { read(t) })
}

func TestClose(t *testing.T) { storetest.Close(t, memory.New()) }

func TestWatchUnderSynctest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memory.New()
		calls := 0
		go func() {
			if err := s.Watch(t.Context(), func() { calls++ }); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		}()
		synctest.Wait()
		before := calls
		storetest.Create(t, s, "complete", storetest.Last(1, checkpoint.Complete))
		synctest.Wait()
		if calls != before {
			t.Error("a thread that completed woke the watcher")
		}
		storetest.Create(t, s, "detached", storetest.Last(1, checkpoint.Running))
		synctest.Wait()
		if calls != before+1 {
			t.Errorf("a detached thread woke the watcher %d times", calls-before)
		}
	})
}

func BenchmarkThread(b *testing.B) { storetest.Threads(b, memory.New(), 1) }

func BenchmarkLogLength(b *testing.B) {
	storetest.LogLength(b, func(*testing.B) checkpoint.Store { return memory.New() })
}

func BenchmarkCrowd(b *testing.B) { storetest.Crowd(b, memory.New()) }
