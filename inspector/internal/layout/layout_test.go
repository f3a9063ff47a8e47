package layout

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// samples returns points along an edge's path.
func samples(t *testing.T, path string) (points []point) {
	var numbers []float64
	for field := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == 'M' || r == 'C' || r == ' ' }) {
		n, err := strconv.ParseFloat(field, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			t.Fatalf("bad path %q", path)
		}
		numbers = append(numbers, n)
	}
	for ; len(numbers) >= 8; numbers = numbers[6:] {
		for step := range 11 {
			u := float64(step) / 10
			at := func(c []float64) float64 {
				return (1-u)*(1-u)*((1-u)*c[0]+3*u*c[2]) + u*u*(3*(1-u)*c[4]+u*c[6])
			}
			points = append(points, point{at(numbers), at(numbers[1:])})
		}
	}
	return points
}

func (b Box) holds(p point, slack float64) bool {
	return p.x > b.X-slack && p.x < b.X+b.W+slack && p.y > b.Y-slack && p.y < b.Y+b.H+slack
}

func TestRandomGraphsAreDrawnCleanly(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		boxes := make([]Box, 1+r.IntN(12))
		for i := range boxes {
			boxes[i] = Box{W: float64(120 + r.IntN(100)), H: 44}
		}
		edges := make([]Edge, r.IntN(2*len(boxes)))
		for i := range edges {
			edges[i] = Edge{From: r.IntN(len(boxes)), To: r.IntN(len(boxes))}
		}
		width, height, _ := Arrange(boxes, edges)
		page := Box{W: width, H: height}
		for i, a := range boxes {
			if !page.holds(point{a.X, a.Y}, 0) || !page.holds(point{a.X + a.W, a.Y + a.H}, 0) {
				t.Fatalf("seed %d: box %d is off the page", seed, i)
			}
			for _, b := range boxes[:i] {
				if a.X < b.X+b.W && b.X < a.X+a.W && a.Y < b.Y+b.H && b.Y < a.Y+a.H {
					t.Fatalf("seed %d: %v overlaps %v", seed, a, b)
				}
			}
		}
		for _, e := range edges {
			points := samples(t, e.Path)
			if !boxes[e.From].holds(points[0], 1) || !boxes[e.To].holds(points[len(points)-1], 1) {
				t.Fatalf("seed %d: %v does not join its boxes", seed, e)
			}
			for _, p := range points {
				for i, b := range boxes {
					if b.holds(p, -1) || !page.holds(p, 0) {
						t.Fatalf("seed %d: %v crosses box %d or leaves the page", seed, e, i)
					}
				}
			}
		}
	}
}

func TestATangleIsRefused(t *testing.T) {
	boxes := make([]Box, 200)
	var edges []Edge
	for i := range len(boxes) - 1 {
		edges = append(edges, Edge{From: i, To: i + 1}, Edge{From: i, To: len(boxes) - 1})
	}
	if _, _, ok := Arrange(boxes, edges); ok {
		t.Error("it was drawn")
	}
}
