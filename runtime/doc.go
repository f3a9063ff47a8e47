// Package runtime runs the graphs that takelngen generates.
//
// A generated constructor, such as NewWriterGraph, returns a [Graph]. Each run
// of it is a thread, named by you, whose state is saved after every node:
//
//	g := NewWriterGraph(&Writer{}, store)
//	res, err := g.Run(ctx, "draft-7", Draft{Topic: "tides"})
//
// If the process dies, the same call goes on from the last finished node. A
// node that was running at the time runs again, so give its side effects the
// idempotency key [NodeContext.ExecutionID].
//
// # Inside a node
//
// A node reaches the runtime through its context. [Info] says where it is,
// [Spend] counts its cost, [Emit] streams its progress and [Call] runs another
// graph. [Ask], [Await] and [Sleep] wait for a person, a signal or a time, and
// [First] for whichever comes first. They do not block: they return [ErrWaiting],
// the thread stops as [Yielded] and holds no memory, and the node runs again from
// its top once the wait is over.
// A method marked //takeln:step is then not paid for again: its outcome is saved.
//
// # Conversations
//
// [Graph.Send] gives a thread a message, which begins a turn once the thread is
// free. What nodes [Publish] is saved, and [Graph.Stream] gives it to any process.
//
// # Failure
//
// A node that returns an error has its changes rolled back. It is tried again
// if the error is [Retryable], and otherwise the thread stops as [Failed] until
// [Graph.Resume] is called.
package runtime
