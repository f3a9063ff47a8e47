package mixtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A program is a root graph and how it is run.
type program struct {
	root              *graph
	failFast, ballast bool
	// crashy says that calls may stop at a commit.
	crashy bool
	// served says that only Wake runs the thread. Only then are there retries a day
	// later, for which any other call would wait in place.
	served bool
	// unkeyed says that an update can change the argument of one op's calls. That fails the
	// node even if it is cancelled, so with more of them timing would decide which fail.
	unkeyed bool
	// undoes says that graphs may have oncancel nodes, and forgetful that published events expire within a day.
	undoes, forgetful bool
	// branchy says that the root has many branches, and short bodies so that they are reached.
	branchy bool
	// gated says that some work has gates, and door that one of them may be the door.
	gated, door bool
	// together says that some calls run side by side.
	together bool
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// A drawer draws the parts of a program at one depth of nesting.
type drawer struct {
	dice
	program *program
	// serial counts the parts so far. Past size, no node calls another.
	serial      *int
	size, depth int
	// brief rules out retries a day later.
	brief bool
	// sure rules out what holds a place until nothing else can run, where timing decides who gets one.
	sure bool
	// lone says that the body is that of one of the root's nodes, or of its children and steps.
	lone bool
	// nesting counts the branches that hold the nodes, and inLoop says that a loop of several nodes does.
	nesting int
	inLoop  bool
}

func drawProgram(d dice) *program {
	p := &program{failFast: !d.oneIn(3), ballast: d.oneIn(4), crashy: d.oneIn(2), served: d.oneIn(3)}
	p.undoes, p.forgetful, p.branchy = !d.oneIn(3), d.oneIn(3), d.oneIn(3)
	p.root = drawer{dice: d, program: p, serial: new(int), size: d.IntN(40), brief: !p.served}.graph()
	return p
}

func (d drawer) name(prefix string) string {
	*d.serial++
	return fmt.Sprint(prefix, *d.serial)
}

func (d drawer) graph() *graph {
	g := &graph{name: d.name("g")}
	d.nesting, d.inLoop = 0, false
	for i := range d.IntN(max(5-d.depth, 3)) {
		item := Item{ID: "." + string(rune('a'+i))}
		if i > 0 && d.oneIn(2) {
			item.Needs = []string{oneOf(d.dice, g.items...).ID}
		}
		g.items = append(g.items, item)
	}
	for range 1 + d.IntN(max(5-2*d.depth, 2)) {
		g.nodes = append(g.nodes, d.node())
	}
	d.connect(g)
	d.split(g, nil)
	if d.program.undoes && !d.oneIn(3) {
		undo := new(graph)
		for range 1 + d.IntN(max(3-d.depth, 1)) {
			undo.nodes = append(undo.nodes, d.node())
		}
		d.connect(undo)
		d.split(undo, nil)
		for _, n := range undo.nodes {
			n.body = append(n.body, op{kind: opReview})
		}
		g.nodes, g.undo = append(g.nodes, undo.nodes...), undo.start
	}
	return g
}

func (d drawer) step() *graph {
	g := &graph{name: d.name("s")}
	n := &node{name: d.name("S"), step: true, sets: map[string]int{}, slow: !d.sure && d.oneIn(8), body: d.body(false)}
	g.start, g.nodes = []*node{n}, []*node{n}
	return g
}

// callees draws what an op calls: steps, subgraphs or both.
func (d drawer) callees(kind opKind) []*graph {
	draw := func() *graph { return oneOf(d.dice, d.graph, d.step)() }
	graphs := []*graph{draw()}
	if kind != opSequence || d.oneIn(3) {
		graphs = append(graphs, draw())
	}
	if again := oneOf(d.dice, graphs...); again.step() != nil && kind != opTogether && d.oneIn(3) {
		graphs = append(graphs, again)
	}
	return graphs
}

// connect draws a graph's edges. A loop is of one node or of the whole graph, so
// that a join simply waits for the due nodes that lie before it.
func (d drawer) connect(g *graph) {
	last := g.nodes[len(g.nodes)-1]
	round := last.each == "" && g.nodes[0].each == "" && d.oneIn(5)
	for i, n := range g.nodes {
		entries := 0
		for _, from := range g.nodes[:i] {
			switch {
			case d.oneIn(3), round && (entries == 0 && from == g.nodes[i-1] || n == last && from.next == nil):
				from.next = append(from.next, n)
				entries++
			case from.catch == nil && d.oneIn(5):
				from.catch = n
				entries++
			}
		}
		if entries == 0 || !round && d.oneIn(6) {
			g.start = append(g.start, n)
			entries++
		}
		n.join = entries > 1 && (round || !d.oneIn(4))
		if n.each == "" && d.oneIn(10) {
			n.loop = n
		}
	}
	if round {
		last.loop = g.nodes[0]
	}
	for _, n := range g.nodes {
		n.routed = n.loop != nil || n.next != nil && d.oneIn(3)
	}
}

func (d drawer) node() *node {
	n := &node{name: d.name("N"), pause: d.depth == 0 && d.oneIn(12), sets: map[string]int{}}
	if d.oneIn(4) {
		n.each, n.plan, n.limit = oneOf(d.dice, "append", "into"), d.oneIn(3), d.IntN(3)
		d.sure = d.sure || n.plan && n.limit > 0
	} else {
		for _, field := range []string{"Max", "Sum", "Last"} {
			if d.oneIn(2) {
				n.sets[field] = 1 + d.IntN(9)
			}
		}
		// A conflict in a branch would fail it in a race with the others.
		if d.depth == 0 && (d.nesting == 0 || !d.program.failFast) && d.oneIn(6) {
			n.sets["Owner"] = *d.serial
		}
	}
	d.lone = d.depth == 0 && n.each == ""
	n.slow = !d.sure && d.oneIn(8)
	n.body = d.body(n.limit > 0)
	return n
}

func (d drawer) wait(kind opKind, id string) op {
	o := op{kind: kind, id: id, topical: d.oneIn(2)}
	switch {
	case kind != opSleep:
		o.days = oneOf(d.dice, 0, 0, 1, 3)
	case d.oneIn(4):
		o.kind, o.days = opUntil, 1+d.IntN(4)
	default:
		o.days = 1 + d.IntN(2)
	}
	return o
}

func (d drawer) body(limited bool) (body []op) {
	kinds := []opKind{opAsk, opAsk, opAwait, opAwait, opSleep, opFirst, opFirst, opFlake}
	if !d.sure {
		kinds = slices.Concat(kinds, slices.Repeat([]opKind{opUse}, 1+d.depth))
	}
	if *d.serial < d.size && d.depth < 3 {
		kinds = append(kinds, opChild, opSequence, opSequence, opSequence, opFallback, opFallback, opFallback, opTogether)
	}
	inner := d
	inner.depth++
	inner.brief = d.brief || limited // a call waits in place for a while, and holds its item's place
	length := oneOf(d.dice, 0, 1, 1, 1, 2, 2, 3)
	if d.program.branchy {
		length = d.IntN(2)
	}
	for range length {
		o := op{kind: oneOf(d.dice, kinds...), id: d.name("k")}
		switch o.kind {
		case opAsk, opAwait, opSleep:
			o = d.wait(o.kind, o.id)
		case opFirst:
			for i := range oneOf(d.dice, 1, 2, 2, 3, 3, 4) {
				o.rivals = append(o.rivals, d.wait(oneOf(d.dice, opAsk, opAwait, opAwait, opSleep), o.id+string(rune('p'+i))))
			}
		case opUse:
			if o.fault = oneOf(d.dice, errFatal, errRetry); !d.brief && d.oneIn(2) {
				o.fault = errLater
			}
		case opChild:
			child := inner
			child.brief = true // a child's pause is always waited in place
			o.child = &node{name: d.name("C"), sets: map[string]int{"Sum": 10}, body: child.body(false)}
			o.fault = oneOf(d.dice, nil, errFatal, errRetry)
		case opSequence, opFallback, opTogether:
			o.topical, o.fault = !d.oneIn(3), oneOf(d.dice, nil, errFatal, errRetry)
			if o.keyed = o.topical; o.topical && d.lone && o.kind != opTogether && !d.program.unkeyed && d.oneIn(2) {
				o.keyed, d.program.unkeyed = false, true
			}
			d.program.together = d.program.together || o.kind == opTogether
			callee := inner
			callee.lone = d.lone && o.kind != opTogether
			o.graphs = callee.callees(o.kind)
		}
		if d.program.crashy && (o.child != nil || o.graphs != nil) {
			// A crash can change the count of attempts, and so whether a flake renews a failed call.
			body = slices.DeleteFunc(body, func(o op) bool { return o.kind == opFlake })
		}
		body = append(body, o)
		switch { // so that an update or a retry finds the call finished
		case o.graphs == nil:
		case o.topical && !o.keyed:
			body = append(body, d.wait(opAsk, d.name("k")))
		case d.oneIn(3):
			body = append(body, op{kind: opFlake, id: d.name("k")})
		}
	}
	for range d.IntN(3) {
		body = slices.Insert(body, d.IntN(len(body)+1), op{kind: opPublish, id: fmt.Sprint("p", d.IntN(1000))})
	}
	return body
}
