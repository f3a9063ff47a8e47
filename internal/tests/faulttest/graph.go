package faulttest

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/takeln/takeln/runtime"
)

// A Job is the state of a thread.
type Job struct {
	Name string `takeln:"index"`
	// Round counts from 1 to Rounds. [Flow] ends early, after round Until.
	Round, Until, Rounds int
	// Bulk is the size of Filler, which is rewritten often to bring on snapshots.
	Bulk   int
	Filler string
	// Slow names a task that takes longer, so that a cancel can come while it runs.
	Slow string
	// Loud has each task publish.
	Loud bool
	// A [Deal] has a charge declined with the probability Risk, ends its race after Deadline, and fails its audit if Crooked.
	Risk     float64
	Deadline time.Duration
	Crooked  bool

	Items []int
	// Trail has a stamp for each task, which names the run that took it.
	Trail   []string //takeln:merge append
	Total   int      //takeln:merge sum
	Answers []string
	Signals []string
	Heard   []string

	// Parcels has the stamps of each of a deal's items.
	Parcels [][]string
	Winner  string
	Drafts  int
}

// A Note is an answer, a signal or a message.
//
//takeln:input
type Note struct {
	Text string
	// To is a message's thread, whose state begins with no name for pruning to find it by.
	To string
}

// A Signature ends what a run publishes.
//
//takeln:event
type Signature struct{ Stamp string }

// A Moment is a point that a run comes to.
type Moment string

const (
	firstWord Moment = "speaking" // after it has published its first word
	lastWord  Moment = "spoken"   // before it publishes its last
	success   Moment = "ending"   // before it returns its stamp
	mishap    Moment = "failing"  // before it returns an error instead
)

// A Recorder is told what tasks do.
type Recorder struct {
	// Begin is told that a task is starting, and which stamps are in its state.
	// It returns a name that no other run has, and what to call at each moment.
	Begin func(ctx context.Context, task string, after []string) (run string, reach func(Moment))
	// See is told the outcome of a step or a race, each time that a node is given it.
	See func(ctx context.Context, task, outcome string)
}

const stampPrefix = "stamp:"

func stampOf(task, run string) string { return stampPrefix + task + "@" + run }

func taskOf(stamp string) string {
	task, _, _ := strings.Cut(strings.TrimPrefix(stamp, stampPrefix), "@")
	return task
}

// take runs a task, which is work if that is not nil, and stamps the trail.
func (record Recorder) take(ctx context.Context, j *Job, work func() error) error {
	stamp, err := record.stamp(ctx, j, runtime.Info(ctx).NodeName(), work)
	j.Trail = append(j.Trail, stamp)
	return err
}

// stamp charges each run under its own name, so that the checker can tell which were counted.
func (record Recorder) stamp(ctx context.Context, j *Job, name string, work func() error) (string, error) {
	task := fmt.Sprint(j.Round, "/", name)
	run, reach := record.Begin(ctx, task, j.Trail)
	if j.Loud {
		speak(ctx, task, reach)
	}
	if work != nil {
		if err := work(); err != nil {
			reach(mishap)
			return "", err
		}
	}
	longest := 3 * time.Millisecond
	if task == j.Slow {
		longest = 50 * time.Millisecond
	}
	time.Sleep(rand.N(longest))
	if j.Loud {
		runtime.Publish(ctx, Signature{Stamp: stampOf(task, run)})
	}
	defer reach(success)
	return stampOf(task, run), runtime.Spend(ctx, runtime.Usage{Model: run, Cost: 0.1, TokensIn: 1})
}

const wordPrefix = "said:"

// wordsOf returns what a task publishes in an unbroken run.
func wordsOf(thread, task string) (words []string) {
	for i := range 4 {
		words = append(words, fmt.Sprint(wordPrefix, thread, "/", task, "/", i, " "))
	}
	return words
}

// speak pauses between words, so that they fall into several chunks and a fault can come between them.
func speak(ctx context.Context, task string, reach func(Moment)) {
	words := wordsOf(runtime.Info(ctx).ThreadID(), task)
	runtime.Publish(ctx, runtime.Text(words[0]))
	reach(firstWord)
	for i, word := range words[1:] {
		time.Sleep(rand.N(4 * time.Millisecond))
		if i == len(words)-2 {
			reach(lastWord)
		}
		runtime.Publish(ctx, runtime.Text(word))
	}
}

