package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
)

// childJobVariable makes the test binary do a job instead of testing.
const childJobVariable = "TAKELN_TEST_JOB"

// A job is what a child process does on the SQLite file in Dir.
type job struct {
	Dir string
	// Runs is how many calls of Run to make at once. At its HangAt'th node the
	// process says so and hangs.
	Runs, HangAt int
	// Question is what to answer with Note instead.
	Question, Note string
}

var loopStart = state{Items: itemsNamed("x y")}

// loop returns a graph that adds a line to the file "visits" for each node that it runs.
func (j job) loop(store checkpoint.Store) *graph {
	visits := 0
	return testgraph.NewLoopGraph(&testgraph.Loop{Visit: func(ctx context.Context) {
		file, err := os.OpenFile(filepath.Join(j.Dir, "visits"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			panic(err)
		}
		defer file.Close()
		info := runtime.Info(ctx)
		fmt.Fprintln(file, info.NodeName(), info.ExecutionID())
		if visits++; visits == j.HangAt {
			fmt.Print("!")
			time.Sleep(time.Hour)
		}
		if j.Runs > 1 {
			time.Sleep(20 * time.Millisecond) // so that the others find the thread held
		}
	}}, store)
}

func (j job) visits(t *testing.T) []string {
	data, err := os.ReadFile(filepath.Join(j.Dir, "visits"))
	must(t, err)
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func (j job) database() string { return filepath.Join(j.Dir, "threads.db") }

func runChildJob(text string) {
	var j job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		panic(err)
	}
	ctx := context.Background()
	store, err := sqlite.Open(ctx, j.database())
	if err != nil {
		panic(err)
	}
	defer store.Close()
	if j.Question != "" {
		if _, err := askingItems().on(store).ResumeWithInput(ctx, "t", j.Question, approval{Note: j.Note}); err == nil {
			fmt.Print(j.Note)
		} else if !errors.Is(err, runtime.ErrAnswered) {
			panic(err)
		}
	}
	var callers sync.WaitGroup
	for range j.Runs {
		callers.Go(func() {
			res, err := j.loop(store).Run(ctx, "t", loopStart)
			fmt.Printf("%s %+v %v\n", res.Status, res.State, err)
		})
	}
	callers.Wait()
}

func (j job) command(t *testing.T) *exec.Cmd {
	text, err := json.Marshal(j)
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childJobVariable+"="+string(text), "GORACE=atexit_sleep_ms=0"), os.Stderr
	return cmd
}

// outputs runs jobs at once, and returns what each printed.
func outputs(t *testing.T, jobs ...job) []string {
	printed := make([]string, len(jobs))
	var children sync.WaitGroup
	for i, j := range jobs {
		cmd := j.command(t)
		children.Go(func() {
			out, err := cmd.Output()
			if printed[i] = string(out); err != nil {
				t.Error(err)
			}
		})
	}
	children.Wait()
	return printed
}

func unbrokenLoop(t *testing.T) (final state, steps int) {
	j := job{Dir: t.TempDir()}
	return expect(t, runtime.Complete)(j.loop(checkpoint.Discard).Run(t.Context(), "t", loopStart)).State, len(j.visits(t))
}

func TestKilledAtEachStep(t *testing.T) {
	want, steps := unbrokenLoop(t)
	equal(t, "steps", steps, 12)
	for step := range steps {
		j := job{Dir: t.TempDir(), Runs: 1, HangAt: step + 1}
		cmd := j.command(t)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		_, err = stdout.Read(make([]byte, 1))
		must(t, err)

		j.HangAt = 0
		g := j.loop(openSQLite(t, j.database()))
		expect(t, runtime.Running)(g.Get(t.Context(), "t"))
		must(t, cmd.Process.Kill())
		wantText(t, cmd.Wait(), "")
		equal(t, "state", expect(t, runtime.Complete)(g.Resume(t.Context(), "t")).State, want)

		visits := j.visits(t)
		equal(t, "visits", len(visits), steps+1)
		equal(t, "the interrupted node, run again", visits[step+1], visits[step])
		slices.Sort(visits)
		equal(t, "distinct executions", len(slices.Compact(visits)), steps)
	}
}

func TestTwentyRunsInFourProcesses(t *testing.T) {
	want, steps := unbrokenLoop(t)
	j := job{Dir: t.TempDir(), Runs: 5}
	got := strings.Join(outputs(t, j, j, j, j), "")
	equal(t, "results", got, strings.Repeat(fmt.Sprintf("complete %+v <nil>\n", want), 20))
	equal(t, "visits", len(j.visits(t)), steps)
}

func TestAnswersFromSeveralProcesses(t *testing.T) {
	dir := t.TempDir()
	g := askingItems().on(openSQLite(t, job{Dir: dir}.database()))
	var jobs []job
	for _, q := range expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b c d")})).Questions {
		jobs = append(jobs, job{Dir: dir, Question: q.ID, Note: "yes"}, job{Dir: dir, Question: q.ID, Note: "no"})
	}
	var winners []string
	for pair := range slices.Chunk(outputs(t, jobs...), 2) {
		winners = append(winners, pair[0]+pair[1])
	}
	equal(t, "results", expect(t, runtime.Complete)(g.Get(t.Context(), "t")).State.Results, winners)
}
