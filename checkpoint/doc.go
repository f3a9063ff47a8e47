// Package checkpoint says what a graph needs of the place where its threads
// are saved.
//
// Most programs only open a store and hand it to a graph:
//
//	store, err := sqlite.Open(ctx, "drafts.db")
//	if err != nil {
//		return err
//	}
//	defer store.Close()
//	g := NewWriterGraph(&Writer{}, store)
//
// Package sqlite serves the processes of one machine, postgres those of many,
// and memory serves tests. [Discard] saves nothing at all.
//
// [Store.List] finds threads by graph, status, age and index field. The other
// methods of a [Store] are for the runtime. A store knows no graph rules and
// no state types: to it, records and messages are bytes. To write your own,
// start from package memory and check it with package checkpointtest.
package checkpoint
