package journal

import "container/heap"

// An order says which of two elements goes first, and where an element keeps its index in a [queue].
type order[T any] interface {
	less(a, b T) bool
	place(T) *int
}

// A queue gives its first element at once, and takes out any in logarithmic time. The zero value is empty.
type queue[T any, O order[T]] struct {
	order    O
	elements []T
}

func (q *queue[T, O]) add(v T)    { heap.Push(q, v) }
func (q *queue[T, O]) remove(v T) { heap.Remove(q, *q.order.place(v)) }

// first returns zero if the queue is empty.
func (q *queue[T, O]) first() (v T) {
	if len(q.elements) > 0 {
		v = q.elements[0]
	}
	return v
}

func (q *queue[T, O]) Len() int           { return len(q.elements) }
func (q *queue[T, O]) Less(i, j int) bool { return q.order.less(q.elements[i], q.elements[j]) }

func (q *queue[T, O]) Swap(i, j int) {
	q.elements[i], q.elements[j] = q.elements[j], q.elements[i]
	*q.order.place(q.elements[i]), *q.order.place(q.elements[j]) = i, j
}

func (q *queue[T, O]) Push(x any) {
	*q.order.place(x.(T)), q.elements = len(q.elements), append(q.elements, x.(T))
}

func (q *queue[T, O]) Pop() any {
	var v T
	last := len(q.elements) - 1
	v, q.elements[last], q.elements = q.elements[last], v, q.elements[:last]
	return v
}
