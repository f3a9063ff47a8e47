package checkpoint

// A Queuer is a [Store] that knows the statuses [Queued] and [Retrying]. Any other
// store is given [Running] for the first and [Yielded] for the second.
//
// A thread that was left Queued is due, and is reported as Running while it has a
// living holder. One that was left Retrying is due at its WakeAt. A Yielded,
// Retrying, Complete or Cancelled thread that nobody holds is reported as Queued, also to
// [Query.Statuses], while it has messages or its WakeAt has passed by the calling process's clock.
type Queuer interface {
	Store
	// KnowsQueued does nothing. It marks the store as a Queuer.
	KnowsQueued()
}

// A Peeker is a [Lease] that learns of messages as it commits. With any other, the
// holder reads the inbox after each commit, so that no node starts after a cancel.
type Peeker interface {
	Lease
	// HasMail reports whether the lease's last commit left a message in the inbox.
	// It does not ask the store, yet counts every message whose Post returned
	// before that call of Append began, even if the call was a repeat.
	HasMail() bool
}
