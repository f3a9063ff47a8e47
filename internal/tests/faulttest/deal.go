package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/runtime"
)

// The keys of the waits in a deal's race. What wins is noted as its key, a space and its text.
const (
	byAnswer = "offer"
	bySignal = "bid"
	byTimer  = "late"
)

// The numbers of a deal's questions. That of the race has no place in [Job.Answers].
const (
	offer = iota
	terms
	advice
)

// allSent is the key of a signal that is sent once the race's has been acknowledged.
const allSent = "all sent"

var errDeclined = errors.New("declined")

// decide is a task that may decline. Its error then has its stamp, so that a saved failure is held to the same account as a result.
// It does not publish, since the text of a failure is reset.
func (record Recorder) decide(ctx context.Context, j Job, name string, declines bool) (string, error) {
	j.Loud = false
	stamp, err := record.stamp(ctx, &j, name, nil)
	if declines && err == nil {
		return "", fmt.Errorf("%w %q", errDeclined, stamp)
	}
	return stamp, err
}

// stampIn returns the stamp in the text of a failure.
func stampIn(text string) string {
	_, quoted, _ := strings.Cut(text, errDeclined.Error()+` "`)
	stamp, _, _ := strings.Cut(quoted, `"`)
	return stamp
}

// returned reports a step's outcome, which it passes on.
func (record Recorder) returned(ctx context.Context, stamp string, err error) (string, error) {
	switch {
	case err == nil:
		record.See(ctx, taskOf(stamp), stamp)
	case errors.Is(err, errDeclined):
		stamp = stampIn(err.Error())
		record.See(ctx, taskOf(stamp), fmt.Sprintf("%v %q", errDeclined, stamp))
	}
	return stamp, err
}

// Deal has steps, then a race, and then branches. It begins in round 1, and has no other.
//
//takeln:graph state=Job start=Open oncancel=Refund
type Deal struct{ Record Recorder }

// Pay is a step that succeeds.
//
//takeln:step
func (d *Deal) Pay(ctx context.Context, j Job, name string) (string, error) {
	return d.Record.stamp(ctx, &j, name, nil)
}

// Dial fails its first attempt.
//
//takeln:step retry=all backoff=2ms
func (d *Deal) Dial(ctx context.Context, j Job) (string, error) {
	return d.Record.stamp(ctx, &j, "Dial", stumble(ctx))
}

// Hold sleeps, and so has its caller run again.
//
//takeln:step
func (d *Deal) Hold(ctx context.Context, j Job) (string, error) {
	return d.Record.stamp(ctx, &j, "Hold", func() error { return runtime.Sleep(ctx, "hold", 10*time.Millisecond) })
}

// Charge declines by chance, so that its caller could take another path if it ran again.
//
//takeln:step
func (d *Deal) Charge(ctx context.Context, j Job) (string, error) {
	return d.Record.decide(ctx, j, "Charge", rand.Float64() < j.Risk)
}

// pay calls [Deal.Pay], and stamps the trail. Calls differ only in their count.
func (d *Deal) pay(ctx context.Context, j *Job, run DealRunner, name string) error {
	stamp, err := run.Pay(ctx, "pay", *j, name)
	j.Trail = append(j.Trail, stamp)
	_, err = d.Record.returned(ctx, stamp, err)
	return err
}

