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

func BenchmarkCrowd(b *testing.B) { storetest.Crowd(b, memory.New()) }
