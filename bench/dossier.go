package main

import (
	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

// A dossier is a finished thread on SQLite whose state has a large part, of SDK messages or a map's keys.
type dossier struct {
	*lab
	store checkpoint.Store
	graph *runtime.Graph[graphs.Dossier]
	id    string
	size  int
}

func (d dossier) whole(s graphs.Dossier) {
	expect("the size of the state", len(s.OpenAI)+len(s.Scores), d.size)
}

func (d dossier) get(w *watch) {
	w.time(func() { d.whole(completed(d.graph.Get(d.ctx, d.id))) })
}

func (d dossier) getCold(w *watch) {
	d.graph = graphs.NewClerkGraph(new(graphs.Clerk), d.store)
	d.get(w)
}

func (d dossier) update(w *watch) {
	errand := d.lab.id()
	w.time(func() {
		check(d.graph.Update(d.ctx, d.id, func(s *graphs.Dossier) error { s.Errand = errand; return nil }))
	})
	expect("the errand", must(d.graph.Get(d.ctx, d.id)).State.Errand, errand)
}

func (d dossier) fork(w *watch) {
	at, id := must(d.graph.Get(d.ctx, d.id)).CheckpointID, d.lab.id()
	w.time(func() { check(d.graph.Fork(d.ctx, d.id, at, id)) })
	d.whole(completed(d.graph.Get(d.ctx, id)))
	remove(d.lab, d.graph, id)
}

// errand times a turn that ends with so many notes and copies.
func errand(name string, notes int) func(dossier, *watch) {
	return func(d dossier, w *watch) {
		var s graphs.Dossier
		w.time(func() {
			s = completed(d.graph.Continue(d.ctx, d.id, func(s *graphs.Dossier) error { s.Errand = name; return nil }))
		})
		d.whole(s)
		expect("the number of notes and copies", len(s.Notes)+len(s.Copies), notes)
	}
}

func dossierRows() (rows []row) {
	for _, part := range []struct {
		unit         string
		small, large int
		fill         func(n int) graphs.Dossier
	}{
		{"OpenAI messages", 7, 3000, func(n int) graphs.Dossier { return graphs.Dossier{OpenAI: openAI.history(n)} }},
		{"keys", 70, 70_000, func(n int) graphs.Dossier { return graphs.Dossier{Scores: ledger(n).Scores} }},
	} {
		for _, call := range []struct {
			name string
			do   func(dossier, *watch)
		}{
			{"`Get`", dossier.get}, {"`Get`, cold", dossier.getCold}, {"`Update`", dossier.update}, {"`Fork`", dossier.fork},
			{"a turn of one step", errand("", 3)}, {"a turn with two parallel nodes", errand("branches", 5)}, {"a turn with three items", errand("items", 6)},
		} {
			rows = append(rows, span(call.name+", SQLite, among "+part.unit, part.small, part.large, part.unit, func(l *lab, n int) trial {
				d := dossier{lab: l, store: onSQLite(l).Store, id: l.id(), size: n}
				d.graph = graphs.NewClerkGraph(new(graphs.Clerk), d.store)
				completed(d.graph.Run(l.ctx, d.id, part.fill(n)))
				return func(w *watch) { call.do(d, w) }
			}))
		}
	}
	return rows
}
