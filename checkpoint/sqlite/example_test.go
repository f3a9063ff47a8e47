package sqlite_test

import (
	"context"
	"log"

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
