package codec

import "strconv"

// A node is a JSON value that stays text until a patch reaches into it.
type node struct {
	text   []byte
	opened container
}

// A container is an array or object whose elements have been told apart.
// Its methods refuse a token that names no place.
type container interface {
	find(token string) *node
	add(token string, value node)
	remove(token string)
	append(b []byte) []byte
}

const noSuchPlace = "an operation's path leads nowhere"

func (n *node) open() container {
	if n.opened == nil {
		n.opened = readContainer(&Reader{s: n.text})
	}
	return n.opened
}

func (n *node) append(b []byte) []byte {
	if n.opened != nil {
		return n.opened.append(b)
	}
	return append(b, n.text...)
}

func readContainer(r *Reader) container {
	switch r.peek() {
	case '[':
		a := new(array)
		for more := r.openArray(); more; more = r.more(']') {
			a.ring = append(a.ring, node{text: r.raw()})
		}
		a.length = len(a.ring)
		return a
	case '{':
		o := &object{indexes: map[string]int{}}
		// Reading names with r would set aside room for all the text that follows them.
		var names Reader
		for more := r.openObject(); more; more = r.more('}') {
			spelling := r.spelling()
			r.need(':', "a colon")
			names.s, names.i = spelling, 0
			o.push(names.text(), spelling, node{text: r.raw()})
		}
		return o
	}
	refuse(noSuchPlace)
	return nil
}

type object struct {
	members []objectMember
	indexes map[string]int
}

type objectMember struct {
	// spelling is the name as written, or nil once the member is removed.
	spelling []byte
	value    node
}

func (o *object) push(name string, spelling []byte, value node) {
	o.indexes[name] = len(o.members)
	o.members = append(o.members, objectMember{spelling, value})
}

func (o *object) member(name string) *objectMember {
	i, ok := o.indexes[name]
	if !ok {
		refuse(noSuchPlace)
	}
	return &o.members[i]
}

func (o *object) find(name string) *node { return &o.member(name).value }

func (o *object) add(name string, value node) {
	if i, ok := o.indexes[name]; ok {
		o.members[i].value = value
		return
	}
	o.push(name, new(Writer).string(nil, name), value)
}

func (o *object) remove(name string) {
	*o.member(name) = objectMember{}
	delete(o.indexes, name)
}

func (o *object) append(b []byte) []byte {
	b = append(b, '{')
	for i := range o.members {
		if m := &o.members[i]; m.spelling != nil {
			b = m.value.append(append(append(Comma(b), m.spelling...), ':'))
		}
	}
	return append(b, '}')
}

// An array is a gap buffer bent into a ring, so that its two ends are neighbours.
// An edit costs its distance from the last one: appending, sliding a window and
// removing a run from the middle are all linear.
type array struct {
	ring   []node
	length int
	// The item with index gap lies at ring[head], just after the unused part.
	gap, head int
}

// index returns the index that token spells, which must be below limit.
func index(token string, limit int) int {
	i, err := strconv.Atoi(token)
	if err != nil || i >= limit || token[0] < '1' && token != "0" {
		refuse(noSuchPlace)
	}
	return i
}

func (a *array) slot(offset int) *node { return &a.ring[(a.head+offset)%len(a.ring)] }

func (a *array) item(i int) *node { return a.slot((i - a.gap + a.length) % a.length) }

func (a *array) find(token string) *node { return a.item(index(token, a.length)) }

func (a *array) moveGap(to int) {
	ahead := (to - a.gap + a.length) % max(a.length, 1)
	if a.gap = to; ahead <= a.length/2 {
		for range ahead {
			*a.slot(a.length) = *a.slot(0)
			a.head = (a.head + 1) % len(a.ring)
		}
		return
	}
	for range a.length - ahead {
		a.head = (a.head + len(a.ring) - 1) % len(a.ring)
		*a.slot(0) = *a.slot(a.length)
	}
}

func (a *array) add(token string, value node) {
	i := a.length
	if token != "-" {
		i = index(token, a.length+1)
	}
	if a.length == len(a.ring) {
		grown := make([]node, 2*a.length+1)
		copy(grown[copy(grown, a.ring[a.head:]):], a.ring[:a.head])
		a.ring, a.head = grown, 0
	}
	a.moveGap(i)
	*a.slot(a.length) = value
	a.length++
	a.gap++
}

func (a *array) remove(token string) {
	a.moveGap(index(token, a.length))
	a.head = (a.head + 1) % len(a.ring)
	a.length--
}

func (a *array) append(b []byte) []byte {
	b = append(b, '[')
	for i := range a.length {
		if i > 0 {
			b = append(b, ',')
		}
		b = a.item(i).append(b)
	}
	return append(b, ']')
}
