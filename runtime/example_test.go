package runtime_test

import (
	"context"
	"fmt"
	"log"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/internal/refunds"
)

// NewDeskGraph is what takelngen generates from an annotated type, Desk.
func ExampleGraph_Run() {
	ctx := context.Background()
	g := refunds.NewDeskGraph(&refunds.Desk{}, memory.New())

	res, err := g.Run(ctx, "refund-7", refunds.Refund{Cents: 1200})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.State.Outcome)
	// Output: complete paid 1200 cents
}

// The desk's node Approve asks about a large refund:
//
//	decision, err := runtime.Ask[Decision](ctx, "approve", fmt.Sprintf("Refund %d cents?", s.Cents))
func ExampleAsk() {
	ctx := context.Background()
	g := refunds.NewDeskGraph(&refunds.Desk{}, memory.New())

	res, err := g.Run(ctx, "refund-7", refunds.Refund{Cents: 9000})
	if err != nil {
		log.Fatal(err)
	}
	question := res.Questions[0]
	fmt.Println(res.Status, question.Message)

	// Approve runs again from its top, and this time Ask returns the answer.
	res, err = g.ResumeWithInput(ctx, "refund-7", question.ID, refunds.Decision{OK: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.State.Outcome)
	// Output:
	// yielded Refund 9000 cents?
	// complete paid 9000 cents
}

// The warehouse's node Receive waits for returned goods:
//
//	parcel, err := runtime.Await[Parcel](ctx, "parcel")
func ExampleAwait() {
	ctx := context.Background()
	desk := refunds.NewDeskGraph(&refunds.Desk{}, checkpoint.Discard)
	g := refunds.NewWarehouseGraph(&refunds.Warehouse{Refunds: desk}, memory.New())

	res, err := g.Run(ctx, "return-3", refunds.Return{Cents: 1200})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.Next)

	// Signal saves the value and runs no node. Resume or Serve does that.
	if err := g.Signal(ctx, "return-3", "parcel", refunds.Parcel{Shelf: "B4"}); err != nil {
		log.Fatal(err)
	}
	res, err = g.Resume(ctx, "return-3")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.State.Shelf)
	// Output:
	// yielded [Receive]
	// complete B4
}

// Once the parcel is back, the warehouse's node Repay runs the desk as a subgraph:
//
//	refund, err := runtime.Call(ctx, "refund", w.Refunds, Refund{Cents: s.Cents})
func ExampleCall() {
	ctx := context.Background()
	// A subgraph is saved in its caller's thread, so it needs no store.
	desk := refunds.NewDeskGraph(&refunds.Desk{}, checkpoint.Discard)
	g := refunds.NewWarehouseGraph(&refunds.Warehouse{Refunds: desk}, memory.New())

	if _, err := g.Run(ctx, "return-3", refunds.Return{Cents: 9000}); err != nil {
		log.Fatal(err)
	}
	if err := g.Signal(ctx, "return-3", "parcel", refunds.Parcel{Shelf: "B4"}); err != nil {
		log.Fatal(err)
	}
	res, err := g.Resume(ctx, "return-3")
	if err != nil {
		log.Fatal(err)
	}

	// The desk's question surfaces in the warehouse's thread, and is answered there.
	question := res.Questions[0]
	fmt.Println(res.Next, question.Message)
	res, err = g.ResumeWithInput(ctx, "return-3", question.ID, refunds.Decision{OK: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.State.Outcome)
	// Output:
	// [Repay] Refund 9000 cents?
	// complete paid 9000 cents
}

func ExampleGraph_Update() {
	ctx := context.Background()
	g := refunds.NewDeskGraph(&refunds.Desk{}, memory.New(), runtime.WithInterruptBefore(refunds.DeskNodePay))

	res, err := g.Run(ctx, "refund-7", refunds.Refund{Cents: 1200})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.Next)

	err = g.Update(ctx, "refund-7", func(s *refunds.Refund) error {
		s.Cents -= 200
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	res, err = g.Resume(ctx, "refund-7")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.State.Outcome)
	// Output:
	// interrupted [Pay]
	// complete paid 1000 cents
}

func ExampleGraph_Cancel() {
	ctx := context.Background()
	g := refunds.NewDeskGraph(&refunds.Desk{}, memory.New())

	res, err := g.Run(ctx, "refund-7", refunds.Refund{Cents: 9000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, "questions:", len(res.Questions))

	if err := g.Cancel(ctx, "refund-7"); err != nil {
		log.Fatal(err)
	}
	res, err = g.Get(ctx, "refund-7")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, "questions:", len(res.Questions))
	// Output:
	// yielded questions: 1
	// cancelled questions: 0
}

func ExampleGraph_Serve() {
	ctx, stop := context.WithCancel(context.Background())
	g := refunds.NewDeskGraph(&refunds.Desk{}, memory.New())

	// With Detach, Run saves the thread and returns at once.
	res, err := g.Run(ctx, "refund-7", refunds.Refund{Cents: 1200}, runtime.Detach())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status)

	// Serve runs it, here or in any process that shares the store.
	events := g.Subscribe(ctx, "refund-7")
	served := make(chan error)
	go func() { served <- g.Serve(ctx) }()
	for e := range events {
		if e.Kind == runtime.EventRunEnd {
			fmt.Println(e.Status)
			break
		}
	}

	stop()
	if err := <-served; err != nil {
		log.Fatal(err)
	}
	// Output:
	// queued
	// complete
}

// The helpdesk has a turn method that takes an Enquiry, and a node that publishes its reply:
//
//	runtime.Publish(ctx, runtime.Text(token))
func ExampleGraph_Send() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	g := refunds.NewHelpdeskGraph(&refunds.Helpdesk{}, memory.New())
	go g.Serve(ctx) //nolint:errcheck // this could be another process

	sent, err := g.Send(ctx, "chat-1", refunds.Enquiry{Order: "A-7"}, runtime.Detach())
	if err != nil {
		fmt.Println(err)
		return
	}
	for e, err := range g.Stream(ctx, "chat-1", sent.Cursor) {
		if e.Kind == runtime.EventEmit {
			fmt.Println(e.Name, string(e.JSON))
		}
		if err != nil || e.Kind == runtime.EventRunEnd {
			fmt.Println("turn", e.Turn, e.Status, err)
			break
		}
	}
	// Output:
	// Text "A-7"
	// Text " is refunded."
	// turn 1 complete <nil>
}
