package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/takeln/takeln/checkpoint/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.WithSchema("workflows"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
}
