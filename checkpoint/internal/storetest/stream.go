package storetest

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// Chunks returns a commit of the chunks from first to last that follow record 1.
func Chunks(first, last int64) checkpoint.Commit {
	var c checkpoint.Commit
	for n := first; n <= last; n++ {
		c.Chunks = append(c.Chunks, checkpoint.Chunk{Place: checkpoint.Place{Seq: 1, Chunk: n}, Data: data})
	}
	return c
}

// Published makes a finished thread with n chunks that expire at the given time.
func Published(t testing.TB, s checkpoint.Store, thread string, n int64, expires time.Time) {
	t.Helper()
	last := Last(2, checkpoint.Complete)
	last.Chunks, last.Expires = Chunks(1, n).Chunks, expires
	OK(t, Create(t, s, thread, Step(1)).Append(t.Context(), last))
}

// Follow starts to follow a thread after one of its first record's chunks, and sends the outcome.
func Follow(t testing.TB, s checkpoint.Streamer, thread string, chunk int64) <-chan error {
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		done <- Err(s.Follow(ctx, thread, checkpoint.Place{Seq: 1, Chunk: chunk}))
	}()
	return done
}

// A LookCounter is a backend that counts how it reads streams.
type LookCounter struct {
	sqlstore.Backend
	// Reads counts the threads that were read for a caller, and Polls the queries of the shared poll.
	Reads, Polls atomic.Int64
}

// Look implements [sqlstore.Backend].
func (c *LookCounter) Look(ctx context.Context, looks []*sqlstore.Look, budget int) error {
	if budget == 0 {
		c.Polls.Add(1)
	} else {
		c.Reads.Add(int64(len(looks)))
	}
	return c.Backend.Look(ctx, looks, budget)
}

// IdleFollowers checks that 2,000 followers in reader, whose backend is c, share one poll and read only when they must.
func IdleFollowers(t *testing.T, writer checkpoint.Store, reader checkpoint.Streamer, c *LookCounter) {
	const n = 2000
	leases, done := make([]checkpoint.Lease, n), make([]<-chan error, n)
	Parallel(t, 256, n, func(i int) (err error) {
		leases[i], err = writer.Create(t.Context(), strconv.Itoa(i), Graph, Step(1), new(Holder))
		return err
	})
	for i := range done {
		done[i] = Follow(t, reader, strconv.Itoa(i), 0)
	}
	// A poll that meets a follower in its first read has it read once more.
	Eventually(t, "the followers were idle", func() bool {
		reads, polls := c.Reads.Load(), c.Polls.Load()
		Eventually(t, "two polls had begun", func() bool { return c.Polls.Load() >= polls+2 })
		return reads >= n && c.Reads.Load() == reads
	})
	reads, polls, start := c.Reads.Load(), c.Polls.Load(), time.Now()
	OK(t, leases[0].Append(t.Context(), Step(2)))
	OK(t, <-done[0])
	t.Logf("a record of a thread that publishes nothing took %v", time.Since(start))
	OK(t, leases[1].Append(t.Context(), Chunks(1, 1)))
	OK(t, <-done[1])
	time.Sleep(100 * time.Millisecond)
	reads, polls = c.Reads.Load()-reads, c.Polls.Load()-polls
	if took := time.Since(start); reads != 2 || polls > 1+took.Milliseconds()/20 {
		t.Errorf("two changes caused %d reads, and %d polls in %v", reads, polls, took)
	}
}

// Fanout has each of some threads write b.N chunks through writer, one in every gap, and follows them
// and many idle ones through reader. It reports the delays from the start of a commit.
func Fanout(b *testing.B, writer checkpoint.Store, reader checkpoint.Streamer, threads, idle int, gap time.Duration) {
	leases := make([]checkpoint.Lease, threads+idle)
	Parallel(b, 256, len(leases), func(i int) (err error) {
		leases[i], err = writer.Create(b.Context(), strconv.Itoa(i), Graph, Step(1), new(Holder))
		return err
	})
	for i := range idle {
		Follow(b, reader, strconv.Itoa(threads+i), 0)
	}
	time.Sleep(500 * time.Millisecond)
	b.ResetTimer()
	delays := make([]time.Duration, threads*b.N)
	Parallel(b, 2*threads, 2*threads, func(i int) error {
		if i < threads {
			return Receive(b.Context(), reader, strconv.Itoa(i), delays[i*b.N:][:b.N])
		}
		time.Sleep(gap * time.Duration(i-threads) / time.Duration(threads))
		return Publish(b.Context(), leases[i-threads], b.N, gap)
	})
	ReportDelays(b, delays)
}

// Publish commits n chunks that hold the time, one in every gap if it can keep up.
func Publish(ctx context.Context, l checkpoint.Lease, n int, gap time.Duration) error {
	start := time.Now()
	for i := range int64(n) {
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * gap)))
		c := Chunks(i+1, i+1)
		c.Chunks[0].Data = strconv.AppendInt(nil, time.Now().UnixNano(), 10)
		if err := l.Append(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// Receive follows what [Publish] writes, and notes the delay of each chunk.
func Receive(ctx context.Context, s checkpoint.Streamer, thread string, delays []time.Duration) error {
	for after := (checkpoint.Place{Seq: 1}); after.Chunk < int64(len(delays)); {
		tail, err := s.Follow(ctx, thread, after)
		if err != nil {
			return err
		}
		for _, c := range tail.Chunks {
			sent, err := strconv.ParseInt(string(c.Data), 10, 64)
			if err != nil || c.Chunk != after.Chunk+1 {
				return fmt.Errorf("after %v came %v, with %q", after, c.Place, c.Data)
			}
			delays[after.Chunk], after = time.Since(time.Unix(0, sent)), c.Place
		}
	}
	return nil
}

// ReportDelays reports the median and the 99th percentile, and the rate of chunks.
func ReportDelays(b *testing.B, delays []time.Duration) {
	b.ReportMetric(median(delays)/1000, "ms/median")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "ms/p99")
	b.ReportMetric(float64(len(delays))/b.Elapsed().Seconds(), "chunks/s")
}

// LongStream times what must not grow with a thread's chunks: reading the last, and an expiry with none to go to.
func LongStream(b *testing.B, s checkpoint.Streamer) {
	const n = 100_000
	l, seq := Create(b, s, "a", Step(1)), int64(1)
	for first := int64(1); first < n; first += 1000 {
		OK(b, l.Append(b.Context(), Chunks(first, first+999)))
	}
	run := runAsBenchmark(b)
	run("Tail", func(t testing.TB) { OK(t, Err(s.Tail(t.Context(), "a", checkpoint.Place{Seq: 1, Chunk: n - 1}))) })
	expire := func(t testing.TB) {
		seq++
		c := Step(seq)
		c.Expires = dawn
		OK(t, l.Append(t.Context(), c))
	}
	expire(b)
	run("Expires", expire)
}
