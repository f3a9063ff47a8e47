package inspector

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/report"
)

const threadsPerPage = 50

type threadsView struct {
	Filter   report.Filter
	Filtered bool
	// Problem is what is wrong with the filter.
	Problem string
	Tabs    []tab
	Graphs  []string
	Rows    []report.Row
	Pager   pager
}

type tab struct {
	Name, Link string
	Current    bool
}

// A pager links to the neighbours of a page, if it has them.
type pager struct{ Newest, Newer, Older string }

func (v *visit) cursorPager(next string) (p pager) {
	if v.query.Get("cursor") != "" {
		p.Newest = relink(v.query, "cursor", "")
	}
	if next != "" {
		p.Older = relink(v.query, "cursor", next)
	}
	return p
}

func (v *visit) threads(ctx context.Context) error {
	given := func(name string) []string {
		return slices.DeleteFunc(slices.Clone(v.query[name]), func(value string) bool { return value == "" })
	}
	view := threadsView{Filter: report.Filter{
		Graph: v.query.Get("graph"), Tenant: v.query.Get("tenant"), Statuses: given("status"), Index: given("index"),
		NewerThan: v.query.Get("newer"), OlderThan: v.query.Get("older"),
	}}
	view.Filtered = relink(v.query, "cursor", "") != link()
	view.Tabs = []tab{{"all", relink(v.query, "status", "", "cursor", ""), len(view.Filter.Statuses) == 0}}
	for _, status := range report.Statuses {
		name := string(status)
		view.Tabs = append(view.Tabs, tab{name, relink(v.query, "status", name, "cursor", ""), slices.Contains(view.Filter.Statuses, name)})
	}
	p, err := v.livePage(ctx, "Threads", "threads")
	if err != nil {
		return err
	}
	q, err := view.Filter.Query()
	if err != nil {
		view.Problem, p.status, p.Live = err.Error(), http.StatusBadRequest, false
		v.render("threads", p, view)
		return nil
	}
	q.Cursor, q.Limit = v.query.Get("cursor"), threadsPerPage
	rows, next, err := v.store.List(ctx, q)
	if err != nil {
		return err
	}
	view.Rows, view.Pager = rows, v.cursorPager(next)
	for _, row := range rows {
		if !slices.Contains(view.Graphs, row.Graph) {
			view.Graphs = append(view.Graphs, row.Graph)
		}
	}
	v.render("threads", p, view)
	return nil
}

// livePage begins a page that follows the store.
func (v *visit) livePage(ctx context.Context, title, section string) (page, error) {
	const most = 99
	p := page{Title: title, Section: section, Live: true}
	rows, _, err := v.store.List(ctx, checkpoint.Query{Asking: true, Limit: most + 1})
	open := 0
	for _, row := range rows {
		open += row.Asking
	}
	if open > most {
		p.Asking = strconv.Itoa(most) + "+"
	} else if open > 0 {
		p.Asking = strconv.Itoa(open)
	}
	return p, err
}
