package worker

import (
	"context"
	"fmt"
	"hash/fnv"
	"regexp"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/takeln/takeln/internal/dispatch"
)

const (
	// longestJob is finite so that a dead machine's job can be told from a live
	// one, and cleared away. A thread that runs for longer is drained and queued again.
	longestJob = 24 * time.Hour
	// turns is how often in one delay the thread's job is offered to the other workers.
	turns = 8
	// longestSnooze is short enough that River needs no leader to wake the job.
	longestSnooze = 4 * time.Second
	// mostListed is the most jobs that River lists or deletes in one call.
	mostListed = 10_000

	// kindPrefix begins the kind of each of takeln's jobs, and ourJob is the condition that a job has it.
	kindPrefix = "takeln:"
	ourJob     = `kind LIKE '` + kindPrefix + `%'`
)

// wakeArgs are a job's arguments.
type wakeArgs struct {
	Thread string `json:"thread"`
	Tenant string `json:"tenant,omitempty"`
	kind   string
}

func (a wakeArgs) Kind() string { return a.kind }

var notInKind = regexp.MustCompile(`[^\w./-]`)

// kindOf returns the kind of a graph's jobs, within River's rules for one.
func kindOf(graph string) string {
	name := notInKind.ReplaceAllString(graph, "_")
	if name = name[:min(len(name), 100)]; name == graph {
		return kindPrefix + name
	}
	hash := fnv.New64a()
	hash.Write([]byte(graph))
	return fmt.Sprintf("%s%s:%x", kindPrefix, name, hash.Sum64())
}

func (w *Worker) kinds() (kinds []string) {
	for _, g := range w.graphs {
		kinds = append(kinds, g.kind)
	}
	return kinds
}

// A graphWorker is the River worker of one graph.
type graphWorker struct {
	river.WorkerDefaults[wakeArgs]
	kind  string
	shift *shift
	waker *dispatch.Waker
	// places has those of each queue, which all of a worker's graphs share.
	places map[string]*dispatch.Places
}

func (*graphWorker) Timeout(*river.Job[wakeArgs]) time.Duration { return longestJob }

// Work never fails, so River never retries. A thread that it leaves due gets a new job.
func (g *graphWorker) Work(ctx context.Context, job *river.Job[wakeArgs]) error {
	thread := job.Args.Thread
	if length, delayed := g.waker.Delayed(thread); delayed {
		g.waker.Decline(ctx, thread)
		return river.JobSnooze(min(length/turns, longestSnooze))
	}
	if ctx.Err() != nil || !g.shift.enter() {
		return river.JobSnooze(dispatch.FirstDelay / turns)
	}
	defer g.shift.jobs.Done()

	// Whatever makes River cancel a job only drains its thread.
	draining, drain := context.WithCancel(ctx)
	defer drain()
	defer context.AfterFunc(g.shift.over, drain)()

	places := g.places[job.Queue]
	if places == nil { // the queue was added to a running client
		places = &dispatch.Places{Queue: job.Queue, Count: defaultThreads}
	}
	g.waker.Run(context.WithoutCancel(ctx), thread, places, draining.Done())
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
