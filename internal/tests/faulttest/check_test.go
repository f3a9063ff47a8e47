//go:build cgo && linux

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// The promises that the checker finds broken.
var (
	errState      = errors.New("wrong end state")
	errLost       = errors.New("acknowledged and lost")
	errRanAgain   = errors.New("a saved task ran again")
	errFormer     = errors.New("a former holder wrote")
	errOusted     = errors.New("a living holder lost its thread")
	errWentOn     = errors.New("work started after a cancel")
	errStream     = errors.New("a reader was misled")
	errMessage    = errors.New("a message was not applied once in its turn")
	errUndo       = errors.New("work was not undone once")
	errOutcome    = errors.New("an outcome changed")
	errRace       = errors.New("the wrong wait won a race")
	errHeldUp     = errors.New("a branch waited for its sibling")
	errExposed    = errors.New("a sealed thread's text is in the clear")
	errUnexpected = errors.New("an error that no fault explains")
)

// A dossier is all that is known of one thread.
type dossier struct {
	initial Job
	events  []event
	result  runtime.Result[Job]
	// log has the checksum of each record that is left in the store.
	log map[int64]uint32
	// stored lists the stamps in those records.
	stored []string
	// streamed is what its reader had among the faults, and replayed what one has afterwards in a single call.
	streamed, replayed []runtime.Event
	// tenured says that holders keep their threads for as long as they live.
	tenured bool
}

// investigate reads a thread from a store that nobody is writing to.
func investigate(ctx context.Context, store checkpoint.Store, initial Job, events []event) (d *dossier, err error) {
	d = &dossier{initial: initial, events: events, log: map[int64]uint32{}}
	g := graphOf(initial.Name, store, Recorder{})
	if d.result, err = g.Get(ctx, initial.Name); err != nil {
		return nil, err
	}
	d.result.State.Trail = append(d.result.State.Trail, slices.Concat(d.result.State.Parcels...)...)
	for _, err := range g.History(ctx, initial.Name) { // unlike Get, this reads the records before the last snapshot
		if err != nil {
			return nil, err
		}
	}
	records, err := store.Read(ctx, initial.Name, 1, math.MaxInt32)
	for _, r := range records {
		d.log[r.Seq], d.stored = checksum(r), append(d.stored, stampsIn(initial.Name, r)...)
	}
	return d, err
}

// all returns the events of one kind.
func (d *dossier) all(kind eventKind) []event {
	return slices.DeleteFunc(slices.Clone(d.events), func(e event) bool { return e.Kind != kind })
}

// A checker goes through a dossier. Times are places in its events.
type checker struct {
	*dossier
	// asked and held are when each tenure was asked for and granted.
	asked, held map[string]int
	commits     []*commit
	// trimmed is the last record that pruning may have removed or replaced.
	trimmed  int64
	findings []error
}

type commit struct {
	event
	sent         int
	acknowledged bool
}

// check returns every broken promise.
func (d *dossier) check() error {
	c := checker{dossier: d, asked: map[string]int{}, held: map[string]int{}}
	c.read()
	switch {
	case isChat(d.initial.Name):
		c.checkMessages()
		c.checkTurns()
	case isDeal(d.initial.Name):
		c.checkDeal()
		c.checkAnswers()
		c.checkCancel()
	default:
		c.checkState()
		c.checkAnswers()
		c.checkCancel()
	}
	c.checkSpend()
	c.checkCommits()
	c.checkRuns()
	c.checkStream()
	return errors.Join(c.findings...)
}

func (c *checker) find(promise error, format string, args ...any) {
	c.findings = append(c.findings, fmt.Errorf("thread %s: %w: %s", c.initial.Name, promise, fmt.Sprintf(format, args...)))
}

