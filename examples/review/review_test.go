package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

const finalDraft = `Because the Moon pulls hardest on the water nearest to it,
the sea rises twice a day on most coasts.
A keeper of an old harbour can tell the hour by the weed on her wall.
Before a spring tide she doubles every rope to hold the boats,
and an anxious skipper will ask her when he can leave.
She uses an exact table, but she looks at the water first.
`

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("REVIEW_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

func program(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "REVIEW_MAIN=1")
	return cmd
}

// sitDown runs the example with the given keystrokes, and returns what it showed.
func sitDown(t *testing.T, dir, typed string) string {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), dir, 0, strings.NewReader(typed), &out); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	return out.String()
}

func published(t *testing.T, dir string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "tides.txt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(text)
}

func TestAnswers(t *testing.T) {
	for typed, want := range map[string]string{
		"y\n": finalDraft, "YES \r\n": finalDraft, "perhaps\nyes\n": finalDraft,
		"n\n": "", "later\n": "", "\n": "", "": "",
	} {
		dir := t.TempDir()
		sitDown(t, dir, typed)
		if got := published(t, dir); got != want {
			t.Errorf("typing %q published %q, want %q", typed, got, want)
		}
	}
}

func TestAnswerLaterAndStartAgain(t *testing.T) {
	dir := t.TempDir()
	out, err := program(t, "-dir", dir, "-pace", "0").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "The question is saved") {
		t.Fatalf("with no terminal: %v\n%s", err, out)
	}
	if out := sitDown(t, dir, "y\n"); strings.Contains(out, "Write ") || published(t, dir) != finalDraft {
		t.Fatalf("the answer should publish the saved draft, and redo nothing:\n%s", out)
	}
	if out := sitDown(t, dir, "n\n"); !strings.Contains(out, firstDraft) {
		t.Fatalf("a finished review should start again:\n%s", out)
	}
}

func TestGoesOnAfterBeingStopped(t *testing.T) {
	for _, sig := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(sig.String(), func(t *testing.T) {
			if sig == os.Interrupt && goruntime.GOOS == "windows" {
				t.Skip("Windows cannot send an interrupt")
			}
			t.Parallel()
			dir := t.TempDir()
			cmd := program(t, "-dir", dir, "-pace", "50ms")
			stdout, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			for lines := bufio.NewScanner(stdout); lines.Scan(); {
				if strings.HasSuffix(lines.Text(), "draft 2") {
					break
				}
			}
			_ = cmd.Process.Signal(sig) // on a busy machine, it may have reached the question
			_, _ = io.Copy(io.Discard, stdout)
			_ = cmd.Wait()

			out := sitDown(t, dir, "y\n")
			if !strings.Contains(out, "Going on") || strings.Contains(out, "draft 1") || published(t, dir) != finalDraft {
				t.Errorf("the second run should finish the work, and not repeat the first round:\n%s", out)
			}
		})
	}
}

func TestSurvivesEveryCrash(t *testing.T) {
	graphtest.Crash(t, Draft{Text: firstDraft}, func() graphtest.World[Draft] {
		dir := t.TempDir()
		return graphtest.World[Draft]{
			Graph: func(store checkpoint.Store) *runtime.Graph[Draft] {
				return NewEditorGraph(&Editor{Destination: filepath.Join(dir, "tides.txt")}, store)
			},
			Effects: func() []string { return []string{published(t, dir)} },
		}
	}, graphtest.Answer("publish", Approval{OK: true}))
}
