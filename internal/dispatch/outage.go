package dispatch

import (
	"context"
	"log/slog"
	"time"
)

// reminder is the time between two reports of a fault that lasts.
const reminder = 10 * time.Second

// An Outage logs the failures of something that is tried again and again, without flooding the log.
type Outage struct {
	Log *slog.Logger

	began, logged time.Time
}

// Note records a failure.
func (o *Outage) Note(ctx context.Context, err error) {
	now := time.Now()
	if o.began.IsZero() {
		o.began = now
	}
	if now.Sub(o.logged) >= reminder && ctx.Err() == nil {
		o.logged = now
		o.Log.WarnContext(ctx, "takeln cannot use its database, and will try again", "error", err)
	}
}

// Lasts reports whether the last try failed.
func (o *Outage) Lasts() bool { return !o.began.IsZero() }

// End records a success. It returns how long the failures before it lasted, if there were any.
func (o *Outage) End() (length time.Duration) {
	if !o.began.IsZero() {
		length, o.began = time.Since(o.began), time.Time{}
	}
	return length
}
