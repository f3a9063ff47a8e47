package main

import (
	"slices"
	"time"
)

const wideRound = 30 * time.Millisecond

var wide = section{
	name:    "wide",
	columns: []string{"case", "small", "time", "allocations", "large", "time", "allocations", "allocated"},
	rows: func() []row {
		return slices.Concat(stepRows(), runRows(), threadRows(), dossierRows(), waitRows(), conversationRows(), generatorRows(), crowdRows())
	},
}

func stepRows() []row {
	return []row{
		span("a step that changes one field, `Discard`", 10, 5000, "messages", chatStep(discard, false)),
		span("a step that changes one field", 10, 5000, "messages", chatStep(inMemory, false)),
		span("a step that changes one field, SQLite", 10, 5000, "messages", chatStep(onSQLite, false)),
		span("a step that adds a message", 10, 5000, "messages", chatStep(inMemory, true)),
		span("a step that adds a message, sealed", 10, 5000, "messages", chatStep(inMemory, true, sealed)),
		span("a step that changes one key of a map", 100, 100_000, "keys", mapStep),
		span("a step that adds an OpenAI message", 10, 1000, "messages", sdkStep(addOpenAI)),
		span("a step that adds an Eino message", 10, 1000, "messages", sdkStep(addEino)),
		span("finding no change", 10, 1000, "messages", findingNoChange),
		span("encode English", 1, 1000, "messages", encodingText(english)),
		span("encode non-ASCII text", 1, 1000, "messages", encodingText(nonASCII)),
		span("encode text full of escapes", 1, 1000, "messages", encodingText(escapes)),
		span("decode English", 1, 1000, "messages", decodingText(english)),
		span("decode non-ASCII text", 1, 1000, "messages", decodingText(nonASCII)),
		span("decode text full of escapes", 1, 1000, "messages", decodingText(escapes)),
	}
}

func runRows() []row {
	return []row{
		single("construct a graph of 10 nodes", constructing),
		single("open and close a SQLite store", opening),
		span("`Run`", 10, 1000, "steps", runningSteps(inMemory)),
		span("`Run`, sealed", 10, 1000, "steps", runningSteps(inMemory, sealed)),
		span("`Run` with an observer", 10, 1000, "steps", runningSteps(inMemory, observer)),
		span("`Run` with `LogTo`, every event as JSON", 10, 1000, "steps", runningSteps(inMemory, logging)),
		span("`Run` with `Subscribe`", 10, 1000, "steps", subscribing),
		span("`Run` one step, SQLite", 1, 5000, "messages", runningOn(onSQLite)),
		span("`Run` one step, SQLite, sealed", 1, 5000, "messages", runningOn(onSQLite, sealed)),
		span("`Run` one step, Postgres", 1, 5000, "messages", runningOn(onPostgres)),
		span("`Run` two nodes that merge", 1, 5000, "messages", runningPanel),
		span("`Run` two branches of two nodes", 1, 5000, "messages", runningSections),
		span("`Run` an `each` node", 10, 10_000, "items", runningItems(inMemory)),
		span("`Run` a plan", 10, 10_000, "tasks", runningPlan(inMemory, planWidth)),
		span("`Run` a dynamic node", 1, 1000, "children", runningChildren),
		span("`Run` a node whose steps each fetch a message", 1, 10_000, "steps", callingSteps(inMemory, false)),
		span("`Run` a node whose steps are each given the messages so far", 1, 300, "steps", callingSteps(inMemory, true)),
		span("`Run` a node that is retried at once", 2, 100, "attempts", retrying),
		span("`Call`: 10 steps in nested subgraphs", 1, 8, "deep", runningNested(inMemory)),
		span("`Call`: 10 steps in nested subgraphs, SQLite", 1, 8, "deep", runningNested(onSQLite)),
		span("`Call` one subgraph after another", 1, 1000, "calls", inNode(callSubgraph)),
		span("`Spend`", 1, 10_000, "calls", inNode(spend)),
		span("`Emit`", 1, 10_000, "calls", inNode(emit)),
		span("`Info` and its three ids", 1, 10_000, "calls", inNode(readIDs)),
		span("`Records`", 10, 10_000, "records", readingRecords),
	}
}

