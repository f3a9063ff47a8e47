package mixtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/codec"
)

// A reader is a client of the thread's stream, in a process of its own. It keeps losing its connection.
type reader struct {
	t *testing.T
	dice
	process process
	// leave returns once the reader has stopped reading.
	leave func()
	// away says that it sits out the present act. lossy says that events may have gone since it last caught up.
	away, lossy bool

	cursor string
	// state, unless it is nil, is what the patches have made, and lines what stands of the published text, by execution id.
	state []byte
	lines map[string]*line
	ends  map[int]runtime.Status
	// turn is that of the last event, and gap the last turn of which it may lack some.
	turn, gap int
	seen      map[string]bool
	// recent describes the events after the cursor anchor, at which it last caught up.
	anchor string
	recent []string
}

// A line is what one execution has published.
type line struct {
	turn  int
	words []string
}

func newReader(t *testing.T, d dice, p process) *reader {
	r := &reader{t: t, dice: d, process: p, leave: func() {}, lines: map[string]*line{}, ends: map[int]runtime.Status{}, seen: map[string]bool{}}
	r.setState(State{})
	return r
}

func (r *reader) setState(s State) {
	var err error
	if r.state, err = takelnStateCodec.Append(nil, &s); err != nil {
		r.t.Fatal(err)
	}
}

// inBackground runs read until leave is called.
func (r *reader) inBackground(read func(context.Context)) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		read(ctx)
	}()
	r.leave = func() {
		cancel()
		<-done
	}
}

// join begins to read. A reader that dawdles takes a while to reconnect.
func (r *reader) join(dawdles bool) {
	r.inBackground(func(ctx context.Context) {
		for ctx.Err() == nil && !r.t.Failed() {
			left := 1 + r.IntN(1+r.IntN(40))
			for e, err := range r.process.Stream(ctx, thread, r.cursor) {
				if err != nil {
					r.t.Errorf("the stream gave %v", err)
					return
				}
				r.take(&e)
				if left--; left == 0 {
					break
				}
			}
			if dawdles {
				_ = pause(ctx, time.Duration(r.IntN(4))*time.Millisecond) // the loop ends with ctx
			}
		}
	})
}

func describeEvent(e *runtime.Event) string {
	return fmt.Sprintf("%s %s turn %d %s %s %s %.80s", e.Cursor, e.Kind, e.Turn, e.Node, e.ExecutionID, e.Status, e.JSON)
}

func (r *reader) take(e *runtime.Event) {
	fault := func(format string, args ...any) {
		r.t.Errorf("the event %s %s", describeEvent(e), fmt.Sprintf(format, args...))
	}
	if r.seen[e.Cursor] && e.Kind != runtime.EventMissed && !r.lossy || e.Turn < r.turn {
		fault("is repeated, or out of order")
	}
	over := r.ends[e.Turn] == runtime.Complete || r.ends[e.Turn] == runtime.Cancelled
	if over && e.Turn > r.gap && e.Kind != runtime.EventCheckpoint && e.Kind != runtime.EventMissed {
		fault("comes after the end of its turn")
	}
	r.cursor, r.turn, r.seen[e.Cursor], r.recent = e.Cursor, e.Turn, true, append(r.recent, describeEvent(e))
	var err error
	switch e.Kind {
	case runtime.EventEmit:
		var word string
		err = json.Unmarshal(e.JSON, &word)
		if r.lines[e.ExecutionID] == nil {
			r.lines[e.ExecutionID] = &line{turn: e.Turn}
		}
		r.lines[e.ExecutionID].words = append(r.lines[e.ExecutionID].words, word)
	case runtime.EventReset:
		delete(r.lines, e.ExecutionID)
	case runtime.EventCheckpoint:
		if r.state != nil {
			r.state, err = codec.Apply(r.state, e.JSON)
		}
	case runtime.EventRunEnd:
		if r.ends[e.Turn] = e.Status; (e.Status == runtime.Failed) != (e.Err != nil) {
			fault("has the error %v", e.Err)
		}
	case runtime.EventMissed:
		if r.gap = max(r.gap, e.Turn); !r.lossy {
			fault("comes though nothing has gone")
		}
	default:
	}
	if err != nil {
		fault("cannot be used: %v", err)
	}
}

