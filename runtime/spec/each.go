package spec

import (
	"context"

	"github.com/takeln/takeln/runtime/codec"
)

// Each is an each= node with its item and result types hidden. [*Items] is the only one.
type Each[S any] interface {
	Listing() Listing
	// Open returns the work that s holds.
	Open(s *S) Batch
	// Call runs item i of a batch with the results of the needed items. Its own result counts only once keep is called.
	Call(ctx context.Context, s *S, b Batch, i int, needed []int) (keep func() error, err error)
	// Collect writes a batch's results to s. If finished is not nil, those of the other items are zero, or not appended.
	Collect(s *S, b Batch, finished func(i int) bool)
}

// A Listing is what [Items] says of an each node, without its code.
type Listing struct {
	Field, FieldPointer, Pointer string
	Limit                        int
	// Planned says that the items have ids and needs.
	Planned, Secret bool
}

// A Batch is the items of one execution, and their results so far. Calls about different items may be concurrent.
type Batch interface {
	Len() int
	// Reserve makes room for n results, though there may be fewer items.
	Reserve(n int)
	// Task returns a planned item's id, and the ids that it needs.
	Task(i int) (id string, needs []string)
	// AppendResult appends the encoding of item i's result, and ParseResult restores it.
	AppendResult(dst []byte, i int) ([]byte, error)
	ParseResult(data []byte, i int) error
	// Encode encodes each item, or else each element of the into= or append= field, of the state that was opened.
	Encode(results bool) ([][]byte, error)
}

// Items describes a node that runs once for each I in a field, giving an R.
type Items[S, I, R any] struct {
	// Field is the name of the each= field, and From returns it.
	Field string
	From  func(s *S) []I
	// FieldPointer is where that field is in the state's JSON.
	FieldPointer string
	// Appends says that the node has append= and not into=.
	Appends bool
	// Secret says that a plan's ids or needs are secret, or lie in a secret field.
	Secret bool
	// Into writes the results to the into= or append= field.
	Into func(s *S, results []R)
	// Pointer is where that field is in the state's JSON, and Results returns it.
	Pointer string
	Results func(s *S) []R
	Limit   int

	Item   *codec.Type[I]
	Result *codec.Type[R]

	// Run is the node, unless it has id= and needs=.
	Run func(ctx context.Context, s *S, item I) (R, error)
	// RunTask is the node if it has id= and needs=, and Task returns those fields.
	RunTask func(ctx context.Context, s *S, task I, needed []R) (R, error)
	Task    func(task *I) (id string, needs []string)
}

// Listing implements [Each].
func (e *Items[S, I, R]) Listing() Listing {
	return Listing{Field: e.Field, FieldPointer: e.FieldPointer, Pointer: e.Pointer, Limit: e.Limit, Planned: e.RunTask != nil, Secret: e.Secret}
}

// Open implements [Each].
func (e *Items[S, I, R]) Open(s *S) Batch {
	items := e.From(s)
	return &batch[S, I, R]{node: e, state: s, items: items, results: make([]R, len(items))}
}

// Call implements [Each]. It hands the node copies, so that no attempt sees what another did to its arguments.
func (e *Items[S, I, R]) Call(ctx context.Context, s *S, opened Batch, i int, needed []int) (func() error, error) {
	b := opened.(*batch[S, I, R])
	var item I
	if err := e.Item.Assign(&item, &b.items[i]); err != nil {
		return nil, err
	}
	inputs := make([]R, len(needed))
	for n, j := range needed {
		if err := e.Result.Assign(&inputs[n], &b.results[j]); err != nil {
			return nil, err
		}
	}
	var result R
	var err error
	if e.RunTask != nil {
		result, err = e.RunTask(ctx, s, item, inputs)
	} else {
		result, err = e.Run(ctx, s, item)
	}
	return func() error { return e.Result.Assign(&b.results[i], &result) }, err
}

// Collect implements [Each].
func (e *Items[S, I, R]) Collect(s *S, opened Batch, finished func(i int) bool) {
	all := opened.(*batch[S, I, R]).results
	if finished == nil || !e.Appends {
		e.Into(s, all)
		return
	}
	var results []R
	for i, result := range all {
		if finished(i) {
			results = append(results, result)
		}
	}
	e.Into(s, results)
}

type batch[S, I, R any] struct {
	node    *Items[S, I, R]
	state   *S
	items   []I
	results []R
}

func (b *batch[S, I, R]) Len() int { return len(b.items) }

func (b *batch[S, I, R]) Reserve(n int) {
	b.results = append(b.results, make([]R, max(n-len(b.results), 0))...)
}

func (b *batch[S, I, R]) Task(i int) (string, []string) { return b.node.Task(&b.items[i]) }

func (b *batch[S, I, R]) AppendResult(dst []byte, i int) ([]byte, error) {
	return b.node.Result.Append(dst, &b.results[i])
}

func (b *batch[S, I, R]) ParseResult(data []byte, i int) error {
	return b.node.Result.Parse(data, &b.results[i])
}

func (b *batch[S, I, R]) Encode(results bool) ([][]byte, error) {
	if results {
		return encodeEach(b.node.Result, b.node.Results(b.state))
	}
	return encodeEach(b.node.Item, b.items)
}

func encodeEach[T any](t *codec.Type[T], values []T) (encoded [][]byte, err error) {
	encoded = make([][]byte, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		encoded[i], err = t.Append(nil, &values[i])
	}
	return encoded, err
}
