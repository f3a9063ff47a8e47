package codec

import (
	"runtime"
	"slices"
	"strconv"
	"sync"
)

// PutSlice writes null or an array.
func PutSlice[S ~[]E, E any](w *Writer, b []byte, v *S, put Putter[E]) []byte {
	if *v == nil {
		return append(b, "null"...)
	}
	enterSlice(w, b, *v)
	b = PutArray(w, b, *v, put)
	w.leave()
	return b
}

// PutArray writes the items of an array.
func PutArray[E any](w *Writer, b []byte, items []E, put Putter[E]) []byte {
	start := len(b)
	b = append(b, '[')
	for i := range items {
		if i > 0 {
			b = append(makeRoom(b, start, i, len(items)), ',')
		}
		b = put(w, b, &items[i])
	}
	return append(b, ']')
}

// ParseSlice reads what PutSlice writes.
func ParseSlice[S ~[]E, E any](r *Reader, v *S, parse Parser[E]) {
	if r.null() {
		return
	}
	r.enter()
	items, start := S{}, r.i
	for more := r.openArray(); more; more = r.more(']') {
		n := len(items)
		if n == cap(items) {
			// Guess from the items so far how many the rest of the input holds.
			room := 4
			if n > 0 {
				room = min(max((len(r.s)-r.i)/((r.i-start)/n)+1, n/2), 3*n)
			}
			items = append(make(S, 0, n+room), items...)
		}
		items = items[:n+1]
		parse(r, &items[n])
	}
	*v = items
	r.leave()
}

// ParseSlowSlice is ParseSlice for items that an SDK or encoding/json decodes. That
// is most of the cost of loading a long conversation, so it uses every processor.
func ParseSlowSlice[S ~[]E, E any](r *Reader, v *S, parse Parser[E]) {
	const smallestShare = 16
	if r.null() {
		return
	}
	r.enter()
	var spans []span
	for more := r.openArray(); more; more = r.more(']') {
		length := len(r.raw())
		spans = append(spans, span{r.i - length, r.i})
	}
	items := make(S, len(spans))
	panics := make([]any, max(1, min(runtime.GOMAXPROCS(0), len(items)/smallestShare)))
	share := func(n int) {
		defer func() { panics[n] = recover() }()
		own := &Reader{s: r.s, depth: r.depth, strict: r.strict, hidden: r.hidden, hiddenAt: r.hiddenAt}
		for i := n * len(items) / len(panics); i < (n+1)*len(items)/len(panics); i++ {
			own.i, own.checked = spans[i].start, spans[i]
			parse(own, &items[i])
		}
	}
	var others sync.WaitGroup
	for n := 1; n < len(panics); n++ {
		others.Go(func() { share(n) })
	}
	share(0)
	others.Wait()
	for _, p := range panics {
		if p != nil {
			panic(p)
		}
	}
	*v = items
	r.leave()
}

// ParseArray reads exactly len(items) items.
func ParseArray[E any](r *Reader, items []E, parse Parser[E]) {
	start, n := r.i, 0
	more := r.openArray()
	for ; more && n < len(items); more = r.more(']') {
		parse(r, &items[n])
		n++
	}
	if more || n < len(items) {
		r.failAt(start, "expected an array of length "+strconv.Itoa(len(items)), nil)
	}
}

// Match returns how many items a and b have in common at their start. It is
// small enough to be inlined, and same with it.
func Match[E any](a, b []E, same Comparer[E]) int {
	n := 0
	for n < len(a) && n < len(b) && same(&a[n], &b[n]) {
		n++
	}
	return n
}

// SameLength reports whether slices are equal in length, telling nil from empty.
func SameLength[E any](a, b []E) bool { return len(a) == len(b) && (a == nil) == (b == nil) }

// SameArray compares items that are equal in number.
func SameArray[E any](a, b []E, same Comparer[E]) bool { return Match(a, b, same) == len(a) }

// CopyFlatSlice copies a slice whose items are copied by assignment.
func CopyFlatSlice[S ~[]E, E any](dst, src *S) {
	if resize(dst, *src) {
		copy(*dst, *src)
	}
}

// CopySlice copies a slice item by item.
func CopySlice[S ~[]E, E any](dst, src *S, copyItem Copier[E]) {
	if resize(dst, *src) {
		CopyArray(*dst, *src, copyItem)
	}
}

// CopyArray copies items that are equal in number.
func CopyArray[E any](dst, src []E, copyItem Copier[E]) {
	for i := range src {
		copyItem(&dst[i], &src[i])
	}
}

