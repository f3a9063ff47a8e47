package memory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func TestFollowUnderSynctest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		l := storetest.Create(t, s, "a", storetest.Step(1))
		done := storetest.Follow(t, s, "a", 0)
		synctest.Wait()
		storetest.OK(t, l.Append(t.Context(), storetest.Chunks(1, 1)))
		storetest.OK(t, <-done)
	})
}

func TestExpiredChunksAreRemovedAsOtherThreadsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		storetest.Published(t, s, "old", 2, time.Now().Add(time.Hour))
		storetest.Published(t, s, "kept", 3, time.Now().Add(time.Hour+time.Microsecond))
		time.Sleep(time.Hour)
		storetest.OK(t, storetest.Thread(t.Context(), s, "other"))
		if old, kept := len(s.threads["old"].chunks), len(s.threads["kept"].chunks); old != 0 || kept != 3 {
			t.Errorf("the threads have %d and %d chunks", old, kept)
		}
	})
}
