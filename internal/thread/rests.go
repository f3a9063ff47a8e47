package thread

import (
	"maps"
	"sync"
	"time"
)

// FirstRest is how long a process leaves alone a thread that it could not run.
// Each further refusal doubles that, up to longestRest.
const (
	FirstRest   = time.Second
	longestRest = time.Minute
)

// Rests are the due threads that this process could not run. Such a thread stays
// due, so without a rest it would be tried without end. The zero value is ready for use.
type Rests struct {
	mu       sync.Mutex
	byThread map[string]rest
}

type rest struct {
	length time.Duration
	until  time.Time
}

// Of returns the length of a thread's latest rest, and whether that is still going on.
func (r *Rests) Of(thread string) (length time.Duration, resting bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.byThread[thread]
	return p.length, time.Now().Before(p.until)
}

// Note records whether a try at running a thread was refused.
func (r *Rests) Note(thread string, refused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !refused {
		delete(r.byThread, thread)
		return
	}
	if r.byThread == nil {
		r.byThread = map[string]rest{}
	}
	length := min(max(FirstRest, 2*r.byThread[thread].length), longestRest)
	r.byThread[thread] = rest{length, time.Now().Add(length)}
}

// Tidy forgets the threads that have not come back since their rest, and so
// have run elsewhere. It returns how many are left.
func (r *Rests) Tidy() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	long := time.Now().Add(-longestRest)
	maps.DeleteFunc(r.byThread, func(_ string, p rest) bool { return p.until.Before(long) })
	return len(r.byThread)
}
