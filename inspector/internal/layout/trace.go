package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type point struct{ x, y float64 }

// A curve is the points of cubic Béziers laid end to end, so it reverses as a slice does.
type curve []point

func (c *curve) end() point { return (*c)[len(*c)-1] }

// fall goes on to p, leaving and arriving upright.
func (c *curve) fall(p point) {
	if from := c.end(); from != p {
		middle := (from.y + p.y) / 2
		*c = append(*c, point{from.x, middle}, point{p.x, middle}, p)
	}
}

// turn goes on to p around a corner.
func (c *curve) turn(corner, p point) { *c = append(*c, corner, corner, p) }

func (c *curve) path() string {
	var path strings.Builder
	fmt.Fprintf(&path, "M%.1f %.1fC", (*c)[0].x, (*c)[0].y)
	for _, p := range (*c)[1:] {
		fmt.Fprintf(&path, "%.1f %.1f ", p.x, p.y)
	}
	return strings.TrimSpace(path.String())
}

// A port is where a route meets the top or the bottom of a box.
type port struct {
	route  int
	bottom bool
}

func (d *drawing) trace() {
	ports := d.spreadPorts()
	for i, r := range d.routes {
		var c curve
		if p := r.places[0]; len(r.places) == 1 {
			side, far := p.x+p.w/2, p.x+p.w/2+1.3*loopReach
			c = curve{{side, p.y - p.h/5}, {far, p.y - p.h/2}, {far, p.y + p.h/2}, {side, p.y + p.h/5}}
		} else {
			c = d.follow(r, ports[port{i, true}], ports[port{i, false}])
		}
		if r.returning {
			slices.Reverse(c)
		}
		r.edge.Path = c.path()
	}
}

// follow traces a route from a port at x=leave to one at x=arrive. It crosses
// rows upright and moves sideways only between them, and so misses every box.
func (d *drawing) follow(r route, leave, arrive float64) (c curve) {
	top, bottom := r.places[0], r.places[len(r.places)-1]
	lane := r.places[1].x
	half := func(p *place) float64 { return d.heights[p.row] / 2 }
	if d.bySide(r, top) {
		c = curve{{top.x + top.w/2, top.y}}
		c.turn(point{lane, top.y}, point{lane, top.y + half(top) + rowGap/2})
	} else {
		c = curve{{leave, top.y + top.h/2}}
		c.fall(point{leave, top.y + half(top)})
	}
	for _, p := range r.places[1 : len(r.places)-1] {
		c.fall(point{p.x, p.y - half(p)})
		c.fall(point{p.x, p.y + half(p)})
	}
	if d.bySide(r, bottom) {
		c.fall(point{lane, bottom.y - half(bottom) - rowGap/2})
		c.turn(point{lane, bottom.y}, point{bottom.x + bottom.w/2, bottom.y})
		return c
	}
	// The last stretch is straight, so that an arrowhead sits square on its box.
	const stem = 6
	c.fall(point{arrive, bottom.y - half(bottom) - stem})
	c.fall(point{arrive, bottom.y - bottom.h/2})
	return c
}

// bySide reports whether r returns along a lane that p can reach from its right side.
func (d *drawing) bySide(r route, p *place) bool {
	if !r.returning || len(r.places) < 3 || p.reach > 0 {
		return false
	}
	return !slices.ContainsFunc(d.rows[p.row], func(q *place) bool {
		return q.box != nil && q.x > p.x && q.x-q.w/2 < r.places[1].x+laneGap
	})
}

// spreadPorts spaces out the routes that meet one side of a box, in the order of where they lead.
func (d *drawing) spreadPorts() map[port]float64 {
	type side struct {
		*place
		bottom bool
	}
	type meeting struct {
		route   int
		towards float64
	}
	sides := map[side][]meeting{}
	for i, r := range d.routes {
		n := len(r.places)
		if n == 1 {
			continue
		}
		for s, neighbour := range map[side]*place{{r.places[0], true}: r.places[1], {r.places[n-1], false}: r.places[n-2]} {
			if !d.bySide(r, s.place) {
				sides[s] = append(sides[s], meeting{i, neighbour.x})
			}
		}
	}
	ports := map[port]float64{}
	for s, meetings := range sides {
		slices.SortStableFunc(meetings, func(a, b meeting) int { return cmp.Compare(a.towards, b.towards) })
		n := float64(len(meetings))
		const widest, corners = 24, 20
		step := min(widest, max(s.w-corners, 0)/n)
		for i, m := range meetings {
			ports[port{m.route, s.bottom}] = s.x + step*(float64(i)-(n-1)/2)
		}
	}
	return ports
}
