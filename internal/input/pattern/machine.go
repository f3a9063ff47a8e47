package pattern

import (
	"slices"
	"unicode/utf8"
)

type opcode uint8

const (
	accept    opcode = iota // the program has matched
	character               // take a character that accepts holds
	reference               // take what groups captured
	assert                  // go on if holds, given the characters on both sides
	jump                    // go to to
	fork                    // go on, and failing that go to to
	mark                    // keep the position in register
	capture                 // give the group at register the text since start
	enter                   // zero a loop's count, which is in register
	choose                  // go round the loop, or leave it for to
	begin                   // begin a round, keeping its position in start
	again                   // count the round, and go to to
	look                    // go to to if the program that follows matches here
	lookNot                 // go to to unless it does
)

// An instruction uses the fields that its opcode needs.
type instruction struct {
	op              opcode
	way             direction
	ignoreCase      bool
	to              int
	register, start int
	loop            *loop
	groups          []int
	accepts         class
	holds           func(before, after rune) bool
	// cost is the steps that it takes beyond one.
	cost int
}

// A program is a [Pattern] of ECMA-262.
type program struct {
	source    string
	code      []instruction
	registers int
	budget    *Budget
	// inGo is the source for Go's regexp, if linear is set. compiled is nil until that is needed.
	inGo     string
	linear   bool
	compiled *goPattern
}

func (p *program) String() string { return p.source }

// MatchString leaves a long text to Go's regexp where it can, since backtracking may take quadratic time or worse.
func (p *program) MatchString(text string) bool {
	const short = 20
	if p.linear && len(text) > short && p.compiled == nil {
		compiled, err := compileGo(p.inGo, p.budget)
		p.compiled, p.linear = &compiled, err == nil
	}
	if p.linear && len(text) > short && p.budget.covers(1+len(text), p.compiled.size) {
		return p.compiled.MatchString(text)
	}
	if !p.budget.spend(p.registers, 1) {
		return false
	}
	m := machine{program: p, text: text, values: make([]int32, p.registers)}
	for at := range text {
		if matched := m.run(0, at); matched || p.budget.Exceeded() {
			return matched
		}
	}
	return m.run(0, len(text))
}

// A machine matches one text by backtracking. Positions are offsets in bytes.
type machine struct {
	*program
	text string
	// values are those of the registers. A group that has captured nothing is empty.
	values []int32
	trail  []wayBack
}

// A wayBack is a choice that is left to try, or a register's earlier value.
type wayBack struct {
	// target is the address of a choice, or the complement of a register's number.
	target int32
	// value is the choice's position in the text, or the register's value.
	value int32
}

// run matches the code at address against the text at a position. If it fails, the registers are as they were.
func (m *machine) run(address, at int) bool {
	base := len(m.trail)
	for ok := true; ok && m.budget.spend(1+m.code[address].cost, 1); {
		in := &m.code[address]
		if in.op == accept {
			// Nothing comes back for another match, but what this one captured may have to be undone.
			m.budget.spend(len(m.trail)-base, 1)
			undo := slices.DeleteFunc(m.trail[base:], func(w wayBack) bool { return w.target >= 0 })
			m.trail = m.trail[:base+len(undo)]
			return true
		}
		address, at, ok = m.execute(in, address+1, at)
		if !ok {
			address, at, ok = m.backtrack(base)
		}
	}
	return false
}

// execute returns the next address and position, unless the instruction fails.
func (m *machine) execute(in *instruction, next, at int) (address, end int, ok bool) {
	switch in.op {
	case character:
		r, end := read(m.text, at, in.way)
		return next, end, r != edge && in.accepts(r)
	case reference:
		end, ok := m.repeat(in, at)
		return next, end, ok
	case assert:
		before, _ := read(m.text, at, backward)
		after, _ := read(m.text, at, forward)
		return next, at, in.holds(before, after)
	case jump:
		next = in.to
	case fork:
		m.push(in.to, at)
	case mark:
		m.set(in.register, at)
	case capture:
		start := int(m.values[in.start])
		m.set(in.register, min(start, at))
		m.set(in.register+1, max(start, at))
	case enter:
		m.set(in.register, 0)
	case choose:
		next = m.choose(in, next, at)
	case begin:
		m.set(in.start, at)
		for i := range 2 * in.loop.groups {
			m.set(2*in.loop.firstGroup+i, 0)
		}
	case again:
		count := int(m.values[in.register])
		m.set(in.register, count+1)
		// A round that is not required must take something.
		return in.to, at, count < in.loop.least || at != int(m.values[in.start])
	case look, lookNot:
		return in.to, at, m.run(next, at) == (in.op == look)
	}
	return next, at, true
}

// choose returns where a loop goes now: to its body, or out.
func (m *machine) choose(in *instruction, body, at int) int {
	switch count := int(m.values[in.register]); {
	case count < in.loop.least:
		return body
	case count >= in.loop.most:
		return in.to
	case in.loop.lazy:
		m.push(body, at)
		return in.to
	}
	m.push(in.to, at)
	return body
}

// repeat returns the position beyond a second copy of what a reference names, if the text has one.
func (m *machine) repeat(in *instruction, at int) (end int, ok bool) {
	var want string
	for _, group := range in.groups {
		if want == "" {
			want = m.text[m.values[2*group]:m.values[2*group+1]]
		}
	}
	i := 0
	if in.way == backward {
		i = len(want)
	}
	for m.budget.spend(1, mostCases) {
		var wanted, r rune
		wanted, i = read(want, i, in.way)
		if wanted == edge {
			return at, true
		}
		r, at = read(m.text, at, in.way)
		if r != wanted && (!in.ignoreCase || !span(wanted, wanted).inAnyCase()(r)) {
			break
		}
	}
	return 0, false
}

// edge stands for the character before a text, or after it.
const edge rune = -1

// read returns the character on one side of a position, and the position beyond it.
func read(text string, at int, way direction) (r rune, end int) {
	switch {
	case way == forward && at < len(text):
		r, size := utf8.DecodeRuneInString(text[at:])
		return r, at + size
	case way == backward && at > 0:
		r, size := utf8.DecodeLastRuneInString(text[:at])
		return r, at - size
	}
	return edge, at
}

func (m *machine) set(register, value int) {
	if old := int(m.values[register]); old != value {
		m.push(^register, old)
		m.values[register] = int32(value)
	}
}

func (m *machine) push(target, value int) {
	if len(m.trail) >= maxTrail {
		m.budget.spend(1, maxSteps)
		return
	}
	m.trail = append(m.trail, wayBack{int32(target), int32(value)})
}

// backtrack returns the latest choice that lies above base, having undone all that came after it.
func (m *machine) backtrack(base int) (address, at int, ok bool) {
	for len(m.trail) > base {
		last := m.trail[len(m.trail)-1]
		m.trail = m.trail[:len(m.trail)-1]
		if last.target >= 0 {
			return int(last.target), int(last.value), true
		}
		m.values[^last.target] = last.value
	}
	return 0, 0, false
}
