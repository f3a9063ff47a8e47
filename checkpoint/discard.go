package checkpoint

import (
	"context"
	"time"
)

// Discard is a [Store] that keeps nothing. A graph on it does not even encode
// its state, and a thread lasts only as long as the call that runs it.
var Discard Store = discard{}

type discard struct{}

func (discard) Create(_ context.Context, thread, _ string, first Commit, _ Holder) (Lease, error) {
	if err := CheckThreadID(thread); err != nil || first.Release {
		return nil, err
	}
	return discardLease{}, nil
}

func (discard) Acquire(context.Context, string, Holder) (Lease, error) { return nil, ErrNotFound }

func (discard) Head(context.Context, string) (Head, error) { return Head{}, ErrNotFound }

func (discard) Load(context.Context, string, int64) (Thread, error) { return Thread{}, ErrNotFound }

func (discard) Read(context.Context, string, int64, int) ([]Record, error) { return nil, ErrNotFound }

func (discard) Post(context.Context, string, int64, string, []byte) error { return ErrNotFound }

func (discard) Rewrite(context.Context, string, Rewrite) error { return ErrNotFound }

func (discard) List(context.Context, Query) (Page, error) { return Page{}, nil }

func (discard) Due(context.Context, []string, time.Time, int) (Agenda, error) { return Agenda{}, nil }

func (discard) Watch(ctx context.Context, _ func()) error {
	<-ctx.Done()
	return ctx.Err()
}

func (discard) Durable() bool { return false }

type discardLease struct{}

func (discardLease) Append(context.Context, Commit) error     { return nil }
func (discardLease) Inbox(context.Context) ([]Message, error) { return nil, nil }
func (discardLease) Delete(context.Context) error             { return nil }
func (discardLease) Release(context.Context)                  {}
