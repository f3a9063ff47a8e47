package gatetest

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/runtime"
)

// A Job is the state of a thread.
type Job struct {
	// Pace is how long each task works.
	Pace  time.Duration
	Items []int
	// Trail has the id of the attempt that did each task.
	Trail []string //takeln:merge append

	// A [Probe] sends Crowd children to Gate, and they wait there until Room of them are inside.
	Gate        string
	Crowd, Room int
}

// An Approval is the answer to a thread's question.
//
//takeln:input
type Approval struct{}

// The gates. Work that holds a permit only goes on to gates that are lower in this list.
var (
	model  = runtime.Gate{Name: "model", Concurrent: 4, PerTenant: 2}
	search = runtime.Gate{Name: "search", Concurrent: 3, Rate: 12, Per: 200 * time.Millisecond}
	files  = runtime.Gate{Name: "files", PerTenant: 1}
	mail   = runtime.Gate{Name: "mail", Rate: 4, Per: 150 * time.Millisecond}
)

// A Kit is what every graph has.
type Kit struct {
	Model, Search, Files, Mail runtime.Gate
	Log                        *Log
}

// node is [Log.attempt] for a task that has a state. What is in that state is saved.
func (k *Kit) node(ctx context.Context, j *Job, gate runtime.Gate, work func(context.Context) error) error {
	k.Log.saved(ctx, j.Trail...)
	id, err := k.Log.attempt(ctx, gate, j.Pace, work)
	j.Trail = append(j.Trail, id)
	return err
}

// step returns a function that takes the outcome of a step, which is saved by then, and puts it in a place.
func (k *Kit) step(ctx context.Context, place *string) func(string, error) error {
	return func(id string, err error) error {
		if err == nil {
			*place = id
			k.Log.saved(ctx, id)
		}
		return err
	}
}

func approve(ctx context.Context) error {
	_, err := runtime.Ask[Approval](ctx, "approval", "Go on?")
	return err
}

// Research has items, steps and a child at gates, a retry and a question.
//
//takeln:graph state=Job start=Plan
type Research struct{ Kit }

// Plan is a plain node.
//
//takeln:node gate=Model next=Fetch,Draft,Notify
func (r *Research) Plan(ctx context.Context, j *Job) error { return r.node(ctx, j, model, nil) }

// Fetch takes a permit for each item.
//
//takeln:node gate=Search each=Items append=Trail
func (r *Research) Fetch(ctx context.Context, j *Job, _ int) (string, error) {
	return r.Log.attempt(ctx, search, j.Pace, nil)
}

// Draft has no permit, and waits at three gates at once with its clock stopped.
//
//takeln:node timeout=1m
func (r *Research) Draft(ctx context.Context, j *Job, run ResearchRunner) error {
	var calls errgroup.Group
	ids, own := make([]string, 3), Job{Pace: j.Pace}
	calls.Go(func() error { return r.step(ctx, &ids[0])(run.Think(ctx, "first", j.Pace)) })
	calls.Go(func() error { return r.step(ctx, &ids[1])(run.Think(ctx, "second", j.Pace)) })
	calls.Go(func() error { return r.step(ctx, &ids[2])(run.Store(ctx, "draft", j.Pace)) })
	calls.Go(func() error { return run.Look(ctx, "look", &own) })
	err := calls.Wait()
	j.Trail = append(append(j.Trail, ids...), own.Trail...)
	return err
}

// Notify fails its first attempt.
//
//takeln:node gate=Mail retry=all backoff=2ms
func (r *Research) Notify(ctx context.Context, j *Job) error {
	return r.node(ctx, j, mail, func(ctx context.Context) error {
		if runtime.Info(ctx).Attempt() == 0 {
			return errors.New("stumbled")
		}
		return nil
	})
}

// Finish shares its permit with one step, keeps it while another waits at a second gate, and then asks.
//
//takeln:node gate=Model after=Fetch,Draft,Notify next=END
func (r *Research) Finish(ctx context.Context, j *Job, run ResearchRunner) error {
	ids := make([]string, 2)
	err := r.node(ctx, j, model, func(ctx context.Context) error {
		if err := r.step(ctx, &ids[0])(run.Think(ctx, "last", j.Pace)); err != nil {
			return err
		}
		if err := r.step(ctx, &ids[1])(run.Store(ctx, "report", j.Pace)); err != nil {
			return err
		}
		return approve(ctx)
	})
	j.Trail = append(j.Trail, ids...)
	return err
}

// Think is a step.
//
//takeln:step gate=Model
func (r *Research) Think(ctx context.Context, pace time.Duration) (string, error) {
	return r.Log.attempt(ctx, model, pace, nil)
}

