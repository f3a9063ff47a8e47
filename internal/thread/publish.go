package thread

import (
	"fmt"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// mostUnsent is how many bytes of events may wait for the store before their publishers do.
const mostUnsent = 1 << 20

// A feed is what a hold has of the events that its nodes publish.
type feed struct {
	draft journal.ChunkDraft
	// last is the place of the last chunk that was cut.
	last checkpoint.Place
	// flushing says that a goroutine is saving the draft.
	flushing bool
}

func (s Store) streamer() (checkpoint.Streamer, error) {
	streamer, ok := s.Backend.(checkpoint.Streamer)
	if !ok {
		return nil, fmt.Errorf("%w: this store is no checkpoint.Streamer, so it keeps no events", ErrCheckpoint)
	}
	return streamer, nil
}

// AwaitRoom returns once the hold can take another event, or has failed. It refuses a store that keeps none.
func (h *Hold) AwaitRoom() error {
	if h.feed == nil {
		if _, err := h.store.streamer(); err != nil {
			return err
		}
		h.feed = new(feed)
	}
	for h.err == nil && h.feed.draft.Len() >= mostUnsent {
		h.free.Wait()
	}
	return nil
}

// Publish has e saved soon, and no later than any entry that is added after it. It follows [Hold.AwaitRoom].
func (h *Hold) Publish(e *journal.Event) {
	h.feed.draft.Add(e)
	if !h.feed.flushing {
		h.feed.flushing = true
		go h.flush()
	}
}

// AwaitFlush returns once every event is saved, or the hold has failed.
func (h *Hold) AwaitFlush() {
	for h.err == nil && h.feed != nil && (h.feed.draft.Len() > 0 || h.inUse) {
		h.free.Wait()
	}
}

// flush saves events until there are none. Those that come during one write share the next.
func (h *Hold) flush() {
	h.Lock()
	defer h.Unlock()
	for h.err == nil && h.feed.draft.Len() > 0 {
		switch {
		case h.inUse || h.queued > 0: // a steady publisher must not keep the lease from others
			h.free.Wait()
		case h.Unsaved() || len(h.commit.Records) > 0 || len(h.commit.Chunks) > 0:
			h.save()
		default:
			h.cutChunk()
			chunks := checkpoint.Commit{Chunks: h.commit.Chunks}
			h.commit.Chunks = nil
			h.withLease(func() error { return h.append(&chunks) })
		}
	}
	h.feed.flushing = false
}

// cutChunk turns the events into a chunk of the next commit.
func (h *Hold) cutChunk() {
	f, t := h.feed, h.Thread
	if f == nil || f.draft.Len() == 0 {
		return
	}
	if f.last.Seq != t.Seq {
		f.last = checkpoint.Place{Seq: t.Seq}
	}
	f.last.Chunk++
	h.commit.Chunks = append(h.commit.Chunks, h.framer.Chunk(t, f.last.Chunk, &f.draft))
	h.free.Broadcast()
}

// countChunks comes before a record is framed. It puts the events ahead of that, and has it count their chunks.
func (h *Hold) countChunks() {
	h.cutChunk()
	if h.feed != nil && h.feed.last.Seq == h.Thread.Seq {
		h.draft.Add(&journal.Streamed{Chunks: h.feed.last.Chunk})
	}
}
