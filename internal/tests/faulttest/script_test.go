//go:build cgo && linux

package faulttest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/takeln/takeln/runtime"
)

// patience is how long a thread may take before it counts as stuck.
const patience = 3 * time.Minute

// A script is how a client takes one thread to its end.
type script struct {
	initial Job
	// served leaves all running to Serve, whose lapses a Resume would hide.
	served bool
	// rivals gives each order twice at once.
	rivals bool
	// early sends each signal before the answer, and so before it is awaited.
	early  bool
	pruned bool
}

func newScript(seed uint64, n int) script {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	j := Job{Name: fmt.Sprint("plain-", n), Rounds: 1}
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
	return script{initial: j, served: oneIn(2), rivals: oneIn(4), early: oneIn(2), pruned: oneIn(4)}
}

// A sender has some worker carry out an order. The reply is zero if the worker dies first.
type sender func(context.Context, order) reply

// play never repeats an order that was acknowledged, so a thread that loses one is stuck.
func (s script) play(ctx context.Context, send sender) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var pruning sync.WaitGroup
	defer pruning.Wait()

	r, round := s.insist(ctx, send, order{Verb: start, Initial: &s.initial, Detach: s.served}), 1
	for wait := time.Duration(0); r.Status != runtime.Complete; wait = min(2*wait+20*time.Millisecond, 250*time.Millisecond) {
		switch {
		case r.Question != nil && r.Question.Key == fmt.Sprint(round):
			orders := []order{{Verb: answer, Round: round, Question: r.Question.ID, Detach: s.served}, {Verb: signal, Round: round}}
			if s.early {
				orders[0], orders[1] = orders[1], orders[0]
			}
			for _, o := range orders {
				if s.pruned {
					pruning.Go(func() { s.insist(ctx, send, order{Verb: prune}) })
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
