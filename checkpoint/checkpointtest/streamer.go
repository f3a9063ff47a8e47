package checkpointtest

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

func place(seq, n int64) checkpoint.Place { return checkpoint.Place{Seq: seq, Chunk: n} }

func chunk(seq, n int64) checkpoint.Chunk {
	return checkpoint.Chunk{Place: place(seq, n), Data: fmt.Appendf(nil, "chunk %d.%d", seq, n)}
}

// with returns c with chunks.
func with(c checkpoint.Commit, chunks ...checkpoint.Chunk) checkpoint.Commit {
	c.Chunks = chunks
	return c
}

// alone returns a commit of chunks alone.
func alone(chunks ...checkpoint.Chunk) checkpoint.Commit { return checkpoint.Commit{Chunks: chunks} }

func (t *trial) streamer() checkpoint.Streamer { return t.Peer.(checkpoint.Streamer) }

// places returns the places of all that a tail holds, in order.
func places(tail checkpoint.Tail) []checkpoint.Place {
	all := each(tail.Records, func(r checkpoint.Record) checkpoint.Place { return place(r.Seq, 0) })
	all = append(all, each(tail.Chunks, func(c checkpoint.Chunk) checkpoint.Place { return c.Place })...)
	slices.SortFunc(all, contract.Compare)
	return all
}

// spell writes places as in "1 1.1 1.2 2".
func spell(all []checkpoint.Place) string {
	return strings.Join(each(all, func(p checkpoint.Place) string {
		return strings.TrimSuffix(fmt.Sprintf("%d.%d", p.Seq, p.Chunk), ".0")
	}), " ")
}

func (t *trial) tail(after checkpoint.Place) checkpoint.Tail {
	t.Helper()
	tail, err := t.streamer().Tail(t.ctx, "a", after)
	t.ok(err)
	return tail
}

// stream checks what one call of Tail finds after a place in thread "a".
func (t *trial) stream(after checkpoint.Place, want string) {
	t.Helper()
	t.same(fmt.Sprint("the stream after ", after), spell(places(t.tail(after))), want)
}

