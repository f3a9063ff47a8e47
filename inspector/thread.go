package inspector

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/takeln/takeln/internal/report"
)

// How much of a thread one page shows.
const (
	stepsPerPage     = 25
	notesPerStep     = 4
	attemptsInDetail = 100
	changesInDetail  = 100
)

type threadView struct {
	*report.Thread
	// Saved says that an answer has just been.
	Saved     bool
	Questions questionList
	Drawing   drawing
	Steps     []stepRow
	Pager     pager
	Detail    detail
}

type stepRow struct {
	*report.Step
	Link    string
	Current bool
	// Bar is the step's duration, as a percentage of the page's longest.
	Bar      string
	Failures int
	Events   []report.Event
}

// A detail is one step in full.
type detail struct {
	*report.Step
	Attempts                  []attemptRow
	Events                    []report.Event
	Changes                   []changeRow
	MoreAttempts, MoreChanges int
	State                     *value
	// Download leads to the whole state, and Follow, on a step that was picked, back to the newest.
	Download, Follow string
}

type attemptRow struct {
	*report.Attempt
	// Left and Width place the attempt within its step, in percent.
	Left, Width string
}

type changeRow struct {
	Op, Path      string
	Before, After *value
}

// history reads the thread, and the step, that the query names.
func (v *visit) history(ctx context.Context, t *report.Thread, count int) (*report.History, error) {
	if at := v.query.Get("at"); at != "" { // a jump moves the timeline too
		v.query = url.Values{"thread": {t.Thread}, "step": {at}, "through": {at}}
	}
	focus, err := v.number("step", report.Newest)
	if err != nil {
		return nil, err
	}
	through, err := v.number("through", report.Newest)
	if err != nil {
		return nil, err
	}
	return v.store.History(ctx, t, report.Window{Count: count, Through: through, Focus: &focus})
}

func (v *visit) thread(ctx context.Context) error {
	t, err := v.store.Thread(ctx, v.query.Get("thread"))
	if err != nil {
		return err
	}
	p, err := v.livePage(ctx, t.Thread, "threads")
	if err != nil {
		return err
	}
	p.Revision = strconv.Quote(t.Revision() + "." + p.Asking)
	v.w.Header().Set("ETag", p.Revision)
	if v.r.Header.Get("If-None-Match") == p.Revision {
		v.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	h, err := v.history(ctx, t, stepsPerPage)
	if err != nil {
		return err
	}
	view := threadView{
		Thread: t, Saved: v.query.Has("saved"), Questions: v.listQuestions(t.Questions, 0, questionsPerThread),
		Detail: newDetail(h.Focus),
	}
	v.query.Del("saved")
	var picked []string
	if v.query.Has("step") {
		view.Detail.Follow, picked = relink(v.query, "step", ""), h.Focus.Nodes
	}
	view.Detail.Download = link("view", "state", "thread", t.Thread, "step", strconv.Itoa(h.Focus.Number))
	view.Drawing = draw(h.Graph, picked)
	view.Steps, view.Pager = v.timeline(h)
	v.render("thread", p, view)
	return nil
}

// timeline returns the steps newest first.
func (v *visit) timeline(h *report.History) (rows []stepRow, p pager) {
	var longest report.Seconds
	for i := range h.Steps {
		longest = max(longest, h.Steps[i].Duration)
	}
	for i := range slices.Backward(h.Steps) {
		s := &h.Steps[i]
		rows = append(rows, stepRow{
			Step: s, Link: relink(v.query, "step", strconv.Itoa(s.Number)), Current: s.Number == h.Focus.Number,
			Bar: percent(s.Duration.Go(), longest.Go()), Failures: len(s.Failures()), Events: last(s.Events, notesPerStep),
		})
	}
	newest, oldest := rows[0].Number, rows[len(rows)-1].Number
	if newest < h.Total-1 {
		p.Newest = relink(v.query, "through", "")
	}
	if newest+stepsPerPage < h.Total-1 {
		p.Newer = relink(v.query, "through", strconv.Itoa(newest+stepsPerPage))
	}
	if oldest > 0 {
		p.Older = relink(v.query, "through", strconv.Itoa(oldest-1))
	}
	return rows, p
}

func last[T any](all []T, n int) []T { return all[max(0, len(all)-n):] }

func percent(part, whole time.Duration) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

func newDetail(m *report.Moment) detail {
	d := detail{Step: &m.Step, Events: last(m.Events, attemptsInDetail), State: newTree(stateValues).value(m.State, 0)}

	attempts := m.Attempts
	if len(attempts) > attemptsInDetail { // failures matter most
		attempts = last(m.Failures(), attemptsInDetail)
		for _, a := range m.Attempts {
			if a.Outcome != "failed" && len(attempts) < attemptsInDetail {
				attempts = append(attempts, a)
			}
		}
	}
	d.MoreAttempts = len(m.Attempts) - len(attempts)
	var span time.Duration
	for _, a := range m.Attempts {
		span = max(span, a.Began.Sub(m.Attempts[0].Began)+a.Duration.Go())
	}
	for i, a := range attempts {
		left := a.Began.Sub(m.Attempts[0].Began)
		width := max(a.Duration.Go(), span/100)
		d.Attempts = append(d.Attempts, attemptRow{&attempts[i], percent(min(left, span-width), span), percent(width, span)})
	}

	changes, values := m.Changes[:min(len(m.Changes), changesInDetail)], newTree(changeValues)
	d.MoreChanges = len(m.Changes) - len(changes)
	for _, c := range changes {
		d.Changes = append(d.Changes, changeRow{c.Op, cmp.Or(c.Path, "/"), values.value(c.Before, 1), values.value(c.Value, 0)})
	}
	return d
}

// state sends the whole state after a step.
func (v *visit) state(ctx context.Context) error {
	t, err := v.store.Thread(ctx, v.query.Get("thread"))
	if err != nil {
		return err
	}
	h, err := v.history(ctx, t, 0)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="state-%d.json"`, h.Focus.Number))
	v.send(http.StatusOK, "application/json", h.Focus.State)
	return nil
}
