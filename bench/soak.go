package main

import (
	"context"
	"os"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/runtime"
)

const (
	soakWorkers = 16
	soakWindows = 10
	// soakDrift is how much higher a gauge may stand in the last three windows than in the second to fourth.
	soakDrift = 1.25
)

var soak = section{
	name:     "soak",
	columns:  []string{"until", "threads finished", "live heap", "resident memory", "goroutines", "WAL", "database"},
	rows:     func() []row { return []row{{"mixed load on SQLite", soaking}} },
	onDemand: true,
}

// A mix is the soak's load.
type mix struct {
	// jobs each take one thread from its start to its end.
	jobs []func(id string)
	// prune deletes the threads that their jobs leave behind, once they are old enough.
	prune func(age time.Duration)
}

func newMix(l *lab, s store) mix {
	script, batch := english.messages(20), tasks(20, 5)
	chain := graphs.NewChainGraph(new(graphs.Chain), s, observer)
	fan := graphs.NewFanGraph(new(graphs.Fan), s)
	talk := graphs.NewTalkGraph(reciting(script), s, sealed)
	planner := graphs.NewPlannerGraph(new(graphs.Planner), s)
	survey := graphs.NewSurveyGraph(new(graphs.Survey), s)
	inner := graphs.NewChainGraph(new(graphs.Chain), s)
	served := once(s, func(ctx context.Context) error {
		if _, err := runtime.Call(ctx, "inner", inner, graphs.Count{}); err != nil {
			return err
		}
		if err := await(ctx); err != nil {
			return err
		}
		return sleep(10 * time.Millisecond)(ctx)
	})
	serve(l, served)

	return mix{
		jobs: []func(string){
			func(id string) { count(l, chain, id); remove(l, chain, id) },
			func(id string) { count(l, fan, id); remove(l, fan, id) },
			func(id string) {
				completed(talk.Run(l.ctx, id, graphs.Chat{Topic: id, Turns: len(script)}))
				expect("that the chat is the script", slices.Equal(completed(talk.Get(l.ctx, id)).Messages, script), true)
				expect("the number of checkpoints", len(checkpoints(l, saved{Graph: talk, id: id})), len(script)+1)
				remove(l, talk, id)
			},
			func(id string) {
				expect("that the plan is done", hasAllResults(completed(planner.Run(l.ctx, id, batch))), true)
				remove(l, planner, id)
			},
			func(id string) {
				res := must(survey.Run(l.ctx, id, tasks(3, 3)))
				for _, q := range res.Questions {
					res = must(survey.ResumeWithInput(l.ctx, id, q.ID, yes))
				}
				expect("that the survey is done", hasAllResults(res.State), true)
				remove(l, survey, id)
			},
			func(id string) {
				ctx, cancel := context.WithTimeout(l.ctx, 2*time.Minute)
				defer cancel()
				events := served.Subscribe(ctx, id)
				must(served.Run(ctx, id, graphs.Chat{}, runtime.Detach()))
				check(served.Signal(ctx, id, "approved", yes))
				for e := range events {
					if e.Kind == runtime.EventRunEnd && e.Status != runtime.Yielded {
						expect("the served thread's status", e.Status, runtime.Complete)
						return
					}
				}
				check(ctx.Err())
			},
		},
		prune: func(age time.Duration) {
			must(served.Prune(l.ctx, runtime.Retention{DeleteFinished: true, OlderThan: age}))
		},
	}
}

// A gauge is something that must not keep growing.
type gauge struct {
	read   func() float64
	format func(float64) string
	// peaks has the highest reading of each window.
	peaks [soakWindows]float64
}

func soaking(l *lab, t *table) {
	path := l.tempFile()
	s := l.openSQLite(path)
	load, window := newMix(l, s), l.soak/soakWindows
	gauges := []*gauge{
		{read: liveHeap, format: byteSize},
		{read: func() float64 { return procBytes("self/status", "VmRSS") }, format: byteSize},
		{read: func() float64 { return float64(goruntime.NumGoroutine()) }, format: number},
		{read: func() float64 { return float64(must(os.Stat(path + "-wal")).Size()) }, format: byteSize},
		{read: func() float64 { return float64(must(os.Stat(path)).Size()) }, format: byteSize},
	}

	ctx, stop := context.WithCancelCause(l.ctx)
	var wg sync.WaitGroup
	l.cleanup(func() {
		stop(nil)
		wg.Wait()
	})
	var failed atomic.Pointer[error]
	background := func(do func()) {
		wg.Go(func() {
			if err := try(do); err != nil {
				failed.CompareAndSwap(nil, &err)
				stop(err)
			}
		})
	}
	var finished atomic.Int64
	for worker := range soakWorkers {
		background(func() {
			for i := worker; i == worker || ctx.Err() == nil; i++ {
				load.jobs[i%len(load.jobs)](l.id())
				finished.Add(1)
			}
		})
	}
	background(func() { every(ctx, window/10, func() { load.prune(window / 2) }) })

	l.profile(func() {
		for i := range soakWindows {
			sampling, cancel := context.WithTimeout(ctx, window)
			defer cancel()
			every(sampling, window/200, func() {
				for _, g := range gauges {
					g.peaks[i] = max(g.peaks[i], g.read())
				}
			})
			check(context.Cause(ctx))
			cells := []string{(time.Duration(i+1) * window).String(), thousands(int(finished.Load()))}
			for _, g := range gauges {
				cells = append(cells, g.format(g.peaks[i]))
			}
			t.add(cells...)
		}
	})
	stop(nil)
	wg.Wait()
	if err := failed.Load(); err != nil {
		check(*err)
	}

	cells := []string{"late ÷ early, target ≤ " + times(soakDrift), ""}
	for _, g := range gauges {
		early, late := slices.Max(g.peaks[1:4]), slices.Max(g.peaks[soakWindows-3:])
		var v verdict
		v.require("flat", late <= soakDrift*early)
		cells = append(cells, times(late/max(early, 1))+" "+v.result())
	}
	t.add(cells...)
}
