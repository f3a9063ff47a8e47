package mixtest

import "slices"

// split gives some of a connected graph's nodes branches in place of their one edge, and declares
// the branches' nodes anywhere among the others. If g is itself a branch, a catch may leave it for the exits.
func (d drawer) split(g *graph, exits []*node) {
	own := slices.Clone(g.nodes)
	d.inLoop = d.inLoop || len(own) > 1 && own[len(own)-1].loop == own[0]
	for i, n := range own {
		if len(n.next) > 1 || n.loop != nil || !d.splits() {
			continue
		}
		if n.next != nil {
			n.rejoin, n.next[0].join = n.next[0], true
		}
		n.splits, n.routed, n.next = true, false, nil
		for range oneOf(d.dice, 2, 2, 2, 3) {
			for _, member := range d.branch(n, slices.Concat(own[i+1:], exits)) {
				g.nodes = slices.Insert(g.nodes, d.IntN(len(g.nodes)+1), member)
			}
		}
	}
}

// splits draws whether a node that could have branches does.
func (d drawer) splits() bool {
	if d.program.branchy && d.depth == 0 {
		return *d.serial < 100 && d.nesting < 3 && d.IntN(4+4*d.nesting) < 3
	}
	return *d.serial < d.size+10 && d.oneIn(4)
}

// branch adds a branch to a node that splits, and returns its nodes.
func (d drawer) branch(split *node, exits []*node) []*node {
	d.nesting++
	b := new(graph)
	for range oneOf(d.dice, 1, 1, 2, 2, 3, 4) {
		b.nodes = append(b.nodes, d.node())
	}
	d.connect(b)
	first := b.nodes[0]
	for _, n := range b.start[1:] {
		if !slices.Contains(first.next, n) {
			first.next = append(first.next, n)
		}
	}
	for _, n := range b.nodes {
		n.branch, n.split = first, split
		if split.rejoin != nil && (n.next == nil && (d.inLoop || !d.oneIn(5)) || d.oneIn(8)) {
			n.next = append(n.next, split.rejoin)
		}
		d.catchOutside(n, exits)
	}
	// Owner is set in one node at most, so that only whole branches conflict.
	if n := oneOf(d.dice, b.nodes...); d.depth == 0 && split.branch == nil && n.each == "" && d.oneIn(4) {
		n.sets["Owner"] = *d.serial
	}
	split.next = append(split.next, first)
	d.split(b, exits)
	return b.nodes
}

// catchOutside may give a branch's node a catch that goes to the join, or leaves the branches.
func (d drawer) catchOutside(n *node, exits []*node) {
	// Under ContinueOnError an each node fails as its last item ends, which might be in a race with the other branches.
	if n.catch != nil || exits == nil || n.each != "" && !d.program.failFast || d.oneIn(2) {
		return
	}
	n.catch = oneOf(d.dice, exits...)
	n.catch.join = n.catch.join || d.inLoop || d.oneIn(2)
	if sure := d.sure || n.plan && n.limit > 0; !sure && !d.oneIn(4) {
		n.body = slices.Insert(n.body, oneOf(d.dice, 0, len(n.body)), op{kind: opUse, id: d.name("k"), fault: errFatal})
	}
}
