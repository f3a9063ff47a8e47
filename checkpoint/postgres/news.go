package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// News travels outside the commits that it is about, because NOTIFY takes a
// lock that would make all of them queue. It says only that something happened.

const (
	// ringGap is the least time between one process's notifications.
	ringGap = 5 * time.Millisecond
	// retryGap follows a failure to ring or to listen.
	retryGap = 250 * time.Millisecond
	// quiet is how long a listener hears nothing before it checks its connection.
	quiet = 30 * time.Second
	// hearer is the key under which a listener's connection has the function that takes its notifications.
	hearer = "takeln: hearer"
)

func (s *settings) channel() string {
	return fmt.Sprintf("takeln_%08x", crc32.ChecksumIEEE([]byte(s.schema)))
}

// announce has other processes told soon, at the latest by Close.
func (db *database) announce() { bell.Nudge(db.news) }

func (db *database) keepRinging(ctx context.Context) {
	for gap := time.Duration(0); sqlstore.Sleep(ctx, gap); {
		select {
		case <-ctx.Done():
			return
		case <-db.news:
		}
		gap = ringGap
		if err := db.ring(context.Background()); errors.Is(err, checkpoint.ErrUnavailable) {
			db.announce()
			gap = retryGap
		}
	}
}

// ring notifies those who listen, and moves the sequence for those who poll.
func (db *database) ring(ctx context.Context) error {
	return db.run(ctx, db.aside, request{sql: db.sql.ring, args: []any{db.channel(), db.qualify("takeln_bell")}})
}

func (db *database) Listen(ctx context.Context, s *sqlstore.Store) {
	// Through a pooler LISTEN would succeed, and its notifications would go to other clients.
	for !db.pooled {
		db.listen(ctx, s)
		if !sqlstore.Sleep(ctx, retryGap) {
			return
		}
	}
	sqlstore.Poll(ctx, s, func(ctx context.Context) (rings int64, err error) {
		err = db.run(ctx, db.aside, request{sql: db.sql.rings, each: into(&rings)})
		return rings, err
	})
}

// listen passes on notifications until its connection fails.
func (db *database) listen(ctx context.Context, s *sqlstore.Store) {
	conn, err := db.listener(ctx)
	if err != nil {
		return
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), db.upkeepPatience())
		defer cancel()
		conn.Close(ctx)
	}()
	within := func(d time.Duration, do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return do(ctx)
	}
	topicChannel := db.topicChannel()
	conn.CustomData()[hearer] = func(n *pgconn.Notification) {
		if n.Channel == topicChannel {
			sqlstore.Wake(s, db.topicsIn(n.Payload))
		} else {
			sqlstore.Heard(s)
		}
	}
	subscribe := func(ctx context.Context) error {
		return conn.Exec(ctx, "LISTEN "+db.channel()+"; LISTEN "+topicChannel).Close()
	}
	if err := within(db.upkeepPatience(), subscribe); err != nil {
		return
	}
	sqlstore.Heard(s) // for whatever happened while nobody listened
	for err == nil {
		err = within(quiet, conn.WaitForNotification)
		if pgconn.Timeout(err) {
			sqlstore.Heard(s) // a sender may have died before it could ring
			err = within(db.upkeepPatience(), conn.Ping)
		}
	}
}

// passToListener drops the notifications of any other connection, which a pooler may have sent astray.
func passToListener(conn *pgconn.PgConn, n *pgconn.Notification) {
	if hear, ok := conn.CustomData()[hearer].(func(*pgconn.Notification)); ok {
		hear(n)
	}
}

// listener takes a connection for good, and leaves the pool to make another.
func (db *database) listener(ctx context.Context) (*pgconn.PgConn, error) {
	ctx, cancel := context.WithTimeout(ctx, db.upkeepPatience())
	defer cancel()
	conn, err := db.aside.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Hijack().PgConn(), nil
}
