// Package pgtest gives tests and benchmarks a real PostgreSQL.
//
// [URL] is all that most need: it returns an empty database on a server that
// the test binary shares. That is the one named by TAKELN_TEST_POSTGRES, or
// else a throwaway on loopback. Tests that crash the server take one of their
// own from [New]. Throwaways run the installed binaries, or those in the
// directory that TAKELN_TEST_POSTGRES_BIN names.
//
// Whatever the package starts ends with the process, however that ends. Without
// Postgres a test is skipped or, if CI is "true", fails.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing means that a program is not installed.
var ErrMissing = errors.New("not installed")

var (
	started atomic.Pointer[Server]
	shared  = sync.OnceValues(func() (*Server, error) {
		if raw := os.Getenv("TAKELN_TEST_POSTGRES"); raw != "" {
			u, err := url.Parse(raw)
			if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
				return nil, errors.New("TAKELN_TEST_POSTGRES is not a postgres:// URL")
			}
			return &Server{url: *u}, nil
		}
		s, err := Start(sharedSettings()...)
		if errors.Is(err, ErrMissing) {
			err = fmt.Errorf("%w, or set TAKELN_TEST_POSTGRES to the URL of a server on which tests may create databases", err)
		}
		started.Store(s)
		return s, err
	})
)

// sharedSettings spares the disk, which takes a third of the tests' time, unless
// benchmarks are to run. No test crashes the shared server.
func sharedSettings() []string {
	if bench := flag.Lookup("test.bench"); bench == nil || bench.Value.String() != "" {
		return nil
	}
	return []string{"--fsync=off", "--full_page_writes=off"}
}

// Shared returns the server that the process shares, and starts it if need be.
func Shared() (*Server, error) { return shared() }

// Main runs the tests, and waits for the shared server to stop. Without it, the
// server stops just after the process.
func Main(m *testing.M) {
	m.Run()
	if s := started.Load(); s != nil {
		s.Close()
	}
}

// URL returns the URL of an empty database on the shared server. It is dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	s, err := Shared()
	need(t, err)
	return s.Database(t)
}

// New starts a server for one test alone.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	need(t, err)
	t.Cleanup(s.Close)
	return s
}

func need(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrMissing) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Database returns the URL of an empty database. It is dropped when the test ends.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	url, drop, err := s.CreateDatabase()
	need(t, err)
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Log(err) // the test may have left the server down
		}
	})
	return url
}

// CreateDatabase is [Server.Database] for code that has no test at hand.
func (s *Server) CreateDatabase() (url string, drop func() error, err error) {
	name := Name()
	u := s.url
	u.Path = "/" + name
	drop = func() error { return Exec(s.URL(), "DROP DATABASE "+name+" WITH (FORCE)") }
	return u.String(), drop, Exec(s.URL(), "CREATE DATABASE "+name)
}

// Name returns a name that no other database, schema or role has.
func Name() string { return "test_" + strings.ToLower(rand.Text()) }

// Exec runs statements on a connection of their own.
func Exec(url, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
