//go:build cgo && linux

package faulttest

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

const messagePrefix = "message:"

// marksOf returns how the words and the messages begin of the threads whose ids begin with prefix.
func marksOf(prefix string) []string { return []string{wordPrefix + prefix, messagePrefix + prefix} }

// checkSealed searches a database that this process does not have open. To show that the search works, it must find plain threads' words.
func checkSealed(ctx context.Context, address string) error {
	search := searchFiles
	if strings.HasPrefix(address, "postgres") {
		search = searchTables
	}
	for _, mark := range marksOf("sealed") {
		where, err := search(ctx, address, mark)
		if err != nil {
			return err
		}
		if where != "" {
			return fmt.Errorf("%w: %s has %q", errExposed, where, mark)
		}
	}
	where, err := search(ctx, address, wordPrefix+"plain")
	if err == nil && where == "" {
		return fmt.Errorf("%w: the search finds no plain thread's words", errUnexpected)
	}
	return err
}

func searchFiles(_ context.Context, path, text string) (where string, err error) {
	for _, name := range must(filepath.Glob(path + "*")) {
		data, err := os.ReadFile(name)
		if err != nil || bytes.Contains(data, []byte(text)) {
			return name, err
		}
	}
	return "", nil
}

// searchTables includes River's.
func searchTables(ctx context.Context, url, text string) (where string, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT tablename FROM pg_tables WHERE schemaname = 'takeln'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return "", err
	}
	for _, table := range tables {
		var found bool
		err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM takeln.`+table+` t WHERE strpos(t::text, $1) > 0 OR strpos(t::text, $2) > 0)`,
			text, hex.EncodeToString([]byte(text))).Scan(&found)
		if err != nil || found {
			return table, err
		}
	}
	return "", nil
}
