package drive

import "context"

// makeSlots prepares for nodes to run side by side. The caller holds the mutex.
func (l *lane) makeSlots() {
	if l.slots == nil {
		l.slots = make(chan struct{}, l.guards.MaxConcurrentNodes)
	}
}

// takeSlot waits until another node may run.
func (s *session) takeSlot(ctx context.Context) error {
	select {
	case s.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case s.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ended(ctx)
	}
}

func (e *execution) takeSlot(ctx context.Context) error {
	err := e.lane.takeSlot(ctx)
	e.unseated = err != nil
	return err
}

func (e *execution) freeSlot() {
	if !e.unseated {
		<-e.lane.slots
	}
}

// lendSlot frees the attempt's slot while it waits for subgraphs, whose nodes
// could otherwise find every slot taken by their callers. It returns the way
// to take it back.
func (a *attempt) lendSlot() (reclaim func()) {
	top, s := a.top(), a.lane.session
	s.Lock()
	defer s.Unlock()
	if !top.slotted || top.over {
		return func() {}
	}
	n := top.note()
	if n.lent++; !n.unseated {
		n.unseated = true
		<-s.slots
	}
	wanted := func() bool { return n.lent == 0 && n.unseated && !top.over }
	return func() {
		s.Lock()
		defer s.Unlock()
		if n.lent--; !wanted() || s.unlocked(func() error { return s.takeSlot(top) }) != nil {
			return
		}
		if wanted() {
			n.unseated = false
		} else {
			<-s.slots
		}
	}
}
