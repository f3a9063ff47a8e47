package journal

import (
	"slices"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
)

// forked is the key of the interrupt that a fork begins with. It does not stand for the wave's own pause.
const forked = "fork"

// Fork returns a new thread that stands at t's checkpoint, and uses t up. It keeps the
// state, the finished nodes, the spend and the guards, but nothing that was sent to t or
// begun in it, and it waits to be resumed.
func (t *Thread) Fork(id string) (*Thread, error) {
	old := t.Root.Scope
	state, err := old.State.JSON()
	if err != nil {
		return nil, err
	}
	renamed := map[ID]ID{}
	for _, w := range t.Root.Waits {
		renamed[w.ID] = uuid.New()
	}
	via := func(v *Via) *Via {
		if v == nil {
			return nil
		}
		fresh := &Via{Cause: v.Cause, Detours: v.Detours}
		for _, input := range v.Inputs {
			fresh.Inputs = append(fresh.Inputs, renamed[input])
		}
		return fresh
	}
	b := &Beginning{Seed: NewSeed(), Edition: old.Edition, State: state, Lineup: Lineup{Ahead: old.Ahead}}
	for _, node := range t.Root.Children {
		b.Wave = append(b.Wave, Arrival{Node: node.Name, Via: via(node.Via)})
	}
	for _, held := range [...][]Arrival{b.Held, old.Behind.Held} {
		for i, a := range held {
			held[i] = Arrival{Node: a.Node, Via: via(a.Via)}
		}
	}
	for _, node := range slices.Concat(old.Before, t.Root.Children) {
		if exit := node.Exit; exit != nil && exit.Handoff != nil {
			exit.Handoff = new(renamed[*exit.Handoff])
		}
	}

	fork := NewThread(id, b, Configured{})
	root := fork.Root
	fork.Status, fork.Guards, fork.Usage, fork.dearest = checkpoint.Interrupted, t.Guards, t.Usage, t.dearest
	root.Spent, root.Scope.Initial, root.Scope.Passed = t.Root.Spent, old.Initial, old.Passed
	root.Scope.Before, root.Scope.Behind = old.Before, old.Behind
	fork.Turn, fork.Untouched = t.Turn, true
	if old.Phase == Undoing {
		root.Scope.Phase, root.Scope.Unfinished = Undoing, old.Unfinished
	}
	for i, node := range t.Root.Children {
		if node.State == Done {
			err = fork.Apply(&Finished{Task: root.Children[i], Result: node.Result, Exit: node.Exit})
		}
	}
	paused := false
	for _, w := range t.Root.Waits {
		w.ID, paused = renamed[w.ID], paused || w.Kind == Interrupt
		if w.Outcome == Shelved {
			w.Outcome = Open
		}
		fork.addWait(root, *w)
	}
	if len(root.Children) == 0 && root.Need() == Conclude {
		fork.Status = checkpoint.Complete
		if old.Phase == Undoing {
			fork.Status = checkpoint.Cancelled
		}
		fork.setState(root, Done)
	} else if !paused {
		fork.addWait(root, Wait{ID: NewSeed(), Kind: Interrupt, Key: forked})
	}
	fork.review(root)
	return fork, err
}
