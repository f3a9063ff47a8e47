//go:build cgo && linux

package faulttest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// first returns when an event of the kind first came, or else the end of time.
func (d *dossier) first(kind eventKind) int {
	return d.firstThat(func(e event) bool { return e.Kind == kind })
}

func (d *dossier) firstThat(is func(event) bool) int {
	if at := slices.IndexFunc(d.events, is); at >= 0 {
		return at
	}
	return len(d.events)
}

func (d *dossier) wasCancelled() bool {
	return d.result.Status == runtime.Cancelled && d.first(cancelling) < len(d.events)
}

// lateStamps returns those of the runs that ended after Cancel had returned.
func (d *dossier) lateStamps() (stamps []string) {
	if isChat(d.initial.Name) { // its later turns go on
		return nil
	}
	for _, e := range d.events[d.first(cancelled):] {
		if e.Kind == ending {
			stamps = append(stamps, stampOf(e.Task, e.Run))
		}
	}
	return stamps
}

// cutShort returns what a cancel may have left of the tasks all, if the last of
// those that it left is right: all before that, but for the rest of its own wave.
func cutShort(all, left []string) []string {
	if len(left) == 0 {
		return nil
	}
	last := left[len(left)-1]
	lastRound, lastNode := parseTask(last)
	inWave := func(node string) bool { return node != "Begin" && node != "Listen" && node != "Rest" }
	return slices.DeleteFunc(all[:slices.Index(all, last)+1], func(task string) bool {
		round, node := parseTask(task)
		return round == lastRound && inWave(node) && inWave(lastNode) && !slices.Contains(left, task)
	})
}

// lost reports whether a stamp that was saved is missing from the state. A cancel
// leaves those of an unfinished subgraph in that subgraph.
func (d *dossier) lost(stamp string) bool {
	trail := d.result.State.Trail
	if slices.Contains(trail, stamp) {
		return false
	}
	task := taskOf(stamp)
	round, node := parseTask(task)
	switch {
	case isChat(d.initial.Name):
		return !slices.Contains(bookingNodes, node) || slices.Contains(d.nodesOf(round), "Book")
	case isDeal(d.initial.Name):
		return !d.leftWithCaller(node)
	case !d.wasCancelled():
		return true
	case isSealed(d.initial.Name):
		return round <= d.result.State.Round
	case node == "Leave" || node == "Return":
		caller := stampOf(strings.Replace(task, node, "Delegate", 1), "")
		return slices.ContainsFunc(trail, func(stamp string) bool { return strings.HasPrefix(stamp, caller) })
	default:
		return true
	}
}

// checkCancel goes by what a run found in its state, since one that was admitted
// before the cancel may well report its start after it.
func (c *checker) checkCancel() {
	late, returned := c.lateStamps(), c.first(cancelled)
	for _, e := range c.events[returned:] {
		if e.Kind != ran || isUndo(e.Task) {
			continue
		}
		if i := slices.IndexFunc(e.After, func(stamp string) bool { return slices.Contains(late, stamp) }); i >= 0 {
			c.find(errWentOn, "%s built on %s, which ended after Cancel had returned", e.Task, e.After[i])
		}
		if c.asked[e.Tenure] > returned {
			c.find(errWentOn, "%s took the thread after Cancel had returned, and ran %s", e.Tenure, e.Task)
		}
	}
}

// A silent store never tells a holder of a message unasked, as if its news were slow.
type silent struct {
	checkpoint.Store
	// hidesMail breaks it: a commit does not tell of a message either.
	hidesMail bool
}

type silentHolder struct{ checkpoint.Holder }

func (silentHolder) Mail() {}

type mailHider struct{ checkpoint.Lease }

func (mailHider) HasMail() bool { return false }

func (s silent) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	lease, err := s.Store.Create(ctx, thread, graph, first, silentHolder{h})
	if s.hidesMail && lease != nil {
		lease = mailHider{lease}
	}
	return lease, err
}

// cancelDuring has one app cancel a thread just before another ends the given task.
func cancelDuring(t *testing.T, task string, hidesMail bool) *dossier {
	ctx, store, l := t.Context(), memory.New(), newLedger()
	initial := Job{Name: "plain", Until: 1, Rounds: 1}
	var once sync.Once
	newApp("holder", silent{store, hidesMail}, func(e event) {
		if e.Kind == ending && e.Task == task {
			once.Do(func() { newApp("other", store, l.add).obey(ctx, order{Verb: cancel, Thread: initial.Name}) })
		}
		l.add(e)
	}).obey(ctx, order{Verb: start, Thread: initial.Name, Initial: &initial})
	d, err := investigate(ctx, store, initial, l.of(initial.Name))
	ok(t, err)
	return d
}

func TestCheckerCatchesACancelThatIsNotNoticed(t *testing.T) {
	for _, task := range []string{"1/Begin", "1/Leave"} {
		ok(t, cancelDuring(t, task, false).check())
	}
	if err := cancelDuring(t, "1/Begin", true).check(); !errors.Is(err, errWentOn) {
		t.Errorf("with the cancel hidden from the holder, the checker found %v", err)
	}
}

// Each case alters the dossier of a thread that was cancelled in a wave, after an item had been saved.
func TestCheckerCatchesEachFaultOfACancel(t *testing.T) {
	drop := func(part string) func(*dossier) {
		return func(d *dossier) {
			d.result.State.Trail = slices.DeleteFunc(d.result.State.Trail, func(stamp string) bool { return strings.Contains(stamp, part) })
		}
	}
	for name, c := range map[string]struct {
		alter func(*dossier)
		want  error
	}{
		"nothing":       {func(*dossier) {}, nil},
		"items dropped": {drop("Count"), errLost},
		"task dropped":  {drop("Begin"), errState},
		"taken up again": {func(d *dossier) {
			d.events = append(d.events, event{Kind: asking, Tenure: "late"}, event{Kind: ran, Tenure: "late", Task: "1/Listen"})
		}, errWentOn},
	} {
		t.Run(name, func(t *testing.T) {
			d := cancelDuring(t, "1/Count3", false)
			if c.alter(d); !errors.Is(d.check(), c.want) {
				t.Errorf("got %v, want %v", d.check(), c.want)
			}
		})
	}
}
