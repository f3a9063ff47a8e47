package sqlite_test

import (
	"context"
	"log"
	"time"

	"github.com/takeln/takeln/checkpoint/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := sqlite.Open(ctx, "threads.db")
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
}

func ExampleBackup() {
	ctx := context.Background()
	name := time.Now().Format("backups/threads-2006-01-02T1504.db")
	if err := sqlite.Backup(ctx, "threads.db", name); err != nil {
		log.Print(err)
	}
}
