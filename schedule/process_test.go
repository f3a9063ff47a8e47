//go:build cgo && linux

package schedule_test

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log/slog"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

var (
	duration = flag.Duration("duration", 4*time.Second, "how long processes are killed and stalled")
	calm     = flag.Bool("calm", false, "kill and stall nothing, and run one schedule, to see how late its threads start")
)

// envDir makes the test binary a member of a fleet, and the others tell it more.
const envDir, envStore, envSchedules = "TAKELN_TEST_DIR", "TAKELN_TEST_STORE", "TAKELN_TEST_SCHEDULES"

const lease = time.Second

func TestMain(m *testing.M) {
	if dir := os.Getenv(envDir); dir != "" {
		os.Exit(member(dir))
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	pgtest.Main(m)
}

func openStore(ctx context.Context, location string) (checkpoint.Store, error) {
	if strings.HasPrefix(location, "postgres") {
		return postgres.Open(ctx, location, postgres.WithLease(lease))
	}
	return sqlite.Open(ctx, location)
}

// member runs the schedules, serves their threads, and deletes those as soon as they have finished, until its input ends.
func member(dir string) (code int) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	loops, ctx := errgroup.WithContext(context.Background())
	loops.Go(func() error {
		log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_APPEND|os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		store, err := openStore(ctx, os.Getenv(envStore))
		if err != nil {
			return err
		}
		g := newGraph(store, func(_ context.Context, s *state) error {
			_, err := fmt.Fprintln(log, s.Values["name"], s.Times[0].Unix(), s.Values["nonce"], int64(time.Since(s.Times[0])))
			return err
		}, runtime.WithKeys(sample.Key))
		for name := range strings.FieldsSeq(os.Getenv(envSchedules)) {
			loops.Go(func() error {
				return schedule.Run(ctx, store, g, cron{Name: name, Spec: "* * * * * *", CatchUp: 24 * time.Hour, Overlap: true, Initial: func(at time.Time) state {
					return state{Times: []time.Time{at}, Values: map[string]string{"name": name, "nonce": rand.Text()}}
				}})
			})
		}
		loops.Go(func() error { return g.Serve(ctx) })
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			_, _ = g.Prune(ctx, runtime.Retention{DeleteFinished: true}) // a stall may cost it a lease
		}
		return nil
	})
	fmt.Fprintln(os.Stderr, "the member ended:", loops.Wait())
	return 1
}

type fleet struct {
	t       *testing.T
	env     []string
	output  *os.File
	members [3]*exec.Cmd
}

func (f *fleet) start(i int) {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), f.env...), f.output
	_, err := cmd.StdinPipe()
	ok(f.t, err)
	ok(f.t, cmd.Start())
	f.members[i] = cmd
}

func (f *fleet) kill(i int) {
	cmd := f.members[i]
	_ = cmd.Process.Kill() // how it ended is checked below
	_ = cmd.Wait()
	if cmd.ProcessState.Exited() {
		output, _ := os.ReadFile(f.output.Name())
		f.t.Errorf("a member ended by itself:\n%s", output)
	}
}

// harass kills and stalls members just after each second, while they are starting threads.
func (f *fleet) harass(until time.Time) (kills, stalls int) {
	var wakeAt [len(f.members)]time.Time
	for round := 0; time.Now().Before(until); round++ {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + mathrand.N(40*time.Millisecond))))
		victim, sleeper := round%3, (round+1)%3
		if round%2 == 0 { // for one to three seconds, so past its lease
			ok(f.t, f.members[sleeper].Process.Signal(syscall.SIGSTOP))
			wakeAt[sleeper] = time.Now().Add(mathrand.N(2*lease) + lease/2)
			stalls++
		}
		if wakeAt[victim].IsZero() {
			f.kill(victim)
			f.start(victim)
			kills++
		}
		time.Sleep(lease / 2)
		for i, at := range wakeAt {
			if !at.IsZero() && (time.Now().After(at) || time.Now().After(until)) {
				ok(f.t, f.members[i].Process.Signal(syscall.SIGCONT))
				wakeAt[i] = time.Time{}
			}
		}
	}
	for _, cmd := range f.members {
		ok(f.t, cmd.Process.Signal(syscall.SIGCONT))
	}
	return kills, stalls
}

// evidence is the nodes' log. A node may run again after a crash, but two threads for one time would have two nonces.
type evidence struct {
	nonces map[string]map[int64]string
	late   []time.Duration
}

func readEvidence(t *testing.T, dir string) evidence {
	data, err := os.ReadFile(filepath.Join(dir, "log"))
	ok(t, err)
	e := evidence{nonces: map[string]map[int64]string{}}
	for line := range strings.Lines(string(data)) {
		if !strings.HasSuffix(line, "\n") {
			break // it is being written
		}
		var name, nonce string
		var second int64
		var late time.Duration
		_, err := fmt.Sscan(line, &name, &second, &nonce, &late)
		ok(t, err)
		if e.nonces[name] == nil {
			e.nonces[name] = map[int64]string{}
		}
		switch earlier := e.nonces[name][second]; {
		case late < 0:
			t.Fatalf("%s ran %v before its time", name, -late)
		case earlier == "":
			e.nonces[name][second], e.late = nonce, append(e.late, late)
		case earlier != nonce:
			t.Fatalf("%s started two threads for %v", name, time.Unix(second, 0))
		}
	}
	return e
}

// lacking names a time between two others that has not run, if there is one.
func (e evidence) lacking(names []string, from, to time.Time) string {
	for _, name := range names {
		for second := from.Unix(); second <= to.Unix(); second++ {
			if e.nonces[name][second] == "" {
				return fmt.Sprint(name, " at ", time.Unix(second, 0))
			}
		}
	}
	return ""
}

func TestKilledAndStalledProcesses(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		runFleet(t, filepath.Join(t.TempDir(), "threads.db"))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		runFleet(t, pgtest.URL(t))
	})
}

func runFleet(t *testing.T, location string) {
	dir, names := t.TempDir(), strings.Fields("a b c d e f g h")
	if *calm {
		names = names[:1]
	}
	ok(t, os.WriteFile(filepath.Join(dir, "log"), nil, 0o600))
	output, err := os.Create(filepath.Join(dir, "output"))
	ok(t, err)
	defer output.Close()
	f := &fleet{t: t, output: output, env: []string{envDir + "=" + dir, envStore + "=" + location, envSchedules + "=" + strings.Join(names, " ")}}
	for i := range f.members {
		f.start(i)
		defer f.kill(i)
	}
	await := func(lacking func(evidence) string) evidence {
		for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
			e := readEvidence(t, dir)
			if lacking(e) == "" {
				return e
			}
			if time.Now().After(deadline) {
				said, _ := os.ReadFile(output.Name())
				t.Fatalf("no thread ran for %s; the members said:\n%s", lacking(e), said)
			}
		}
	}
	await(func(e evidence) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return e.nonces[name] != nil }), ", ")
	})

	began := time.Now()
	var kills, stalls int
	if *calm {
		time.Sleep(*duration)
	} else {
		kills, stalls = f.harass(began.Add(*duration))
	}
	ended := time.Now().Add(time.Second) // so that the last to wake has time to do harm
	late := await(func(e evidence) string { return e.lacking(names, began, ended) }).late
	slices.Sort(late)
	t.Logf("%d times ran once each through %d kills and %d stalls; their first nodes were late by %v (median), %v (99%%), %v (most)",
		len(late), kills, stalls, late[len(late)/2], late[len(late)*99/100], late[len(late)-1])
}
