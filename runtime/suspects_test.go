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
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/dispatch"
	"github.com/takeln/takeln/runtime"
)

// poisonedStoreVariable makes the test that it runs a server of the SQLite file that it names.
const poisonedStoreVariable = "TAKELN_TEST_POISONED_STORE"

// poisonable kills its process if its text says so, well before a healthy thread's node ends.
func poisonable() *flow {
	return newFlow("Work").node("Work", "END", func(ctx context.Context, s *state) error {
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

func TestCancelStandsWhileASuspectWaitsForRoom(t *testing.T) {
	for undo, trail := range map[string]string{"": "", "Undo": "Undo"} {
		bubble(t, "oncancel="+undo, func(t *testing.T) {
			store := memory.New()
			build := func(do work) *flow {
				f := newFlow("A B").node("A", "END", do).node("B", "END", do).node("Undo", "END", nil)
				f.onCancel = undo
				return f
			}
			for range 2 {
				doomed, crash := crashIn(store)
				wantError(t, errorOf(build(after(time.Second, crash)).on(doomed).Run(t.Context(), "t", state{})), errPowerCut)
			}
			const worst = 4
			equal(t, "room", dispatch.Suspects.Enter(worst), true)
			g := build(nil).on(store)
			time.AfterFunc(time.Second, func() { must(t, g.Cancel(t.Context(), "t")) })
			time.AfterFunc(time.Minute, func() { dispatch.Suspects.Leave(worst) })
			wantTrail(t, expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t")), trail)
			events := streamed(t, g, "t", "")
			equal(t, "last event", told(events[len(events)-1:]), "cancelled:1")
		})
	}
}
