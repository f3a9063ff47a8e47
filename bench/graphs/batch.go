package graphs

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// A Task is an item, or a part of a plan.
type Task struct {
	ID    string
	Needs []string
	Value int
}

// Batch has a result for each task, which is the task's Value.
type Batch struct {
	Tasks   []Task
	Results []int
}

// Mapper runs the tasks as items.
//
//takeln:graph state=Batch start=work
type Mapper struct{}

//takeln:node each=Tasks into=Results next=END
func (*Mapper) work(_ context.Context, _ *Batch, t Task) (int, error) { return t.Value, nil }

// Planner runs the tasks as a plan.
//
//takeln:graph state=Batch start=work
type Planner struct{}

//takeln:node each=Tasks id=ID needs=Needs into=Results next=END
func (*Planner) work(_ context.Context, _ *Batch, t Task, needed []int) (int, error) {
	return t.Value + len(needed) - len(t.Needs), nil // wrong if a needed result is missing
}

// Approval is an answer, or a signal.
//
//takeln:input
type Approval struct {
	OK   bool
	Note string `json:",omitempty"`
}

// Survey asks about every task at once.
//
//takeln:graph state=Batch start=ask
type Survey struct{}

//takeln:node each=Tasks into=Results next=END
func (*Survey) ask(ctx context.Context, _ *Batch, t Task) (int, error) {
	_, err := runtime.Ask[Approval](ctx, "approve", "Run task "+t.ID+"?")
	return t.Value, err
}

// Hooks awaits a signal for every task, under the task's id.
//
//takeln:graph state=Batch start=await
type Hooks struct{}

//takeln:node each=Tasks into=Results next=END
func (*Hooks) await(ctx context.Context, _ *Batch, t Task) (int, error) {
	_, err := runtime.Await[Approval](ctx, t.ID)
	return t.Value, err
}
