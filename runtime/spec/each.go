package spec

import (
	"context"

	"github.com/takeln/takeln/runtime/codec"
)

// Each is an each= node with its item and result types hidden. [*Items] is the only one.
type Each[S any] interface {
	// Open returns the work that s holds.
	Open(s *S) Batch[S]
	// Source returns the name of the each= field.
	Source() string
	// Target returns the JSON Pointer of the into= or append= field, if it has one.
	Target() string
	// EncodeItems encodes each element of the each= field, and EncodeResults each of the target.
	EncodeItems(s *S) ([][]byte, error)
	EncodeResults(s *S) ([][]byte, error)
}

// A Batch is the items of one execution, and their results so far. Calls about
// different items may be concurrent.
type Batch[S any] interface {
	Len() int
	// Limit is the node's limit=, or zero.
	Limit() int
	// Planned reports whether the items have ids and needs.
	Planned() bool
	// Task returns a planned item's id, and the ids that it needs.
	Task(i int) (id string, needs []string)
	// Call runs item i with the results of the needed items. Its own result
	// counts only once keep is called.
	Call(ctx context.Context, s *S, i int, needed []int) (keep func() error, err error)
	// AppendResult appends the encoding of item i's result.
	AppendResult(dst []byte, i int) ([]byte, error)
	// ParseResult restores item i's result.
	ParseResult(data []byte, i int) error
	// Collect writes all the results to s.
	Collect(s *S)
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

// Source implements [Each].
func (e *Items[S, I, R]) Source() string { return e.Field }

// Target implements [Each].
func (e *Items[S, I, R]) Target() string { return e.Pointer }

// EncodeItems implements [Each].
func (e *Items[S, I, R]) EncodeItems(s *S) ([][]byte, error) { return encodeEach(e.Item, e.From(s)) }

// EncodeResults implements [Each].
func (e *Items[S, I, R]) EncodeResults(s *S) ([][]byte, error) {
	return encodeEach(e.Result, e.Results(s))
}

func encodeEach[T any](t *codec.Type[T], values []T) (encoded [][]byte, err error) {
	encoded = make([][]byte, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		encoded[i], err = t.Append(nil, &values[i])
	}
	return encoded, err
}

// Open implements [Each].
func (e *Items[S, I, R]) Open(s *S) Batch[S] {
	items := e.From(s)
	return &batch[S, I, R]{node: e, items: items, results: make([]R, len(items))}
}

type batch[S, I, R any] struct {
	node    *Items[S, I, R]
	items   []I
	results []R
}

func (b *batch[S, I, R]) Len() int      { return len(b.items) }
func (b *batch[S, I, R]) Limit() int    { return b.node.Limit }
func (b *batch[S, I, R]) Planned() bool { return b.node.RunTask != nil }
func (b *batch[S, I, R]) Collect(s *S)  { b.node.Into(s, b.results) }

func (b *batch[S, I, R]) Task(i int) (string, []string) { return b.node.Task(&b.items[i]) }

// Call hands the node copies, so that no attempt sees what another did to its arguments.
func (b *batch[S, I, R]) Call(ctx context.Context, s *S, i int, needed []int) (func() error, error) {
	var item I
	if err := b.node.Item.Assign(&item, &b.items[i]); err != nil {
		return nil, err
	}
	inputs := make([]R, len(needed))
	for n, j := range needed {
		if err := b.node.Result.Assign(&inputs[n], &b.results[j]); err != nil {
			return nil, err
		}
	}
	var result R
	var err error
	if b.Planned() {
		result, err = b.node.RunTask(ctx, s, item, inputs)
	} else {
		result, err = b.node.Run(ctx, s, item)
	}
	return func() error { return b.node.Result.Assign(&b.results[i], &result) }, err
}

func (b *batch[S, I, R]) AppendResult(dst []byte, i int) ([]byte, error) {
	return b.node.Result.Append(dst, &b.results[i])
}

func (b *batch[S, I, R]) ParseResult(data []byte, i int) error {
	return b.node.Result.Parse(data, &b.results[i])
}