func threadRows() []row {
	long, large := threadKind(longThread), largeThread(onSQLite)
	return []row{
		span("`Get` a long thread, SQLite", 10, 10_000, "steps", long.call(get)),
		span("`History`, SQLite", 10, 10_000, "steps", long.call(history)),
		span("`At` the middle, SQLite", 10, 10_000, "steps", long.call(atMiddle)),
		span("`Fork` at the end, SQLite", 10, 10_000, "steps", long.call(fork)),
		span("`Get` a large state, SQLite", 1, 5000, "messages", large.call(get)),
		span("`Get` a large state, SQLite, sealed", 1, 5000, "messages", largeThread(onSQLite, sealed).call(get)),
		span("`Get` a large state, Postgres", 1, 5000, "messages", largeThread(onPostgres).call(get)),
		span("`Get` a large map", 100, 100_000, "keys", mapGet),
		span("`Run` a finished thread again, SQLite", 1, 5000, "messages", large.call(runAgain)),
		span("`Update` one field, SQLite", 1, 5000, "messages", large.call(update)),
		span("`Continue` for one step, SQLite", 1, 5000, "messages", large.call(nextTurn)),
		span("`Delete`, SQLite", 1, 5000, "messages", deleting),
		span("`Prune` to the last checkpoint, sealed", 10, 10_000, "steps", upkeep(keepLast)),
		span("`Prune` away finished threads, SQLite", 10, 1000, "threads", deletingFinished),
		span("`Reseal`", 10, 10_000, "steps", upkeep(reseal)),
	}
}

func waitRows() []row {
	return []row{
		span("`ResumeWithInput` after `Ask`, SQLite", 1, 1000, "messages", answered.acting),
		span("`ResumeWithInput` after `First`, SQLite", 1, 1000, "messages", raced.acting),
		span("`ResumeWithInput` after `Yield`, SQLite", 1, 1000, "messages", untyped.acting),
		span("`ResumeWithInput` among open questions, SQLite", 10, 1000, "questions", surveying(onSQLite, true)),
		span("`Signal` and `Resume` after `Await`, SQLite", 1, 1000, "messages", signaled.acting),
		span("`Signal` behind unread ones", 1, 1000, "signals", signalling),
		span("`Resume` from a pause, SQLite", 1, 1000, "messages", paused.acting),
		span("`Resume` during a `Sleep`, SQLite", 1, 1000, "messages", asleep.acting),
		span("`Cancel` a waiting thread, SQLite", 1, 1000, "messages", dropped.acting),
		span("`Wake` a detached thread, SQLite", 1, 1000, "messages", detached.acting),
		span("`Serve` detached threads, SQLite", 1, 1000, "threads", servingMany),
	}
}

func generatorRows() []row {
	return []row{
		span("`takelngen` on a large graph", 5, 500, "nodes", generating(manyNodes)),
		span("`takelngen` on a large state", 5, 500, "fields", generating(manyFields)),
		span("`takelngen check`", 5, 500, "nodes and fields", checking),
		span("`takelngen lock`", 5, 500, "nodes and fields", locking),
		span("`takelngen graph`", 5, 500, "nodes", drawing),
		single("`takelngen init`", scaffolding),
	}
}

func crowdRows() (rows []row) {
	for _, p := range probes {
		name := "crowded SQLite: " + p.name
		rows = append(rows, row{name, func(l *lab, t *table) {
			threads := 50_000
			if l.million {
				threads = 1_000_000
			}
			span(name, 100, threads, "threads", p.in("SQLite", onSQLite)).measure(l, t)
		}})
	}
	return rows
}

// atSizes measures a workload at two sizes, by turns. A profile is of the larger.
func (l *lab) atSizes(round time.Duration, work workload, small, large int) (smaller, larger figure) {
	var trials []trial
	for _, n := range slices.Compact([]int{l.size(large), l.size(small)}) { // the smoke test's may be equal
		trials = append(trials, work(l, n))
	}
	figures := l.compare(round, trials...)
	return figures[len(figures)-1], figures[0]
}

func span(name string, small, large int, unit string, work workload) row {
	return row{name, func(l *lab, t *table) {
		a, b := l.atSizes(wideRound, work, small, large)
		t.add(name, thousands(small), duration(a.nanos), a.allocations(),
			thousands(large)+" "+unit, duration(b.nanos), b.allocations(), byteSize(b.memory))
	}}
}

// single is a row for a call whose input has no size.
func single(name string, work workload) row {
	return row{name, func(l *lab, t *table) {
		f := l.compare(wideRound, work(l, 1))[0]
		t.add(name, "", duration(f.nanos), f.allocations(), "", "", "", "")
	}}
}

// allocations is empty for another process, of which only the memory is known.
func (f figure) allocations() string {
	if f.allocs == 0 && f.memory > 0 {
		return ""
	}
	return number(f.allocs)
}