func (c *checker) read() {
	latest := map[string]*commit{}
	for now, e := range c.events {
		switch e.Kind {
		case asking:
			c.asked[e.Tenure] = now
		case holds:
			c.held[e.Tenure] = now
		case sending:
			latest[e.Tenure] = &commit{event: e, sent: now}
			c.commits = append(c.commits, latest[e.Tenure])
		case saved:
			latest[e.Tenure].acknowledged = true
		case trimming:
			c.trimmed = max(c.trimmed, e.Seq)
		case fenced:
			if c.tenured {
				c.find(errOusted, "%s could not save record %d", e.Tenure, e.Seq)
			}
		case gaveUp:
			if len(c.held) < 10 && !slices.ContainsFunc(c.events, func(e event) bool { return e.Tenure == unseen }) {
				c.find(errUnexpected, "after only %d holders: %s", len(c.held), e.Text)
			}
		case tooLate:
			if c.first(cancelling) > now {
				c.find(errUnexpected, "before any cancel: %s", e.Text)
			}
		case exposed:
			c.find(errExposed, "%s", e.Text)
		case broke:
			c.find(errUnexpected, "%s", e.Text)
		default:
		}
	}
}

// follows reports whether tenure b is known to have begun after a.
func (c *checker) follows(b, a string) bool {
	granted, ever := c.held[a]
	return ever && c.asked[b] > granted
}

func parseStamp(stamp string) (task, run string) {
	task, run, _ = strings.Cut(strings.TrimPrefix(stamp, stampPrefix), "@")
	return task, run
}

func parseTask(task string) (round int, node string) {
	number, node, _ := strings.Cut(task, "/")
	return must(strconv.Atoi(number)), node
}

func (c *checker) checkState() {
	got, want := c.result.State, tasksOf(c.initial.Rounds)
	var tasks, wantSignals []string
	times := map[string]int{}
	for _, stamp := range got.Trail {
		task := taskOf(stamp)
		_, node := parseTask(task)
		tasks = append(tasks, task)
		times[node]++
	}
	for round := 1; round <= times["Listen"]; round++ {
		wantSignals = append(wantSignals, signalText(c.initial.Name, round))
	}
	switch {
	case c.wasCancelled():
		want = cutShort(want, tasks)
	case c.result.Status != runtime.Complete:
		c.find(errState, "it is %s at %v (%v)", c.result.Status, c.result.Next, c.result.Err)
	case got.Filler != strings.Repeat("r", c.initial.Bulk):
		c.find(errState, "its filler is %.100s", got.Filler)
	}
	if !slices.Equal(tasks, want) {
		c.find(errState, "its tasks are %v, not %v", tasks, want)
	}
	if !slices.Equal(got.Signals, wantSignals) {
		c.find(errState, "its signals are %v, not %v", got.Signals, wantSignals)
	}
	if got.Name != c.initial.Name || got.Round != times["Begin"] || len(got.Answers) != times["Confirm"] ||
		got.Total != times["Stumble"]+110*times["Delegate"] {
		c.find(errState, "after the tasks %v it is %.100v", tasks, got)
	}
}

// checkSpend allows a charge for a run whose result died with its process.
func (c *checker) checkSpend() {
	charged := map[string]bool{}
	for _, u := range c.result.UsageByModel {
		charged[u.Model] = true
		happened := slices.ContainsFunc(c.events, func(e event) bool { return e.Run == u.Model })
		if !happened || u.Cost != 0.1 || u.TokensIn != 1 {
			c.find(errState, "it was charged %+v", u)
		}
	}
	for _, stamp := range c.result.State.Trail {
		if _, run := parseStamp(stamp); !charged[run] {
			c.find(errState, "%s was not charged", stamp)
		}
	}
	if want := float64(len(charged)) / 10; c.result.Usage.Cost != want {
		c.find(errState, "it cost %v, not %v", c.result.Usage.Cost, want)
	}
}

func (c *checker) checkAnswers() {
	answers := c.result.State.Answers
	offered, cutShort := 0, c.wasCancelled() || c.initial.Crooked
	for _, e := range c.events {
		if e.Round == 0 { // it is no answer, or one for a race
			continue
		}
		kept := e.Round <= len(answers) && answers[e.Round-1] == e.Text
		if e.Kind == offering && kept {
			offered++
		}
		if e.Kind == answered && !kept && (!cutShort || e.Round <= len(answers)) {
			c.find(errLost, "answer %s in round %d; the answers are %v", e.Text, e.Round, answers)
		}
	}
	if offered != len(answers) {
		c.find(errState, "nobody gave some of the answers %v", answers)
	}
}

