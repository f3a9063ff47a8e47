package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The ways in which a list of tasks can be wrong.
var (
	ErrUnknownTask  = errors.New("unknown task")
	ErrRepeatedTask = errors.New("repeated task id")
	ErrCycle        = errors.New("tasks need each other")
)

// Tasks is a DAG that was built at run time.
type Tasks struct {
	// Needs lists, for each task, the tasks that it needs, in the order named.
	Needs [][]int
	// Users is the reverse of Needs.
	Users [][]int
}

// NewTasks links n tasks by their ids, and checks that all of them can run. If the ids
// are secret, its errors name the tasks by their places.
func NewTasks(n int, task func(i int) (id string, needs []string), secret bool) (*Tasks, error) {
	name := func(i int) string {
		if id, _ := task(i); !secret {
			return quote(id)
		}
		return "task " + strconv.Itoa(i)
	}
	index := make(map[string]int, n)
	for i := range n {
		id, _ := task(i)
		if first, repeated := index[id]; repeated {
			if secret {
				return nil, fmt.Errorf("%w: tasks %d and %d have the same", ErrRepeatedTask, first, i)
			}
			return nil, fmt.Errorf("%w: tasks %d and %d are both %s", ErrRepeatedTask, first, i, quote(id))
		}
		index[id] = i
	}
	t := &Tasks{Needs: make([][]int, n), Users: make([][]int, n)}
	for i := range n {
		_, needs := task(i)
		for _, need := range needs {
			j, known := index[need]
			if !known && secret {
				return nil, fmt.Errorf("%w: %s needs one that is not in the plan", ErrUnknownTask, name(i))
			} else if !known {
				return nil, fmt.Errorf("%w: %s needs %s, which is not in the plan", ErrUnknownTask, name(i), quote(need))
			}
			t.Needs[i] = append(t.Needs[i], j)
			t.Users[j] = append(t.Users[j], i)
		}
	}
	if cycle := t.cycle(); cycle != nil {
		return nil, fmt.Errorf("%w: %s", ErrCycle, describeCycle(cycle, name))
	}
	return t, nil
}

// cycle returns tasks that each need the next, the last needing the first, or nil.
func (t *Tasks) cycle() []int {
	unmet := make([]int, len(t.Needs))
	var ready []int
	for i, needs := range t.Needs {
		if unmet[i] = len(needs); unmet[i] == 0 {
			ready = append(ready, i)
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		for _, user := range t.Users[ready[0]] {
			if unmet[user]--; unmet[user] == 0 {
				ready = append(ready, user)
			}
		}
	}
	at := slices.IndexFunc(unmet, func(n int) bool { return n > 0 })
	if at < 0 {
		return nil
	}
	// Every stuck task needs another, so following them must come round.
	var path []int
	visited := map[int]int{}
	for {
		if first, again := visited[at]; again {
			return path[first:]
		}
		visited[at] = len(path)
		path = append(path, at)
		needs := t.Needs[at]
		at = needs[slices.IndexFunc(needs, func(j int) bool { return unmet[j] > 0 })]
	}
}

func describeCycle(cycle []int, name func(int) string) string {
	const shown = 20
	var names []string
	for _, i := range cycle[:min(len(cycle), shown)] {
		names = append(names, name(i))
	}
	if len(cycle) > shown {
		names = append(names, strconv.Itoa(len(cycle)-shown)+" more")
	}
	return strings.Join(append(names, names[0]), " needs ")
}

func quote(id string) string { return fmt.Sprintf("%.80q", id) }
