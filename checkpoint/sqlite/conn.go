package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const (
	// lockPatience is how long a call waits for another process to finish writing.
	lockPatience = 5 * time.Second
	// maxStatements bounds a connection's cache, which queries of many shapes would fill.
	maxStatements = 128
)

var errBusy = errors.New("another connection has the file locked")

// A conn is one connection, for one goroutine at a time. It calls the driver
// directly, since database/sql would add locks, copies and goroutines to each
// step. Writes take no context: an interrupt would roll back a whole batch.
type conn struct {
	driver     driver.Conn
	statements map[string]statement
	args       []driver.NamedValue
	living     map[int64]bool // the owners that the current query has asked about
	// dataVersion is what SQLite last gave this connection as its count of changes.
	dataVersion int64
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// An access is a way to open a database, as the options of its URI.
type access string

const (
	shared    access = "mode=rw"
	exclusive access = "mode=rw&_locking_mode=EXCLUSIVE"
	// unlocked reads the database file alone, and makes no other.
	unlocked access = "mode=ro&immutable=1"
	// unlockedWithWAL reads the WAL too. An exclusive connection indexes that
	// in memory, not in a -shm file, and this one only believes that it is exclusive.
	unlockedWithWAL access = "mode=ro&_locking_mode=EXCLUSIVE&vfs=" + locklessVFS
)

// connect opens a file that exists. Waiting for locks is left to [whileBusy].
func connect(path string, how access, p *presence) (*conn, error) {
	c := &conn{statements: map[string]statement{}, living: map[int64]bool{}, dataVersion: -1}
	var err error
	c.driver, err = dial(uri(path, string(how)+"&_mutex=no&_busy_timeout=0&_synchronous=FULL"), how == unlockedWithWAL, func(owner int64) bool {
		alive, known := c.living[owner]
		if !known {
			alive = p.alive(owner)
			c.living[owner] = alive
		}
		return alive
	})
	if err != nil {
		return nil, classify(err)
	}
	// Otherwise a large sort would put users' data in a file elsewhere.
	if err := c.execAll("PRAGMA temp_store = MEMORY"); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *conn) close() error {
	c.forget()
	return c.driver.Close()
}

func (c *conn) forget() {
	for _, s := range c.statements {
		s.Close()
	}
	clear(c.statements)
}

func (c *conn) bind(sql string, args []any) (statement, error) {
	s := c.statements[sql]
	if s == nil {
		if len(c.statements) == maxStatements {
			c.forget()
		}
		prepared, err := c.driver.Prepare(sql)
		if err != nil {
			return nil, classify(err)
		}
		s = prepared.(statement)
		c.statements[sql] = s
	}
	c.args = c.args[:0]
	for i, arg := range args {
		if b, ok := arg.([]byte); ok && b == nil {
			arg = []byte{} // not NULL
		}
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return s, nil
}

// exec returns how many rows the statement changed.
func (c *conn) exec(sql string, args ...any) (int64, error) {
	result, err := c.run(sql, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c *conn) run(sql string, args ...any) (driver.Result, error) {
	s, err := c.bind(sql, args)
	if err != nil {
		return nil, err
	}
	defer clear(c.args)
	result, err := s.ExecContext(context.Background(), c.args)
	return result, classify(err)
}

func (c *conn) execAll(statements ...string) error {
	for _, sql := range statements {
		if _, err := c.run(sql); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) query(sql string, args []any, each func(sqlstore.Row) error) error {
	return c.queryContext(context.Background(), sql, args, each)
}

// queryContext is for statements that take long enough to be worth interrupting.
func (c *conn) queryContext(ctx context.Context, sql string, args []any, each func(sqlstore.Row) error) error {
	s, err := c.bind(sql, args)
	if err != nil {
		return err
	}
	defer clear(c.args)
	clear(c.living)
	rows, err := s.QueryContext(ctx, c.args)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	values := make(row, len(rows.Columns()))
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return classify(err)
		}
		if err := each(&values); err != nil {
			return err
		}
	}
}

// get scans the row of a query that has at most one.
func (c *conn) get(sql string, args []any, dest ...any) (found bool, err error) {
	err = c.query(sql, args, func(r sqlstore.Row) error {
		found = true
		return r.Scan(dest...)
	})
	return found, err
}

// tryCheckpoint copies the WAL into the database, or fails with errBusy.
func (c *conn) tryCheckpoint(mode string) error {
	var busy bool
	_, err := c.get("PRAGMA wal_checkpoint("+mode+")", nil, &busy, new(int64), new(int64))
	if err == nil && busy {
		return errBusy
	}
	return err
}

// whileBusy repeats try while the file is locked. SQLite's own waiting heeds no
// context, and backs off so far that a busy process would starve the others.
func whileBusy(ctx context.Context, try func() error) error {
	err := try()
	if !errors.Is(err, errBusy) {
		return err
	}
	for start := time.Now(); errors.Is(err, errBusy) && time.Since(start) < lockPatience; err = try() {
		if !sqlstore.Sleep(ctx, rand.N(time.Millisecond)) {
			return ctx.Err()
		}
	}
	return err
}

type row []driver.Value

func (r *row) Scan(dest ...any) error {
	for i, value := range *r {
		ok := false
		switch d := dest[i].(type) {
		case *int64:
			*d, ok = value.(int64)
		case *bool:
			var n int64
			n, ok = value.(int64)
			*d = n != 0
		case *string:
			*d, ok = value.(string)
		case *[]byte:
			if text, isText := value.(string); isText {
				value = []byte(text) // as SQL's string functions leave a blob
			}
			*d, ok = value.([]byte)
			ok = ok || value == nil
		}
		if !ok {
			return fmt.Errorf("the store is damaged: column %d of a row has the wrong type", i+1)
		}
	}
	return nil
}
