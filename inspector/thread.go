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
	stagesPerPage    = 25
	notesPerStage    = 4
	attemptsInDetail = 100
	changesInDetail  = 100
	changesPerBranch = 20
)

// stageParam names a stage in a URL. It is older than steps are, and stays so that saved links work.
const stageParam = "step"

type threadView struct {
	*report.Thread
	// Saved says that an answer has just been.
	Saved     bool
	Questions questionList
	Branches  []branchRow
	Drawing   drawing
	Stages    []stageRow
	Pager     pager
	Detail    detail
}

type stageRow struct {
	*report.Stage
	Link    string
	Current bool
	// Bar is the stage's duration, as a percentage of the page's longest.
	Bar      string
	Failures int
	// Steps sums up those that ran in it.
	Steps  string
	Events []report.Event
}

// A detail is one stage in full.
type detail struct {
	*report.Stage
	Attempts attemptList
	Events   []report.Event
	Changes  changeList
	State    *value
	// Download leads to the whole state, and Follow, on a stage that was picked, back to the newest.
	Download, Follow string
}

type branchRow struct {
	*report.Branch
	Changes changeList
}

// A changeList is the first of some changes, and how many more there are.
type changeList struct {
	Rows []changeRow
	More int
}

type changeRow struct {
	Op, Path      string
	Before, After *value
}

// history reads the thread, and the stage, that the query names.
func (v *visit) history(ctx context.Context, t *report.Thread, count int) (*report.History, error) {
	if at := v.query.Get("at"); at != "" { // a jump moves the timeline too
		v.query = url.Values{"thread": {t.Thread}, stageParam: {at}, "through": {at}}
	}
	focus, err := v.number(stageParam, report.Newest)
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
	h, err := v.history(ctx, t, stagesPerPage)
	if err != nil {
		return err
	}
	view := threadView{
		Thread: t, Saved: v.query.Has("saved"), Questions: v.listQuestions(t.Questions, 0, questionsPerThread),
		Detail: newDetail(h.Focus),
	}
	if view.Branches, err = listBranches(t); err != nil {
		return err
	}
	v.query.Del("saved")
	var picked []string
	if v.query.Has(stageParam) {
		view.Detail.Follow, picked = relink(v.query, stageParam, ""), h.Focus.Nodes
	}
	view.Detail.Download = link("view", "state", "thread", t.Thread, stageParam, strconv.Itoa(h.Focus.Number))
	view.Drawing = draw(h.Graph, picked)
	view.Stages, view.Pager = v.timeline(h)
	v.render("thread", p, view)
	return nil
}

// timeline returns the stages newest first.
func (v *visit) timeline(h *report.History) (rows []stageRow, p pager) {
	var longest report.Seconds
	for i := range h.Stages {
		longest = max(longest, h.Stages[i].Duration)
	}
	for i := range slices.Backward(h.Stages) {
		s := &h.Stages[i]
		rows = append(rows, stageRow{
			Stage: s, Link: relink(v.query, stageParam, strconv.Itoa(s.Number)), Current: s.Number == h.Focus.Number,
			Bar: percent(s.Duration.Go(), longest.Go()), Failures: len(s.Failures()), Events: last(s.Events, notesPerStage),
			Steps: report.StepsText(s.Attempts...),
		})
	}
	newest, oldest := rows[0].Number, rows[len(rows)-1].Number
	if newest < h.Total-1 {
		p.Newest = relink(v.query, "through", "")
	}
	if newest+stagesPerPage < h.Total-1 {
		p.Newer = relink(v.query, "through", strconv.Itoa(newest+stagesPerPage))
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
	return detail{
		Stage: &m.Stage, Attempts: chartAttempts(m.Attempts), Events: last(m.Events, attemptsInDetail),
		Changes: listChanges(m.Changes, changesInDetail, newTree(changeValues)), State: newTree(stateValues).value(m.State, 0),
	}
}

func listChanges(changes []report.Change, limit int, values *tree) changeList {
	list := changeList{More: max(0, len(changes)-limit)}
	for _, c := range changes[:len(changes)-list.More] {
		list.Rows = append(list.Rows, changeRow{c.Op, cmp.Or(c.Path, "/"), values.value(c.Before, 1), values.value(c.Value, 0)})
	}
	return list
}

func listBranches(t *report.Thread) (rows []branchRow, err error) {
	branches, err := t.Branches()
	for i := range branches {
		rows = append(rows, branchRow{&branches[i], listChanges(branches[i].Changes, changesPerBranch, newTree(changeValues/len(branches)))})
	}
	return rows, err
}

// state sends the whole state after a stage.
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
