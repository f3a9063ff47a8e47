// Package lock records what saved threads depend on, and finds the changes to
// a package that would strand them.
package lock

import (
	"encoding/json"
	"fmt"

	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/shape"
)

// FileName is the name of a package's lock file.
const FileName = "takeln.lock"

const format = 1

// A File is the content of a lock file.
type File struct {
	Format int `json:"format"`
	// Graphs are known by the name that is stored with their threads.
	Graphs map[string]Graph `json:"graphs,omitempty"`
	// Inputs and Events are known by their type's name.
	Inputs map[string]shape.Lock `json:"inputs,omitempty"`
	Events map[string]shape.Lock `json:"events,omitempty"`
}

// A Graph is what one graph's threads depend on.
type Graph struct {
	// Type is the name of the struct, by which a change of name= is recognised.
	Type    string `json:"type"`
	Version int    `json:"version"`
	// States holds the state of each version that the graph can load.
	States map[int]shape.Lock `json:"states"`
	// Nodes holds the nodes at which a thread can stop, which children and steps are not.
	Nodes map[string]Node `json:"nodes"`
	// Steps holds the steps, whose outcomes are saved until their caller ends.
	Steps map[string]Node `json:"steps,omitempty"`
	// Message is set for a graph with a turn method, for which messages wait in threads.
	Message *shape.Lock `json:"message,omitempty"`
	// Undoes says that it has oncancel=, so that a thread may owe an undo.
	Undoes bool `json:"undoes,omitempty"`
}

// A Node is what is saved under the name of a node or step.
type Node struct {
	Was []string `json:"was,omitempty"`
	// Join says that threads may wait at it for other paths.
	Join bool `json:"join,omitempty"`
	// Result is set for an each= node, whose results are saved one by one, and for a step that has one.
	Result *shape.Lock `json:"result,omitempty"`
}

// Record returns the lock file for a package without errors.
func Record(p *model.Package) ([]byte, error) {
	f := File{Format: format, Graphs: map[string]Graph{}, Inputs: locksOf(p.Inputs), Events: locksOf(p.Events)}
	for _, g := range p.Graphs {
		locked := Graph{Type: g.Type.Name(), Version: g.Version, States: map[int]shape.Lock{g.Version: g.State.Lock()}, Nodes: map[string]Node{}, Steps: map[string]Node{}}
		for _, m := range g.Migrations {
			locked.States[m.From] = m.Old.Lock()
		}
		for _, n := range g.Nodes {
			node := Node{Was: n.Was, Join: n.Join}
			if n.Each != nil {
				node.Result = new(n.Each.Result.Lock())
			}
			if n.Step != nil && n.Step.Result != nil {
				node.Result = new(n.Step.Result.Lock())
			}
			if n.Step != nil {
				locked.Steps[n.Name] = node
			} else if !n.Child {
				locked.Nodes[n.Name] = node
			}
		}
		locked.Undoes = len(g.OnCancel) > 0
		if g.Turn != nil {
			locked.Message = new(g.Turn.Shape.Lock())
		}
		f.Graphs[g.Name] = locked
	}
	data, err := json.MarshalIndent(f, "", "\t")
	return append(data, '\n'), err
}

func locksOf(marked []model.Marked) map[string]shape.Lock {
	locks := map[string]shape.Lock{}
	for _, m := range marked {
		locks[m.Name.Name()] = m.Shape.Lock()
	}
	return locks
}

// Parse reads a lock file.
func Parse(data []byte) (*File, error) {
	var f File
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, err
	}
	if f.Format != format {
		return nil, fmt.Errorf("it has format %d, and this takelngen reads format %d", f.Format, format)
	}
	return &f, nil
}
