package codec

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// An Owner knows which memory belongs to one value alone, so that unsharing the
// value copies only what has come into it since. A nil Owner knows of none.
type Owner struct {
	task ownerTask
	// pass counts the walks over the value. Memory is the value's if the last walk
	// found it, and this one has not yet: a second way to it is sharing too.
	pass   uint32
	blocks []block
	// next is the block after the last one found, and so most likely the next. places finds any other.
	next   int
	places map[address]int
	// found counts the blocks of this pass, and writes what it has replaced.
	found, writes int
	scratch       []byte
}

type ownerTask uint8

const (
	unsharing ownerTask = iota
	claiming
	droppingTransients
)

// An address is a pointer, or else the place of a map.
type address struct {
	pointer any
	table   uint64
}

// A block is what one pointer, slice or map refers to.
type block struct {
	address
	// table keeps a map alive, or another could come to have its address.
	table any
	pass  uint32
}

// Unshare makes v share no memory within itself or with anything else, as saving and loading would. Assign
// or Adopt must have accepted v. It takes what it or Claim last returned for v, or else nil.
func (t *Type[T]) Unshare(v *T, o *Owner) *Owner { return t.walk(v, o, unsharing) }

// Claim returns an Owner of all the memory of v, which is a new copy.
func (t *Type[T]) Claim(v *T) *Owner { return t.walk(v, nil, claiming) }

// DropTransients zeroes the transient fields of v, which must share no memory.
func (t *Type[T]) DropTransients(v *T) { t.walk(v, nil, droppingTransients) }

func (t *Type[T]) walk(v *T, o *Owner, task ownerTask) *Owner {
	if t.funcs.Own == nil {
		return nil
	}
	if o == nil {
		o = new(Owner)
	}
	o.task, o.next, o.found = task, 0, 0
	o.pass++
	t.funcs.Own(o, v)
	if lost := len(o.blocks) - o.found; 8*lost > o.found {
		o.blocks, o.places = slices.DeleteFunc(o.blocks, func(b block) bool { return b.pass != o.pass }), nil
	}
	return o
}

// has reports whether the memory at an address may stay in the value.
func (o *Owner) has(at address, table any) bool {
	switch {
	case o == nil:
		return false
	case o.task == claiming:
		o.blocks, o.found = append(o.blocks, block{at, table, o.pass}), o.found+1
		return true
	case o.task == droppingTransients:
		return true
	}
	i, known := o.next, o.next < len(o.blocks) && o.blocks[o.next].address == at
	if !known {
		i, known = o.place(at)
	}
	if !known || o.blocks[i].pass != o.pass-1 {
		return false
	}
	o.blocks[i].pass, o.next, o.found = o.pass, i+1, o.found+1
	return true
}

func (o *Owner) place(at address) (int, bool) {
	const few = 16
	if o.places == nil && len(o.blocks) <= few {
		i := slices.IndexFunc(o.blocks, func(b block) bool { return b.address == at })
		return i, i >= 0
	}
	if o.places == nil {
		o.places = make(map[address]int, len(o.blocks)+few)
		for i, b := range o.blocks {
			o.places[b.address] = i
		}
	}
	i, known := o.places[at]
	return i, known
}

// add notes memory that has just been made for the value.
func (o *Owner) add(at address, table any) {
	if o == nil {
		return
	}
	if o.places != nil {
		o.places[at] = len(o.blocks)
	}
	o.blocks, o.found, o.writes = append(o.blocks, block{at, table, o.pass}), o.found+1, o.writes+1
}

// addressOf tells maps apart. Without reflect or unsafe, only fmt can.
func (o *Owner) addressOf(table any) address {
	if o == nil {
		return address{}
	}
	o.scratch = fmt.Appendf(o.scratch[:0], "%p", table)
	at, _ := strconv.ParseUint(string(o.scratch), 0, 64) // %p writes a number
	return address{table: at}
}

// Has reports whether what a pointer points to may stay in the value.
func (o *Owner) Has(pointer any) bool { return o.has(address{pointer: pointer}, nil) }

// Add notes a pointer to memory that has just been made for the value.
func (o *Owner) Add(pointer any) { o.add(address{pointer: pointer}, nil) }

// Writes returns a mark for [Owner.Wrote].
func (o *Owner) Writes() int {
	if o == nil {
		return 0
	}
	return o.writes
}

// Wrote reports whether anything may have been replaced since the mark. A value that was
// taken out of a map or an interface to be walked must then be put back.
func (o *Owner) Wrote(mark int) bool { return o == nil || o.writes != mark }

// Set replaces a part of the value.
func Set[T any](o *Owner, v *T, to T) {
	if *v = to; o != nil {
		o.writes++
	}
}

// OwnTransient is the Unsharer of a transient field, which stays shared.
func OwnTransient[T any](o *Owner, v *T) {
	if o != nil && o.task == droppingTransients {
		var zero T
		Set(o, v, zero)
	}
}

// OwnPointer is the Unsharer of pointers. Here and below, own is nil if there is nothing within to unshare.
func OwnPointer[P ~*T, T any](o *Owner, v *P, own Unsharer[T]) {
	if *v == nil {
		return
	}
	if !o.Has((*T)(*v)) {
		*v = new(**v)
		o.Add((*T)(*v))
	}
	if own != nil {
		own(o, *v)
	}
}

// OwnSlice is the Unsharer of slices.
func OwnSlice[S ~[]E, E any](o *Owner, v *S, own Unsharer[E]) {
	switch s := *v; {
	case cap(s) == 0 || o.Has(&s[:1][0]):
	case len(s) == 0:
		Set(o, v, S{})
	case o == nil:
		*v = slices.Clone(s)
	default:
		// Room to grow keeps appending, step after step, linear.
		*v = append(make(S, 0, len(s)+len(s)/2), s...)
		o.Add(&(*v)[0])
	}
	OwnArray(o, *v, own)
}

// OwnArray is the Unsharer of arrays.
func OwnArray[E any](o *Owner, items []E, own Unsharer[E]) {
	for i := 0; own != nil && i < len(items); i++ {
		own(o, &items[i])
	}
}

// OwnMap is the Unsharer of maps.
func OwnMap[M ~map[K]V, K comparable, V any](o *Owner, v *M, own Unsharer[V]) {
	if *v == nil {
		return
	}
	if table := map[K]V(*v); !o.has(o.addressOf(table), table) {
		table = maps.Clone(table)
		o.add(o.addressOf(table), table)
		*v = table
	}
	if own == nil || len(*v) == 0 {
		return
	}
	var walked V
	for k, value := range *v {
		mark := o.Writes()
		walked = value
		if own(o, &walked); o.Wrote(mark) {
			(*v)[k] = walked
		}
	}
}

// OwnFlatSlice is the Unsharer of a slice whose items are copied by assignment.
func OwnFlatSlice[S ~[]E, E any](o *Owner, v *S) { OwnSlice(o, v, nil) }

// OwnFlatMap is the Unsharer of a map whose values are copied by assignment.
func OwnFlatMap[M ~map[K]V, K comparable, V any](o *Owner, v *M) { OwnMap(o, v, nil) }

// OwnFlatPointer is the Unsharer of a pointer whose target is copied by assignment.
func OwnFlatPointer[P ~*T, T any](o *Owner, v *P) { OwnPointer(o, v, nil) }
