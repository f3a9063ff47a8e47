package checkpoint_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
)

func ExampleQuery() {
	ctx, store := context.Background(), memory.New()

	q := checkpoint.Query{
		Graph:         "shop.Refund",
		Statuses:      []checkpoint.Status{checkpoint.Yielded, checkpoint.Failed},
		UpdatedBefore: time.Now().Add(-24 * time.Hour),
		Index:         map[string]string{"Customer": "acme"},
	}
	for {
		page, err := store.List(ctx, q)
		if err != nil {
			log.Fatal(err)
		}
		for _, head := range page.Heads {
			fmt.Println(head.Thread, head.Status, head.Next)
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			break
		}
	}
}
