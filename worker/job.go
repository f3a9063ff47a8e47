package worker

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"maps"
	"regexp"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/takeln/takeln/runtime"
)

const (
	// longestJob is finite because River never clears away a dead machine's job
	// that has no timeout. A thread that runs for longer is drained and queued again.
	longestJob = 24 * time.Hour
	// rest is how long a worker leaves alone a thread that it could not run. Each
	// further refusal doubles it, up to longestRest.
	rest        = time.Second
	longestRest = time.Minute
	// turns is how often in one rest the thread's job is offered to the other workers.
	turns = 8
)

// wakeArgs are a job's arguments.
type wakeArgs struct {
	Thread string `json:"thread"`
	kind   string
}

func (a wakeArgs) Kind() string { return a.kind }

var notInKind = regexp.MustCompile(`[^\w./-]`)

// kindOf returns the kind of a graph's jobs, within River's rules for one.
func kindOf(graph string) string {
	name := notInKind.ReplaceAllString(graph, "_")
	if name = name[:min(len(name), 100)]; name == graph {
		return "takeln:" + name
	}
	hash := fnv.New64a()
	hash.Write([]byte(graph))
	return fmt.Sprintf("takeln:%s:%x", name, hash.Sum64())
}

// A graphWorker is the River worker of one graph.
type graphWorker struct {
	river.WorkerDefaults[wakeArgs]
	kind  string
	shift *shift
	log   *slog.Logger
	// wake says whether its error is the thread's own failure.
	wake  func(ctx context.Context, thread string, drain <-chan struct{}) (failed bool, err error)
	rests rests
}

func (*graphWorker) Timeout(*river.Job[wakeArgs]) time.Duration { return longestJob }

// Work never fails, so River never retries. A thread that it leaves due gets a new job.
func (g *graphWorker) Work(ctx context.Context, job *river.Job[wakeArgs]) error {
	thread := job.Args.Thread
	if length, resting := g.rests.of(thread); resting {
		return river.JobSnooze(length / turns)
	}
	if ctx.Err() != nil || !g.shift.enter() {
		return river.JobSnooze(rest / turns)
	}
	defer g.shift.jobs.Done()

	// Whatever makes River cancel a job only drains its thread.
	draining, drain := context.WithCancel(ctx)
	defer drain()
	defer context.AfterFunc(g.shift.over, drain)()

	switch failed, err := g.wake(context.WithoutCancel(ctx), thread, draining.Done()); {
	case err == nil, errors.Is(err, runtime.ErrNoThread) && !failed:
		g.rests.end(thread)
	case failed:
		g.rests.end(thread)
		g.log.ErrorContext(ctx, "takeln thread failed", "thread", thread, "error", err)
	default:
		g.rests.begin(thread)
		g.log.WarnContext(ctx, "takeln thread cannot run here, and stays due", "thread", thread, "error", err)
	}
	return nil
}

// A shift is the time in which a worker takes jobs.
type shift struct {
	over   context.Context
	cancel context.CancelFunc
	// mu orders the start of each job with the end of the shift.
	mu   sync.Mutex
	jobs sync.WaitGroup
}

func newShift() *shift {
	s := &shift{}
	s.over, s.cancel = context.WithCancel(context.Background())
	return s
}

// enter counts a job in, unless the shift is over.
func (s *shift) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over.Err() != nil {
		return false
	}
	s.jobs.Add(1)
	return true
}

// end drains the running threads, and waits for them.
func (s *shift) end() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.jobs.Wait()
}

// rests are the threads that this process could not run. Letting go of one
// makes it due again at once, so without a rest it would be tried without end.
type rests struct {
	mu       sync.Mutex
	byThread map[string]respite
}

type respite struct {
	length time.Duration
	until  time.Time
}

func (r *rests) of(thread string) (length time.Duration, resting bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.byThread[thread]
	return p.length, time.Now().Before(p.until)
}

func (r *rests) begin(thread string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byThread == nil {
		r.byThread = map[string]respite{}
	}
	length := min(max(rest, 2*r.byThread[thread].length), longestRest)
	r.byThread[thread] = respite{length, time.Now().Add(length)}
}

func (r *rests) end(thread string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byThread, thread)
}

// forget drops the threads that have not come back since their rest, and so have run elsewhere.
func (r *rests) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	long := time.Now().Add(-longestRest)
	maps.DeleteFunc(r.byThread, func(_ string, p respite) bool { return p.until.Before(long) })
}
