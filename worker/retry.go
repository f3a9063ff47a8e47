package worker

import (
	"context"
	"errors"
	"time"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/dispatch"
)

// retryPause follows a failure of the database while the worker starts.
const retryPause = 500 * time.Millisecond

// retry repeats a step of the worker's start while it fails in a way that may pass.
func (w *Worker) retry(ctx context.Context, d *postgres.Dispatch, step func() error) error {
	outage := dispatch.Outage{Log: w.log}
	for {
		err := step()
		if err == nil || errors.Is(err, errNotOurs) || !d.MayPass(err) {
			return err
		}
		outage.Note(ctx, err)
		if !sleep(ctx, retryPause) {
			return err
		}
	}
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