// resize gives dst the length and nilness of src, and reports whether it has items.
func resize[S ~[]E, E any](dst *S, src S) bool {
	switch n := len(*dst); {
	case src == nil:
		*dst = nil
	case len(src) == 0:
		*dst = S{}
	case len(src) < n:
		clear((*dst)[len(src):])
		*dst = (*dst)[:len(src)]
	case len(src) > n:
		*dst = slices.Grow(*dst, len(src)-n)[:len(src)]
	}
	return len(src) > 0
}

// DiffSlice is the Differ of slices whose first matched items are the same.
func DiffSlice[S ~[]E, E any](p *Patch, old, now *S, matched int, item Parts[E]) {
	a, b := *old, *now
	if matched == len(a) && SameLength(a, b) {
		p.note(old, finding{})
		return
	}
	whole := func(w *Writer, out []byte, v *S) []byte { return PutSlice(w, out, v, item.Put) }
	if len(a) == 0 || len(b) == 0 {
		Replace(p, "", now, whole)
		return
	}
	mark, noted := len(p.b), len(p.changes.splices)
	enterSlice(&p.w, nil, b)
	edits := diffItems(p, a, b, matched, item)
	p.w.leave()
	p.note(old, finding{splices: p.changes.splices[noted:]})
	preferWhole(p, mark, edits, len(b), now, whole)
}

// DiffArray is the Differ of arrays.
func DiffArray[E any](p *Patch, old, now []E, item Parts[E]) {
	mark := len(p.b)
	if edits := diffPairs(p, old, now, 0, item); edits > fewEdits {
		preferWhole(p, mark, edits, len(now), new(now), func(w *Writer, b []byte, v *[]E) []byte {
			return PutArray(w, b, *v, item.Put)
		})
	}
}

// diffItems recognises items added or removed in one place, and a window that
// has slid. Anything else it compares in pairs. It returns how many items it touched.
func diffItems[E any](p *Patch, old, now []E, at int, item Parts[E]) (edits int) {
	a, b := old[at:], now[at:]
	for len(a) > 0 && len(b) > 0 && item.Same(&a[len(a)-1], &b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	length := len(old)
	remove := func(n int) {
		for range n {
			p.atIndex(at, func() { p.Remove("") })
		}
		p.noteSplice(splice{at: at, growth: -n})
		a, length, edits = a[n:], length-n, edits+n
	}
	insert := func(n int) {
		for i := range n {
			if at == length {
				Add(p, "/-", &b[i], item.Put)
			} else {
				p.atIndex(at+i, func() { Add(p, "", &b[i], item.Put) })
			}
		}
		p.noteSplice(splice{at: at, growth: n, stale: n})
		b, at, length, edits = b[n:], at+n, length+n, edits+n
	}

	if n := slide(a, b, item.Same); n > 0 {
		remove(n)
	} else if n := slide(b, a, item.Same); n > 0 {
		insert(n)
	} else if head, n := slideAfterHead(a, b, item.Same); n > 0 {
		edits = diffPairs(p, a[:head], b[:head], at, item)
		a, b, at = a[head:], b[head:], at+head
		remove(n)
	} else {
		edits = diffPairs(p, a, b, at, item)
	}
	n := min(len(a), len(b))
	a, b, at = a[n:], b[n:], at+n
	remove(len(a))
	insert(len(b))
	return edits
}

// slide returns an n for which b starts with a[n:], or zero. It gives up after linear work.
func slide[E any](a, b []E, same Comparer[E]) int {
	effort := 4 * len(a)
	for n := max(1, len(a)-len(b)); n < len(a) && effort > 0; n++ {
		matched := Match(a[n:], b, same)
		if matched == len(a)-n {
			return n
		}
		effort -= matched
	}
	return 0
}

// slideAfterHead is slide after the first item or two, such as a chat's system prompt and summary, which may have changed.
func slideAfterHead[E any](a, b []E, same Comparer[E]) (head, n int) {
	for head = 1; head <= 2 && head < min(len(a), len(b)) && !same(&a[head], &b[head]); head++ {
		if n = slide(a[head:], b[head:], same); n > 0 {
			return head, n
		}
	}
	return 0, 0
}

func diffPairs[E any](p *Patch, old, now []E, at int, item Parts[E]) (edits int) {
	for i := range min(len(old), len(now)) {
		if !item.Same(&old[i], &now[i]) {
			p.atIndex(at+i, func() { item.change(p, &old[i], &now[i]) })
			p.noteSplice(splice{at: at + i, stale: 1})
			edits++
		}
	}
	return edits
}
