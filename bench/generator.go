package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	rootModule    = "github.com/takeln/takeln"
	generatedFile = "takeln_gen.go"
	codecFile     = "takeln_codec_gen.go"
)

// A project is a user's module, with one annotated package that imports pgx.
type project struct {
	*lab
	generator, dir   string
	source, lastNode string
}

// newProject writes and generates a chain of nodes over a state of so many fields.
func (l *lab) newProject(nodes, fields int) *project {
	generator := fixture(l, "generator", func(l *lab) string {
		path := filepath.Join(l.tempDir(), "takelngen")
		l.command(nil, ".", "go", "build", "-o", path, rootModule+"/cmd/takelngen")
		return path
	})
	p := &project{lab: l, generator: generator, dir: l.tempDir(), source: projectSource(nodes, fields), lastNode: fmt.Sprint("Step", nodes-1)}
	// With this module's requirements, it needs nothing that is not already here.
	for _, name := range []string{"go.mod", "go.sum"} {
		p.write(name, string(must(os.ReadFile(name))))
	}
	l.command(nil, p.dir, "go", "mod", "edit", "-module=example.com/flow", "-replace="+rootModule+"="+must(filepath.Abs("..")))
	p.edit()
	p.generate(nil)
	return p
}

func projectSource(nodes, fields int) string {
	var b strings.Builder
	b.WriteString(`package flow

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

type Line struct {
	Text string
	At   time.Time
}

//takeln:graph state=State start=Step0
type Flow struct{ DB *pgx.Conn }

type State struct {
	N int
`)
	kinds := []string{"string", "int", "[]string", "map[string]int", "float64", "*Line", "[]Line", "time.Time"}
	for i := range fields - 1 {
		fmt.Fprintf(&b, "\tField%d %s\n", i, kinds[i%len(kinds)])
	}
	b.WriteString("}\n")
	for i := range nodes {
		next := fmt.Sprint("Step", i+1)
		if i == nodes-1 {
			next = "END"
		}
		fmt.Fprintf(&b, `
//takeln:node next=%s
func (f *Flow) Step%d(ctx context.Context, s *State) error {
	s.N += revision
	return f.DB.Ping(ctx)
}
`, next, i)
	}
	return b.String()
}

func (p *project) write(name, text string) {
	check(os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

// edit changes the package, so that no cache has seen it.
func (p *project) edit() {
	p.write("flow.go", fmt.Sprintf("%s\nconst revision = %d\n", p.source, p.serial.Add(1)))
}

func (p *project) takelngen(w *watch, args ...string) string {
	return p.command(w, p.dir, p.generator, args...)
}

// generate runs takelngen, and returns the size of its output.
func (p *project) generate(w *watch) int {
	p.takelngen(w)
	output := must(os.ReadFile(filepath.Join(p.dir, generatedFile)))
	expect("that the last node is wired", bytes.Contains(output, []byte("FlowNode"+p.lastNode)), true)
	return len(output) + len(must(os.ReadFile(filepath.Join(p.dir, codecFile))))
}

// command runs a program and returns what it printed. A watch, if
// given, gets its time and its peak resident memory, and the program runs offline.
func (l *lab) command(w *watch, dir, name string, args ...string) string {
	var out bytes.Buffer
	cmd := exec.CommandContext(l.ctx, name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &out
	if w == nil {
		w = new(watch)
	} else {
		cmd.Env = append(cmd.Environ(), "GOPROXY=off")
	}
	began := time.Now()
	check(cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	var peak float64
	for w.counting && len(done) == 0 {
		// The peak that Wait reports can be this process's own, inherited before the exec.
		peak = max(peak, procBytes(strconv.Itoa(cmd.Process.Pid)+"/status", "VmHWM"))
		time.Sleep(time.Millisecond)
	}
	if err := <-done; err != nil {
		check(fmt.Errorf("%s: %w\n%s", cmd, err, &out))
	}
	w.elapsed += time.Since(began)
	w.units++
	w.memory += uint64(peak)
	return out.String()
}

func besideVet(edited bool) func(*lab) field {
	return func(l *lab) field {
		p := l.newProject(l.size(200), 10)
		side := func(run trial) trial {
			return func(w *watch) {
				if edited {
					p.edit()
				}
				run(w)
			}
		}
		vet := func(w *watch) { l.command(w, p.dir, "go", "vet") }
		vet(nil) // fills the cache
		return field{ours: side(func(w *watch) { p.generate(w) }), peers: []peer{{"`go vet`", side(vet)}}, processes: true}
	}
}

// generating times takelngen on an edited package that has no output yet. What it stores is that output.
func generating(shape func(n int) (nodes, fields int)) workload {
	return func(l *lab, n int) trial {
		p := l.newProject(shape(n))
		return func(w *watch) {
			p.edit()
			check(os.Remove(filepath.Join(p.dir, generatedFile)))
			check(os.Remove(filepath.Join(p.dir, codecFile)))
			w.stored += int64(p.generate(w))
		}
	}
}

func manyNodes(n int) (nodes, fields int)  { return n, 10 }
func manyFields(n int) (nodes, fields int) { return 10, n }

// checking relies on the exit status, which says whether the output and the lock are fresh.
func checking(l *lab, nodes int) trial {
	p := l.newProject(nodes, nodes)
	p.takelngen(nil, "lock")
	return func(w *watch) { p.takelngen(w, "check") }
}

func locking(l *lab, nodes int) trial {
	p := l.newProject(nodes, nodes)
	return func(w *watch) {
		p.takelngen(w, "lock")
		lock := filepath.Join(p.dir, "takeln.lock")
		expect("that the last node is locked", bytes.Contains(must(os.ReadFile(lock)), []byte(p.lastNode)), true)
		check(os.Remove(lock))
	}
}

func drawing(l *lab, nodes int) trial {
	p := l.newProject(nodes, 10)
	return func(w *watch) {
		expect("that the last node is drawn", strings.Contains(p.takelngen(w, "graph"), p.lastNode), true)
	}
}

func scaffolding(l *lab, _ int) trial {
	p := l.newProject(1, 1)
	return func(w *watch) {
		dir := "flow" + l.id()
		p.takelngen(w, "init", dir)
		must(os.Stat(filepath.Join(p.dir, dir, generatedFile)))
	}
}
