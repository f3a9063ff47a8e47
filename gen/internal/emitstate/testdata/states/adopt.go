package states

import "strings"

// CostlyState has values whose marshalers count their calls, and transient fields within containers.
type CostlyState struct {
	List   []Counted
	ByName map[string]Counted
	One    Counted
	Inner  *struct{ List []Counted }

	Conns   []Conn
	ByHost  map[string]*Conn
	Current *Conn
}

type Conn struct {
	Hosts []string
	Tries int `takeln:"transient"`
}

type Counted struct{ words []string }

// marshaled counts the calls of MarshalText by their result.
var marshaled = map[string]int{}

func (c Counted) MarshalText() ([]byte, error) {
	text := strings.Join(c.words, " ")
	marshaled[text]++
	return []byte(text), nil
}

func (c *Counted) UnmarshalText(text []byte) error {
	c.words = strings.Fields(string(text))
	return nil
}
