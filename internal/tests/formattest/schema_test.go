//go:build cgo

package formattest

import (
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
)

// layouts say how to read, as text, all that a store is made of: a line for each column, index and function.
var layouts = map[string]struct{ driver, query string }{
	sqliteFile: {"sqlite3", `SELECT group_concat(line, char(10) ORDER BY line) FROM (
		SELECT concat_ws(' ', t.name, t.wr, c.name, c.type, c."notnull", c.dflt_value, c.pk) AS line
			FROM pragma_table_list t, pragma_table_info(t.name) c WHERE t.schema = 'main'
		UNION ALL SELECT coalesce(sql, name) FROM sqlite_schema WHERE type <> 'table'
	)`},
	postgresFile: {"pgx", `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default)
			FROM information_schema.columns WHERE table_schema = 'takeln'
		UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'takeln'
		UNION ALL SELECT regexp_replace(pg_get_functiondef(oid), '(--[^\n]*|\s)+', ' ', 'g')
			FROM pg_proc WHERE pronamespace = 'takeln'::regnamespace
	) AS layout(line)`},
}

func layoutAt(t *testing.T, name, address string) (layout string) {
	t.Helper()
	db, err := sql.Open(layouts[name].driver, address)
	ok(t, err)
	defer db.Close()
	ok(t, db.QueryRowContext(t.Context(), layouts[name].query).Scan(&layout))
	return layout
}

// eachLayout gives the layouts of every fixture, before and after it is opened, and that of a new store.
func eachLayout(t *testing.T, test func(t *testing.T, saved, opened, fresh string)) {
	for name, restore := range restorers {
		paths, err := filepath.Glob(filepath.Join("testdata", "format*", name))
		if ok(t, err); len(paths) == 0 {
			t.Fatalf("no fixture is named %s", name)
		}
		empty := restore(t, nil)
		openStore(t, empty)
		fresh := layoutAt(t, name, empty)
		for _, path := range paths {
			t.Run(path, func(t *testing.T) {
				fixture, err := os.ReadFile(path)
				ok(t, err)
				address := restore(t, fixture)
				saved := layoutAt(t, name, address)
				openStore(t, address)
				test(t, saved, layoutAt(t, name, address), fresh)
			})
		}
	}
}

// A change to a migration that has already run would reach new stores only.
func TestMigratedLayoutIsThatOfANewStore(t *testing.T) {
	eachLayout(t, func(t *testing.T, _, opened, fresh string) {
		if opened != fresh {
			t.Error("a new store is laid out differently from the fixture. If the last format is released, add another, " +
				"with a migration. Then run: go test ./internal/tests/formattest -run TestWrite -write")
		}
	})
}

// Processes of an earlier format may have the store open while it is migrated.
func TestMigrationKeepsWhatEarlierVersionsUse(t *testing.T) {
	eachLayout(t, func(t *testing.T, saved, opened, _ string) {
		// Their deletes are meant to take a thread's chunks too.
		plain := strings.Replace(opened, `DELETE FROM "takeln".takeln_chunks k WHERE k.thread = thread_id; `, "", 1)
		// They post no summons, and their messages are meant to end one.
		plain = strings.Replace(plain, "CASE WHEN payload = decode('01', 'hex') AND t.status = 'queued' AND t.ready IS NULL THEN 0 "+
			"ELSE coalesce(nullif(t.ready, 0), t.updated) END", "coalesce(t.ready, t.updated)", 1)
		kept := strings.Split(opened+"\n"+plain, "\n")
		for line := range strings.SplitSeq(saved, "\n") {
			if !slices.Contains(kept, line) {
				t.Errorf("the migration changed or dropped %s", line)
			}
		}
	})
}
