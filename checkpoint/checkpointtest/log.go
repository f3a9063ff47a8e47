package checkpointtest

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/takeln/takeln/checkpoint"
)

// calls tries every method that takes a thread id, but Create.
func (t *trial) calls(ctx context.Context, thread string) map[string]error {
	return map[string]error{
		"Acquire": second(t.Store.Acquire(ctx, thread, new(holder))),
		"Head":    second(t.Store.Head(ctx, thread)),
		"Load":    second(t.Store.Load(ctx, thread, checkpoint.Latest)),
		"Read":    second(t.Store.Read(ctx, thread, 1, 10)),
		"Post":    t.Store.Post(ctx, thread, 0, "key", nil),
		"Rewrite": t.Store.Rewrite(ctx, thread, checkpoint.Rewrite{Records: []checkpoint.Record{record(1)}}),
	}
}

var logRules = []rule{
	{"an unknown thread is ErrNotFound", func(t *trial) {
		for method, err := range t.calls(t.ctx, "nobody") {
			t.is(method, err, checkpoint.ErrNotFound)
		}
	}},
	{"a bad thread id is ErrThreadID", func(t *trial) {
		for _, id := range []string{"", "a\x00b", "\xff", "a\n", strings.Repeat("x", 513)} {
			t.is("Create", second(t.Store.Create(t.ctx, id, graph, step(1), new(holder))), checkpoint.ErrThreadID)
			for method, err := range t.calls(t.ctx, id) {
				t.is(method, err, checkpoint.ErrThreadID)
			}
		}
	}},
	{"thread ids are compared byte for byte", func(t *trial) {
		ids := []string{"a", "A", "a ", "é", "e\u0301", "1", "01", "1.0", `'"; --\%_`, `"a"`, strings.Repeat("語", 170)}
		for _, id := range ids {
			t.create(id, stop(1, checkpoint.Complete))
		}
		for _, id := range ids {
			t.same("Thread", t.head(id).Thread, id)
		}
	}},
	{"a call whose context has ended does nothing", func(t *trial) {
		l := t.create("a", step(1))
		ctx, cancel := context.WithCancel(t.ctx)
		cancel()
		for method, err := range t.calls(ctx, "a") {
			t.is(method, err, context.Canceled)
		}
		t.is("Create", second(t.Store.Create(ctx, "b", graph, step(1), new(holder))), context.Canceled)
		t.is("Append", l.Append(ctx, step(2)), context.Canceled)
		t.append(l, step(2))
	}},
	{"the head holds the last summary", func(t *trial) {
		first := step(1)
		first.Index = map[string]string{"customer": "acme"}
		l := t.create("a", first)
		c := step(2)
		c.Records = append(c.Records, record(3))
		c.Summary = checkpoint.Summary{
			Status: checkpoint.Yielded, WakeAt: at(900), UpdatedAt: at(7), Next: []string{"Ask", `Größe"\`},
			Questions: 2, GraphVersion: "abc", StateSchemaVersion: 3,
		}
		t.append(l, c)
		got := t.head("a")
		want := checkpoint.Head{
			Summary: c.Summary, Thread: "a", Graph: graph, CreatedAt: at(1), Index: first.Index, Seq: 3, Stamp: got.Stamp, Held: true,
		}
		t.same("Head", got, want)
		t.same("Load", t.load("a", 1).Head, want)
		for seq := int64(4); seq < 7; seq++ {
			c := step(seq)
			c.Summary.Next = []string{fmt.Sprint("Node", seq)}
			t.append(l, c)
			t.same("summary", t.head("a").Summary, c.Summary)
		}
	}},
	{"Create refuses an id that is taken", func(t *trial) {
		t.create("a", stop(1, checkpoint.Complete))
		before := t.load("a", checkpoint.Latest)
		for _, c := range []checkpoint.Commit{step(1), stop(1, checkpoint.Complete)} {
			t.is("Create", second(t.Store.Create(t.ctx, "a", graph, c, new(holder))), checkpoint.ErrExists)
		}
		t.same("thread", t.load("a", checkpoint.Latest), before)
	}},
	{"records come back byte for byte", func(t *trial) {
		large := bytes.Repeat([]byte("\x00\xfftakeln"), 1<<18)
		payloads := [][]byte{nil, {0}, []byte(`{"a": 1.0, "a": "\u0000"}`), []byte(`\x41`), large}
		c := step(1)
		c.Records = nil
		for i, data := range payloads {
			c.Records = append(c.Records, checkpoint.Record{Seq: int64(i + 1), Snapshot: i == 0, Data: data})
		}
		t.create("a", c)
		for _, got := range [][]checkpoint.Record{t.read("a", 1, 10), t.load("a", checkpoint.Latest).Records} {
			t.same("records", seqs(got), seqs(c.Records))
			for i, r := range got {
				if !bytes.Equal(r.Data, payloads[i]) || r.Snapshot != (i == 0) {
					t.Fatalf("record %d came back changed", r.Seq)
				}
			}
		}
	}},
	{"a store shares no memory with its callers", func(t *trial) {
		c := step(1)
		c.Index = map[string]string{"k": "v"}
		l := t.create("a", c)
		data := []byte("message")
		t.ok(t.Store.Post(t.ctx, "a", t.head("a").Stamp, "key", data))
		got := t.load("a", checkpoint.Latest)
		want := fmt.Sprintf("%+v", got)
		c.Records[0].Data[0], c.Summary.Next[0], c.Index["k"], data[0] = 'X', "X", "X", 'X'
		t.same("after the caller reused its arguments", t.load("a", checkpoint.Latest), want)
		next := step(2)
		next.Summary.Next, next.Index, next.Taken = []string{"Other"}, map[string]string{"k": "w"}, got.Inbox[0].ID
		t.append(l, next)
		t.same("an earlier result, after a commit", got, want)
	}},
	{"Append refuses a commit that does not continue the log", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, step(2))
		other, gap, empty := step(2), step(3), step(3)
		other.Records[0].Data = []byte("other")
		gap.Records = append(gap.Records, record(5))
		empty.Records = nil
		for what, c := range map[string]checkpoint.Commit{
			"a skipped record": step(4), "another record 2": other, "a gap": gap, "no records": empty,
			"the status Abandoned": stop(3, checkpoint.Abandoned),
		} {
			t.refused(what, l.Append(t.ctx, c))
		}
		t.refused("Create at record 2", second(t.Store.Create(t.ctx, "b", graph, step(2), new(holder))))
		t.append(l, step(3))
		t.same("log", t.read("a", 1, 10), []checkpoint.Record{record(1), record(2), record(3)})
	}},
	{"Load begins at the last snapshot", func(t *trial) {
		l := t.create("a", step(1))
		t.create("b", step(1))
		for seq := int64(2); seq <= 6; seq++ {
			c := step(seq)
			c.Records[0].Snapshot = seq == 4
			t.append(l, c)
		}
		for upTo, want := range map[int64][]int64{
			-1: nil, 0: nil, 1: {1}, 3: {1, 2, 3}, 4: {4}, 5: {4, 5}, 7: {4, 5, 6}, checkpoint.Latest: {4, 5, 6},
		} {
			t.same(fmt.Sprint("up to ", upTo), seqs(t.load("a", upTo).Records), want)
		}
	}},
	{"Read returns a run of records", func(t *trial) {
		t.append(t.create("a", step(1)), step(2), step(3), step(4))
		t.create("b", step(1))
		t.same("the middle", t.read("a", 2, 2), []checkpoint.Record{record(2), record(3)})
		t.same("from before the start", seqs(t.read("a", 0, 10)), []int64{1, 2, 3, 4})
		t.same("past the end", len(t.read("a", 5, 10))+len(t.read("a", checkpoint.Latest, 10)), 0)
		t.same("a limit of zero", len(t.read("a", 1, 0)), 0)
	}},
	{"Load sees one moment", func(t *trial) {
		l := t.create("a", step(1))
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() {
			for seq := int64(2); seq <= 100; seq++ {
				if err := l.Append(t.ctx, step(seq)); err != nil {
					t.Error(err)
					return
				}
			}
		})
		for seq := int64(0); seq < 100 && !t.Failed(); {
			th := t.load("a", checkpoint.Latest)
			seq = th.Head.Seq
			t.same("records beside the head's Seq", len(th.Records), seq)
		}
	}},
	{"Rewrite replaces records and trims", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, step(2), step(3), step(4))
		head := t.head("a")
		fresh := []checkpoint.Record{{Seq: 2, Snapshot: true, Data: []byte("two")}, {Seq: 3, Data: []byte("three")}}
		t.ok(t.Peer.Rewrite(t.ctx, "a", checkpoint.Rewrite{Records: fresh, Was: record(2).Data}))
		t.same("log", t.read("a", 1, 10), []checkpoint.Record{record(1), fresh[0], fresh[1], record(4)})
		t.same("Load", seqs(t.load("a", checkpoint.Latest).Records), []int64{2, 3, 4})

		t.ok(t.Peer.Rewrite(t.ctx, "a", checkpoint.Rewrite{Records: fresh[:1], Was: fresh[0].Data, Trim: true}))
		t.same("head", t.head("a"), head)
		t.append(l, step(5))
		t.same("trimmed log", seqs(t.read("a", 1, 3)), []int64{2, 3, 4})
		t.same("Load before the trim", len(t.load("a", 1).Records), 0)
		t.is("a trimmed record", t.Peer.Rewrite(t.ctx, "a", checkpoint.Rewrite{Records: []checkpoint.Record{record(1)}, Was: fresh[0].Data}), checkpoint.ErrStale)
	}},
	{"Rewrite refuses a log that is not as it was", func(t *trial) {
		t.append(t.create("a", step(1)), step(2))
		rewrite := func(was string, trim bool, records ...checkpoint.Record) error {
			return t.Peer.Rewrite(t.ctx, "a", checkpoint.Rewrite{Records: records, Was: []byte(was), Trim: trim})
		}
		two := checkpoint.Record{Seq: 2, Snapshot: true, Data: []byte("two")}
		t.is("other data", rewrite("record", true, two), checkpoint.ErrStale)
		t.is("past the end", rewrite("record 2", true, two, record(3)), checkpoint.ErrStale)
		t.refused("a trim with no snapshot", rewrite("record 2", true, record(2)))
		t.refused("no records", rewrite("", false))
		t.same("log", t.read("a", 1, 10), []checkpoint.Record{record(1), record(2)})
	}},
	{"concurrent threads succeed or fail each by itself", func(t *trial) {
		const threads, steps = 32, 6
		run := func(id string) error {
			l, err := t.Store.Create(t.ctx, id, graph, step(1), new(holder))
			for seq := int64(2); seq <= steps && err == nil; seq++ {
				if l.Append(t.ctx, step(seq+1)) == nil {
					return fmt.Errorf("record %d was accepted early", seq+1)
				}
				c := step(seq)
				c.Records[0].Data = []byte(id)
				err = l.Append(t.ctx, c)
			}
			return err
		}
		for i, err := range together(threads, func(i int) error { return run(fmt.Sprint(i)) }) {
			t.ok(err)
			records := t.read(fmt.Sprint(i), 2, 100)
			t.same("records", len(records), steps-1)
			for _, r := range records {
				t.same("the record's thread", string(r.Data), i)
			}
		}
	}},
}

func together(n int, do func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = do(i) })
	}
	wg.Wait()
	return errs
}
