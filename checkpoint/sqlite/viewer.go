package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

var errReadOnly = errors.New("the store was opened only for reading")

// A viewer is the [sqlstore.Backend] that leaves a store as it finds it.
//
// An ordinary connection makes a -wal and a -shm file, and empties the WAL as
// it closes. So a viewer has one only while somebody else has. It reads a store
// at rest with no locks, and reads again if the files changed meanwhile.
type viewer struct {
	streams
	path     string
	presence *presence

	mu     sync.Mutex
	conn   *conn    // nil until it is needed
	anchor *anchor  // that of conn, if the store was in use
	atRest *fileSet // or else its files, from just before conn was made
	closed bool
}

func openViewer(ctx context.Context, path string) (*viewer, error) {
	path, err := locate(ctx, path, false)
	if err != nil {
		return nil, err
	}
	v := &viewer{path: path, presence: &presence{database: path, owner: sqlstore.NewToken()}}
	v.streams = streams{lend: v.look}
	if err := v.look(ctx, func(*conn) error { return nil }); err != nil {
		_ = v.Close()
		return nil, err
	}
	return v, nil
}

// look calls read until it has seen one state of the store, no older than the call.
func (v *viewer) look(ctx context.Context, read func(*conn) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return contract.ErrClosed
	}
	for ctx.Err() == nil {
		err := whileBusy(ctx, func() error {
			if v.conn == nil {
				if err := v.connect(); err != nil {
					return err
				}
			}
			return read(v.conn)
		})
		if !v.outdated() {
			return err
		}
		_ = v.disconnect()
	}
	return ctx.Err()
}

// outdated reports whether the files have changed in a way that the connection cannot follow.
func (v *viewer) outdated() bool {
	if v.anchor != nil {
		_ = v.anchor.check()
		return v.anchor.failed() != nil
	}
	if v.atRest == nil {
		return false
	}
	now, err := statFiles(v.path)
	return err != nil || !v.atRest.unchanged(now)
}

func (v *viewer) connect() error {
	v.atRest = nil
	files, err := statFiles(v.path)
	switch {
	case err != nil:
		return err
	case files[dbFile] == nil:
		return fs.ErrNotExist
	case files[dbFile].Size() == 0:
		return errEmpty // SQLite would delete a WAL beside it
	}
	g, err := newGuard(v.path)
	if err != nil {
		return err
	}
	defer g.close()
	if files[walFile] != nil && files[shmFile] != nil && g.inUse() {
		if v.anchor, err = openAnchor(v.path, v.presence, requireStore); err != nil {
			return err
		}
		v.conn = v.anchor.conn
		return nil
	}
	how := unlocked
	if files.hasWAL() {
		how = unlockedWithWAL
	}
	v.atRest = &files
	if v.conn, err = connect(v.path, how, v.presence); err != nil {
		return err
	}
	if err := requireStore(v.conn); err != nil {
		v.conn.close()
		v.conn = nil
		return err
	}
	return nil
}

func (v *viewer) disconnect() (err error) {
	if v.anchor != nil {
		err = v.anchor.close()
	} else if v.conn != nil {
		err = v.conn.close()
	}
	v.conn, v.anchor, v.atRest = nil, nil, nil
	return err
}

func (v *viewer) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	return v.disconnect()
}

// noGates stands in for the tables that format 1 lacks, before a query that begins with SELECT.
const noGates = `WITH gates(name, version, data) AS (SELECT '', 0, x'' WHERE false),
	tickets(gate, place, thread, data) AS (SELECT '', '', '', x'' WHERE false) `

// Query holds the rows back until they are known to be good.
func (v *viewer) Query(ctx context.Context, _ sqlstore.Purpose, sql string, args []any, each func(sqlstore.Row) error) error {
	var rows []row
	err := v.look(ctx, func(c *conn) error {
		rows = nil
		var version int64
		if _, err := c.get("PRAGMA user_version", nil, &version); err != nil {
			return err
		}
		sql := sql
		if version == 1 && strings.HasPrefix(sql, "SELECT") {
			sql = noGates + sql
		}
		return c.query(sql, args, func(r sqlstore.Row) error {
			rows = append(rows, slices.Clone(*r.(*row)))
			return nil
		})
	})
	for i := 0; err == nil && i < len(rows); i++ {
		err = each(&rows[i])
	}
	return err
}

func (v *viewer) Listen(ctx context.Context, s *sqlstore.Store) { listen(ctx, s, v) }

func (*viewer) Renew(context.Context) error { return nil }

func (*viewer) Commit(context.Context, *sqlstore.Commit) error { return errReadOnly }

func (*viewer) Hand(context.Context, *sqlstore.Handover) error { return errReadOnly }

func (*viewer) Gather(context.Context, []sqlstore.Stray) error { return errReadOnly }

func (*viewer) Post(context.Context, string, int64, string, []byte) (int64, error) {
	return 0, errReadOnly
}

func (*viewer) Rewrite(context.Context, string, *checkpoint.Rewrite) error { return errReadOnly }

func (*viewer) RewriteChunks(context.Context, string, []checkpoint.Chunk) error { return errReadOnly }

func (*viewer) SaveGate(context.Context, *checkpoint.Gate, []checkpoint.Ticket) (bool, error) {
	return false, errReadOnly
}

func (*viewer) Expire(context.Context, int64) (bool, error) { return false, errReadOnly }

func (*viewer) Delete(context.Context, int64, int64) (bool, error) { return false, errReadOnly }
