package pattern

import (
	"fmt"
	"slices"
)

// A node is a parsed part of a pattern, which adds its instructions to a program.
// A lookbehind reads its text backward.
type node func(c *compiler, way direction)

type direction bool

const (
	forward  direction = false
	backward direction = true
)

// A compiler builds a program. Group i has the registers 2i and 2i+1, and the others follow.
type compiler struct {
	program
	groups int
	names  map[string][]int
	err    error
}

func compile(source string, b *Budget) (*program, error) {
	p := parser{source: source, rest: source, names: map[string][]int{}}
	root := p.disjunction()
	if p.rest != "" {
		p.fail("a ( is missing")
	}
	if p.err != nil {
		return nil, p.err
	}
	c := compiler{program: program{source: source, registers: 2 * p.groups, budget: b}, groups: p.groups, names: p.names}
	root(&c, forward)
	c.add(instruction{op: accept})
	c.inGo, c.linear = p.translated()
	return &c.program, c.err
}

// add returns the address of the instruction.
func (c *compiler) add(in instruction) int {
	c.code = append(c.code, in)
	return len(c.code) - 1
}

// land points the instruction at the given address to what is added next.
func (c *compiler) land(address int) { c.code[address].to = len(c.code) }

func (c *compiler) newRegister() int {
	c.registers++
	return c.registers - 1
}

func oneOf(accepts class, cost int) node {
	return func(c *compiler, way direction) {
		c.add(instruction{op: character, accepts: accepts, way: way, cost: cost})
	}
}

func assertion(holds func(before, after rune) bool) node {
	return func(c *compiler, _ direction) { c.add(instruction{op: assert, holds: holds}) }
}

func sequence(terms []node) node {
	return func(c *compiler, way direction) {
		inOrder := slices.All(terms)
		if way == backward {
			inOrder = slices.Backward(terms)
		}
		for _, term := range inOrder {
			term(c, way)
		}
	}
}

func either(choices []node) node {
	return func(c *compiler, way direction) {
		var exits []int
		for _, choice := range choices[:len(choices)-1] {
			otherwise := c.add(instruction{op: fork})
			choice(c, way)
			exits = append(exits, c.add(instruction{op: jump}))
			c.land(otherwise)
		}
		choices[len(choices)-1](c, way)
		for _, exit := range exits {
			c.land(exit)
		}
	}
}

func lookaround(op opcode, way direction, body node) node {
	return func(c *compiler, _ direction) {
		head := c.add(instruction{op: op})
		body(c, way)
		c.add(instruction{op: accept})
		c.land(head)
	}
}

func captured(group int, body node) node {
	return func(c *compiler, way direction) {
		start := c.newRegister()
		c.add(instruction{op: mark, register: start})
		body(c, way)
		c.add(instruction{op: capture, register: 2 * group, start: start})
	}
}

func numberedReference(group int, ignoreCase bool) node {
	return func(c *compiler, way direction) {
		if group >= c.groups {
			c.err = fmt.Errorf("there is no group %d", group+1)
		}
		c.add(instruction{op: reference, groups: []int{group}, way: way, ignoreCase: ignoreCase})
	}
}

func namedReference(name string, ignoreCase bool) node {
	return func(c *compiler, way direction) {
		groups := c.names[name]
		if groups == nil {
			c.err = fmt.Errorf("there is no group %s", name)
		}
		c.add(instruction{op: reference, groups: groups, way: way, ignoreCase: ignoreCase, cost: len(groups)})
	}
}

// A loop is a quantifier, with the groups inside it, which each round starts without.
type loop struct {
	least, most        int
	lazy               bool
	firstGroup, groups int
}

func (l loop) around(body node) node {
	return func(c *compiler, way direction) {
		count, start := c.newRegister(), c.newRegister()
		c.add(instruction{op: enter, register: count})
		top := c.add(instruction{op: choose, register: count, loop: &l})
		c.add(instruction{op: begin, start: start, loop: &l, cost: l.groups})
		body(c, way)
		c.add(instruction{op: again, register: count, start: start, loop: &l, to: top})
		c.land(top)
	}
}
