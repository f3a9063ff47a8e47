// Package other holds types that are foreign to the generated code.
package other

// Public has fields whose types only this package can name.
type Public struct {
	promoted
	Mode  mode
	Names []string
	_     struct{}
	cache map[string]int `takeln:"transient"`
}

type promoted struct{ Depth int }

type mode uint8

// Closed can be saved only through encoding/json.
type Closed struct {
	Shown  []string
	hidden int
}
