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
	// initial names a slow task if the thread is to be cancelled once that has begun.
	initial Job
	// served leaves all running to Serve or the workers, whose lapses a Resume would hide.
	served bool
	// rivals gives each order twice at once.
	rivals bool
	// early sends each signal before the answer, and so before it is awaited. In a deal
	// it answers a branch as soon as that asks, and not once the other branches have gone as far as they can.
	early  bool
	pruned bool
	// acts are all that is done to a chat.
	acts []act
	// lead is the key of the entrant that has a head start in a deal's race, if one has.
	lead string
}

func newScript(seed uint64, n int) script {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	if oneIn(4) {
		name := fmt.Sprint("sealed-chat-", n)
		return script{initial: Job{Name: name, Loud: true}, served: oneIn(2), rivals: oneIn(4), pruned: oneIn(6), acts: newActs(r, name)}
	}
	if oneIn(3) {
		return newDeal(r, fmt.Sprint("sealed-deal-", n))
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
	if tasks := tasksOf(j.Rounds); oneIn(4) {
		j.Slow = tasks[r.IntN(len(tasks))]
	}
	return script{initial: j, served: oneIn(2), rivals: oneIn(4), early: oneIn(2), pruned: oneIn(4)}
}

// tasksOf lists the tasks of a whole thread, in the order of its trail.
func tasksOf(rounds int) (tasks []string) {
	for round := 1; round <= rounds; round++ {
		for node := range strings.FieldsSeq("Begin Stumble Count1 Count2 Count3 Leave Return Delegate Confirm Listen Rest") {
			tasks = append(tasks, fmt.Sprint(round, "/", node))
		}
	}
	return tasks
}

// A sender has some process carry out an order. The reply is zero if the process dies first.
type sender func(context.Context, order) reply

// perform plays the script. If the thread publishes, it returns what a reader of store made of that.
func (s script) perform(ctx context.Context, send sender, l *ledger, store checkpoint.Store) (events []runtime.Event, err error) {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	play := s.play
	if isDeal(s.initial.Name) {
		play = s.negotiate
	}
	if !s.initial.Loud {
		return nil, play(ctx, send, l)
	}
	r := &reader{begun: make(chan struct{})}
	var reading sync.WaitGroup
	var unread error
	reading.Go(func() { unread = r.follow(ctx, graphOf(s.initial.Name, store, Recorder{}), s.initial.Name, s.turns()) })
	if isChat(s.initial.Name) {
		err = s.converse(ctx, send, l, r.begun)
	} else {
		err = play(ctx, send, l)
	}
	reading.Wait()
	return r.events, errors.Join(err, unread)
}

// play takes a thread of [Flow] or [Vault] to its end.
func (s script) play(ctx context.Context, send sender, l *ledger) error {
	var aside sync.WaitGroup
	defer aside.Wait()
	round := 1
	return s.drive(ctx, send, l, func(r reply) bool {
		if r.Question.Key != fmt.Sprint(round) {
			return false
		}
		orders := []order{{Verb: answer, Round: round, Question: r.Question.ID, Detach: s.served}, {Verb: signal, Key: "note", Round: round}}
		if s.early {
			orders[0], orders[1] = orders[1], orders[0]
		}
		for _, o := range orders {
			if s.pruned {
				aside.Go(func() { s.insist(ctx, send, order{Verb: prune}) })
			}
			s.insist(ctx, send, o)
		}
		round++
		return true
	})
}

// drive starts the thread, and shows respond each reply that has a question until the thread ends. respond reports
// whether it acted. No order is repeated once it is acknowledged, so a thread that loses one is stuck.
func (s script) drive(ctx context.Context, send sender, l *ledger, respond func(reply) bool) error {
	var aside sync.WaitGroup
	defer aside.Wait()
	going, end := context.WithCancel(ctx)
	defer end()
	if s.initial.Slow != "" {
		began := l.watch(s.initial.Name, s.initial.Slow)
		aside.Go(func() {
			select {
			case <-began:
				s.insist(ctx, send, order{Verb: cancel})
			case <-going.Done():
			}
		})
	}

	r := s.insist(ctx, send, order{Verb: start, Initial: &s.initial, Detach: s.served})
	for wait := time.Duration(0); r.Status != runtime.Complete && r.Status != runtime.Cancelled; wait = min(2*wait+20*time.Millisecond, 250*time.Millisecond) {
		switch {
		case r.Question != nil && respond(r):
			wait = 0
		case !pause(ctx, wait):
			return fmt.Errorf("thread %s was left %s: %w", s.initial.Name, r.Status, ctx.Err())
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
