package codec

import (
	"strings"
	"unicode"
)

// Dropped stands for the index of a member whose saved data may go.
const Dropped = -1

// A Struct lists the members of a struct type, for its Parser.
type Struct struct {
	members []member
	indexes map[string]int
	// former maps earlier names, as they are and by Fold, to an index or Dropped.
	former map[string]int
}

// A member holds the text "name": as two masked words, so that the usual
// spelling is recognised with two comparisons.
type member struct {
	text        string
	words, mask [2]uint64
}

// NewStruct describes members with the given names, in the order in which they
// are written. Former maps each name that is no longer in use to an index or [Dropped].
func NewStruct(names []string, former map[string]int) *Struct {
	s := &Struct{indexes: make(map[string]int, len(names)), former: make(map[string]int)}
	for i, name := range names {
		m := member{text: string(new(Writer).string(nil, name)) + ":"}
		for j := range min(len(m.text), 16) {
			m.words[j/8] |= uint64(m.text[j]) << (j % 8 * 8)
			m.mask[j/8] |= 0xff << (j % 8 * 8)
		}
		s.members = append(s.members, m)
		s.indexes[name] = i
	}
	for name, i := range former {
		s.former[Fold(name)] = i
	}
	return s
}

// Fold drops case and punctuation, so that the directive "was UserID" finds
// data that a json tag saved as user_id.
func Fold(name string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' {
			return -1
		}
		return unicode.ToLower(c)
	}, name)
}

// Members steps through the members of one object.
type Members struct {
	// Index is the member whose value comes next.
	Index int

	of      *Struct
	started bool
	seen    uint64
	// seenLater is seen for indexes from 64 on.
	seenLater []bool
}

// Members prepares to read an object.
func (s *Struct) Members() Members { return Members{of: s, Index: -1} }

// Next moves to the value of the next member, or past the end of the object.
func (m *Members) Next(r *Reader) bool {
	opener := byte(',')
	if !m.started {
		opener = '{'
	}
	if rest := r.s[r.i:]; len(rest) > 16 && rest[0] == opener {
		lo, hi := load(rest[1:]), load(rest[9:])
		// Members come in order, though some may be left out.
		members := m.of.members
		for i := m.Index + 1; i < len(members); i++ {
			e := &members[i]
			if lo&e.mask[0] == e.words[0] && hi&e.mask[1] == e.words[1] &&
				(len(e.text) <= 16 || hasPrefix(rest[1:], e.text)) {
				r.i += 1 + len(e.text)
				m.started = true
				m.arrive(r, i)
				return true
			}
		}
	} else if m.started && len(rest) > 0 && rest[0] == '}' {
		r.i++
		return false
	}
	return m.search(r)
}

// search is Next for any spelling and order.
func (m *Members) search(r *Reader) bool {
	for m.started && r.more('}') || !m.started && r.openObject() {
		m.started = true
		name := r.name()
		i, ok := m.of.indexes[name]
		if !ok {
			i, ok = m.of.former[Fold(name)]
		}
		// The marker of an embedded pointer that has gone holds no data.
		if !ok && strings.HasPrefix(name, Reserved) && r.word("true") {
			continue
		}
		if !ok {
			r.failAt(r.i, "the type has no such field; if it once had, say //takeln:was or //takeln:dropped", nil)
		}
		if i != Dropped {
			m.arrive(r, i)
			return true
		}
		ParseSecret(r, &name, func(r *Reader, _ *string) { r.raw() })
	}
	return false
}

func (m *Members) arrive(r *Reader, i int) {
	m.Index = i
	if bit := uint64(1) << uint(i); bit&^m.seen != 0 {
		m.seen |= bit
	} else {
		m.arriveLater(r)
	}
}

func (m *Members) arriveLater(r *Reader) {
	if m.seenLater == nil {
		m.seenLater = make([]bool, len(m.of.members))
	}
	if m.Index < 64 || m.seenLater[m.Index] {
		r.failAt(r.i, givenTwice, nil)
	}
	m.seenLater[m.Index] = true
}

const givenTwice = "it is given twice"

// ParseMarker reads the member that stands for an embedded pointer that is not nil.
func ParseMarker(r *Reader) {
	if !r.word("true") {
		r.expected("true")
	}
}
