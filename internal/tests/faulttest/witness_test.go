//go:build cgo && linux

package faulttest

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

var key = bytes.Repeat([]byte{7}, 32)

// A witness stands between the runtime and a store. It changes nothing, and reports what passes.
type witness struct {
	checkpoint.Store
	name   string
	report func(event)
	names  atomic.Int64

	mu sync.Mutex
	// open lists each thread's tenures that the runtime has not ended, oldest first.
	open map[string][]string
}

func (w *witness) newName() string { return fmt.Sprint(w.name, ".", w.names.Add(1)) }

// tenureOf returns the tenure under which a thread's tasks run. In the rare case that the
// process has taken the thread back before its earlier run has ended, they are put down to that one.
func (w *witness) tenureOf(thread string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if open := w.open[thread]; len(open) > 0 {
		return open[0]
	}
	return ""
}

// unseen stands for any tenure of a worker, whose graphs must be on the bare store.
const unseen = "worker"

func (w *witness) recorder(tenureOf func(thread string) string) Recorder {
	begin := func(ctx context.Context, task string, after []string) (string, func(Moment)) {
		info := runtime.Info(ctx)
		e := event{Kind: ran, Thread: info.ThreadID(), Task: task, Run: w.newName(), After: after, Execution: info.ExecutionID()}
		e.Tenure = tenureOf(e.Thread)
		e.addUnfinished(info.Unfinished())
		w.report(e)
		return e.Run, func(m Moment) { w.report(event{Kind: eventKind(m), Thread: e.Thread, Task: task, Run: e.Run}) }
	}
	see := func(ctx context.Context, task, outcome string) {
		w.report(event{Kind: seen, Thread: runtime.Info(ctx).ThreadID(), Task: task, Text: outcome, Stamps: findStamps([]byte(outcome))})
	}
	return Recorder{Begin: begin, See: see}
}

func (e *event) addUnfinished(work []runtime.Unfinished) {
	e.Steps = map[string]string{}
	for _, u := range work {
		e.Unfinished = append(e.Unfinished, u.ExecutionID)
		for _, state := range u.Calls {
			e.Calls = append(e.Calls, findStamps(state)...)
		}
		for _, step := range u.UnfinishedSteps {
			e.Steps[step.ExecutionID] = ""
		}
		for _, step := range u.Steps {
			e.Steps[step.ExecutionID] = strings.Trim(string(step.Result), `"`)
		}
	}
}

// KnowsQueued implements [checkpoint.Queuer], as every store under test does.
func (*witness) KnowsQueued() {}

func (w *witness) Tail(ctx context.Context, thread string, after checkpoint.Place) (checkpoint.Tail, error) {
	return w.Store.(checkpoint.Streamer).Tail(ctx, thread, after)
}

func (w *witness) Follow(ctx context.Context, thread string, after checkpoint.Place) (checkpoint.Tail, error) {
	return w.Store.(checkpoint.Streamer).Follow(ctx, thread, after)
}

func (w *witness) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error {
	w.inspect(thread, data)
	return w.Store.Post(ctx, thread, stamp, key, data)
}

// inspect sees what a search of the database at the end would miss, as it is deleted by then.
func (w *witness) inspect(thread string, data []byte) {
	for _, mark := range marksOf("sealed") {
		if bytes.Contains(data, []byte(mark)) {
			w.report(event{Kind: exposed, Thread: thread, Text: mark})
		}
	}
}

func (w *witness) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	t := w.ask(thread)
	err := t.commit(first, func() (err error) {
		t.Lease, err = w.Store.Create(ctx, thread, graph, first, h)
		return err
	})
	return t.begin(), err
}

func (w *witness) Acquire(ctx context.Context, thread string, h checkpoint.Holder) (_ checkpoint.Lease, err error) {
	t := w.ask(thread)
	t.Lease, err = w.Store.Acquire(ctx, thread, h)
	return t.begin(), err
}

func (w *witness) Rewrite(ctx context.Context, thread string, r checkpoint.Rewrite) error {
	w.report(event{Kind: trimming, Thread: thread, Seq: r.Records[0].Seq})
	return w.Store.Rewrite(ctx, thread, r)
}

