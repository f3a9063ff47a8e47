// Package helper uses the runtime where the generator cannot see it.
package helper

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

func Nap(ctx context.Context) error { return runtime.Sleep(ctx, "nap", 1) }

func Double(n int) int { return 2 * n }

func Swallow() { _ = recover() }

func Late() runtime.Wait { return runtime.Sleeping("late", 1) }
