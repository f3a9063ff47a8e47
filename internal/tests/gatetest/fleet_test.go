//go:build cgo && linux

package gatetest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

const (
	processes = 3
	// These variables make the test binary an app.
	nameVariable  = "GATETEST_APP"
	storeVariable = "GATETEST_STORE"
)

// A fleet is the apps' processes, and the log that they share.
type fleet struct {
	t *testing.T
	// store and graphs are the test's own.
	store  closingStore
	graphs graphs
	// address returns the way to the store for a new process.
	address  func(place int, name string) string
	places   [processes]atomic.Pointer[process]
	spawned  atomic.Int64
	evidence *evidence

	log     *os.File
	reading sync.WaitGroup
}

type process struct {
	*os.Process
	name     string
	scripts  io.Writer
	doomed   atomic.Bool
	stopping sync.Mutex
	dead     chan struct{}
}

func newFleet(t *testing.T, store closingStore, address func(place int, name string) string) *fleet {
	lines, log, err := os.Pipe()
	ok(t, err)
	file, err := os.Create(filepath.Join(t.ArtifactDir(), "log.jsonl"))
	ok(t, err)
	f := &fleet{t: t, store: store, graphs: newGraphs(store, &Log{}), address: address, evidence: newEvidence(), log: log}
	f.reading.Go(func() {
		defer file.Close()
		defer lines.Close()
		for scanner := bufio.NewScanner(io.TeeReader(lines, file)); scanner.Scan(); {
			var l line
			if err := json.Unmarshal(scanner.Bytes(), &l); err != nil {
				t.Errorf("line %q: %v", scanner.Bytes(), err)
			}
			f.evidence.add(l)
		}
	})
	for place := range processes {
		f.spawn(place)
	}
	return f
}

func (f *fleet) spawn(place int) {
	name := fmt.Sprint("p", f.spawned.Add(1))
	var output bytes.Buffer
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), nameVariable+"="+name, storeVariable+"="+f.address(place, name), "GORACE=halt_on_error=1")
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &output, &output, []*os.File{f.log}
	// A stopped process would not see its input end, and could bring a SIGHUP on a process group that it shared.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	p := &process{name: name, scripts: must(cmd.StdinPipe()), dead: make(chan struct{})}
	p.Process = must(cmd, cmd.Start()).Process
	go func() {
		defer close(p.dead)
		if err := cmd.Wait(); !p.doomed.Load() || output.Len() > 0 {
			f.t.Errorf("process %s: %v\n%s", name, err, &output)
		}
	}()
	f.places[place].Store(p)
}

// tell has the process run a script, unless it dies first.
func (p *process) tell(s script) { _ = json.NewEncoder(p.scripts).Encode(s) }

// kill ends the process in a place with a signal. Its line comes first, as its permits may be another's the moment it is dead.
func (f *fleet) kill(place int, with syscall.Signal) {
	p := f.places[place].Load()
	p.doomed.Store(true)
	(&Log{process: p.name, to: f.log}).write(line{Kind: killing})
	_ = p.Signal(with)
	<-p.dead
}

// disband ends the processes, and waits for the last of their lines.
func (f *fleet) disband(with syscall.Signal) {
	for place := range processes {
		f.kill(place, with)
	}
	f.log.Close()
	f.reading.Wait()
}
