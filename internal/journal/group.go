package journal

import "slices"

// A Group counts the children of a graph, a branch or an each node, so that what it needs
// can be told without looking at them.
type Group struct {
	// Halted says that a child has failed, and that no other is to start.
	Halted bool
	// Limit is an each node's limit=, or zero.
	Limit int

	count [states]int
	// pausing counts the children that wait for a pause to end.
	pausing int
	// left counts the branches that are withdrawn for good.
	left int
	// size is that of the finished items' results.
	size int
	due  queue[*Task, byIndex]
}

// A Need is what has to happen next in a group.
type Need uint8

// The needs of a group.
const (
	// Start means that a child is due, and there is a place for it.
	Start Need = iota
	// Attend means that children are running, and nothing else can be done.
	Attend
	// Conclude means that every child is done or left, or withdrawn from a graph that is unwinding.
	Conclude
	// GiveUp means that a child has failed, and the rest have gone as far as they will.
	GiveUp
	// Rest means that only the end of a wait can move the group.
	Rest
)

// Need says what the task, which has a group, needs.
func (task *Task) Need() Need {
	g := task.Group
	switch {
	case task.heldUp():
		return Rest
	case g.count[Due] > 0 && !g.Halted && (g.Limit == 0 || g.count[Running]+g.pausing < g.Limit):
		return Start
	case g.count[Running] > 0:
		return Attend
	case g.count[Failed] > 0 && (g.Halted || g.pausing == 0):
		return GiveUp
	case g.count[Done]+g.left == len(task.Children),
		g.count[Done]+g.count[Withdrawn] == len(task.Children) && task.Graph().Scope.Phase == Unwinding:
		return Conclude
	default:
		return Rest
	}
}

// heldUp reports whether a level's wave may not begin, because of an interrupt or a
// handoff. A handoff that is asked during a wave holds up only the next.
func (task *Task) heldUp() bool {
	return len(task.Waits) > 0 && slices.ContainsFunc(task.Waits, func(w *Wait) bool {
		return w.Outcome == Open && (!task.Scope.Begun || w.Kind == Interrupt && w.Key == forked)
	})
}

// Count returns how many of the group's children are in a state.
func (g *Group) Count(s State) int { return g.count[s] }

// Pausing reports whether a child waits for a pause to end, its own or one below it.
func (g *Group) Pausing() bool { return g.pausing > 0 }

// Size returns the size of the finished items' results.
func (g *Group) Size() int { return g.size }

// NextItem returns the first due item, or nil.
func (g *Group) NextItem() *Task { return g.due.first() }

// group returns the group that counts the task, or nil.
func (task *Task) group() *Group {
	if task.Parent == nil {
		return nil
	}
	return task.Parent.Group
}

// tally counts a child in, or with a negative n out. A nil group counts nothing.
func (g *Group) tally(child *Task, n int) {
	if g == nil {
		return
	}
	g.count[child.State] += n
	switch {
	case child.State == Waiting && child.pauses > 0:
		g.pausing += n
	case child.Left():
		g.left += n
	case child.Place == nil:
	case child.State == Done:
		g.size += n * len(child.Result)
	case child.State == Due && n < 0:
		g.due.remove(child)
	case child.State == Due:
		g.due.add(child)
	}
}

// byIndex is the order of an each node's list.
type byIndex struct{}

func (byIndex) less(a, b *Task) bool  { return a.Place.Index < b.Place.Index }
func (byIndex) place(item *Task) *int { return &item.Place.queued }

// countPause counts a pause at task in, or with a negative n out.
func (t *Thread) countPause(task *Task, n int32) {
	for ; task != nil; task = task.Parent {
		var g *Group
		if task.State == Waiting {
			g = task.group()
		}
		g.tally(task, -1)
		task.pauses += n
		g.tally(task, +1)
	}
}

// PausesBelow yields the pauses at and below the task.
func (task *Task) PausesBelow(yield func(*Wait) bool) { task.walkPauses(yield) }

func (task *Task) walkPauses(yield func(*Wait) bool) bool {
	if task.pauses == 0 {
		return true
	}
	if w := task.Pause(); w != nil && !yield(w) {
		return false
	}
	return !slices.ContainsFunc(task.Children, func(child *Task) bool { return !child.walkPauses(yield) })
}

// Pause returns the task's own pause, before a retry or at a gate, or nil.
func (task *Task) Pause() *Wait {
	if last := len(task.Waits) - 1; last >= 0 && task.Waits[last].isPause() {
		return task.Waits[last]
	}
	return nil
}

// linkNeeds tells each item of a plan which others need it, and counts what it still needs.
func linkNeeds(items []*Task) {
	for _, item := range items {
		item.Place.unmet, item.Place.users = 0, nil
	}
	for _, item := range items {
		for _, index := range item.Place.Needs {
			if needed := items[index]; needed.State != Done {
				needed.Place.users = append(needed.Place.users, item)
				item.Place.unmet++
			}
		}
	}
}
