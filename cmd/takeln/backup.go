package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/takeln/takeln/checkpoint/sqlite"
)

func (a *app) backup() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a SQLite store, even one in use",
		Long: `Copy one moment of a SQLite store to a new file that only you can read.

It is safe beside a running application. It needs no keys: sealed threads stay
sealed. It never replaces a file. For Postgres, use pg_dump.`,
		Example: `  takeln backup --store drafts.db drafts-monday.db
  takeln list --store drafts-monday.db`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.copyStore(cmd.Context(), sqlite.Backup, args[0], "Backed up %s to %s.")
		},
	}
}

func (a *app) restore() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace a SQLite store with a backup",
		Long: `Replace a SQLite store with a backup, or make one from it. Work done since the
backup is gone, and this cannot be undone.

It refuses a damaged backup, and a store that any process has open. For
Postgres, use pg_restore.`,
		Example: `  takeln restore --store drafts.db drafts-monday.db`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.copyStore(cmd.Context(), sqlite.Restore, args[0], "Restored %s from %s.")
		},
	}
}

// copyStore backs the store up or restores it. done is the message for the two paths.
func (a *app) copyStore(ctx context.Context, do func(ctx context.Context, store, backup string) error, backup, done string) error {
	location, err := a.location()
	switch {
	case err != nil:
		return err
	case connection.MatchString(location):
		return failure{errors.New("this command is for SQLite; back a Postgres store up with pg_dump and restore it with pg_restore, as docs/backups.md shows")}
	case backup == "-", connection.MatchString(backup):
		return fmt.Errorf("FILE must be the path of a file, not %q", backup)
	}
	if err := do(ctx, location, backup); err != nil {
		return failure{masked{err, location}}
	}
	return a.say(struct {
		Store  string `json:"store"`
		Backup string `json:"backup"`
	}{location, backup}, done, location, backup)
}
