//go:build cgo && linux

package faulttest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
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
	nameVariable  = "FAULTTEST_APP"
	storeVariable = "FAULTTEST_STORE"
)

// A fleet is the apps' processes, and the evidence that they give.
type fleet struct {
	t *testing.T
	// addresses has the way to the store for each place.
	addresses [processes]string
	places    [processes]atomic.Pointer[process]
	ledger    *ledger
	streams   sync.Map // of each thread to the []runtime.Event that its reader had

	pipe    *os.File
	reading sync.WaitGroup
	ids     atomic.Int64
	waiting sync.Map // of each order's id to a chan reply
}

type process struct {
	*os.Process
	name   string
	orders io.Writer
	doomed atomic.Bool
	dead   chan struct{}
}

func newFleet(t *testing.T, addresses [processes]string) *fleet {
	evidence, pipe, err := os.Pipe()
	ok(t, err)
	file, err := os.Create(filepath.Join(t.ArtifactDir(), "evidence.jsonl"))
	ok(t, err)
	f := &fleet{t: t, addresses: addresses, ledger: newLedger(), pipe: pipe}
	f.reading.Go(func() {
		defer file.Close()
		defer evidence.Close()
		f.read(io.TeeReader(evidence, file))
	})
	for place := range processes {
		f.spawn(place)
	}
	return f
}

func (f *fleet) read(evidence io.Reader) {
	for lines := bufio.NewScanner(evidence); lines.Scan(); {
		var e event
		if err := json.Unmarshal(lines.Bytes(), &e); err != nil {
			f.t.Errorf("evidence %q: %v", lines.Bytes(), err)
		}
		f.ledger.add(e)
		if e.Kind == replied {
			if c, found := f.waiting.LoadAndDelete(e.Reply.Order); found {
				c.(chan reply) <- *e.Reply
			}
		}
	}
}

func (f *fleet) spawn(place int) *process {
	name := fmt.Sprint("p", f.ids.Add(1))
	var output bytes.Buffer
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), nameVariable+"="+name, storeVariable+"="+f.addresses[place], "GORACE=halt_on_error=1")
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &output, &output, []*os.File{f.pipe}
	// A stopped process would not see its input end, and could bring a SIGHUP on a process group that it shared.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	p := &process{name: name, orders: must(cmd.StdinPipe()), dead: make(chan struct{})}
	p.Process = must(cmd, cmd.Start()).Process
	go func() {
		defer close(p.dead)
		if err := cmd.Wait(); !p.doomed.Load() || output.Len() > 0 {
			f.t.Errorf("process %s: %v\n%s", name, err, &output)
		}
	}()
	f.places[place].Store(p)
	return p
}

func (p *process) kill() {
	p.doomed.Store(true)
	_ = p.Kill()
	<-p.dead
}

// replace kills the process in a place, and returns once another has taken over.
func (f *fleet) replace(ctx context.Context, place int) {
	p := f.places[place].Load()
	p.kill()
	must(f.pipe.Write(event{Kind: killed, Text: p.name}.line()))
	f.sendTo(ctx, f.spawn(place), order{Verb: ping})
}

// disband kills the processes, and waits for the last of their evidence.
func (f *fleet) disband() {
	for place := range processes {
		f.places[place].Load().kill()
	}
	f.pipe.Close()
	f.reading.Wait()
}

// send is a [sender].
func (f *fleet) send(ctx context.Context, o order) reply {
	return f.sendTo(ctx, f.places[rand.IntN(processes)].Load(), o)
}

func (f *fleet) sendTo(ctx context.Context, p *process, o order) (r reply) {
	o.ID = f.ids.Add(1)
	c := make(chan reply, 1)
	f.waiting.Store(o.ID, c)
	defer f.waiting.Delete(o.ID)
	if json.NewEncoder(p.orders).Encode(o) == nil {
		select {
		case r = <-c:
		case <-p.dead:
		case <-ctx.Done():
		}
	}
	return r
}