// logged reports whether the commit's records are in the log, as far as it goes back.
func (c *checker) logged(m *commit) bool {
	for i, sum := range m.Sums {
		if seq := m.Seq - int64(len(m.Sums)-1-i); seq > c.trimmed && c.log[seq] != sum {
			return false
		}
	}
	return true
}

func (c *checker) checkCommits() {
	if i := slices.IndexFunc(c.stored, c.lost); i >= 0 {
		c.find(errLost, "%s, which is in the log", c.stored[i])
	}
	acknowledged := map[int64]*commit{}
	for _, m := range c.commits {
		if !m.acknowledged && (m.Seq <= c.trimmed || !c.logged(m)) {
			continue
		}
		if m.acknowledged {
			if other := acknowledged[m.Seq]; other != nil {
				c.find(errLost, "record %d, which both %s and %s saved", m.Seq, other.Tenure, m.Tenure)
			}
			acknowledged[m.Seq] = m
		}
		if !c.logged(m) {
			c.find(errLost, "record %d of %s", m.Seq, m.Tenure)
		}
		for _, stamp := range m.Stamps {
			if c.lost(stamp) {
				c.find(errLost, "%s, which was in record %d", stamp, m.Seq)
			}
		}
		for successor, granted := range c.held {
			if c.follows(successor, m.Tenure) && granted < m.sent {
				c.find(errFormer, "%s sent record %d after %s had the thread", m.Tenure, m.Seq, successor)
			}
		}
	}
}

// firstWith returns the first commit that was sent with a stamp, or nil.
func (c *checker) firstWith(stamp string) *commit {
	if i := slices.IndexFunc(c.commits, func(m *commit) bool { return slices.Contains(m.Stamps, stamp) }); i >= 0 {
		return c.commits[i]
	}
	return nil
}

// checkRuns lets only a former holder start a task after the run that was saved.
func (c *checker) checkRuns() {
	runs, executions := map[string][]event{}, map[string]string{}
	for _, e := range c.events {
		if e.Kind != ran {
			continue
		}
		if e.Tenure == "" {
			c.find(errUnexpected, "%s ran without a lease", e.Task)
		}
		if i := slices.IndexFunc(e.After, c.lost); i >= 0 {
			c.find(errLost, "%s, on which %s built", e.After[i], e.Task)
		}
		runs[e.Task], executions[e.Execution] = append(runs[e.Task], e), e.Task
		if first := runs[e.Task][0]; first.Execution != e.Execution {
			c.find(errState, "%s had the execution ids %s and %s", e.Task, first.Execution, e.Execution)
		}
	}
	if len(executions) < len(runs) {
		c.find(errState, "%d tasks share %d execution ids", len(runs), len(executions))
	}
	stamps := slices.Clone(c.result.State.Trail)
	for _, m := range c.commits {
		if m.acknowledged {
			stamps = append(stamps, m.Stamps...)
		}
	}
	for _, e := range c.all(seen) {
		stamps = append(stamps, e.Stamps...)
	}
	slices.Sort(stamps)
	for _, stamp := range slices.Compact(stamps) {
		task, run := parseStamp(stamp)
		kept := slices.IndexFunc(runs[task], func(e event) bool { return e.Run == run })
		first := c.firstWith(stamp)
		if kept >= 0 && runs[task][kept].Tenure == unseen {
			continue
		}
		if kept < 0 || first == nil {
			c.find(errState, "nobody ran and saved %s", stamp)
			continue
		}
		for _, e := range runs[task][kept+1:] {
			if saver := first.Tenure; e.Tenure == saver || c.follows(e.Tenure, saver) {
				c.find(errRanAgain, "%s ran %s after %s saved %s", e.Tenure, task, saver, stamp)
			}
		}
	}
}
