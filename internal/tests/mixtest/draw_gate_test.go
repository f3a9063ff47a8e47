package mixtest

import "slices"

// The door is a gate that an act may shut, and the reference knows when. Others are only
// crowded: they open before any held attempt ends, so they must change nothing but the timing.
const door = "door"

var (
	crowded  = []string{"model", "search"}
	allGates = append(slices.Clone(crowded), door)
)

// permits is how many each gate has. It is more than a thread can use at once.
const permits = 32

// drawGates gives gates to some of a program's work. A door needs a store that does not poll, since calls wait there for a minute.
func (p *program) drawGates(d dice, polls bool) {
	if p.gated = d.oneIn(2) || p.served; p.gated {
		p.door = p.served && !p.forgetful && !polls
		d.gates(p.root.nodes, p.door)
	}
}

// gates draws those of nodes and of all that they call. mayShut says that the thread can give up its place
// there, as it cannot below a child or the holder of another gate's permit.
func (d dice) gates(nodes []*node, mayShut bool) {
	for _, n := range nodes {
		switch {
		case mayShut && d.oneIn(3):
			n.gate = door
		case d.oneIn(2):
			n.gate = oneOf(d, crowded...)
		}
		for _, o := range n.body {
			if o.child != nil {
				d.gates([]*node{o.child}, false)
			}
			for _, g := range o.graphs {
				d.gates(g.nodes, mayShut && n.limit == 0 && !slices.Contains(crowded, n.gate))
			}
		}
	}
}
