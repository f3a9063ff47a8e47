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
	if err := t.Flatten(); err != nil {
		return nil, err
	}
	old, f := t.Root.Scope, forker{renamed: map[ID]ID{}}
	fork := NewThread(id, &Beginning{Seed: NewSeed(), Edition: old.Edition, State: old.State.Base}, Configured{})
	root := fork.Root
	fork.Status, fork.Guards, fork.Usage, fork.dearest = checkpoint.Interrupted, t.Guards, t.Usage, t.dearest
	root.Spent, root.Scope.Initial = t.Root.Spent, old.Initial
	fork.Turn, fork.Share, fork.Untouched, f.fork = t.Turn, t.Share, true, fork
	if old.Phase == Undoing {
		root.Scope.Phase, root.Scope.Unfinished = Undoing, old.Unfinished
	}
	err := f.copyWave(root, t.Root)
	if len(root.Children) == 0 && root.Need() == Conclude {
		fork.Status = checkpoint.Complete
		if old.Phase == Undoing {
			fork.Status = checkpoint.Cancelled
		}
		fork.setState(root, Done)
	} else if root.Scope.Begun || !slices.ContainsFunc(root.Waits, func(w *Wait) bool { return w.Kind == Interrupt }) {
		fork.addWait(root, Wait{ID: NewSeed(), Kind: Interrupt, Key: forked})
	}
	fork.review(root)
	return fork, err
}

// A forker fills in a fork. Its handoffs and interrupts get ids of their own.
type forker struct {
	fork    *Thread
	renamed map[ID]ID
}

func (f *forker) rename(wait ID) ID {
	if _, known := f.renamed[wait]; !known {
		f.renamed[wait] = uuid.New()
	}
	return f.renamed[wait]
}

// arrivals returns copies that are due from the fork's own checkpoint.
func (f *forker) arrivals(old ...Arrival) (fresh []Arrival) {
	for _, a := range old {
		var via *Via
		if a.Via != nil {
			via = &Via{Cause: a.Via.Cause, Detours: a.Via.Detours}
			for _, input := range a.Via.Inputs {
				via.Inputs = append(via.Inputs, f.rename(input))
			}
		}
		fresh = append(fresh, Arrival{Node: a.Node, Branch: a.Branch, Via: via})
	}
	return fresh
}

// copyWave gives a level of the fork the wave of the one that it stands for, with the work that is finished.
func (f *forker) copyWave(level, old *Task) error {
	l := Lineup{Ahead: Ahead{Held: f.arrivals(old.Scope.Held...), Detours: old.Scope.Detours}}
	for _, node := range old.Children {
		l.Wave = append(l.Wave, f.arrivals(Arrival{Node: node.Name, Branch: node.Kind == Branch, Via: node.Via})...)
	}
	f.fork.setWave(level, &l, nil)
	s := level.Scope
	s.Passed, s.Before, s.Writes = old.Scope.Passed, old.Scope.Before, old.Scope.Writes
	s.Behind = Ahead{Held: f.arrivals(old.Scope.Behind.Held...), Detours: old.Scope.Behind.Detours}
	for _, node := range slices.Concat(s.Before, old.Children) {
		if exit := node.Exit; exit != nil {
			exit.Onward = f.arrivals(exit.Onward...)
			if exit.Handoff != nil {
				exit.Handoff = new(f.rename(*exit.Handoff))
			}
		}
	}
	for i, node := range old.Children {
		if err := f.copyProgress(level.Children[i], node); err != nil {
			return err
		}
	}
	for _, w := range old.Waits {
		w.ID = f.rename(w.ID)
		if w.Outcome == Shelved {
			w.Outcome = Open
		}
		f.fork.addWait(level, *w)
	}
	f.fork.review(level)
	return nil
}

// copyProgress brings a node or a branch of the fork as far as the one that it stands for has saved.
func (f *forker) copyProgress(task, old *Task) error {
	if task.Kind == Branch {
		state := old.Scope.State
		if state.outer != nil {
			state.outer = task.Scope.State.outer
		}
		task.Scope.State, task.Scope.Checkpoint = state, old.Scope.Checkpoint
		task.Parent.Scope.Begun = task.Parent.Scope.Begun || len(old.Scope.Before) > 0
		if err := f.copyWave(task, old); err != nil {
			return err
		}
	}
	if old.Left() {
		f.fork.leave(task, old.Exit)
	}
	if old.State != Done {
		return nil
	}
	return f.fork.Apply(&Finished{Task: task, Result: old.Result, Exit: old.Exit})
}
