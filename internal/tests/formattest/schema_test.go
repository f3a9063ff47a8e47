//go:build cgo

package formattest

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
)

// layouts say how to read, as text, all that opening an empty store has made.
var layouts = map[string]struct{ driver, query string }{
	sqliteFile: {"sqlite3", `SELECT group_concat(sql, char(10)) FROM (SELECT sql FROM sqlite_schema ORDER BY name)`},
	postgresFile: {"pgx", `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default)
			FROM information_schema.columns WHERE table_schema = 'takeln'
		UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'takeln'
		UNION ALL SELECT regexp_replace(pg_get_functiondef(oid), '(--[^\n]*|\s)+', ' ', 'g')
			FROM pg_proc WHERE pronamespace = 'takeln'::regnamespace
	) AS layout(line)`},
}

// Opening a store of the current format makes nothing, so a change to the
// tables or functions would reach new stores only.
func TestLayoutIsThatOfTheFormat(t *testing.T) {
	for name, restore := range restorers {
		t.Run(name, func(t *testing.T) {
			layoutOf := func(fixture []byte) (layout string) {
				address := restore(t, fixture)
				openStore(t, address)
				db, err := sql.Open(layouts[name].driver, address)
				ok(t, err)
				defer db.Close()
				ok(t, db.QueryRowContext(t.Context(), layouts[name].query).Scan(&layout))
				return layout
			}
			fixture, err := os.ReadFile(filepath.Join(current, name))
			ok(t, err)
			if layoutOf(fixture) != layoutOf(nil) {
				t.Error("a new store is laid out differently from the fixture. If this format is released, add another, " +
					"with a migration. Then run: go test ./internal/tests/formattest -run TestWrite -write")
			}
		})
	}
}
