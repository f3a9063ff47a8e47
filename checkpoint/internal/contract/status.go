package contract

import (
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// Statuses lists the statuses that a commit may write.
var Statuses = []checkpoint.Status{
	checkpoint.Running, checkpoint.Complete, checkpoint.Yielded, checkpoint.Queued,
	checkpoint.Retrying, checkpoint.Interrupted, checkpoint.Failed, checkpoint.Cancelled,
}

// Ready reports whether a thread that was left like this is due, whatever its inbox and the time.
func Ready(written *checkpoint.Summary) bool {
	return written.Status == checkpoint.Running || written.Status == checkpoint.Queued && len(written.Gates) == 0
}

// Woken reports whether a thread has messages, or a WakeAt that is not after now.
func Woken(mail bool, wakeAt, now time.Time) bool {
	return mail || !wakeAt.IsZero() && !wakeAt.After(now)
}

// Reported returns the status that a [checkpoint.Queuer] reports in place of the one that was written.
func Reported(written checkpoint.Status, held, woken bool) checkpoint.Status {
	switch {
	case held && written == checkpoint.Queued:
		return checkpoint.Running
	case held:
		return written
	case written == checkpoint.Running:
		return checkpoint.Abandoned
	case woken && written != checkpoint.Failed && written != checkpoint.Interrupted:
		return checkpoint.Queued
	}
	return written
}
