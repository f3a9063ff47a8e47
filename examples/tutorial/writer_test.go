package tutorial_test

import (
	"context"
	"fmt"
	"log"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/examples/tutorial"
	"github.com/takeln/takeln/runtime"
)

// model stands in for an LLM: it says how long the prompt was, for ten cents.
func model(_ context.Context, prompt string) (string, float64, error) {
	return fmt.Sprintf("(a reply to %d bytes)", len(prompt)), 0.10, nil
}

func Example() {
	ctx := context.Background()
	store := memory.New()
	g := tutorial.NewWriterGraph(&tutorial.Writer{Model: model}, store, runtime.WithBudget(2.50))

	res, err := g.Run(ctx, "draft-7", tutorial.Draft{Topic: "tides"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.Next, res.Usage.Cost)

	// Days later, perhaps in another process:
	for _, answer := range []tutorial.Approval{{Note: "Shorter, please."}, {OK: true}} {
		res, err = g.ResumeWithInput(ctx, "draft-7", res.Questions[0].ID, answer)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(res.Status, res.Next, res.Usage.Cost)
	}
	// Output:
	// yielded [Review] 0.3
	// yielded [Review] 0.6
	// complete [] 0.6
}
