package mixtest

import (
	"math"
	"slices"

	"github.com/takeln/takeln/runtime"
)

// turns is what the reference knows of a thread's turns and messages.
type turns struct {
	turn    int
	pending []message
	// untouched says that nobody has run the turn, and declined is the last one whose message was refused.
	untouched bool
	declined  int
	// heard lists what the turn method has been called with.
	heard []string
	// rests holds the thread as each turn last came to rest, for the turn's sender.
	rests map[int]view
	// ends holds the status that a stream gives last for each turn, and text the lines that it leaves standing.
	ends map[int]runtime.Status
	text map[int][]string
}

// A message is one whose turn has not begun.
type message struct {
	text      string
	cancelled bool
}

// The turns up to which a call may run, other than its own.
const (
	everyTurn = math.MaxInt
	noTurn    = -1
)

func newReference(p *program, fatalf func(string, ...any)) *reference {
	return &reference{
		program: p, fatalf: fatalf, root: new(scope), stopped: runtime.Complete, ran: map[string]bool{}, paid: map[string]int{},
		void: map[string]bool{}, missing: map[string]bool{},
		turns: turns{rests: map[int]view{}, ends: map[int]runtime.Status{}, text: map[int][]string{}},
	}
}

func (r *reference) finished() bool {
	return r.stopped == runtime.Complete || r.stopped == runtime.Cancelled
}

func (r *reference) idle() bool { return r.finished() && len(r.pending) == 0 }

// newTurn is Run or Continue, up to where nodes run.
func (r *reference) newTurn(s State) {
	r.turn++
	r.root, r.shown, r.stopped, r.setAside = newScope(r.program.root, s), s, "", nil
	r.queued, r.untouched, r.edited = true, true, false
}

// send saves a message, and returns its turn, or zero if it is refused.
func (r *reference) send(text string, ifBusy runtime.Busy) int {
	if ifBusy == runtime.Reject && !r.idle() {
		return 0
	}
	if ifBusy == runtime.Interrupt {
		r.cancel()
	}
	r.pending = append(r.pending, message{text: text})
	return r.turn + len(r.pending)
}

// mayBegin reports whether a message waits, and the turn before it makes way.
func (r *reference) mayBegin() bool {
	givesWay := r.status() == runtime.Failed && r.program.root.undo == nil && r.root.phase == forward
	return len(r.pending) > 0 && (r.finished() || givesWay)
}

// drive runs what is due up to the end of turn last, and returns what the caller is told.
// Any call hears the cancelled messages that are next, since they run no node.
func (r *reference) drive(last int, meanwhile func()) view {
	r.meanwhile = meanwhile
	for {
		switch {
		case r.turnDue() && r.turn <= last:
			r.run()
			r.rest()
		case !r.mayBegin() || r.turn >= last && !r.pending[0].cancelled:
			if own, rested := r.rests[last]; rested {
				return own
			}
			return r.view()
		case r.stopped == runtime.Failed:
			failure := r.rests[r.turn]
			if r.cancelTurn(); r.finished() {
				r.rests[r.turn] = failure
			}
		default:
			r.begin()
		}
	}
}

// begin hears the first message.
func (r *reference) begin() {
	m, s := r.pending[0], r.shown
	r.pending, r.heard = r.pending[1:], append(r.heard, m.text)
	if r.program.hear(&s, m.text) != nil {
		r.turn++
		r.declined = r.turn
		v := r.turnView()
		v.Status = runtime.Failed
		r.rests[r.turn], r.ends[r.turn] = v, v.Status
		return
	}
	if r.newTurn(s); m.cancelled {
		r.cancelTurn()
	}
}

// rest notes where the turn has stopped, unless it is to go on unasked.
func (r *reference) rest() {
	if v := r.turnView(); v.Status != runtime.Queued && v.Status != runtime.Retrying {
		r.rests[r.turn], r.ends[r.turn] = v, v.Status
	}
}

// cancel ends the turn and those that wait. Their signals go with them, unless an undo goes on that may await them.
func (r *reference) cancel() {
	waiting := slices.ContainsFunc(r.pending, func(m message) bool { return !m.cancelled })
	for i := range r.pending {
		r.pending[i].cancelled = true
	}
	switch {
	case r.finished() && waiting:
		r.signals = nil
	case !r.finished() && (r.root.phase == forward || r.stopped == runtime.Failed):
		r.signals = nil
		r.cancelTurn()
	}
}

// cancelTurn has the turn undo its work, if there is any to undo and that has not been tried.
func (r *reference) cancelTurn() {
	sc := r.root
	undoes := sc.giveUp() || sc.phase == forward && !r.untouched && sc.unwind(true)
	sc.phase, r.running = unwinding, nil
	r.shown = sc.merged()
	if r.stopped, r.queued = "", undoes; !undoes {
		r.root, r.stopped = &scope{state: r.shown}, runtime.Cancelled
		r.rest()
	}
}