// A tenure is a witnessed lease.
type tenure struct {
	checkpoint.Lease
	witness      *witness
	thread, name string
	// sent is the checksum of the last record of the last commit that was reported.
	// A commit that was refused for unread messages may give way to another with the same number.
	sent uint32
}

func (w *witness) ask(thread string) *tenure {
	t := &tenure{witness: w, thread: thread, name: w.newName()}
	t.report(event{Kind: asking})
	return t
}

func (t *tenure) report(e event) {
	e.Thread, e.Tenure = t.thread, t.name
	t.witness.report(e)
}

// begin returns t if the store gave it a lease.
func (t *tenure) begin() checkpoint.Lease {
	if t.Lease == nil {
		return nil
	}
	t.report(event{Kind: holds})
	w := t.witness
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[t.thread] = append(w.open[t.thread], t.name)
	return t
}

func (t *tenure) end() {
	w := t.witness
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[t.thread] = slices.DeleteFunc(w.open[t.thread], func(name string) bool { return name == t.name })
}

func (t *tenure) Append(ctx context.Context, c checkpoint.Commit) error {
	err := t.commit(c, func() error { return t.Lease.Append(ctx, c) })
	if err == nil && c.Release {
		t.end()
	}
	return err
}

// HasMail implements [checkpoint.Peeker], as every store's lease does.
func (t *tenure) HasMail() bool { return t.Lease.(checkpoint.Peeker).HasMail() }

func (t *tenure) Release(ctx context.Context) {
	t.Lease.Release(ctx)
	t.end()
}

func (t *tenure) commit(c checkpoint.Commit, send func() error) error {
	for _, r := range c.Records {
		t.witness.inspect(t.thread, r.Data)
	}
	for _, chunk := range c.Chunks {
		t.witness.inspect(t.thread, chunk.Data)
	}
	if len(c.Records) == 0 { // what becomes of chunks is for readers to show
		err := send()
		if errors.Is(err, checkpoint.ErrLeaseLost) {
			t.report(event{Kind: fenced})
		}
		return err
	}
	last := c.Records[len(c.Records)-1]
	e := event{Kind: sending, Seq: last.Seq}
	if checksum(last) != t.sent {
		for _, r := range c.Records {
			e.Sums = append(e.Sums, checksum(r))
			e.Stamps = append(e.Stamps, stampsIn(t.thread, r)...)
		}
		slices.Sort(e.Stamps)
		e.Stamps, t.sent = slices.Compact(e.Stamps), checksum(last)
		t.report(e)
	}
	err := send()
	switch {
	case err == nil:
		t.report(event{Kind: saved, Seq: e.Seq})
	case errors.Is(err, checkpoint.ErrLeaseLost):
		t.report(event{Kind: fenced, Seq: e.Seq})
	case errors.Is(err, checkpoint.ErrUnavailable):
		t.report(event{Kind: balked, Seq: e.Seq, Text: err.Error()})
	}
	return err
}

// checksum is no CRC, since a record ends in one of its own.
func checksum(r checkpoint.Record) uint32 {
	h := fnv.New32a()
	h.Write(r.Data)
	return h.Sum32()
}

func stampsIn(thread string, r checkpoint.Record) []string { return findStamps(unseal(thread, r)) }

// findStamps goes by their text, and so owes nothing to the code that reads records.
func findStamps(data []byte) (stamps []string) {
	for _, rest := range bytes.Split(data, []byte(stampPrefix))[1:] {
		stamp, _, _ := bytes.Cut(rest, []byte(`"`))
		stamps = append(stamps, stampPrefix+string(stamp))
	}
	return stamps
}

// unseal follows docs/format.md.
func unseal(thread string, r checkpoint.Record) []byte {
	const header, keyID, crc = 2, 4, 4
	if !isSealed(thread) {
		return r.Data
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("takeln thread " + thread))
	gcm := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(mac.Sum(nil)))))
	additional := binary.BigEndian.AppendUint64(bytes.Clone(r.Data[:header]), uint64(r.Seq))
	return must(gcm.Open(nil, nil, r.Data[header+keyID:len(r.Data)-crc], additional))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
