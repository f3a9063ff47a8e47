package checkpointtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// settle is how long a follower is given to return what it should not.
const settle = 50 * time.Millisecond

// A following is a call of Follow on thread "a" that may be under way.
type following struct {
	done chan struct{}
	tail checkpoint.Tail
	err  error
}

func (t *trial) follow(ctx context.Context, after checkpoint.Place) *following {
	f := &following{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		f.tail, f.err = t.streamer().Follow(ctx, "a", after)
	}()
	return f
}

func (t *trial) waits(f *following) {
	t.Helper()
	select {
	case <-f.done:
		t.Fatalf("Follow returned %q and the error %v, want it to wait", spell(places(f.tail)), f.err)
	case <-time.After(settle):
	}
}

func (t *trial) returns(f *following, want string) {
	t.Helper()
	<-f.done
	t.ok(f.err)
	t.same("what Follow returned", spell(places(f.tail)), want)
}

var followRules = []rule{
	{"Follow waits for the next record or chunk", func(t *trial) {
		l := t.create("a", step(1))
		t.returns(t.follow(t.ctx, place(0, 0)), "1")
		f := t.follow(t.ctx, place(1, 0))
		t.waits(f)
		t.append(l, step(2))
		t.returns(f, "2")

		f, records := t.follow(t.ctx, place(2, 0)), t.follow(t.ctx, place(2, math.MaxInt64))
		t.post("a", "key")
		t.append(t.create("b", step(1)), alone(chunk(1, 1)))
		t.waits(f)
		t.append(l, alone(chunk(2, 1)))
		t.returns(f, "2.1")
		t.waits(records)
		t.append(l, with(step(3), chunk(2, 2), chunk(3, 1)))
		t.returns(records, "3 3.1")
	}},
	{"Follow waits past expired chunks, until its context ends", func(t *trial) {
		last := with(stop(2, checkpoint.Complete), chunk(2, 1))
		last.Expires = past
		t.append(t.create("a", step(1)), last)
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		f := t.follow(ctx, place(2, 0))
		t.waits(f)
		cancel()
		<-f.done
		t.is("Follow", f.err, context.Canceled)
		t.is("Follow beyond the log", second(t.streamer().Follow(t.ctx, "a", place(3, 0))), checkpoint.ErrStale)
		t.is("Follow of no thread", second(t.streamer().Follow(t.ctx, "b", place(0, 0))), checkpoint.ErrNotFound)
	}},
	{"Follow ends when its thread is deleted, even if another takes the id", func(t *trial) {
		l := t.create("a", step(1))
		// Nothing shows that a follower has begun. One that begins late rightly finds the new thread.
		t.eventually("a follower that began in time got ErrNotFound", func() bool {
			ctx, cancel := context.WithTimeout(t.ctx, 2*time.Second)
			defer cancel()
			f := t.follow(ctx, place(1, 0))
			t.waits(f)
			t.ok(l.Delete(t.ctx))
			l = t.create("a", step(1))
			<-f.done
			return errors.Is(f.err, checkpoint.ErrNotFound)
		})
		f := t.follow(t.ctx, place(1, 0))
		t.waits(f)
		t.ok(l.Delete(t.ctx))
		<-f.done
		t.is("Follow", f.err, checkpoint.ErrNotFound)
	}},
	{"followers of many threads get everything once, in order", func(t *trial) {
		const threads = 16
		var commits []checkpoint.Commit
		var want []checkpoint.Place
		for seq := int64(1); seq < 5; seq++ {
			commits = append(commits, alone(chunk(seq, 1)), alone(chunk(seq, 2)), with(step(seq+1), chunk(seq, 3)))
			want = append(want, place(seq, 1), place(seq, 2), place(seq, 3), place(seq+1, 0))
		}
		leases := make([]checkpoint.Lease, threads)
		for i := range leases {
			leases[i] = t.create(fmt.Sprint(i), step(1))
		}
		ctx, cancel := context.WithTimeout(t.ctx, patience)
		defer cancel()
		for _, err := range together(3*threads, func(i int) error {
			if i >= threads {
				return t.followAll(ctx, fmt.Sprint(i%threads), want)
			}
			for _, c := range commits {
				if err := leases[i].Append(ctx, c); err != nil {
					return err
				}
			}
			return nil
		}) {
			t.ok(err)
		}
	}},
}

// followAll follows a thread from its first record, and compares what comes.
func (t *trial) followAll(ctx context.Context, thread string, want []checkpoint.Place) error {
	got := []checkpoint.Place{place(1, 0)}
	for len(got) <= len(want) {
		tail, err := t.streamer().Follow(ctx, thread, got[len(got)-1])
		if err != nil {
			return err
		}
		got = append(got, places(tail)...)
	}
	if spell(got[1:]) != spell(want) {
		return fmt.Errorf("a follower got %s, want %s", spell(got[1:]), spell(want))
	}
	return nil
}