// Store is another.
//
//takeln:step gate=Files
func (r *Research) Store(ctx context.Context, pace time.Duration) (string, error) {
	return r.Log.attempt(ctx, files, pace, nil)
}

// Look is a child.
//
//takeln:node child gate=Search
func (r *Research) Look(ctx context.Context, j *Job) error { return r.node(ctx, j, search, nil) }

// Review has branches, subgraphs, a timeout and a question.
//
//takeln:graph state=Job start=Read
type Review struct {
	Kit
	Errand *runtime.Graph[Job]
}

// Read splits the thread.
//
//takeln:node gate=Files branches=Delegate,Escort,Hang
func (r *Review) Read(ctx context.Context, j *Job) error { return r.node(ctx, j, files, nil) }

// Delegate has no permit, so the nodes of its subgraph need their own.
//
//takeln:node next=Sign
func (r *Review) Delegate(ctx context.Context, j *Job) error {
	errand, err := runtime.Call(ctx, "errand", r.Errand, Job{Pace: j.Pace})
	j.Trail = append(j.Trail, errand.Trail...)
	return err
}

// Escort shares its permit with its subgraph.
//
//takeln:node gate=Model next=Sign
func (r *Review) Escort(ctx context.Context, j *Job) error {
	return r.node(ctx, j, model, func(ctx context.Context) error { return r.Delegate(ctx, j) })
}

// Hang is timed out in its first attempt, and on a busy machine in others.
//
//takeln:node gate=Search timeout=80ms retry=all attempts=1000 backoff=2ms,2ms next=Sign
func (r *Review) Hang(ctx context.Context, j *Job) error {
	return r.node(ctx, j, search, func(ctx context.Context) error {
		if runtime.Info(ctx).Attempt() == 0 {
			<-ctx.Done()
		}
		return ctx.Err()
	})
}

// Sign joins the branches, and asks.
//
//takeln:node gate=Mail join next=END
func (r *Review) Sign(ctx context.Context, j *Job) error { return r.node(ctx, j, mail, approve) }

// Errand is the subgraph of [Review].
//
//takeln:graph state=Job start=Leave
type Errand struct{ Kit }

// Leave is at the gate that its caller may hold.
//
//takeln:node gate=Model next=Return
func (e *Errand) Leave(ctx context.Context, j *Job) error { return e.node(ctx, j, model, nil) }

// Return is at another.
//
//takeln:node gate=Search next=END
func (e *Errand) Return(ctx context.Context, j *Job) error { return e.node(ctx, j, search, nil) }

// Probe completes only if a gate lets [Job.Room] attempts in at once.
//
//takeln:graph state=Job start=Fill
type Probe struct{ Kit }

// meetingKey is that of the function with which a probe's children wait for each other.
type meetingKey struct{}

// Fill calls children, since they all run again if it does.
//
//takeln:node next=END
func (p *Probe) Fill(ctx context.Context, j *Job, run ProbeRunner) error {
	var inside atomic.Int64
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	ctx = context.WithValue(ctx, meetingKey{}, func(ctx context.Context) error {
		if inside.Add(1) >= int64(j.Room) {
			fill()
		}
		select {
		case <-full:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	call := map[string]func(context.Context, string, *Job) error{
		model.Name: run.AtModel, search.Name: run.AtSearch, files.Name: run.AtFiles, mail.Name: run.AtMail,
	}[j.Gate]
	var calls errgroup.Group
	for i := range j.Crowd {
		calls.Go(func() error { return call(ctx, fmt.Sprint(i), &Job{Pace: j.Pace}) })
	}
	return calls.Wait()
}

func meet(ctx context.Context) error {
	return ctx.Value(meetingKey{}).(func(context.Context) error)(ctx)
}

// AtModel meets the others inside its gate.
//
//takeln:node child gate=Model
func (p *Probe) AtModel(ctx context.Context, j *Job) error { return p.node(ctx, j, model, meet) }

// AtSearch does likewise.
//
//takeln:node child gate=Search
func (p *Probe) AtSearch(ctx context.Context, j *Job) error { return p.node(ctx, j, search, meet) }

// AtFiles does likewise.
//
//takeln:node child gate=Files
func (p *Probe) AtFiles(ctx context.Context, j *Job) error { return p.node(ctx, j, files, meet) }

// AtMail does likewise.
//
//takeln:node child gate=Mail
func (p *Probe) AtMail(ctx context.Context, j *Job) error { return p.node(ctx, j, mail, meet) }
