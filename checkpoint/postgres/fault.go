package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/puddle/v2"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const (
	readOnly         = "25006" // as a former primary says of a write
	noSuchStatement  = "26000"
	deadlock         = "40P01"
	permissionDenied = "42501"
	lockNotAvailable = "55P03"
)

// passingCodes begin the SQLSTATEs of faults that may pass: connections,
// conflicts between transactions, resources, shutdowns, the server's files and locks.
var passingCodes = []string{"08", "40", "53", "57", "58", lockNotAvailable, readOnly}

// sqlState returns the code of an error from the server, or "" for any other.
func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// passingCode reports whether err has one of passingCodes, or comes from the network and has none.
func passingCode(err error) bool {
	code := sqlState(err)
	return code == "" || slices.ContainsFunc(passingCodes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// mayPass reports whether a store that is open may get over an error of connecting or sending.
//
// Its URL has worked, so whatever refuses or ends a session is taken for
// maintenance, a failover or a change of password. So is any error that a pooler
// has made up, which unlike Postgres's own names no routine.
func mayPass(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.SeverityUnlocalized == "FATAL" || e.Routine == "") {
		return true
	}
	return passingCode(err) && !errors.Is(err, puddle.ErrClosedPool)
}

// classify marks the errors of connecting and sending that may pass.
func classify(err error) error {
	if e, ok := errors.AsType[rowError](err); ok {
		return e.error
	}
	if err == nil || !mayPass(err) {
		return err
	}
	return sqlstore.Unavailable(err)
}
