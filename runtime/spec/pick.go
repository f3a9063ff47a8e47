package spec

import "context"

// A Picker runs a node that picks its successors, and appends them to next.
type Picker[S any] func(ctx context.Context, s *S, next []string) ([]string, error)

// A Router appends the nodes that a route picks to next.
type Router[S any] func(s *S, next []string) []string

// PickOne adapts a node that picks one successor.
func PickOne[S any, N ~string](node func(context.Context, *S) (N, error)) Picker[S] {
	return func(ctx context.Context, s *S, next []string) ([]string, error) {
		picked, err := node(ctx, s)
		return append(next, string(picked)), err
	}
}

// PickMany adapts a node that picks several successors.
func PickMany[S any, N ~string](node func(context.Context, *S) ([]N, error)) Picker[S] {
	return func(ctx context.Context, s *S, next []string) ([]string, error) {
		picked, err := node(ctx, s)
		return appendNames(next, picked), err
	}
}

// RouteOne adapts a route that picks one successor.
func RouteOne[S any, N ~string](route func(*S) N) Router[S] {
	return func(s *S, next []string) []string { return append(next, string(route(s))) }
}

// RouteMany adapts a route that picks several successors.
func RouteMany[S any, N ~string](route func(*S) []N) Router[S] {
	return func(s *S, next []string) []string { return appendNames(next, route(s)) }
}

// Names returns node constants as plain strings.
func Names[N ~string](nodes ...N) []string { return appendNames(nil, nodes) }

func appendNames[N ~string](names []string, nodes []N) []string {
	for _, n := range nodes {
		names = append(names, string(n))
	}
	return names
}
