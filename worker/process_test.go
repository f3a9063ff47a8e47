package worker_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// childVariable makes the test binary a worker.
const childVariable = "TAKELN_TEST_WORKER"

// A child is a worker in a process of its own.
type child struct {
	URL string
	// Lease is zero for the default.
	Lease time.Duration
	// Pace is how long each node takes.
	Pace time.Duration
}

// workAsChild works until its standard input ends, as it does with the parent.
func workAsChild(spec string) error {
	var c child
	if err := json.Unmarshal([]byte(spec), &c); err != nil {
		return err
	}
	var opts []postgres.Option
	if c.Lease > 0 {
		opts = append(opts, postgres.WithLease(c.Lease))
	}
	store, err := postgres.Open(context.Background(), c.URL, opts...)
	if err != nil {
		return err
	}
	defer store.Close()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error ends it too
		os.Exit(0)
	}()
	w := worker.New(store, worker.Config{})
	worker.Register(w, chores.NewErrandGraph(&chores.Errand{Visit: func(context.Context) error {
		time.Sleep(c.Pace)
		return nil
	}}, store))
	return w.Run(context.Background())
}

// spawn starts the child. kill fails the test if it had ended by itself.
func (c child) spawn(t testing.TB) (kill func()) {
	spec, err := json.Marshal(c)
	ok(t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(spec)), t.Output()
	_, err = cmd.StdinPipe()
	ok(t, err)
	ok(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // Wait tells
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			t.Errorf("a worker ended by itself: %v", err)
		}
	})
	t.Cleanup(kill)
	return kill
}

func TestThousandThreadsOnDyingWorkers(t *testing.T) {
	const threads, kills = 1000, 12
	s, ctx := newSite(t), t.Context()
	g := s.errand(func(context.Context) error { return errors.New("a node ran outside the workers") })
	c := child{URL: s.url, Lease: time.Second, Pace: 5 * time.Millisecond}
	workers := []func(){c.spawn(t), c.spawn(t), c.spawn(t)}

	var outside sync.WaitGroup
	defer outside.Wait()
	ctx, stop := context.WithTimeout(ctx, 2*patience)
	defer stop()
	for first := range 8 {
		outside.Go(func() {
			for i := first; i < threads; i += 8 {
				if err := beginErrand(ctx, g, i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	outside.Go(func() {
		if err := answerAll(ctx, s.store, g); ctx.Err() == nil {
			t.Error(err)
		}
	})

	// Kills are spaced by the work done, so that a slow machine sees as many as a quick one.
	random := rand.New(rand.NewPCG(7, 7))
	killed := 0
	for ; s.count("takeln_threads WHERE status = 'complete'") < threads; time.Sleep(20 * time.Millisecond) {
		if t.Failed() || ctx.Err() != nil {
			t.Fatalf("%d threads have failed, and %d are queued", s.count("takeln_threads WHERE status = 'failed'"), s.count("takeln_threads WHERE owner = -1"))
		}
		if killed < kills && s.count("takeln_log") > (killed+1)*threads*9/kills {
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			victim := random.IntN(len(workers))
			workers[victim]()
			workers[victim] = c.spawn(t)
			killed++
		}
	}
	stop()

	each(t, threads, func(i int) error {
		id := strconv.Itoa(i)
		res, err := g.Get(t.Context(), id)
		if want := []string{"slept", "signal " + id, "over", "answer " + id, "expired"}; err == nil && !slices.Equal(res.State.Entries, want) {
			err = fmt.Errorf("got %q, want %q", res.State.Entries, want)
		}
		return err
	})
	eventually(t, "the living have finished their jobs", func() bool {
		return s.count("river_job WHERE state = 'running' AND attempted_at > now() - interval '1s'") == 0
	})
	stranded := s.count("river_job WHERE state = 'running'")
	if t.Logf("%d kills stranded %d of %d jobs", killed, stranded, s.count("river_job")); stranded == 0 {
		t.Error("no worker was killed at work")
	}
}

// beginErrand starts a thread and signals it, before or after its nap has ended.
func beginErrand(ctx context.Context, g *runtime.Graph[chores.Diary], i int) error {
	id := strconv.Itoa(i)
	_, err := g.Run(ctx, id, chores.Diary{Nap: time.Duration(1+i%300) * time.Millisecond}, runtime.Detach())
	for _, text := range []string{"signal " + id, "over"} {
		time.Sleep(time.Duration(i%20) * time.Millisecond)
		err = cmp.Or(err, g.Signal(ctx, id, "word", chores.Word{Text: text}))
	}
	return err
}

// answerAll answers each question once, so that a missed wake-up leaves its thread stuck.
func answerAll(ctx context.Context, store checkpoint.Store, g *runtime.Graph[chores.Diary]) error {
	answered := map[string]bool{}
	for ; ; time.Sleep(50 * time.Millisecond) {
		page, err := store.List(ctx, checkpoint.Query{Asking: true, Limit: 1000})
		if err != nil {
			return err
		}
		for _, head := range page.Heads {
			id := head.Thread
			if answered[id] {
				continue
			}
			answered[id] = true
			res, err := g.Get(ctx, id)
			if err == nil {
				_, err = g.ResumeWithInput(ctx, id, res.Questions[0].ID, chores.Word{Text: "answer " + id}, runtime.Detach())
			}
			if err != nil {
				return err
			}
		}
	}
}
