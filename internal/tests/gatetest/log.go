package gatetest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/runtime"
)

type lineKind string

const (
	began lineKind = "began"
	ended lineKind = "ended"
	// wasSaved says that the results of some attempts are saved.
	wasSaved lineKind = "saved"
	// killing is the test's own line, which it writes just before it kills a process.
	killing lineKind = "killing"
)

// A line of the log is written at one stroke, so that it is whole even if its writer is killed.
type line struct {
	Kind    lineKind
	At      time.Time
	Process string
	Thread  string   `json:",omitzero"`
	Attempt string   `json:",omitzero"`
	Saved   []string `json:",omitzero"`

	// The rest is for an attempt that began.
	Node, Execution, Gate string `json:",omitzero"`
	// Shares is the attempt above it whose permit it should share.
	Shares string `json:",omitzero"`
	// Run is when its run of the thread began, and Readied when the engine was about to call it.
	Run, Readied time.Time `json:",omitzero"`
	Deadline     time.Time `json:",omitzero"`
}

// A Log is where one process's nodes say what they do.
type Log struct {
	process  string
	to       io.Writer
	attempts atomic.Int64
	runs     sync.Map // of each run that is under way to when it began
}

func (l *Log) write(entry line) {
	entry.At, entry.Process = time.Now(), l.process
	data, err := json.Marshal(entry)
	if err == nil {
		_, err = l.to.Write(append(data, '\n'))
	}
	if err != nil {
		panic(err)
	}
}

type (
	// readiedKey is that of a line with Run and Readied.
	readiedKey struct{}
	// holderKey is that of the attempt that holds a permit of the named gate.
	holderKey string
)

// options have the engine tell the log when runs and attempts begin.
func (l *Log) options() runtime.Option {
	observe := func(e runtime.Event) {
		switch e.Kind {
		case runtime.EventRunStart:
			l.runs.Store(e.Run, time.Now())
		case runtime.EventRunEnd:
			l.runs.Delete(e.Run)
		default:
		}
	}
	ready := func(ctx context.Context, e runtime.Event) context.Context {
		stored, _ := l.runs.Load(e.Run)
		run, _ := stored.(time.Time)
		return context.WithValue(ctx, readiedKey{}, line{Run: run, Readied: time.Now()})
	}
	return runtime.Options(runtime.WithObserver(observe), runtime.WithNodeContext(ready))
}

// attempt does work, if there is any, and then takes some time. It logs that as
// being inside a gate, and returns an id that no other attempt has.
func (l *Log) attempt(ctx context.Context, gate runtime.Gate, pace time.Duration, work func(context.Context) error) (id string, err error) {
	info, start := runtime.Info(ctx), ctx.Value(readiedKey{}).(line)
	id = fmt.Sprint(l.process, "/", l.attempts.Add(1))
	start.Kind, start.Thread, start.Attempt = began, info.ThreadID(), id
	start.Node, start.Execution, start.Gate = info.NodeName(), info.ExecutionID(), gate.Name
	start.Deadline, _ = ctx.Deadline()
	if start.Shares, _ = ctx.Value(holderKey(gate.Name)).(string); start.Shares == "" {
		ctx = context.WithValue(ctx, holderKey(gate.Name), id)
	}
	l.write(start)
	defer l.write(line{Kind: ended, Thread: start.Thread, Attempt: id})
	if work != nil {
		err = work(ctx)
	}
	if err == nil {
		time.Sleep(pace) // even if it is cancelled, since its permit is to last until it returns
	}
	return id, err
}

func (l *Log) saved(ctx context.Context, attempts ...string) {
	if len(attempts) > 0 {
		l.write(line{Kind: wasSaved, Thread: runtime.Info(ctx).ThreadID(), Saved: attempts})
	}
}
