package runtime_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// poisonedStoreVariable makes the test that it runs a server of the SQLite file that it names.
const poisonedStoreVariable = "TAKELN_TEST_POISONED_STORE"

// poisonable kills its process if its text says so, well before a healthy thread's node ends.
func poisonable() *flow {
	return newFlow("Work").step("Work", "END", func(ctx context.Context, s *state) error {
		if s.Text == "poison" {
			time.Sleep(20 * time.Millisecond)
			self, _ := os.FindProcess(os.Getpid())
			return inTurn(returning(self.Kill()), untilCancelled)(ctx, s)
		}
		return after(150*time.Millisecond, nil)(ctx, s)
	})
}

func countListed(t *testing.T, g *graph, statuses ...runtime.Status) int {
	page, err := g.List(t.Context(), checkpoint.Query{Statuses: statuses})
	must(t, err)
	return len(page.Heads)
}

func TestInputThatKillsItsProcessFailsOnlyItsOwnThread(t *testing.T) {
	const healthy, poisoned = 20, 2
	if path := os.Getenv(poisonedStoreVariable); path != "" {
		g := poisonable().on(openSQLite(t, path))
		serve(t, g, new(logText).option())
		for countListed(t, g, runtime.Complete, runtime.Failed) < healthy+poisoned {
			time.Sleep(10 * time.Millisecond)
		}
		return
	}

	path := filepath.Join(t.TempDir(), "threads.db")
	g := poisonable().on(openSQLite(t, path))
	for i := range healthy + poisoned {
		var initial state
		if i%11 == 5 {
			initial.Text = "poison"
		}
		expect(t, runtime.Queued)(g.Run(t.Context(), fmt.Sprint(i), initial, runtime.Detach()))
	}
	self, err := os.Executable()
	must(t, err)
	for deaths := 0; ; deaths++ {
		server := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		server.Env = append(os.Environ(), poisonedStoreVariable+"="+path, "GORACE=atexit_sleep_ms=0")
		output, err := server.CombinedOutput()
		if err == nil {
			break
		}
		if len(output) > 0 || deaths > 10*poisoned {
			t.Fatalf("after %d deaths: %v\n%s", deaths, err, output)
		}
	}
	equal(t, "complete threads", countListed(t, g, runtime.Complete), healthy)
	for _, thread := range names("5 16") {
		wantError(t, expect(t, runtime.Failed)(g.Get(t.Context(), thread)).Err, runtime.ErrCrashed)
	}
}
