package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// Nothing tells the store when a caller's transaction ends, and a NOTIFY inside it
// would make the caller's commits queue. So the store asks, and then spreads the news.

// The time between two looks grows from the first of these to the second.
const (
	quickestLook = 5 * time.Millisecond
	slowestLook  = 100 * time.Millisecond
)

// A txWatch holds the ids of callers' transactions that have written to the store, until they are seen to end.
type txWatch struct {
	added chan struct{} // holds a token once there is a new id

	mu   sync.Mutex
	open map[int64]bool
}

func newTxWatch() *txWatch {
	return &txWatch{added: make(chan struct{}, 1), open: map[int64]bool{}}
}

func (w *txWatch) add(id int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[id] = true
	bell.Nudge(w.added)
}

func (w *txWatch) remove(ids []int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		delete(w.open, id)
	}
}

func (w *txWatch) ids() []int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.open))
}

func (db *database) keepWatchingTxs(ctx context.Context) {
	for pause := quickestLook; ; pause = min(pause*3/2, slowestLook) {
		var due <-chan time.Time
		if len(db.txs.ids()) > 0 {
			due = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-db.txs.added:
			pause = quickestLook
			time.Sleep(pause)
		}
		if err := db.announceEnded(); err != nil {
			sqlstore.Sleep(ctx, retryGap)
		}
	}
}

// announceEnded does not tell a commit from a rollback, as news is only a hint.
func (db *database) announceEnded() error {
	var ended []int64
	err := db.run(context.Background(), db.aside, request{sql: db.sql.ended, args: []any{db.txs.ids()}, each: into(&ended)})
	if err == nil && len(ended) > 0 {
		db.announce()
		db.txs.remove(ended)
	}
	return err
}
