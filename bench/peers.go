package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/cloudwego/eino/compose"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

const peersRound = 150 * time.Millisecond

var peers = section{
	name:    "peers",
	columns: []string{"workload", "takeln", "peer", "floor", "peer ÷ takeln", "takeln ÷ floor", "allocations: takeln / peer", "target", "result"},
	rows: func() []row {
		full := []engineKind{dbosOnSQLite(syncFull, 1), dbosOnSQLite(syncFull, 8)}
		sqlite := matchup{takelnOn(onSQLite), full, sqliteInsert}
		unsynced := matchup{takelnOn(onSQLite), []engineKind{dbosOnSQLite(syncNormal, 1), dbosOnSQLite(syncNormal, 8)}, nil}
		postgres := matchup{takelnOn(onPostgres), []engineKind{dbosOnPostgres}, postgresInsert}
		ticket, chat := smallState(), largeState(english, 96)
		return append(slices.Concat(turnRows(), tokenRows()),
			race("a node of 12 steps, Postgres", goal{faster: 2}, postgres.nodeOfSteps),
			race("a node of 12 steps, SQLite", goal{}, sqlite.nodeOfSteps),
			race("chain behind a gate, Postgres, 1 thread", goal{faster: 2}, postgres.gatedChain),
			race("chain behind a gate, Postgres, 64 threads", goal{faster: 2}, postgres.gatedCrowd),
			race("chain behind a gate, SQLite, 1 thread", goal{}, sqlite.gatedChain),
			race("three uneven branches, Postgres", goal{slower: 1.1}, unevenBranches),
			race("chain, `Discard`", goal{faster: 5}, besideEino(discard, false)),
			race("chain, memory store", goal{faster: 2}, besideEino(inMemory, false)),
			race("10 parallel nodes, `Discard`", goal{faster: 3}, besideEino(discard, true)),
			race("chain, SQLite, 1 thread", goal{faster: 2, floor: 1.5}, sqlite.chain),
			race("chain, SQLite, 64 threads", goal{faster: 20}, sqlite.crowd),
			race("chain, SQLite, 1 thread, DBOS at its default of not syncing", goal{}, unsynced.chain),
			race("chain, SQLite, 64 threads, DBOS at its default of not syncing", goal{}, unsynced.crowd),
			race("chain, Postgres, 1 thread", goal{faster: 2, floor: 1.5}, postgres.chain),
			race("chain, Postgres, 64 threads", goal{faster: 6}, postgres.crowd),
			race("200 messages, SQLite", goal{faster: 2}, sqlite.chat),
			race("200 messages, Postgres", goal{faster: 2}, postgres.chat),
			sqlite.diskUse("disk for 200 messages, SQLite"),
			postgres.diskUse("disk for 200 messages, Postgres"),
			race("encode 200 B", goal{}, ticket.encoding),
			race("decode 200 B", goal{}, ticket.decoding),
			race("encode 100 KB", goal{}, chat.encoding),
			race("decode 100 KB", goal{}, chat.decoding),
			race("`takelngen`, 200 nodes, after an edit", goal{slower: 1.5}, besideVet(true)),
			race("`takelngen`, 200 nodes, nothing changed", goal{slower: 1.5}, besideVet(false)),
		)
	},
}

// A goal is a row's targets. A zero field is none.
type goal struct {
	// faster and slower bound takeln's time against the peer's, and floor against the floor's.
	faster, slower, floor float64
}

// A field is the sides of a race. Of several peers, or several ways to set one up, the fastest counts.
type field struct {
	ours  trial
	peers []peer
	floor trial
	// processes says that the sides are other processes, whose allocations are not known.
	processes bool
}

type peer struct {
	name string
	trial
}

func race(name string, g goal, enter func(*lab) field) row {
	return row{name, func(l *lab, t *table) {
		f := enter(l)
		trials := []trial{f.ours}
		for _, p := range f.peers {
			trials = append(trials, p.trial)
		}
		if f.floor != nil {
			trials = append(trials, f.floor)
		}
		figures := l.compare(peersRound, trials...)
		ours, rivals, floor := figures[0], figures[1:1+len(f.peers)], figures[len(figures)-1]
		best := slices.MinFunc(rivals, func(a, b figure) int { return cmp.Compare(a.nanos, b.nanos) })

		var v verdict
		if g.faster > 0 {
			v.require(times(g.faster)+" faster", best.nanos >= g.faster*ours.nanos)
		}
		if g.slower > 0 {
			v.require("≤ "+times(g.slower)+" the peer", ours.nanos <= g.slower*best.nanos)
		}
		if g.floor > 0 {
			v.require("≤ "+times(g.floor)+" the floor", ours.nanos <= g.floor*floor.nanos)
		}
		var floorTime, overFloor, allocs string
		if f.floor != nil {
			floorTime, overFloor = duration(floor.nanos), times(ours.nanos/floor.nanos)
		}
		if !f.processes {
			allocs = number(ours.allocs) + " / " + number(best.allocs)
		}
		t.add(name, duration(ours.nanos), duration(best.nanos)+" ("+f.peers[slices.Index(rivals, best)].name+")", floorTime,
			times(best.nanos/ours.nanos), overFloor, allocs, v.target(), v.result())
	}}
}

