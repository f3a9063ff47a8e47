package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// A NodeFailure is what a runtime.NodeError is made of.
type NodeFailure struct {
	Thread, Node string
	Attempts     int
	Err          error
	Origin       Origin
}

// An Origin is embedded in a runtime.NodeError, by which the engine knows one again.
type Origin struct{ fault *journal.Fault }

func (o Origin) saved() *journal.Fault { return o.fault }

// verdict hides the wish for a retry inside the error, so that a caller does not retry what a subgraph, child or step has given up on.
func (Origin) verdict() mark { return mark{} }

var _ interface{ verdict() mark } = Origin{}

// Part names the item or the call of a step that failed, if it was one.
func Part(o Origin) (part string, step bool) {
	if o.fault == nil {
		return "", false
	}
	return o.fault.Part, o.fault.Step
}

type kind struct {
	name string
	err  error
}

// kinds are the errors that a saved fault matches by name. The names are part of the format.
var kinds = []kind{
	{"binding", errBinding}, {"budget", ErrBudget}, {"conflict", ErrConflict}, {"crashed", ErrCrashed},
	{"deadline", context.DeadlineExceeded}, {"deadlock", ErrDeadlock}, {"decode", codec.ErrDecode},
	{"depth", ErrDepth}, {"encode", codec.ErrEncode}, {"expired", ErrExpired}, {"fatal", errFatal},
	{"input", thread.ErrInvalidInput}, {"node", ErrNodeNotFound}, {"panic", ErrPanic},
	{"size", thread.ErrTooLarge}, {"steps", ErrStepLimit}, {"wave", ErrPartialWave},
}

// faultOf returns the saved form of an error, which keeps the node's name if it is a node's failure.
func faultOf(err error) *journal.Fault {
	if failure, ok := err.(interface{ saved() *journal.Fault }); ok && failure.saved() != nil { // only the outermost counts
		return failure.saved()
	}
	return plainFault(err)
}

func plainFault(err error) *journal.Fault {
	const longestChain = 64
	fault := &journal.Fault{Message: errorText(err)}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			fault.Kinds = append(fault.Kinds, kind.name)
		}
	}
	for chain := []error{err}; len(chain) > 0 && len(fault.Texts) < longestChain; chain = chain[1:] {
		switch e := chain[0].(type) { //nolint:errorlint // this walks the chain
		case nil:
			continue
		case savedError:
			fault.Texts = union(fault.Texts, e.fault.Texts)
		case interface{ Unwrap() error }:
			chain = append(chain, e.Unwrap())
		case interface{ Unwrap() []error }:
			chain = append(chain, e.Unwrap()...)
		}
		fault.Texts = union(fault.Texts, []int64{textHash(chain[0])})
	}
	return fault
}

func textHash(err error) int64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, err)
	return int64(hash.Sum64() >> 1)
}

// restore returns the error of a saved fault, or nil for nil. cause is the error that it was made from, if that is at hand.
func (g *Graph) restore(thread string, f *journal.Fault, cause error) error {
	if f == nil {
		return nil
	}
	cause = cmp.Or(cause, error(savedError{f}))
	if f.Node == "" || g.program == nil {
		return cause
	}
	return g.program.NodeError(NodeFailure{Thread: thread, Node: f.Node, Attempts: f.Attempts, Err: cause, Origin: Origin{f}})
}

// A savedError matches the runtime's errors by their names, and any other by the texts in its chain.
type savedError struct{ fault *journal.Fault }

func (e savedError) Error() string { return e.fault.Message }

func (e savedError) Is(target error) bool {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.err == target }); i >= 0 {
		return slices.Contains(e.fault.Kinds, kinds[i].name)
	}
	return target != ErrWaiting && slices.Contains(e.fault.Texts, textHash(target))
}

// errorText returns as much of an error's text as is worth saving. It goes
// through fmt, which survives an Error method that panics.
func errorText(err error) string {
	const limit = 16 << 10
	text := fmt.Sprint(err)
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

// ownText returns the text of what a node itself returned, after the item that did if it has items.
func ownText(err error) string {
	fault := faultOf(err)
	if fault.Part != "" {
		return fault.Node + fault.Part + ": " + fault.Message
	}
	return fault.Message
}

// ListSome joins the first few of items.
func ListSome(items []string, separator string) string {
	const shown = 20
	if len(items) > shown {
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:shown], separator), separator, len(items)-shown)
	}
	return cmp.Or(strings.Join(items, separator), "none")
}

// conflictError matches ErrConflict, and the refusal of each field's rule.
func conflictError(thread string, conflicts []spec.Conflict) error {
	var found []string
	causes, remedy := []error{ErrConflict}, "give the field another value with Update, and Resume"
	for _, c := range conflicts {
		text := fmt.Sprintf("%s and %s both changed %s", c.First, c.Second, c.Field)
		if c.Cause != nil {
			text, causes = fmt.Sprintf("%s, and its rule refused: %v", text, c.Cause), append(causes, vetted(c.Cause))
		} else {
			remedy = "give the field a //takeln:merge rule, or another value with Update, and Resume"
		}
		found = append(found, text)
	}
	return &retold{fmt.Sprintf("%v in thread %q: %s. Their results are saved: %s", ErrConflict, thread, ListSome(found, "; "), remedy), causes}
}

// A retold error matches others without showing their texts.
type retold struct {
	text   string
	causes []error
}

func (e *retold) Error() string   { return e.text }
func (e *retold) Unwrap() []error { return e.causes }

// errBinding is matched by a failure that no retry, catch or caller may pass over.
var errBinding = errors.New("binding")

func binding(err error) error { return &retold{err.Error(), []error{err, errBinding}} }
