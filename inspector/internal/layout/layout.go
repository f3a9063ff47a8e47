// Package layout places a directed graph on a page, in rows from top to bottom.
//
// It is the usual layered drawing: cycles are broken, each box gets a row, long
// edges get a waypoint in every row that they cross, rows are sorted to lessen
// crossings, and each box moves as near to its neighbours as its row allows.
package layout

import (
	"cmp"
	"math"
	"slices"
)

// Distances, in pixels.
const (
	rowGap, boxGap, laneGap = 30.0, 22.0, 16.0
	loopReach               = 22.0
	margin                  = 10.0
)

// maxWaypoints bounds the work, which can grow with the square of the graph.
const maxWaypoints = 5000

// A Box is a node. [Arrange] sets X and Y, its top left corner.
type Box struct{ X, Y, W, H float64 }

// An Edge joins two boxes, by their indexes. [Arrange] sets Path, as SVG path data.
type Edge struct {
	From, To int
	Path     string
}

// A place is a box or a waypoint.
type place struct {
	w, h float64
	// x and y are the centre.
	x, y float64
	// reach is the room to keep on the right for a loop.
	reach      float64
	row, order int
	// box is nil for a waypoint, and returning marks that of an edge which leads upwards.
	box          *Box
	returning    bool
	above, below []*place
}

// A route is the places that an edge passes, from top to bottom.
type route struct {
	edge      *Edge
	places    []*place
	returning bool
}

type drawing struct {
	rows   [][]*place
	routes []route
	// heights are those of the rows.
	heights []float64
}

// Arrange places boxes and routes edges, starting from the first box. Boxes
// without edges go at the bottom. ok is false if the graph is too tangled to draw.
func Arrange(boxes []Box, edges []Edge) (width, height float64, ok bool) {
	rows, returning := rank(len(boxes), edges)
	d, ok := newDrawing(boxes, edges, rows, returning)
	if !ok {
		return 0, 0, false
	}
	d.untangle()
	d.align()
	width, height = d.settle()
	d.trace()
	return width, height, true
}

// rank gives each box a row below all that lead to it, once the edges that close cycles are set aside.
func rank(n int, edges []Edge) (rows []int, returning []bool) {
	out, joined := make([][]int, n), make([]bool, n)
	for i, e := range edges {
		out[e.From] = append(out[e.From], i)
		joined[e.From], joined[e.To] = true, true
	}
	returning = make([]bool, len(edges))
	seen, open := make([]bool, n), make([]bool, n)
	var finished []int
	var visit func(int)
	visit = func(box int) {
		seen[box], open[box] = true, true
		for _, i := range out[box] {
			if to := edges[i].To; open[to] {
				returning[i] = true
			} else if !seen[to] {
				visit(to)
			}
		}
		open[box], finished = false, append(finished, box)
	}
	for box := range n {
		if !seen[box] {
			visit(box)
		}
	}
	rows = make([]int, n)
	bottom := -1
	for _, box := range slices.Backward(finished) {
		for _, i := range out[box] {
			if to := edges[i].To; !returning[i] {
				rows[to] = max(rows[to], rows[box]+1)
			}
		}
		if joined[box] {
			bottom = max(bottom, rows[box])
		}
	}
	const loosePerRow = 2
	loose := 0
	for box := range n {
		if !joined[box] {
			rows[box] = bottom + 1 + loose/loosePerRow
			loose++
		}
	}
	return rows, returning
}

func newDrawing(boxes []Box, edges []Edge, rows []int, returning []bool) (d *drawing, ok bool) {
	d = new(drawing)
	add := func(p *place) *place {
		for len(d.rows) <= p.row {
			d.rows, d.heights = append(d.rows, nil), append(d.heights, 0)
		}
		p.order = len(d.rows[p.row])
		d.rows[p.row], d.heights[p.row] = append(d.rows[p.row], p), max(d.heights[p.row], p.h)
		return p
	}
	places := make([]*place, len(boxes))
	for i := range boxes {
		places[i] = add(&place{box: &boxes[i], w: boxes[i].W, h: boxes[i].H, row: rows[i]})
	}
	waypoints := 0
	for i := range edges {
		top, bottom := places[edges[i].From], places[edges[i].To]
		if returning[i] {
			top, bottom = bottom, top
		}
		r := route{edge: &edges[i], places: []*place{top}, returning: returning[i]}
		if top == bottom {
			top.reach = loopReach
		}
		for row := top.row + 1; row <= bottom.row; row++ {
			before, next := r.places[len(r.places)-1], bottom
			if row < bottom.row {
				next = add(&place{row: row, returning: r.returning})
				if waypoints++; waypoints > maxWaypoints {
					return nil, false
				}
			}
			before.below, next.above = append(before.below, next), append(next.above, before)
			r.places = append(r.places, next)
		}
		d.routes = append(d.routes, r)
	}
	return d, true
}

