package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/ledger"
	"github.com/takeln/takeln/internal/thread"
)

// ScheduleStatus says where a schedule stands.
type ScheduleStatus string

// The statuses of a schedule.
const (
	ScheduleActive ScheduleStatus = "active"
	// ScheduleCatchingUp means that missed times wait for the last run.
	ScheduleCatchingUp ScheduleStatus = "catching-up"
	// ScheduleOverdue means that its next time has passed, and no process has seen to it.
	ScheduleOverdue   ScheduleStatus = "overdue"
	ScheduleCancelled ScheduleStatus = "cancelled"
	// ScheduleUnreadable means that nothing is known of it but its name and its Problem.
	ScheduleUnreadable ScheduleStatus = "unreadable"
)

// A Schedule is what a schedule has done, and when it is next due.
type Schedule struct {
	Name string `json:"name"`
	// Thread is the schedule's own, and Graph that of the threads which it starts.
	Thread  string         `json:"thread"`
	Graph   string         `json:"graph,omitempty"`
	Status  ScheduleStatus `json:"status"`
	Problem string         `json:"problem,omitempty"`
	Spec    string         `json:"spec,omitempty"`
	Zone    string         `json:"zone,omitempty"`
	CatchUp Seconds        `json:"catchUp,omitempty"`
	Overlap bool           `json:"overlap,omitempty"`
	Last    *ScheduledRun  `json:"last,omitempty"`
	Next    time.Time      `json:"next,omitzero"`
	// Skipped has the latest skips, newest first.
	Skipped []Skip `json:"skipped,omitempty"`
}

// A ScheduledRun is the thread that a time started. Its Status is empty if it has been deleted.
type ScheduledRun struct {
	At     time.Time         `json:"at"`
	Thread string            `json:"thread"`
	Status checkpoint.Status `json:"status,omitempty"`
}

// A Skip is one or more times in a row that started no thread.
type Skip ledger.Skip

// Why gives the reason in words.
func (s Skip) Why() string {
	switch s.Reason {
	case ledger.Missed:
		return "no process could start it in time"
	case ledger.Overlap:
		return "the last run had not finished"
	case ledger.Failed:
		return "its thread could not be made; the application's log says why"
	}
	return string(s.Reason)
}

// Schedules returns the schedules in order of name: all of them, or those that start the store's one graph.
func (s Store) Schedules(ctx context.Context) ([]Schedule, error) {
	ledgers := s.Threads
	ledgers.Graph = ledger.Graph
	var mu sync.Mutex
	found := []Schedule{}
	err := ledgers.Tend(ctx, checkpoint.Query{}, func(head *checkpoint.Head) error {
		one, err := s.schedule(ctx, ledgers, head.Thread)
		if errors.Is(err, thread.ErrNoThread) || errors.Is(err, checkpoint.ErrUnavailable) {
			return err
		}
		if err != nil {
			one = Schedule{Name: strings.TrimPrefix(head.Thread, ledger.Thread("")), Thread: head.Thread, Status: ScheduleUnreadable, Problem: err.Error()}
		}
		mu.Lock()
		defer mu.Unlock()
		if one.Name != "" && (s.Threads.Graph == "" || one.Graph == s.Threads.Graph) {
			found = append(found, one)
		}
		return nil
	})
	slices.SortFunc(found, func(a, b Schedule) int { return cmp.Compare(a.Name, b.Name) })
	return found, err
}

// schedule returns one with no name if no process has declared it yet.
func (s Store) schedule(ctx context.Context, ledgers thread.Store, id string) (Schedule, error) {
	v, err := ledgers.Load(ctx, id)
	if err != nil {
		return Schedule{}, err
	}
	var l ledger.Ledger
	state, err := v.Root.Scope.State.JSON()
	if err == nil {
		err = json.Unmarshal(state, &l)
	}
	if err != nil {
		return Schedule{}, fmt.Errorf("thread %q: %w", id, err)
	}
	one := Schedule{
		Name: l.Name, Thread: id, Graph: l.Graph, Next: l.Next,
		Spec: l.Terms.Spec, Zone: l.Terms.Zone, CatchUp: Seconds(l.Terms.CatchUp.Seconds()), Overlap: l.Terms.Overlap,
	}
	for _, skip := range slices.Backward(l.Skipped) {
		one.Skipped = append(one.Skipped, Skip(skip))
	}
	if l.Last.Thread != "" {
		head, err := s.Threads.Head(ctx, l.Last.Thread)
		one.Last = &ScheduledRun{At: l.Last.At, Thread: l.Last.Thread}
		switch {
		case err == nil:
			one.Last.Status = head.Status
		case !errors.Is(err, thread.ErrNoThread) && !errors.Is(err, thread.ErrWrongGraph):
			return Schedule{}, err
		}
	}
	one.Status = scheduleStatus(&l, v.Head.UpdatedAt)
	if v.Standing() == checkpoint.Cancelled {
		one.Status, one.Next = ScheduleCancelled, time.Time{}
	}
	return one, nil
}

func scheduleStatus(l *ledger.Ledger, savedAt time.Time) ScheduleStatus {
	switch {
	case l.CatchingUp && time.Since(savedAt) < ledger.Pulse+ledger.Overdue:
		return ScheduleCatchingUp
	case time.Since(l.Next) < ledger.Overdue:
		return ScheduleActive
	default:
		return ScheduleOverdue
	}
}
