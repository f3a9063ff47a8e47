package main

import (
	"cmp"
	"context"
	"os"
	goruntime "runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// A trial does some work once and checks its result. Only what it does between
// the watch's start and stop is measured.
type trial func(*watch)

// A watch adds up the measured parts of trials.
type watch struct {
	// counting is set in a pass of its own, because reading the counters disturbs the timing.
	counting bool
	// labelled marks the measured parts in a CPU profile.
	labelled bool

	began          time.Time
	before         goruntime.MemStats
	elapsed        time.Duration
	units          int
	allocs, memory uint64
	stored         int64
}

func (w *watch) start() {
	if w.counting {
		goruntime.ReadMemStats(&w.before)
	}
	if w.labelled {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("part", "timed")))
	}
	w.began = time.Now()
}

// stop ends a measured part that did so many units of work, such as steps.
func (w *watch) stop(units int) {
	w.elapsed += time.Since(w.began)
	w.units += units
	if w.labelled {
		pprof.SetGoroutineLabels(context.Background())
	}
	if w.counting {
		var after goruntime.MemStats
		goruntime.ReadMemStats(&after)
		w.allocs += after.Mallocs - w.before.Mallocs
		w.memory += after.TotalAlloc - w.before.TotalAlloc
	}
}

// time measures do as one unit.
func (w *watch) time(do func()) {
	w.start()
	do()
	w.stop(1)
}

// timeStoring is time, and also measures what do adds to a store.
func (w *watch) timeStoring(s store, do func()) {
	if !w.counting {
		w.time(do)
		return
	}
	before := s.size()
	w.time(do)
	w.stored += s.size() - before
}

// repeat runs t at least once, and until d has passed.
func (w *watch) repeat(l *lab, t trial, d time.Duration) {
	for end := time.Now().Add(d); ; {
		check(context.Cause(l.ctx))
		if t(w); !time.Now().Before(end) {
			return
		}
	}
}

// A figure is the cost of one unit of work.
type figure struct {
	nanos, allocs, memory, stored float64
}

// compare measures trials by turns, and takes the median of each one's rounds.
// The first trial is the one that a profile is of.
func (l *lab) compare(round time.Duration, trials ...trial) []figure {
	round = cmp.Or(l.round, round)
	figures := make([]figure, len(trials))
	for i, t := range trials {
		// The first pass warms caches and pools. Beside a slow trial they are too small to matter.
		w := watch{counting: true}
		if t(&w); w.elapsed < round {
			w = watch{counting: true}
			w.repeat(l, t, round/2)
		}
		units := float64(w.units)
		figures[i] = figure{allocs: float64(w.allocs) / units, memory: float64(w.memory) / units, stored: float64(w.stored) / units}
	}
	times := make([][]float64, len(trials))
	for range l.rounds {
		for i, t := range trials {
			goruntime.GC() // so that no side pays for another's garbage
			var w watch
			w.repeat(l, t, round)
			times[i] = append(times[i], float64(w.elapsed)/float64(w.units))
		}
	}
	for i := range figures {
		figures[i].nanos = median(times[i])
	}
	if l.profiling() {
		l.profile(func() { (&watch{labelled: true}).repeat(l, trials[0], cmp.Or(l.round, 5*time.Second)) })
	}
	return figures
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// profile runs do under the profiles that were asked for.
func (l *lab) profile(do func()) {
	if l.cpuProfile != "" {
		f := must(os.Create(l.cpuProfile))
		defer func() { check(f.Close()) }()
		check(pprof.StartCPUProfile(f))
		defer pprof.StopCPUProfile()
	}
	if l.memProfile != "" {
		f := must(os.Create(l.memProfile))
		goruntime.MemProfileRate = 4096
		defer func() {
			goruntime.GC()
			check(cmp.Or(pprof.Lookup("allocs").WriteTo(f, 0), f.Close()))
		}()
	}
	do()
}