// sweep calls do on each row with its neighbours in the row before: down, up, and so on, ending down.
func (d *drawing) sweep(do func(row []*place, neighbours func(*place) []*place)) {
	const passes = 5
	for pass := range passes {
		if pass%2 == 0 {
			for _, row := range d.rows {
				do(row, func(p *place) []*place { return p.above })
			}
			continue
		}
		for _, row := range slices.Backward(d.rows) {
			do(row, func(p *place) []*place { return p.below })
		}
	}
}

// pull returns the mean of a measure over the neighbours that p should line up with, or p's own.
// A box ignores the edges that return, so that they go around the main flow and do not bend it.
func (p *place) pull(neighbours []*place, measure func(*place) float64) float64 {
	var sum, n float64
	for _, q := range neighbours {
		if p.returning || !q.returning {
			sum, n = sum+measure(q), n+1
		}
	}
	if n == 0 {
		return measure(p)
	}
	return sum / n
}

// untangle sorts each row by where its neighbours are, with returning edges on the right.
func (d *drawing) untangle() {
	d.sweep(func(row []*place, neighbours func(*place) []*place) {
		for _, p := range row {
			p.x = p.pull(neighbours(p), func(q *place) float64 { return float64(q.order) })
			if p.returning {
				p.x += maxWaypoints
			}
		}
		slices.SortStableFunc(row, func(a, b *place) int { return cmp.Compare(a.x, b.x) })
		for i, p := range row {
			p.order, p.x = i, 0
		}
	})
}

// separation is the least distance between the centres of two neighbours in a row.
func separation(left, right *place) float64 {
	gap := boxGap
	if left.box == nil || right.box == nil {
		gap = laneGap
	}
	return left.w/2 + left.reach + gap + right.w/2
}

// align moves each row as near to its neighbours as it can go without overlap:
// places that would collide join into a block, which sits at the mean of their wishes.
func (d *drawing) align() {
	type block struct {
		first       int
		sum, weight float64
	}
	d.sweep(func(row []*place, neighbours func(*place) []*place) {
		var blocks []block
		offsets := make([]float64, len(row))
		for i, p := range row {
			if i > 0 {
				offsets[i] = offsets[i-1] + separation(row[i-1], p)
			}
			b := block{first: i, weight: 1}
			if p.returning {
				b.weight = 1e-6
			}
			b.sum = b.weight * (p.pull(neighbours(p), func(q *place) float64 { return q.x }) - offsets[i])
			for ; len(blocks) > 0; blocks = blocks[:len(blocks)-1] {
				before := blocks[len(blocks)-1]
				if before.sum/before.weight <= b.sum/b.weight {
					break
				}
				b = block{before.first, before.sum + b.sum, before.weight + b.weight}
			}
			blocks = append(blocks, b)
		}
		end := len(row)
		for _, b := range slices.Backward(blocks) {
			for i := b.first; i < end; i++ {
				row[i].x = b.sum/b.weight + offsets[i]
			}
			end = b.first
		}
	})
	d.straightenReturns()
}

// straightenReturns gives each returning edge one upright lane, the shortest edge innermost.
func (d *drawing) straightenReturns() {
	returns := slices.DeleteFunc(slices.Clone(d.routes), func(r route) bool { return !r.returning || len(r.places) < 3 })
	slices.SortStableFunc(returns, func(a, b route) int { return len(a.places) - len(b.places) })
	edge := make([]float64, len(d.rows))
	for i, row := range d.rows {
		edge[i] = math.Inf(-1)
		for _, p := range row {
			if !p.returning {
				edge[i] = max(edge[i], p.x+p.w/2+p.reach)
			}
		}
	}
	for _, r := range returns {
		top, bottom := r.places[0], r.places[len(r.places)-1]
		lane := max(top.x+top.w/2, bottom.x+bottom.w/2, slices.Max(edge[top.row+1:bottom.row])) + laneGap
		for _, p := range r.places[1 : len(r.places)-1] {
			p.x, edge[p.row] = lane, lane
		}
	}
}

// settle gives the rows their heights, moves everything onto the page and returns its size.
func (d *drawing) settle() (width, height float64) {
	left := math.Inf(1)
	for _, row := range d.rows {
		for _, p := range row {
			left = min(left, p.x-p.w/2)
		}
	}
	top := margin
	for i, row := range d.rows {
		for _, p := range row {
			p.x, p.y = math.Round(p.x-left+margin), top+d.heights[i]/2
			width = max(width, p.x+p.w/2+p.reach+margin)
			if p.box != nil {
				p.box.X, p.box.Y = p.x-p.w/2, p.y-p.h/2
			}
		}
		height = top + d.heights[i] + margin
		top += d.heights[i] + rowGap
	}
	return width, height
}