// repeating times n calls of do, each of which does so many units of work.
func repeating(n, units int, do func()) trial {
	return func(w *watch) {
		w.start()
		for range n {
			do()
		}
		w.stop(n * units)
	}
}

// counting times the nodes of a batch of new threads. It then deletes them, so
// that the memory store's size does not depend on how fast takeln is.
func counting(l *lab, g *runtime.Graph[graphs.Count], s store) trial {
	ids := make([]string, l.size(1000))
	for i := range ids {
		ids[i] = l.id()
	}
	return func(w *watch) {
		w.start()
		for _, id := range ids {
			count(l, g, id)
		}
		w.stop(len(ids) * graphs.Nodes)
		if s.Store != checkpoint.Discard {
			for _, id := range ids {
				check(g.Delete(l.ctx, id))
			}
		}
	}
}

func besideEino(kind storeKind, parallel bool) func(*lab) field {
	return func(l *lab) field {
		s := kind(l)
		g := graphs.NewChainGraph(new(graphs.Chain), s.Store)
		if parallel {
			g = graphs.NewFanGraph(new(graphs.Fan), s.Store)
		}
		peerIn := func(mode compose.NodeTriggerMode) trial {
			return repeating(l.size(1000), graphs.Nodes, einoCount(l, parallel, mode))
		}
		return field{ours: counting(l, g, s), peers: []peer{
			{"Eino, Pregel", peerIn(compose.AnyPredecessor)}, {"Eino, DAG", peerIn(compose.AllPredecessor)},
		}}
	}
}

// A matchup is takeln, DBOS and the floor on one kind of database, each with a database of its own.
type matchup struct {
	ours   engineKind
	peers  []engineKind
	insert inserter
}

func (m matchup) field(l *lab, script []graphs.Message, work func(engine) trial) field {
	f := field{ours: work(m.ours(l, script))}
	for _, kind := range m.peers {
		e := kind(l, script)
		f.peers = append(f.peers, peer{e.name, work(e)})
	}
	return f
}

func (m matchup) withFloor(l *lab, f field, data string) field {
	if m.insert != nil {
		insert, payload := m.insert(l), []byte(data)
		f.floor = repeating(graphs.Nodes, 1, func() { insert(payload) })
	}
	return f
}

func (m matchup) chain(l *lab) field {
	f := m.field(l, nil, func(e engine) trial { return repeating(1, graphs.Nodes, e.chain) })
	return m.withFloor(l, f, `{"N":1}`)
}

func (m matchup) crowd(l *lab) field {
	threads := l.size(128)
	return m.field(l, nil, func(e engine) trial {
		return repeating(1, threads*graphs.Nodes, func() { inParallel(64, threads, func(int) { e.chain() }) })
	})
}

func (m matchup) chat(l *lab) field {
	script := english.messages(l.size(200))
	f := m.field(l, script, func(e engine) trial { return repeating(1, len(script), e.chat) })
	return m.withFloor(l, f, script[0].Content)
}

func (m matchup) diskUse(name string) row {
	return row{name, func(l *lab, t *table) {
		script, threads := english.messages(l.size(200)), l.size(5)
		use := func(kind engineKind) float64 {
			e := kind(l, script)
			e.chat() // a table's first pages are no thread's cost
			before := e.size()
			for range threads {
				e.chat()
			}
			return float64(e.size()-before) / float64(threads)
		}
		ours, theirs, floor := use(m.ours), use(m.peers[0]), float64(len(script)*messageBytes)
		var v verdict
		v.require("≤ 2× the floor", ours <= 2*floor)
		t.add(name, byteSize(ours), byteSize(theirs)+" (DBOS)", byteSize(floor), times(theirs/ours), times(ours/floor), "", v.target(), v.result())
	}}
}
