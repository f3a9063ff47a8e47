package spec

import "context"

// ParentKey is the context key under which the runtime offers a [Parent].
type ParentKey struct{}

// A Parent is a running node that can call child nodes.
type Parent[S any] interface {
	// CallChild runs the named child on s, with its own retries and execution id.
	CallChild(ctx context.Context, node, key string, s *S) error
}

// CallChild is the body of a generated runner's methods. Outside a run, as in
// a unit test, it just calls child.
func CallChild[S any](ctx context.Context, node, key string, s *S, child func(context.Context, *S) error) error {
	if p, ok := ctx.Value(ParentKey{}).(Parent[S]); ok {
		return p.CallChild(ctx, node, key, s)
	}
	return child(ctx, s)
}
