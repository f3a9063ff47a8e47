//go:build cgo

package formattest

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

const recordingsFile = "recordings.json.gz"

// A recording is all that was written to one thread. Cut after any write, it is
// the thread as a crash there would have left it.
type recording struct {
	Thread, Graph string
	// Sealed says that the thread needs the key, from some write on.
	Sealed bool
	Writes []storeWrite
}

// A storeWrite is one change to a store: a commit, a message or a rewrite.
type storeWrite struct {
	At time.Time
	// Commit has, as Taken, how many messages it removed.
	Commit  *checkpoint.Commit  `json:",omitempty"`
	Message *checkpoint.Message `json:",omitempty"`
	Rewrite *checkpoint.Rewrite `json:",omitempty"`

	// Shown is what the code that wrote the thread then showed of it, and Outcome
	// how it finished it. Each holds only what differs from the position before.
	// A write with no Outcome is no position to test.
	Shown, Outcome facts
}

// A position is a recording, cut after one of its writes.
type position struct {
	recording
	shown, outcome facts
}

func (r recording) cut(writes int) position {
	r.Writes = r.Writes[:writes]
	return position{recording: r}
}

func (r recording) positions() (all []position) {
	var shown, outcome facts
	for i, w := range r.Writes {
		if w.Outcome != nil {
			shown, outcome = shown.with(w.Shown), outcome.with(w.Outcome)
			p := r.cut(i + 1)
			p.shown, p.outcome = shown, outcome
			all = append(all, p)
		}
	}
	return all
}

// time returns when the position was saved.
func (p position) time() time.Time { return p.Writes[len(p.Writes)-1].At }

// restore repeats the writes, and leaves the thread without a holder.
func (p position) restore(t *testing.T, store checkpoint.Store) {
	ctx := t.Context()
	var lease checkpoint.Lease
	for i, w := range p.Writes {
		var err error
		switch {
		case i == 0:
			lease, err = store.Create(ctx, p.Thread, p.Graph, *w.Commit, deaf{})
		case w.Rewrite != nil:
			err = store.Rewrite(ctx, p.Thread, *w.Rewrite)
		case w.Message != nil:
			head, err := store.Head(ctx, p.Thread)
			ok(t, err)
			ok(t, store.Post(ctx, p.Thread, head.Stamp, w.Message.Key, w.Message.Data))
		default:
			if lease == nil {
				lease, err = store.Acquire(ctx, p.Thread, deaf{})
				ok(t, err)
			}
			c := *w.Commit
			if c.Taken > 0 {
				inbox, err := lease.Inbox(ctx)
				ok(t, err)
				c.Taken = inbox[c.Taken-1].ID
			}
			if err = lease.Append(ctx, c); c.Release {
				lease = nil
			}
		}
		ok(t, err)
	}
	if lease != nil {
		lease.Release(ctx)
	}
}

// deaf is a holder that ignores its news.
type deaf struct{}

func (deaf) Mail() {}
func (deaf) Lost() {}

func readRecordings(t *testing.T, path string) (all []recording) {
	file, err := os.Open(path)
	ok(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	ok(t, err)
	ok(t, json.NewDecoder(unzipped).Decode(&all))
	return all
}

func writeRecordings(t *testing.T, path string, all []recording) {
	file, err := os.Create(path)
	ok(t, err)
	zipped, err := gzip.NewWriterLevel(file, gzip.BestCompression)
	ok(t, err)
	ok(t, errors.Join(json.NewEncoder(zipped).Encode(all), zipped.Close(), file.Close()))
}

var errPowerCut = errors.New("power cut")

// A recorder is a store that notes what is written to one thread.
type recorder struct {
	checkpoint.Store

	mu sync.Mutex
	recording
	// failIn, if positive, counts down to a commit that fails as if the process had died.
	failIn int
}

// note applies a write and, if that succeeds, adds it to the recording.
func (r *recorder) note(thread string, w storeWrite, apply func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.Commit != nil {
		if r.failIn--; r.failIn == 0 {
			return errPowerCut
		}
	}
	if err := apply(); err != nil || thread != r.Thread {
		return err
	}
	w.At = time.Now().UTC()
	r.Writes = append(r.Writes, w)
	return nil
}

// copyCommit is needed because a holder uses a commit's memory again.
func copyCommit(c checkpoint.Commit) *checkpoint.Commit {
	c.Records, c.Index, c.Summary.Next = slices.Clone(c.Records), maps.Clone(c.Index), slices.Clone(c.Summary.Next)
	for i := range c.Records {
		c.Records[i].Data = slices.Clone(c.Records[i].Data)
	}
	return &c
}

func (r *recorder) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (lease checkpoint.Lease, err error) {
	err = r.note(thread, storeWrite{Commit: copyCommit(first)}, func() error {
		lease, err = r.Store.Create(ctx, thread, graph, first, h)
		return err
	})
	if lease == nil {
		return nil, err
	}
	return recordedLease{lease, r, thread}, nil
}

func (r *recorder) Acquire(ctx context.Context, thread string, h checkpoint.Holder) (checkpoint.Lease, error) {
	lease, err := r.Store.Acquire(ctx, thread, h)
	if err != nil {
		return nil, err
	}
	return recordedLease{lease, r, thread}, nil
}

func (r *recorder) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error {
	return r.note(thread, storeWrite{Message: &checkpoint.Message{Key: key, Data: data}}, func() error {
		return r.Store.Post(ctx, thread, stamp, key, data)
	})
}

func (r *recorder) Rewrite(ctx context.Context, thread string, rewrite checkpoint.Rewrite) error {
	return r.note(thread, storeWrite{Rewrite: &rewrite}, func() error { return r.Store.Rewrite(ctx, thread, rewrite) })
}

type recordedLease struct {
	checkpoint.Lease
	recorder *recorder
	thread   string
}

func (l recordedLease) Append(ctx context.Context, c checkpoint.Commit) error {
	inbox, err := l.Inbox(ctx)
	if err != nil {
		return err
	}
	noted := copyCommit(c)
	noted.Taken = int64(len(slices.DeleteFunc(inbox, func(m checkpoint.Message) bool { return m.ID > c.Taken })))
	return l.recorder.note(l.thread, storeWrite{Commit: noted}, func() error { return l.Lease.Append(ctx, c) })
}
