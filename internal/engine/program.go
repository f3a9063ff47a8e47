package engine

import (
	"context"

	"github.com/takeln/takeln/runtime/spec"
)

// A Program is a graph's code. Package runtime has the one implementation, which knows the state's type.
type Program interface {
	// NewState returns a zero state, and Owns reports whether s is of the program's type.
	NewState() State
	Owns(s State) bool
	// Decode reads a state that was saved at a version up to today's.
	Decode(data []byte, version int) (State, error)

	// Open decodes a message, and returns the call of the turn method with it.
	Open(message []byte) (hear func(State) error, err error)

	// Run calls the nth node, and returns what it picks, if it does.
	Run(ctx context.Context, n int, s State) (picks []string, err error)
	// Route calls the nth node's route.
	Route(n int, s State) (picks []string)
	// Items returns the work that s holds for the nth node, which is an each node.
	Items(n int, s State) spec.Batch
	// RunItem calls the nth node for item i of a batch. Its result counts only once keep is called.
	RunItem(ctx context.Context, n int, s State, b spec.Batch, i int, needed []int) (keep func() error, err error)
	// Collect writes the results of the batch's items to s: of all, unless finished picks some.
	Collect(n int, s State, b spec.Batch, finished func(i int) bool)

	// NodeError and WaveError make the errors that users see.
	NodeError(f NodeFailure) error
	WaveError(succeeded []string, failed []error) error
}

// A State is a value of a program's state type. Every State that a method is given has the same type.
type State interface {
	// Clone returns a copy that shares nothing, but for what transient fields refer to. The state is one that users' code
	// has not had. Import is Clone for any other, which may hold what cannot be saved.
	Clone() (State, error)
	Import() (State, error)
	// Claim notes that a new clone's memory is its own, so that Adopt need replace only what comes into it.
	// Disclaim forgets that, for a state whose memory somebody else may have kept.
	Claim()
	Disclaim()
	// DropTransients zeroes the transient fields of a state that users' code has not had.
	DropTransients()
	Same(other State) bool
	Encode() ([]byte, error)
	// EncodePlain leaves each value that has marshalers to them, as format 1 did.
	EncodePlain() ([]byte, error)
	// Patch returns the patch that turns the state into other.
	Patch(other State) ([]byte, error)
	// Adopt makes the state a copy of other, and other share no memory with anything else. Unless
	// check is nil, it first appends the patch between them to dst, and lets check refuse that.
	Adopt(dst []byte, other State, check PatchCheck) ([]byte, error)
	// Merge folds in the changes that other has made to base.
	Merge(m *spec.Merge, base, other State)
	// Take makes the state other itself, memory and all.
	Take(other State)
	Index() map[string]string
}

// A PatchCheck may refuse the patch of [State.Adopt].
type PatchCheck interface{ Accept(patch []byte) error }