// catchUp reads all that there is, and sees that one unbroken connection gives the same.
func (r *reader) catchUp() {
	r.join(false)
	synctest.Wait()
	r.leave()
	var unbroken []string
	r.inBackground(func(ctx context.Context) {
		for e, err := range r.process.Stream(ctx, thread, r.anchor) {
			if err != nil {
				r.t.Errorf("the stream gave %v", err)
			}
			unbroken = append(unbroken, describeEvent(&e))
		}
	})
	synctest.Wait()
	r.leave()
	if !r.lossy && !r.t.Failed() && !slices.Equal(r.recent, unbroken) {
		r.t.Errorf("a reader that reconnects got\n%s\nand one that does not\n%s", strings.Join(r.recent, "\n"), strings.Join(unbroken, "\n"))
	}
	r.anchor, r.recent, r.lossy = r.cursor, nil, false
}

// restartAt has the reader go on from a result, as a page does that is loaded again.
func (r *reader) restartAt(res result) {
	r.setState(res.State)
	r.cursor, r.anchor, r.recent, r.turn, r.gap = res.Cursor, res.Cursor, nil, 0, res.Turn
	clear(r.seen)
}

func (tr *trial) reload() {
	tr.note("the reader starts again from Get")
	res, err := oneOf(tr.dice, tr.processes[:]...).Get(tr.Context(), thread)
	tr.must(err)
	tr.reader.leave()
	tr.reader.restartAt(res)
}

// checkStream compares what the reader has with Get's result and the reference.
// settled says that the inbox is empty: the stream tells only what is in the log.
func (tr *trial) checkStream(res result, settled bool) {
	r, ref := tr.reader, tr.ref
	if r.away {
		tr.annotate("the reader is away")
		return
	}
	if r.catchUp(); r.cursor == "" {
		r.restartAt(res)
	}
	tr.checkTurns(r, r.gap+1, settled)
	// An interrupt leaves merging the finished work to the next holder.
	if settled && (len(ref.pending) == 0 || res.Status != runtime.Queued) {
		tr.checkPatched(res.State)
	}
	if r.oneIn(8) && settled {
		tr.checkNewcomer()
	}
}

// checkNewcomer sees that a reader with no cursor gets the present turn, unless that is over and another is to come.
func (tr *trial) checkNewcomer() {
	r, first := newReader(tr.T, tr.reader.dice, tr.reader.process), tr.ref.turn
	if first > 0 && tr.ref.finished() && len(tr.ref.pending) > 0 {
		first++
	}
	r.state, r.turn, r.lossy = nil, first, tr.pruned || tr.forgetful
	r.catchUp()
	tr.checkTurns(r, max(first, r.gap+1), true)
}

// checkTurns compares the text and the end of each turn from the given one.
func (tr *trial) checkTurns(r *reader, first int, settled bool) {
	ref, text := tr.ref, map[int][]string{}
	for _, l := range r.lines {
		text[l.turn] = append(text[l.turn], strings.Join(l.words, " "))
	}
	for turn := first; turn <= ref.turn; turn++ {
		got, want := slices.Sorted(slices.Values(text[turn])), slices.Sorted(slices.Values(ref.text[turn]))
		if !slices.Equal(got, want) {
			tr.Errorf("the reader has other text in turn %d than the reference\n got %q\nwant %q", turn, got, want)
		}
		if r.ends[turn] != ref.ends[turn] && settled && (turn < ref.turn || !ref.turnDue() && ref.status() != runtime.Retrying && !ref.parked()) {
			tr.Errorf("turn %d ends as %q in the stream, and as %q in the reference", turn, r.ends[turn], ref.ends[turn])
		}
	}
}

func (tr *trial) checkPatched(want State) {
	var got State
	tr.must(takelnStateCodec.Parse(tr.reader.state, &got))
	if tr.release.migrations > 0 { // Get migrates the state before any holder has saved that
		byID := func(a, b Item) int { return strings.Compare(a.ID, b.ID) }
		got.Items, want.Items = slices.SortedFunc(slices.Values(got.Items), byID), slices.SortedFunc(slices.Values(want.Items), byID)
	}
	if got, want := (view{State: got}).String(), (view{State: want}).String(); got != want {
		tr.Errorf("the stream's patches give another state than Get\n got %s\nwant %s", got, want)
	}
}
