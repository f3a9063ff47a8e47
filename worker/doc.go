// Package worker runs threads on many machines, through [River] and the
// Postgres store. On one machine, [runtime.Graph.Serve] is enough.
//
//	w := worker.New(store, worker.Config{})
//	worker.Register(w, refunds)
//	err := w.Run(ctx)
//
// Any process then starts a thread with [runtime.Detach], answers it or signals
// it, and a worker runs it until it next waits. [InTx] does so inside the
// caller's transaction. [WithQueue] and [WithPriority] say where the thread is
// queued each time that it is due. A program that has a River client already
// uses [Worker.AddTo] and [Worker.RunWith].
//
// The store is the truth, and a job only says that a thread may be due. Workers
// give each due thread one job, and another if that one is lost. A job that
// finds nothing to do completes, as does one whose thread fails. It is the
// thread's lease that keeps two machines from running it, and that moves it
// when its machine dies.
//
// [River]: https://riverqueue.com
package worker
