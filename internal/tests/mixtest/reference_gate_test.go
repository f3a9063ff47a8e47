package mixtest

import "slices"

// stopsAtDoor has a task that is ready pause there, if it must.
func (r *reference) stopsAtDoor(t *task) bool {
	if t.atDoor = r.shut && t.node.gate == door; t.atDoor {
		t.state = pausing
	}
	return t.atDoor
}

// atDoor reports whether any task waits there.
func (r *reference) atDoor() (waits bool) {
	r.root.visit(func(t *task) { waits = waits || t.state == pausing && t.atDoor })
	return waits
}

// allAtDoor reports whether nothing in a wave has got any further, so that an update may yet plan it again.
func (sc *scope) allAtDoor() bool {
	return !slices.ContainsFunc(sc.tasks(), func(t *task) bool { return t.attempt != nil || t.state == done })
}

// parked reports whether the thread is left in the door's line.
func (r *reference) parked() bool { return r.stopped == "" && r.atDoor() }

// endsTomorrow reports whether an open wait does. That makes a parked thread due, even if the wait's task is at the door.
func (r *reference) endsTomorrow() (ends bool) {
	r.root.visit(func(t *task) {
		ends = ends || slices.ContainsFunc(t.waits, func(w *wait) bool { return w.open() && r.signalFor(w) < 0 && w.days > 0 && w.since+w.days == r.day+1 })
	})
	return ends
}

// open summons a parked thread. Its tasks pause until it runs.
func (r *reference) open() { r.shut, r.queued = false, r.queued || r.parked() }

// passDoor is how a run begins.
func (r *reference) passDoor() {
	r.root.visit(func(t *task) {
		if t.state == pausing && t.atDoor && !r.shut {
			t.state = due
		}
	})
}
