package postgres

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// A request is a statement, perhaps with another on either side whose results do not matter.
type request struct {
	before, after string
	sql           string
	args          []any
	each          func(sqlstore.Row) error
	// named has the statement prepared once for each connection, which a pooler does not allow.
	named bool
	// impatient has it wait only briefly for a lock, and renews says that it renews the owner's leases.
	impatient, renews bool
}

var (
	allBinary               = []int16{pgtype.BinaryFormatCode}
	binaryFalse, binaryTrue = []byte{0}, []byte{1}
)

// A rowError is one that the reader of a row returned. It says nothing of the connection.
type rowError struct{ error }

// send runs r in one round trip. It states the types of the arguments itself,
// so it needs no prepared statement, whatever mode the pool was given.
func (r *request) send(ctx context.Context, conn *pgx.Conn) error {
	oids, values, err := encode(conn.TypeMap(), r.args)
	if err != nil {
		return rowError{err}
	}
	var batch pgconn.Batch
	skip := 0
	for sql := range strings.SplitSeq(r.before, ";") {
		if sql != "" {
			batch.ExecParams(sql, nil, nil, nil, nil)
			skip++
		}
	}
	if r.named {
		statement, err := prepared(ctx, conn.PgConn(), r.sql, oids)
		if err != nil {
			return err
		}
		batch.ExecStatement(statement, values, allBinary, allBinary)
	} else {
		batch.ExecParams(r.sql, values, oids, allBinary, allBinary)
	}
	if r.after != "" {
		batch.ExecParams(r.after, nil, nil, nil, nil)
	}

	results := conn.PgConn().ExecBatch(ctx, &batch)
	var readErr error
	for i := 0; results.NextResult(); i++ {
		rows := pgx.RowsFromResultReader(conn.TypeMap(), results.ResultReader())
		for i == skip && r.each != nil && readErr == nil && rows.Next() {
			readErr = r.each(rows)
		}
		rows.Close()
	}
	// Only now is the transaction known to have committed.
	if err := results.Close(); err != nil || readErr == nil {
		return err
	}
	return rowError{readErr}
}

func prepared(ctx context.Context, conn *pgconn.PgConn, sql string, oids []uint32) (*pgconn.StatementDescription, error) {
	if statement, ok := conn.CustomData()[sql].(*pgconn.StatementDescription); ok {
		return statement, nil
	}
	statement, err := conn.Prepare(ctx, "takeln_"+rand.Text(), sql, oids)
	if err == nil {
		conn.CustomData()[sql] = statement
	}
	return statement, err
}

// pooled reports whether a pooler stands between conn and the server. A pooler
// makes up the process id that it gives its clients.
func pooled(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid int64
	err := (&request{sql: "SELECT pg_backend_pid()", each: into(&pid)}).send(ctx, conn)
	return pid != int64(conn.PgConn().PID()), err
}

// encode returns the type and the binary form of each argument. Only arrays need
// pgx, whose search for an encoder would cost a step more than the encoding does.
func encode(types *pgtype.Map, args []any) (oids []uint32, values [][]byte, err error) {
	oids, values = make([]uint32, len(args)), make([][]byte, len(args))
	numbers := make([]byte, 0, 8*len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case int64:
			numbers = binary.BigEndian.AppendUint64(numbers, uint64(arg))
			oids[i], values[i] = pgtype.Int8OID, numbers[len(numbers)-8:]
		case bool:
			if oids[i], values[i] = pgtype.BoolOID, binaryFalse; arg {
				values[i] = binaryTrue
			}
		case string:
			oids[i], values[i] = pgtype.TextOID, []byte(arg)
		case []byte:
			oids[i], values[i] = pgtype.ByteaOID, notNull(arg)
		default:
			oids[i] = arrayOID(arg)
			if values[i], err = types.Encode(oids[i], pgtype.BinaryFormatCode, arg, nil); err != nil {
				return nil, nil, err
			}
		}
	}
	return oids, values, nil
}

func arrayOID(arg any) uint32 {
	switch arg.(type) {
	case []int64:
		return pgtype.Int8ArrayOID
	case []string:
		return pgtype.TextArrayOID
	case []bool:
		return pgtype.BoolArrayOID
	case [][]byte:
		return pgtype.ByteaArrayOID
	}
	panic(fmt.Sprintf("no Postgres type for %T", arg))
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func into(dest ...any) func(sqlstore.Row) error {
	return func(r sqlstore.Row) error { return r.Scan(dest...) }
}
