package schedule

import (
	"context"
	"errors"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/ledger"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule/internal/keeper"
)

// pruneEvery is how many records a ledger's history grows by before it is dropped.
const pruneEvery = 32

// errOvertaken means that the ledger has changed since it was read.
var errOvertaken = errors.New("another process has saved the schedule")

// A book reads and saves one schedule's ledger.
//
// The ledger is in the clear, so that tools need no keys for it and turning keys over cannot strand it.
type book struct {
	id      string
	threads thread.Store
	keeper  *runtime.Graph[ledger.Ledger]
	// seen is the thread's head just before the ledger was last read.
	seen checkpoint.Head
	// pruned is the record at which this process last dropped the history.
	pruned int64
}

func newBook(store checkpoint.Store, name string) *book {
	return &book{
		id: ledger.Thread(name), threads: thread.Store{Backend: store, Graph: ledger.Graph},
		keeper: keeper.NewKeeperGraph(&keeper.Keeper{}, store),
	}
}

// alone is an option that confines Prune to this ledger.
func (b *book) alone(s *engine.Settings) { s.Store = oneThread{s.Store, b.id} }

// read returns the ledger, and whether its thread has been cancelled. It makes a blank one if there is none.
func (b *book) read(ctx context.Context) (l ledger.Ledger, cancelled bool, err error) {
	b.seen, err = b.threads.Head(ctx, b.id)
	if errors.Is(err, runtime.ErrNoThread) || b.seen.Status == checkpoint.Abandoned { // its maker may have died
		_, err = b.keeper.Run(ctx, b.id, ledger.Ledger{})
	}
	if err != nil {
		return l, false, err
	}
	res, err := b.keeper.Get(ctx, b.id)
	return res.State, res.Status == runtime.Cancelled, err
}

// changed reports whether the ledger may have changed since it was read.
func (b *book) changed(ctx context.Context) bool {
	head, err := b.threads.Head(ctx, b.id)
	return err != nil || head.Seq != b.seen.Seq || head.Status != b.seen.Status || !head.CreatedAt.Equal(b.seen.CreatedAt)
}

// save replaces the ledger with l, which is an edited copy of it, or else returns errOvertaken.
func (b *book) save(ctx context.Context, l ledger.Ledger) error {
	return b.keeper.Update(ctx, b.id, func(saved *ledger.Ledger) error {
		if saved.Saves != l.Saves || saved.Saves > 0 && !saved.Since.Equal(l.Since) {
			return errOvertaken
		}
		*saved = l
		saved.Saves++
		return nil
	})
}

// prune drops the ledger's history, if it is time to.
func (b *book) prune(ctx context.Context) error {
	if b.pruned <= b.seen.Seq && b.seen.Seq < b.pruned+pruneEvery {
		return nil
	}
	_, err := b.keeper.Prune(ctx, runtime.Retention{KeepLast: 1}, b.alone)
	if err == nil {
		b.pruned = b.seen.Seq
	}
	return err
}

// oneThread is a store that lists a single thread.
type oneThread struct {
	checkpoint.Store
	id string
}

func (s oneThread) List(ctx context.Context, _ checkpoint.Query) (checkpoint.Page, error) {
	head, err := s.Head(ctx, s.id)
	return checkpoint.Page{Heads: []checkpoint.Head{head}}, err
}
