package sqlite

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/group"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const (
	// walLimit is twice the size at which SQLite starts the WAL afresh, if no reader is using it.
	walLimit = 8 << 20
	// walPatience is how long writers pause for readers when the WAL has outgrown that.
	walPatience = 250 * time.Millisecond
	// pageSize is what a write is taken to add to the WAL, beyond its data.
	pageSize = 4096
)

// A database is the [sqlstore.Backend] of one file: one writer, and a pool of readers.
type database struct {
	streams
	path     string
	presence *presence
	readers  chan *conn // a nil one is yet to be opened
	closed   chan struct{}
	watching sync.WaitGroup
	group    group.Group[write]

	mu        sync.Mutex
	writer    *anchor
	unchecked int   // bytes written since the WAL was measured
	walFloor  int64 // its size when a reader last refused to let go
}

// A write is one caller's part of a transaction. It returns an error only if
// the transaction must be undone, and may then be run again.
type write struct {
	do   func(*conn) error
	size int
}

func openDatabase(ctx context.Context, path string, create bool) (*database, error) {
	path, err := locate(ctx, path, create)
	if err != nil {
		return nil, err
	}
	db := &database{
		path: path, presence: &presence{database: path, owner: sqlstore.NewToken()},
		readers: make(chan *conn, max(4, min(runtime.GOMAXPROCS(0), 16))), closed: make(chan struct{}),
	}
	db.streams = streams{lend: db.look}
	for range cap(db.readers) {
		db.readers <- nil
	}
	db.group = group.Group[write]{Lanes: 1, Batch: db.batch, Alone: func(ctx context.Context, w write) error {
		return db.batch(ctx, []write{w})
	}}
	err = whileBusy(ctx, func() (err error) {
		db.writer, err = openWriter(ctx, path, db.presence, create)
		return err
	})
	if err != nil {
		return nil, err
	}
	db.watching.Go(db.watch)
	return db, nil
}

// watch saves the WAL of a store whose files are moved while it has nothing to write.
func (db *database) watch() {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case <-db.closed:
			return
		case <-ticker.C:
		}
		db.mu.Lock()
		_ = db.writer.verify() // the next call reports it
		db.mu.Unlock()
	}
}

func (db *database) Close() error {
	close(db.closed)
	db.watching.Wait()
	var err error
	for range cap(db.readers) {
		if c := <-db.readers; c != nil {
			err = errors.Join(err, c.close())
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.presence.leave() {
		_ = db.ringIfHolding() // only a hint
	}
	err = errors.Join(err, db.writer.verify(), db.writer.close())
	db.writer = nil
	return err
}

// ringIfHolding tells watchers of the threads that closing has set free.
func (db *database) ringIfHolding() error {
	held, err := db.writer.get(`SELECT 1 FROM threads WHERE owner = ? AND owner <> 0 LIMIT 1`, []any{db.presence.owner}, new(int64))
	if err != nil || !held {
		return err
	}
	// A hint is not worth waiting for another writer.
	once, cancel := context.WithCancel(context.Background())
	cancel()
	return db.writer.transact(once, func() error { return ring(db.writer.conn) })
}

func (db *database) Query(ctx context.Context, _ sqlstore.Purpose, sql string, args []any, each func(sqlstore.Row) error) error {
	return db.look(ctx, func(c *conn) error { return c.query(sql, args, each) })
}

// look calls read with one of the readers, and again if it finds the file locked.
func (db *database) look(ctx context.Context, read func(*conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var c *conn
	select {
	case c = <-db.readers:
	case <-db.closed:
		return contract.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { db.readers <- c }()
	if err := db.writer.failed(); err != nil {
		return err
	}
	// A reader can find the file locked only before its first row.
	return whileBusy(ctx, func() (err error) {
		if c == nil {
			if err := db.writer.check(); err != nil {
				return err // the name may be another database's
			}
			if c, err = connect(db.path, shared, db.presence); err != nil {
				return err
			}
		}
		return read(c)
	})
}

func (db *database) Renew(context.Context) error { return db.presence.renew() }

func (db *database) Listen(ctx context.Context, s *sqlstore.Store) { listen(ctx, s, db) }

func listen(ctx context.Context, s *sqlstore.Store, db sqlstore.Querier) {
	sqlstore.Poll(ctx, s, func(ctx context.Context) (rings int64, err error) {
		err = db.Query(ctx, sqlstore.Upkeep, `SELECT rings FROM bell`, nil, func(r sqlstore.Row) error { return r.Scan(&rings) })
		return rings, err
	})
}

func ring(c *conn) error { return c.execAll(`UPDATE bell SET rings = rings + 1`) }

func (db *database) write(ctx context.Context, size int, do func(*conn) error) error {
	return db.group.Commit(ctx, write{do, size}, size)
}

func (db *database) batch(ctx context.Context, writes []write) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.writer == nil {
		return contract.ErrClosed
	}
	began := false
	err := db.writer.transact(ctx, func() error {
		began = true
		for _, w := range writes {
			if err := w.do(db.writer.conn); err != nil {
				return err
			}
			db.unchecked += w.size + 2*pageSize
		}
		return nil
	})
	if err != nil && began && len(writes) > 1 {
		return group.ErrSplit
	}
	if db.unchecked > walLimit/8 {
		db.unchecked = 0
		db.trimWAL()
	}
	return err
}

// trimWAL holds writers back until readers have left an overgrown WAL. Reads
// that always overlap would otherwise make it grow for ever.
func (db *database) trimWAL() {
	info, err := os.Stat(db.path + suffixes[walFile])
	if err != nil || info.Size() <= walLimit {
		db.walFloor = 0
		return
	}
	if info.Size() < db.walFloor+walLimit {
		return
	}
	if err := db.writer.checkpoint("RESTART"); err != nil {
		db.walFloor = info.Size() // a long reader, such as a backup, must not slow every commit
	}
}