var streamerRules = []rule{
	{"Tail returns the records and chunks after a place", func(t *trial) {
		t.append(t.create("b", step(1)), alone(chunk(1, 7)))
		l := t.create("a", step(1))
		t.append(l, alone(chunk(1, 1), chunk(1, 2)), with(step(2), chunk(1, 3), chunk(2, 1)), step(3), alone(chunk(3, 1)))
		t.append(t.create("c", step(1)), alone(chunk(1, 7)))
		t.stream(place(0, 0), "1 1.1 1.2 1.3 2 2.1 3 3.1")
		t.stream(place(1, 0), "1.1 1.2 1.3 2 2.1 3 3.1")
		t.stream(place(1, math.MaxInt64), "2 2.1 3 3.1")
		t.stream(place(3, 0), "3.1")
		t.stream(place(3, 1), "")
		t.same("tail", t.tail(place(2, 0)), checkpoint.Tail{
			Records: []checkpoint.Record{record(3)}, Chunks: []checkpoint.Chunk{chunk(2, 1), chunk(3, 1)},
		})
		t.same("the first record", t.tail(place(0, 0)).Records[0], record(1))
		for _, seq := range []int64{4, math.MaxInt64} {
			t.is("Tail beyond the log", second(t.streamer().Tail(t.ctx, "a", place(seq, 0))), checkpoint.ErrStale)
		}
		t.is("Tail of no thread", second(t.streamer().Tail(t.ctx, "d", place(0, 0))), checkpoint.ErrNotFound)
		t.is("Tail of a bad id", second(t.streamer().Tail(t.ctx, "\x00", place(0, 0))), checkpoint.ErrThreadID)
	}},
	{"Tail stops at about a megabyte, and leaves out nothing", func(t *trial) {
		l, want := t.create("a", step(1)), []checkpoint.Place{place(1, 0)}
		many := alone()
		for n := range int64(1200) {
			many.Chunks, want = append(many.Chunks, chunk(1, n+1)), append(want, place(1, n+1))
		}
		t.append(l, many)
		for i, size := range []int{600 << 10, 0, 2 << 20, 600 << 10} {
			seq := int64(i + 2)
			c := with(step(seq), checkpoint.Chunk{Place: place(seq, 1), Data: make([]byte, size)})
			c.Records[0].Data = make([]byte, 500<<10)
			t.append(l, c)
			want = append(want, place(seq, 0), place(seq, 1))
		}
		got := []checkpoint.Place{{}}
		for len(got) <= len(want) {
			tail := t.tail(got[len(got)-1])
			if contract.Empty(tail) || len(tail.Records) > 3 {
				t.Fatalf("after %v came %q", got[len(got)-1], spell(places(tail)))
			}
			got = append(got, places(tail)...)
		}
		t.same("the stream", spell(got[1:]), spell(want))
	}},
	{"chunks alone leave the head and the log as they are", func(t *trial) {
		first := step(1)
		first.Index = map[string]string{"tier": "gold"}
		l := t.create("a", first)
		t.post("a", "key")
		before := t.load("a", checkpoint.Latest)
		c := alone(chunk(1, 1))
		t.append(l, c)
		t.same("thread", t.load("a", checkpoint.Latest), before)
		if peeker, ok := l.(checkpoint.Peeker); ok {
			t.same("HasMail", peeker.HasMail(), true)
		}
		clear(c.Chunks[0].Data)
		t.same("chunks, once the caller has reused its bytes", t.tail(place(1, 0)).Chunks, []checkpoint.Chunk{chunk(1, 1)})
	}},
	{"a commit with chunks can be repeated", func(t *trial) {
		l := t.create("a", step(1))
		for _, c := range []checkpoint.Commit{
			alone(chunk(1, 1), chunk(1, 2)), with(step(2), chunk(1, 3)), with(stop(3, checkpoint.Complete), chunk(2, 1)),
		} {
			t.append(l, c, c)
		}
		t.stream(place(1, 0), "1.1 1.2 1.3 2 2.1 3")
	}},
	{"a former holder saves no chunks, but learns of those that it saved", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, alone(chunk(1, 1)))
		next := t.takeOver(l)
		t.append(l, alone(chunk(1, 1)))
		t.is("chunks alone", l.Append(t.ctx, alone(chunk(1, 2))), checkpoint.ErrLeaseLost)
		t.is("chunks with a record", l.Append(t.ctx, with(step(2), chunk(1, 2))), checkpoint.ErrLeaseLost)
		t.append(next, step(2), alone(chunk(2, 1)))
		t.is("the next holder's place", l.Append(t.ctx, alone(chunk(2, 1))), checkpoint.ErrLeaseLost)
		t.stream(place(1, 0), "1.1 2 2.1")
	}},
	{"a refused commit saves no chunks and no expiry", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, step(2), alone(chunk(2, 1)))
		releasing := alone(chunk(2, 2))
		releasing.Release = true
		for what, c := range map[string]checkpoint.Commit{
			"chunks of an earlier record": alone(chunk(1, 1)), "chunks of a later record": alone(chunk(3, 1)),
			"chunks beyond the commit": with(step(3), chunk(4, 1)), "chunks out of order": alone(chunk(2, 3), chunk(2, 2)),
			"chunk zero": with(step(3), chunk(3, 0)), "a release with no record": releasing,
		} {
			t.refused(what, l.Append(t.ctx, c))
		}
		taken := t.post("a", "key")
		last := with(stop(3, checkpoint.Complete), chunk(2, 2))
		last.Expires = past
		t.is("a barrier", l.Append(t.ctx, last), checkpoint.ErrMail)
		t.stream(place(1, 0), "2 2.1")
		last.Taken, last.Expires = taken, future
		t.append(l, last)
		t.stream(place(1, 0), "2 2.1 2.2 3")
	}},
	{"Expires is for the chunks that have no expiry yet", func(t *trial) {
		other := t.create("b", step(1))
		t.append(other, alone(chunk(1, 1)))
		nothing, kept, gone, again := step(2), with(step(3), chunk(3, 1)), with(step(4), chunk(4, 1)), step(5)
		nothing.Expires, kept.Expires, gone.Expires, again.Expires = past, future, past, future
		t.append(t.create("a", step(1)), nothing, alone(chunk(2, 1)), kept, alone(chunk(3, 2)), gone, again, alone(chunk(5, 1)))
		t.stream(place(1, 0), "2 2.1 3 3.1 4 5 5.1")
		tail, err := t.streamer().Tail(t.ctx, "b", place(1, 0))
		t.ok(err)
		t.same("another thread's chunks", spell(places(tail)), "1.1")
	}},
	{"chunks go with their thread, and with trimmed records", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, with(step(2), chunk(1, 1), chunk(2, 1)), with(step(3), chunk(3, 1)))
		r := checkpoint.Rewrite{Records: []checkpoint.Record{record(2)}, Was: record(2).Data}
		r.Records[0].Snapshot = true
		t.ok(t.Peer.Rewrite(t.ctx, "a", r))
		t.stream(place(0, 0), "1 1.1 2 2.1 3 3.1")
		r.Trim = true
		t.ok(t.Peer.Rewrite(t.ctx, "a", r))
		t.stream(place(0, 0), "2 2.1 3 3.1")
		t.ok(l.Delete(t.ctx))
		t.append(t.create("a", step(1)), step(2), step(3))
		t.stream(place(0, 0), "1 2 3")
	}},
	{"Rewrite gives new data to the chunks that are still there", func(t *trial) {
		t.append(t.create("a", step(1)), alone(chunk(1, 1), chunk(1, 2)))
		sealed := []checkpoint.Chunk{{Place: place(1, 2), Data: bytes.Repeat([]byte{0}, 9)}, chunk(1, 3), chunk(9, 1)}
		t.ok(t.Peer.Rewrite(t.ctx, "a", checkpoint.Rewrite{Chunks: sealed}))
		t.same("chunks", t.tail(place(1, 0)).Chunks, []checkpoint.Chunk{chunk(1, 1), sealed[0]})
		t.is("no thread", t.Peer.Rewrite(t.ctx, "b", checkpoint.Rewrite{Chunks: sealed}), checkpoint.ErrNotFound)
	}},
}