func (j *Job) refill(with string) { j.Filler = strings.Repeat(with, j.Bulk) }

// Flow loops over a wave of four nodes, a signal and a sleep.
//
//takeln:graph state=Job start=Begin
type Flow struct {
	Record Recorder
	Errand *runtime.Graph[Job]
}

// Begin starts a round.
//
//takeln:node next=Stumble,Count,Delegate,Confirm
func (f *Flow) Begin(ctx context.Context, j *Job) error {
	j.Round++
	j.Items = []int{1, 2, 3}
	j.refill("b")
	return f.Record.take(ctx, j, nil)
}

// Stumble fails its first attempt.
//
//takeln:node retry=all backoff=2ms
func (f *Flow) Stumble(ctx context.Context, j *Job) error {
	j.Total++
	j.refill("s")
	return f.Record.take(ctx, j, stumble(ctx))
}

// stumble returns work that fails in a first attempt.
func stumble(ctx context.Context) func() error {
	return func() error {
		if runtime.Info(ctx).Attempt() == 0 {
			return errors.New("stumbled")
		}
		return nil
	}
}

// Count runs once for each item.
//
//takeln:node each=Items append=Trail limit=2
func (f *Flow) Count(ctx context.Context, j *Job, item int) (string, error) {
	return f.Record.stamp(ctx, j, fmt.Sprint("Count", item), nil)
}

// Delegate calls a subgraph.
//
//takeln:node
func (f *Flow) Delegate(ctx context.Context, j *Job) error {
	return f.Record.take(ctx, j, func() error {
		errand, err := runtime.Call(ctx, "errand", f.Errand, Job{Round: j.Round, Slow: j.Slow, Loud: j.Loud})
		j.Trail = append(j.Trail, errand.Trail...)
		j.Total += errand.Total
		return err
	})
}

// Confirm asks a question whose key is the round.
//
//takeln:node
func (f *Flow) Confirm(ctx context.Context, j *Job) error {
	return f.Record.take(ctx, j, func() error { return ask(ctx, j, j.Round) })
}

// ask asks the question with the given number.
func ask(ctx context.Context, j *Job, number int) error {
	answer, err := runtime.Ask[Note](ctx, fmt.Sprint(number), "Go on?")
	j.Answers = append(j.Answers, answer.Text)
	return err
}

// Listen waits for a signal.
//
//takeln:node after=Stumble,Count,Delegate,Confirm next=Rest
func (f *Flow) Listen(ctx context.Context, j *Job) error {
	j.refill("l")
	return f.Record.take(ctx, j, func() error {
		signal, err := runtime.Await[Note](ctx, "note")
		j.Signals = append(j.Signals, signal.Text)
		return err
	})
}

// Rest sleeps, and ends the round.
//
//takeln:node
func (f *Flow) Rest(ctx context.Context, j *Job) (FlowNode, error) {
	j.refill("r")
	err := f.Record.take(ctx, j, func() error { return runtime.Sleep(ctx, "rest", 20*time.Millisecond) })
	if j.Round < j.Until {
		return FlowNodeBegin, err
	}
	return FlowNodeEnd, err
}

// Errand is the subgraph of [Flow].
//
//takeln:graph state=Job start=Leave
type Errand struct{ Record Recorder }

// Leave is the first task.
//
//takeln:node next=Return
func (e *Errand) Leave(ctx context.Context, j *Job) error {
	j.Total += 10
	return e.Record.take(ctx, j, nil)
}

// Return is the second.
//
//takeln:node next=END
func (e *Errand) Return(ctx context.Context, j *Job) error {
	j.Total += 100
	return e.Record.take(ctx, j, nil)
}

// Vault runs each round of [Flow] as a subgraph. Sealed threads belong to it,
// since a graph that is served with keys seals all its threads.
//
//takeln:graph state=Job start=Round
type Vault struct{ Flow *runtime.Graph[Job] }

// Round runs one round.
//
//takeln:node
func (v *Vault) Round(ctx context.Context, j *Job) (next VaultNode, err error) {
	j.Until = j.Round + 1
	if *j, err = runtime.Call(ctx, "round", v.Flow, *j); j.Round < j.Rounds {
		return VaultNodeRound, err
	}
	return VaultNodeEnd, err
}
