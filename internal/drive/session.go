package drive

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// A session is one call's hold on a thread, shared by all that runs under it.
type session struct {
	thread.Hold
	settings *Settings
	hub      *Hub
	durable  bool
	// base are the guards that hold where the thread has none of its own.
	base *journal.Guards

	ctx context.Context
	// cancel is nil if nothing outside can stop the run.
	cancel   context.CancelCauseFunc
	listener thread.Listener

	// epoch is when the session began. Reading only the monotonic clock after
	// that halves the cost of timing a step.
	epoch   time.Time
	epochAt journal.Time

	// The hold's mutex guards the fields down to script.
	// refusal is why saved work has no place in this program.
	refusal error
	// slots bounds the nodes that run at once. It is made when first needed.
	slots chan struct{}
	// parked holds the groups that have suspended work.
	parked  map[*group]bool
	alarm   *time.Timer
	alarmAt journal.Time
	// spendTimer is set while a spend may be unsaved.
	spendTimer *time.Timer
	// news are events that wait for the next commit.
	news []Event
	// script, in a rehearsal, ends the waits that the node comes to.
	script func(*journal.Wait) journal.Entry

	emitting sync.Mutex
	run, seq int64
	silent   bool
}

// runs numbers the runs that somebody observes.
var runs atomic.Int64

func (s *session) init(ctx context.Context, hub *Hub, settings *Settings, durable bool) {
	s.ctx, s.hub, s.settings, s.durable = ctx, hub, settings, durable
	s.epoch = time.Now()
	s.epochAt = journal.At(s.epoch)
}

// clock returns how long the session has lasted.
func (s *session) clock() time.Duration { return time.Since(s.epoch) }

func (s *session) timeAt(clock time.Duration) journal.Time {
	return s.epochAt + journal.Time(clock/time.Microsecond)
}

// listen lets messages, deadlines and a lost lease reach the run.
func (s *session) listen() {
	if !s.Saves() {
		return
	}
	s.ctx, s.cancel = context.WithCancelCause(s.ctx)
	s.Lock()
	s.setAlarm(s.NextDeadline())
	s.Unlock()
	s.listener = s
	s.Listen(&s.listener)
}

// close lets go of everything, however the call ends.
func (s *session) close() {
	s.Drop()
	if s.cancel != nil {
		s.cancel(nil)
	}
	s.Lock()
	defer s.Unlock()
	for _, timer := range [...]*time.Timer{s.alarm, s.spendTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
}

// Changed implements [thread.Listener].
func (s *session) Changed() {
	s.Lock()
	cause := s.Err()
	if cause == nil && s.Status == checkpoint.Cancelled {
		cause = errCancelled
	}
	parked := slices.Collect(maps.Keys(s.parked))
	s.Unlock()
	if cause != nil {
		if s.cancel != nil {
			s.cancel(cause)
		}
		return
	}
	for _, g := range parked {
		g.wake()
	}
}

// setAlarm has waits expire at the given time, unless that is zero or an
// earlier alarm is set. The caller holds the mutex.
func (s *session) setAlarm(at journal.Time) {
	if at == 0 || s.alarmAt != 0 && s.alarmAt <= at || s.Err() != nil {
		return
	}
	if s.alarm != nil {
		s.alarm.Stop()
	}
	s.alarmAt, s.alarm = at, time.AfterFunc(time.Until(at.Go()), s.ring)
}

func (s *session) ring() {
	if s.Expire(nil) == nil {
		s.Lock()
		s.alarmAt = 0
		s.setAlarm(s.NextDeadline())
		s.Unlock()
	}
	s.Changed()
}

// admit returns why nothing new may start, or nil. The caller holds the mutex.
// A child is part of a node that is running already, so a drain lets it start.
func (s *session) admit(ctx context.Context, child bool) error {
	if h := s.overspent(); h != nil {
		return h
	}
	if err := s.Err(); err != nil {
		return &halt{cause: err, binding: true}
	}
	if s.Status == checkpoint.Cancelled {
		return &halt{cause: errCancelled, binding: true}
	}
	if ctx.Err() != nil {
		return ended(ctx)
	}
	if !child && s.settings.Drain != nil && closed(s.settings.Drain) {
		return errDraining
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// refuse stops the run without failing the thread, which other code may yet finish.
func (s *session) refuse(err error) error {
	s.Lock()
	s.refusal = err
	s.Unlock()
	if s.cancel != nil {
		s.cancel(err)
	}
	return &halt{cause: err, binding: true}
}

// add is [thread.Hold.Add] for a caller that does not hold the mutex.
func (s *session) add(e journal.Entry) error {
	s.Lock()
	defer s.Unlock()
	return halted(s.Add(e))
}

// halted makes a halt of the hold's error, if there is one.
func halted(err error) error {
	if err == nil {
		return nil
	}
	return &halt{cause: err, binding: true}
}

// commit saves what has been added, and then announces it. clock is a recent reading.
func (s *session) commit(clock time.Duration) error {
	if !s.observed() {
		return halted(s.Commit(s.timeAt(clock)))
	}
	news := s.takeNews()
	if err := s.Commit(s.timeAt(clock)); err != nil {
		return halted(err)
	}
	s.emitAll(news)
	return nil
}

func (s *session) takeNews() []Event {
	s.Lock()
	defer s.Unlock()
	news := s.news
	s.news = nil
	return news
}

// observed reports whether events are worth making.
func (s *session) observed() bool {
	return len(s.settings.Observers) > 0 || s.hub.subscribed.Load() > 0
}

func (s *session) emitAll(events []Event) {
	for _, e := range events {
		s.emit(e)
	}
}

// stamp fills in what an event has from its run. The caller holds emitting.
func (s *session) stamp(e *Event) {
	if s.run == 0 {
		s.run = runs.Add(1)
	}
	e.Run, e.Time = s.run, time.Now()
	if e.ctx == nil {
		e.ctx = s.ctx
	}
}

func (s *session) emit(e Event) {
	s.emitting.Lock()
	defer s.emitting.Unlock()
	if s.silent {
		return
	}
	s.silent = e.Kind == EventRunEnd // an attempt that was left behind may still emit
	s.stamp(&e)
	s.seq++
	e.Seq = s.seq
	for _, observe := range s.settings.Observers {
		if err := shield(func() { observe(e) }); err != nil {
			slog.ErrorContext(e.ctx, "takeln: an observer panicked", "thread", e.Thread, "event", e.Kind, "error", err)
		}
	}
	s.hub.publish(e)
}

// sleep waits for d, unless ctx ends or drain closes.
func sleep(ctx context.Context, d time.Duration, drain <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ended(ctx)
	case <-drain:
		return errDraining
	}
}
