package engine

import "github.com/takeln/takeln/internal/journal"

// An action is something that a level can do.
type action uint8

const (
	// rest means that nothing is running, and nothing can be done.
	rest action = iota
	// attend means that nothing can be done until running work ends or makes room.
	attend
	// block pauses or fails a level before its wave begins.
	block
	// list opens an each node's items.
	list
	// start makes an attempt of a node or an item.
	start
	// enter drives a branch.
	enter
	// collect ends an each node whose items are all done.
	collect
	// advance ends a wave whose nodes are all done.
	advance
	// reverse ends the unwinding of a cancelled level.
	reverse
	// finish ends a level in which nothing is due.
	finish
	// giveUp fails a level or an each node whose children have failed.
	giveUp
)

// A move is an action on a task.
type move struct {
	action action
	task   *journal.Task
}

// An outlook is what the scheduler needs to know besides the position.
type outlook interface {
	// engaged reports whether a move on a group is under way. A branch is engaged while it is driven.
	engaged(group *journal.Task) bool
	// blocked reports whether a level's wave must not begin.
	blocked(level *journal.Task) bool
	// unlisted reports whether a node is an each node whose items are not open.
	unlisted(node *journal.Task) bool
	// admit returns the move's own action if it may be made now, attend if it may later, and rest if the run is stopping.
	// It may note that the level wants to be told of room.
	admit(m move) action
}

// nextMove is the scheduler. It says what to do next in a level, and does not move the position.
// A level rests only if it returns rest, so no thread stops with work that could run.
func nextMove(level *journal.Task, o outlook) move {
	open := level.State == journal.Due || level.State == journal.Running
	switch {
	case o.engaged(level):
		return move{action: attend}
	case open && !level.Scope.Begun && o.blocked(level):
		return move{block, level}
	}
	idle := rest
	for _, node := range level.Children {
		m := nodeMove(node, o, open && !level.Group.Halted)
		if m.action > attend {
			return m
		}
		idle = max(idle, m.action)
	}
	switch {
	case idle == attend || !open:
	case level.Need() == journal.GiveUp:
		return move{giveUp, level}
	case level.Need() != journal.Conclude:
	case level.Graph().Scope.Phase == journal.Unwinding:
		return admitted(move{reverse, level}, o)
	case len(level.Children) > 0:
		return move{advance, level}
	default:
		return admitted(move{finish, level}, o)
	}
	return move{action: idle}
}

// nodeMove says what to do next about one node or branch. mayStart says that its wave is not halted.
func nodeMove(node *journal.Task, o outlook, mayStart bool) (m move) {
	items := node.Group
	switch {
	case items == nil && node.State == journal.Running, items != nil && o.engaged(node):
		return move{action: attend}
	case node.Kind == journal.Branch:
		if node.State != journal.Due || !mayStart {
			return move{}
		}
		return admitted(move{enter, node}, o)
	case node.State == journal.Due && o.unlisted(node):
		m = move{list, node}
	case node.State != journal.Due && node.State != journal.Running:
	case items == nil:
		m = move{start, node}
	case node.Need() == journal.Start:
		m = move{start, items.NextItem()}
	case node.Need() == journal.Conclude:
		return move{collect, node}
	case node.Need() == journal.GiveUp:
		return move{giveUp, node}
	}
	if m.action != rest && mayStart {
		m = admitted(m, o)
	} else {
		m = move{}
	}
	if m.action == rest && items != nil && items.Count(journal.Running) > 0 {
		m.action = attend
	}
	return m
}

func admitted(m move, o outlook) move {
	if verdict := o.admit(m); verdict != m.action {
		return move{action: verdict}
	}
	return m
}
