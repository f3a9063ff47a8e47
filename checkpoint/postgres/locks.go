package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// A caller's transaction keeps the row of a thread that it has written to locked
// for as long as it likes. Other writes to that thread wait in this process, and
// not in the server, where each would hold a connection that other threads need.

const (
	// lockWait is how long all of a store's waiting writes together spend in the server, each
	// time that they try. It outlasts a commit. The functions in format2.sql give a batch as much.
	lockWait = 50 * time.Millisecond
	// longestPause is the most time between two tries.
	longestPause = 500 * time.Millisecond

	// unlocked is the condition that no other open transaction has written to thread t. Unlike SKIP
	// LOCKED it writes nothing. A snapshot lists the open transactions, but for the very newest.
	unlocked = `t.xmax <> ALL (ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::xid))
		AND age(t.xmax) NOT BETWEEN 1 AND (SELECT age(pg_snapshot_xmax(pg_current_snapshot())::xid))`
)

var errLocked = sqlstore.Unavailable(errors.New("another transaction has the thread locked"))

func blocked(err error) bool {
	code := sqlState(err)
	return code == lockNotAvailable || code == deadlock
}

// lines holds the writes that are under way outside batches. Its zero value is ready to use.
type lines struct {
	mu  sync.Mutex
	all map[lineKey]*line
}

// Each statement has a line of its own, so that a flood of messages does not hold up the thread's steps.
type lineKey struct{ thread, sql string }

type line struct {
	front  chan struct{} // holds a token while a write is at the front
	length int
}

// join returns a line, which the caller must leave.
func (ls *lines) join(key lineKey) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all == nil {
		ls.all = map[lineKey]*line{}
	}
	if ls.all[key] == nil {
		ls.all[key] = &line{front: make(chan struct{}, 1)}
	}
	ls.all[key].length++
	return ls.all[key]
}

func (ls *lines) leave(key lineKey) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all[key].length--
	if ls.all[key].length == 0 {
		delete(ls.all, key)
	}
}

// timeout returns a statement that gives a transaction one line's share of lockWait.
func (ls *lines) timeout() string {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	share := lockWait.Milliseconds() / int64(max(len(ls.all), 1))
	return fmt.Sprintf(`SELECT set_config('lock_timeout', '%d', true)`, max(share, 1))
}

// inLine sends r, a write to one thread, after those like it that came before.
// It tries again while the thread is locked, until limit has passed.
func (db *database) inLine(ctx context.Context, thread string, limit time.Duration, r request) error {
	key, start := lineKey{thread, r.sql}, time.Now()
	l := db.lines.join(key)
	defer db.lines.leave(key)
	select {
	case l.front <- struct{}{}:
		defer func() { <-l.front }()
	case <-time.After(limit):
		return errLocked
	case <-ctx.Done():
		return ctx.Err()
	}

	r.impatient = true
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := db.write(ctx, db.pool, r)
		switch {
		case !blocked(err):
			return err
		case time.Since(start) > limit:
			return errLocked
		case !sqlstore.Sleep(ctx, pause):
			return ctx.Err()
		}
	}
}