// Open pays three times, and asks before the last.
//
//takeln:node next=Shop,Ship
func (d *Deal) Open(ctx context.Context, j *Job, run DealRunner) error {
	j.Items = []int{1, 2}
	return d.Record.take(ctx, j, func() error {
		for i := 1; i <= 3; i++ {
			if i == 3 {
				if err := ask(ctx, j, terms); err != nil {
					return err
				}
			}
			if err := d.pay(ctx, j, run, fmt.Sprint("Pay", i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Shop charges, or falls back on an invoice, and then runs four steps side by side.
//
//takeln:node
func (d *Deal) Shop(ctx context.Context, j *Job, run DealRunner) error {
	return d.Record.take(ctx, j, func() error {
		stamp, err := run.Charge(ctx, "card", *j)
		stamp, err = d.Record.returned(ctx, stamp, err)
		j.Trail = append(j.Trail, stamp)
		if errors.Is(err, errDeclined) {
			err = d.pay(ctx, j, run, "Invoice")
		}
		if err != nil {
			return err
		}

		group, ctx := errgroup.WithContext(ctx)
		calls := []func() (string, error){
			func() (string, error) { return run.Pay(ctx, "first", *j, "Quote1") },
			func() (string, error) { return run.Pay(ctx, "second", *j, "Quote2") },
			func() (string, error) { return run.Dial(ctx, "dial", *j) },
			func() (string, error) { return run.Hold(ctx, "hold", *j) },
		}
		stamps := make([]string, len(calls))
		for i, call := range calls {
			group.Go(func() error {
				stamp, err := call()
				stamps[i], err = d.Record.returned(ctx, stamp, err)
				return err
			})
		}
		err = group.Wait()
		j.Trail = append(j.Trail, stamps...)
		return err
	})
}

// Ship calls a step for each item, and returns the stamps of both.
//
//takeln:node each=Items append=Parcels
func (d *Deal) Ship(ctx context.Context, j *Job, item int, run DealRunner) ([]string, error) {
	own := Job{Round: j.Round, Slow: j.Slow, Loud: j.Loud}
	stamp, err := d.Record.stamp(ctx, j, fmt.Sprint("Ship", item), func() error { return d.pay(ctx, &own, run, fmt.Sprint("Pack", item)) })
	return append(own.Trail, stamp), err
}

// Race waits for an answer, a signal or a time. It then sleeps, so that another run comes to the same race.
//
//takeln:node after=Shop,Ship next=Collect
func (d *Deal) Race(ctx context.Context, j *Job) error {
	return d.Record.take(ctx, j, func() error {
		var note Note
		key, err := runtime.First(ctx, runtime.Asking(&note, byAnswer, "How much?"), runtime.Awaiting(&note, bySignal), runtime.Sleeping(byTimer, j.Deadline))
		if err != nil {
			return err
		}
		j.Winner = key + " " + note.Text
		d.Record.See(ctx, "1/Race", j.Winner)
		return runtime.Sleep(ctx, "again", 10*time.Millisecond)
	})
}

// Collect takes the race's signal, if that is still queued.
//
//takeln:node branches=Consult,Polish,Inspect
func (d *Deal) Collect(ctx context.Context, j *Job) error {
	return d.Record.take(ctx, j, func() error {
		if _, err := runtime.Await[Note](ctx, allSent); err != nil {
			return err
		}
		signal, err := runtime.Await[Note](ctx, bySignal, runtime.Within(0))
		if errors.Is(err, runtime.ErrExpired) {
			return nil
		}
		j.Signals = append(j.Signals, signal.Text)
		return err
	})
}

// Consult begins the branch that pays and asks.
//
//takeln:node next=Heed
func (d *Deal) Consult(ctx context.Context, j *Job, run DealRunner) error {
	return d.Record.take(ctx, j, func() error {
		if err := d.pay(ctx, j, run, "Fee"); err != nil {
			return err
		}
		return ask(ctx, j, advice)
	})
}

// Heed ends it.
//
//takeln:node next=Close
func (d *Deal) Heed(ctx context.Context, j *Job) error {
	j.Total++
	return d.Record.take(ctx, j, nil)
}

// Polish is the branch that loops.
//
//takeln:node
func (d *Deal) Polish(ctx context.Context, j *Job) (DealNode, error) {
	j.Drafts++
	j.Total += 10
	stamp, err := d.Record.stamp(ctx, j, fmt.Sprint("Polish", j.Drafts), nil)
	j.Trail = append(j.Trail, stamp)
	if j.Drafts < 3 {
		return DealNodePolish, err
	}
	return DealNodeClose, err
}

// Inspect begins the branch that splits again.
//
//takeln:node branches=Weigh,Audit
func (d *Deal) Inspect(ctx context.Context, j *Job) error { return d.Record.take(ctx, j, nil) }

// Weigh can be cut short.
//
//takeln:node next=Close
func (d *Deal) Weigh(ctx context.Context, j *Job) error {
	j.Total += 100
	return d.Record.take(ctx, j, dawdle(ctx, 20*time.Millisecond))
}

// Audit leaves all the branches if the deal is crooked.
//
//takeln:node next=Close catch=Abort
func (d *Deal) Audit(ctx context.Context, j *Job) error {
	stamp, err := d.Record.decide(ctx, *j, "Audit", j.Crooked)
	j.Trail = append(j.Trail, stamp)
	return err
}

// Close joins the branches.
//
//takeln:node join next=END
func (d *Deal) Close(ctx context.Context, j *Job) error { return d.Record.take(ctx, j, nil) }

// Abort keeps the stamp of the audit that failed.
//
//takeln:node next=END
func (d *Deal) Abort(ctx context.Context, j *Job) error {
	j.Trail = append(j.Trail, stampIn(runtime.Info(ctx).Failure().Message))
	return d.Record.take(ctx, j, nil)
}

// Refund is the undo.
//
//takeln:node next=END
func (d *Deal) Refund(ctx context.Context, j *Job) error { return d.Record.take(ctx, j, nil) }
