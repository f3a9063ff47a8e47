package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

const (
	envStore   = "TAKELN_STORE"
	envSchema  = "TAKELN_SCHEMA"
	envKeyFile = "TAKELN_KEY_FILE"
	envKeys    = "TAKELN_KEYS"
)

// A session is an open store, with the keys to it.
type session struct {
	report.Store
	keys [][]byte
}

// An access is what a command may do to the store.
type access int

const (
	reading access = iota
	writing
)

// location returns the path or the connection string of the store.
func (a *app) location() (string, error) {
	location := strings.TrimSpace(cmp.Or(a.store, a.getenv(envStore)))
	switch {
	case location == "":
		return "", errors.New("no store is given; use --store or set " + envStore)
	case a.schema != "" && !connection.MatchString(location):
		return "", errors.New("--schema is for Postgres, and the store is a file")
	case strings.HasPrefix(location, "sqlite:"), strings.HasPrefix(location, "file:"):
		return "", failure{errors.New("give a SQLite store as a plain path, such as --store drafts.db")}
	}
	return location, nil
}

// with opens the store for the length of do.
func (a *app) with(ctx context.Context, how access, do func(context.Context, session) error) error {
	location, err := a.location()
	if err != nil {
		return err
	}
	keys, err := a.readKeys()
	var threads thread.Store
	if len(keys) > 0 {
		threads.Keys, err = journal.NewKeys(keys...)
	}
	if err != nil {
		return failure{err}
	}
	store, err := openStore(ctx, location, cmp.Or(a.schema, a.getenv(envSchema)), how)
	if err != nil {
		return failure{masked{err, location}}
	}
	threads.Backend = store
	if err := errors.Join(do(ctx, session{report.Store{Threads: threads}, keys}), store.Close()); err != nil {
		return failure{err}
	}
	return nil
}

// connection matches any URL, and the keyword=value form of a Postgres connection.
var connection = regexp.MustCompile(`^\w\w+://|^(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=`)

type closableStore interface {
	checkpoint.Store
	io.Closer
}

func openStore(ctx context.Context, location, schema string, how access) (closableStore, error) {
	switch {
	case !connection.MatchString(location) && how == reading:
		return sqlite.OpenReadOnly(ctx, location)
	case !connection.MatchString(location):
		return sqlite.OpenExisting(ctx, location)
	case schema != "":
		return postgres.OpenExisting(ctx, location, postgres.WithSchema(schema))
	default:
		return postgres.OpenExisting(ctx, location)
	}
}

// password matches what may be a password in a connection string, even a mistyped one.
var password = regexp.MustCompile(`(?is)(password\s*=).*|(:)(?:[^/\\]|/[^/]).*(@)`)

// A masked error came of opening a location that may have been taken for a path, and quoted as one.
type masked struct {
	error
	location string
}

func (m masked) Error() string { return mask(m.error.Error(), m.location) }

// maskPasswords covers an error that quotes a misplaced connection string.
func maskPasswords(message string, args []string) string {
	for _, arg := range args {
		if strings.Contains(arg, ":/") || strings.Contains(arg, "=") {
			message = mask(message, arg)
		}
	}
	return message
}

func mask(message, location string) string {
	for _, found := range password.FindAllString(location, -1) {
		stars := password.ReplaceAllString(found, "$1$2***$3")
		quoted := strconv.Quote(found)
		message = strings.NewReplacer(found, stars, quoted[1:len(quoted)-1], stars).Replace(message)
	}
	return message
}
