//go:build cgo && linux

package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// patience is how long a thread may take before it counts as stuck.
const patience = 3 * time.Minute

// A script is how a client takes one thread to its end.
type script struct {
	// initial names a slow step if the thread is to be cancelled once that has begun.
	initial Job
	// served leaves all running to Serve or the workers, whose lapses a Resume would hide.
	served bool
	// rivals gives each order twice at once.
	rivals bool
	// early sends each signal before the answer, and so before it is awaited.
	early  bool
	pruned bool
	// acts are all that is done to a chat.
	acts []act
}

func newScript(seed uint64, n int) script {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	if oneIn(4) {
		name := fmt.Sprint("sealed-chat-", n)
		return script{initial: Job{Name: name, Loud: true}, served: oneIn(2), rivals: oneIn(4), pruned: oneIn(6), acts: newActs(r, name)}
	}
	j := Job{Name: fmt.Sprint("plain-", n), Rounds: 1, Loud: oneIn(3)}
	if oneIn(4) {
		j.Name = fmt.Sprint("sealed-", n)
	}
	if oneIn(3) {
		j.Rounds = 2
		if oneIn(3) {
			j.Rounds, j.Bulk = 3, 3000
		}
	}
	j.Until = j.Rounds
	if steps := stepsOf(j.Rounds); oneIn(4) {
		j.Slow = steps[r.IntN(len(steps))]
	}
	return script{initial: j, served: oneIn(2), rivals: oneIn(4), early: oneIn(2), pruned: oneIn(4)}
}

// stepsOf lists the steps of a whole thread, in the order of its trail.
func stepsOf(rounds int) (steps []string) {
	for round := 1; round <= rounds; round++ {
		for node := range strings.FieldsSeq("Begin Stumble Count1 Count2 Count3 Leave Return Delegate Confirm Listen Rest") {
			steps = append(steps, fmt.Sprint(round, "/", node))
		}
	}
	return steps
}

// A sender has some process carry out an order. The reply is zero if the process dies first.
type sender func(context.Context, order) reply

// perform plays the script. If the thread publishes, it returns what a reader of store made of that.
func (s script) perform(ctx context.Context, send sender, l *ledger, store checkpoint.Store) (events []runtime.Event, err error) {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	if !s.initial.Loud {
		return nil, s.play(ctx, send, l)
	}
	r := &reader{begun: make(chan struct{})}
	var reading sync.WaitGroup
	var unread error
	reading.Go(func() { unread = r.follow(ctx, graphOf(s.initial.Name, store, nil), s.initial.Name, s.turns()) })
	if isChat(s.initial.Name) {
		err = s.converse(ctx, send, l, r.begun)
	} else {
		err = s.play(ctx, send, l)
	}
	reading.Wait()
	return r.events, errors.Join(err, unread)
}

// play never repeats an order that was acknowledged, so a thread that loses one is stuck.
func (s script) play(ctx context.Context, send sender, l *ledger) error {
	var aside sync.WaitGroup
	defer aside.Wait()
	if s.initial.Slow != "" {
		began := l.watch(s.initial.Name, s.initial.Slow)
		aside.Go(func() {
			select {
			case <-began:
				s.insist(ctx, send, order{Verb: cancel})
			case <-ctx.Done():
			}
		})
	}

	r, round := s.insist(ctx, send, order{Verb: start, Initial: &s.initial, Detach: s.served}), 1
	for wait := time.Duration(0); r.Status != runtime.Complete && r.Status != runtime.Cancelled; wait = min(2*wait+20*time.Millisecond, 250*time.Millisecond) {
		switch {
		case r.Question != nil && r.Question.Key == fmt.Sprint(round):
			orders := []order{{Verb: answer, Round: round, Question: r.Question.ID, Detach: s.served}, {Verb: signal, Round: round}}
			if s.early {
				orders[0], orders[1] = orders[1], orders[0]
			}
			for _, o := range orders {
				if s.pruned {
					aside.Go(func() { s.insist(ctx, send, order{Verb: prune}) })
				}
				s.insist(ctx, send, o)
			}
			round, wait = round+1, 0
		case !pause(ctx, wait):
			return fmt.Errorf("thread %s was left in round %d: %w", s.initial.Name, round, ctx.Err())
		case s.served && r.Status != runtime.Failed: // ten crashes in a row fail a thread
			r = send(ctx, order{Verb: look, Thread: s.initial.Name})
		default:
			r = send(ctx, order{Verb: resume, Thread: s.initial.Name})
		}
	}
	return nil
}

// insist gives an order until it is done.
func (s script) insist(ctx context.Context, send sender, o order) reply {
	o.Thread = s.initial.Name
	repeat := func() reply {
		for {
			if r := send(ctx, o); r.Done || !pause(ctx, 20*time.Millisecond) {
				return r
			}
		}
	}
	if s.rivals {
		var rival sync.WaitGroup
		defer rival.Wait()
		rival.Go(func() { repeat() })
	}
	return repeat()
}
