package lock

import (
	"fmt"
	"go/token"
	"maps"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/shape"
)

const orRelockEvent = "; if no client or saved stream depends on that, run takelngen lock"

// changedEvents reports each event that is gone, or whose JSON has done more than grow.
func (f *File) changedEvents(p *model.Package, lockPos token.Position) diag.List {
	var found diag.List
	for _, name := range slices.Sorted(maps.Keys(f.Events)) {
		i := slices.IndexFunc(p.Events, func(event model.Marked) bool { return event.Name.Name() == name })
		if i < 0 {
			found.Add(lockPos, fmt.Sprintf("readers of streams know the event %s, which this package no longer declares", name), "bring it back under that name"+orRelockEvent)
			continue
		}
		c := eventComparison{was: f.Events[name], now: p.Events[i].Shape.Lock(), seen: map[[2]string]bool{}}
		c.compare(c.was.Root, c.now.Root, name)
		for _, change := range c.changes {
			found.Add(p.Position(p.Events[i].Name), "readers of streams know "+change, "keep its JSON as it was, and add a field or an event for what is new"+orRelockEvent)
		}
	}
	return found
}

// An eventComparison is stricter than [shape.Type.Strands]. Clients read an event's
// JSON without its codec, so //takeln:was, dropped and wider types do not help them.
type eventComparison struct {
	was, now shape.Lock
	seen     map[[2]string]bool
	// changes complete the sentence "readers know …".
	changes []string
}

// compare takes a reference to a type in each lock.
func (c *eventComparison) compare(wasName, nowName, path string) {
	was, composite := c.was.Types[wasName]
	now := c.now.Types[nowName]
	if !composite && wasName != nowName || was.Kind != now.Kind || was.Go != now.Go || was.Len != now.Len {
		c.changes = append(c.changes, fmt.Sprintf("%s as %s, but it is now %s", path, wasName, nowName))
		return
	}
	pair := [2]string{wasName, nowName}
	if !composite || c.seen[pair] {
		return
	}
	c.seen[pair] = true
	c.compare(was.Key, now.Key, "the keys of "+path)
	if was.Kind == shape.Pointer || was.Kind == shape.Quoted {
		c.compare(was.Elem, now.Elem, path)
	} else {
		c.compare(was.Elem, now.Elem, path+"[]")
	}
	for _, old := range was.Members {
		c.compareMember(old, now.Members, path+"."+old.Name)
	}
}

func (c *eventComparison) compareMember(old shape.LockedMember, members []shape.LockedMember, path string) {
	i := slices.IndexFunc(members, func(m shape.LockedMember) bool { return m.Name == old.Name })
	switch {
	case i < 0:
		c.changes = append(c.changes, path+", which is no longer written")
	case members[i].Optional && !old.Optional:
		c.changes = append(c.changes, path+" as always there, but it may now be left out")
	default:
		c.compare(old.Type, members[i].Type, path)
	}
}
