package graphtest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime"
)

// A Cue ends one wait. Cues for the same key are used in the order given, each
// once, and the test fails if one is left over.
type Cue struct {
	verb  verb
	key   string
	input runtime.Input
}

// A verb is the name of the function that made a cue.
type verb string

const (
	answer verb = "Answer"
	signal verb = "Signal"
	expire verb = "Expire"
	wake   verb = "Wake"
)

// Answer answers a question. An answer that [runtime.Graph.ResumeWithInput]
// would refuse fails the test.
func Answer(key string, in runtime.Input) Cue { return Cue{answer, key, in} }

// Signal sends a signal to a [runtime.Await]. As in a real run, the node passes
// over one that is not of the type it awaits, and takes the next.
func Signal(key string, in runtime.Input) Cue { return Cue{signal, key, in} }

// Expire makes a [runtime.Ask] or [runtime.Await] give [runtime.ErrExpired]. The
// test fails if the node did not ask [runtime.Within] some time.
func Expire(key string) Cue { return Cue{verb: expire, key: key} }

// Wake ends a [runtime.Sleep] at once.
func Wake(key string) Cue { return Cue{verb: wake, key: key} }

func (c Cue) name() string { return fmt.Sprintf("graphtest.%s(%q)", c.verb, c.key) }

// verbFor gives the cue that a wait of each kind hopes for.
var verbFor = [...]verb{journal.Question: answer, journal.Await: signal, journal.Sleep: wake}

func (c Cue) fits(w *journal.Wait) bool {
	return c.key == w.Key && (c.verb == verbFor[w.Kind] || c.verb == expire && w.Kind != journal.Sleep)
}

// entry returns what ends w, if the real thing could.
func (c Cue) entry(w *journal.Wait) (journal.Entry, error) {
	if c.verb == expire || c.verb == wake {
		if w.Deadline == 0 {
			return nil, errors.New("the wait cannot expire, as it has no runtime.Within")
		}
		return &journal.Lapsed{Wait: w.ID}, nil
	}
	in, err := parse(c.input)
	if err != nil {
		return nil, err
	}
	if c.verb == signal {
		return &journal.Signalled{Signal: journal.Signal{Key: c.key, Value: in.Text, At: w.Since}}, nil
	}
	if err := in.Fit(w.Type, w.Schema); err != nil {
		return nil, err
	}
	return &journal.Replied{Question: w.ID, Value: in.Text, At: w.Since}, nil
}

func parse(in runtime.Input) (input.Value, error) {
	if in == nil {
		return input.Value{}, fmt.Errorf("%w: it is nil", runtime.ErrInvalidInput)
	}
	raw, err := in.TakelnJSON()
	if err != nil {
		return input.Value{}, fmt.Errorf("%w: %w", runtime.ErrInvalidInput, err)
	}
	value, err := input.Parse(raw)
	return value, input.Locate(err, "", nil)
}

// A script holds the cues that are still to be used.
type script []Cue

// take uses up the first cue that fits w. It returns nil if there is none.
func (s *script) take(w *journal.Wait) (journal.Entry, error) {
	i := slices.IndexFunc(*s, func(c Cue) bool { return c.fits(w) })
	if i < 0 {
		return nil, nil
	}
	c := (*s)[i]
	*s = slices.Delete(*s, i, i+1)
	entry, err := c.entry(w)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name(), err)
	}
	return entry, nil
}

// leftOver returns an error that names the unused cues, or nil.
func (s *script) leftOver() error {
	var errs []error
	for _, c := range *s {
		errs = append(errs, fmt.Errorf("%s was not used: no node waited for it", c.name()))
	}
	return errors.Join(errs...)
}
