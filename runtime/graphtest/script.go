package graphtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime"
)

// A Cue ends one wait, or is an act: [Send], [Interrupt], [Cancel] or [Then]. Cues for the same
// key are used in the order given, each once, and the test fails if one is left over.
//
// [runtime.First] is decided by the first cue that fits any of its waits, whatever their times.
//
// Acts divide a script. Each is done when the cues before it are used up and the
// thread has come to rest, and the cues after it are not used until then.
type Cue struct {
	verb  verb
	key   string
	input runtime.Input
	// during is the node at whose start an act is done, if not at a rest.
	during string
	// beatenBy names the cue that decided the last race in which this one could have been used.
	beatenBy string
}

// A verb is the name of the function that made a cue.
type verb string

const (
	answer verb = "Answer"
	signal verb = "Signal"
	expire verb = "Expire"
	wake   verb = "Wake"

	send      verb = "Send"
	interrupt verb = "Interrupt"
	cancel    verb = "Cancel"
	then      verb = "Then"
)

// Answer answers a question. An answer that [runtime.Graph.ResumeWithInput]
// would refuse fails the test.
func Answer(key string, in runtime.Input) Cue { return Cue{verb: answer, key: key, input: in} }

// Signal sends a signal to a [runtime.Await]. As in a real run, the node passes
// over one that is not of the type it awaits, and takes the next.
func Signal(key string, in runtime.Input) Cue { return Cue{verb: signal, key: key, input: in} }

// Expire makes a [runtime.Ask] or [runtime.Await] give [runtime.ErrExpired]. The
// test fails if the node did not ask [runtime.Within] some time.
func Expire(key string) Cue { return Cue{verb: expire, key: key} }

// Wake ends a [runtime.Sleep], a [runtime.SleepUntil] or a sleep of [runtime.First] at once.
func Wake(key string) Cue { return Cue{verb: wake, key: key} }

// Send is the act of [runtime.Graph.Send]. If a turn is unfinished, the message waits behind it.
func Send(message runtime.Input) Cue { return Cue{verb: send, input: message} }

// Interrupt is [Send] with [runtime.Interrupt], which first cancels what is unfinished.
func Interrupt(message runtime.Input) Cue { return Cue{verb: interrupt, input: message} }

// Cancel is the act of [runtime.Graph.Cancel]. The graph's oncancel nodes then run.
func Cancel() Cue { return Cue{verb: cancel} }

// Then is an act that does nothing. It holds back the cues after it, as when a question is to stay open until some sleeps have ended.
func Then() Cue { return Cue{verb: then} }

// During does an act as a node or a step starts, and not when the thread rests. If the act
// cancels the turn, the node runs with a context that has ended.
func During[N ~string](node N, act Cue) Cue {
	act.during = string(node)
	return act
}

func (c Cue) isAct() bool {
	return c.verb == send || c.verb == interrupt || c.verb == cancel || c.verb == then
}

func (c Cue) name() string {
	if !c.isAct() {
		return fmt.Sprintf("graphtest.%s(%q)", c.verb, c.key)
	}
	return "graphtest." + string(c.verb) // a message may hold a secret
}

// verbFor gives the cue that a wait of each kind hopes for.
var verbFor = [...]verb{journal.Question: answer, journal.Await: signal, journal.Sleep: wake}

func (c Cue) fits(w *journal.Wait) bool {
	return c.key == w.Key && (c.verb == verbFor[w.Kind] || c.verb == expire && w.Kind != journal.Sleep)
}

// entries returns what makes w win its race, if the real thing could end it.
func (c Cue) entries(w *journal.Wait, race []*journal.Wait) ([]journal.Entry, error) {
	if c.verb == expire || c.verb == wake {
		return lapse(w, race)
	}
	in, err := parse(c.input)
	if err != nil {
		return nil, err
	}
	if c.verb == signal {
		inTime := min(w.Since, cmp.Or(w.Closes(), w.Since))
		return []journal.Entry{&journal.Signalled{Signal: journal.Signal{Key: c.key, Value: in.Text, At: inTime}}}, nil
	}
	if err := in.Fit(w.Type, w.Schema); err != nil {
		return nil, err
	}
	return []journal.Entry{&journal.Replied{Question: w.ID, Value: in.Text, At: w.Since}}, nil
}

// lapse returns what makes w's time come. A cue moves no clock, so a rival that is due sooner always would be: it loses its deadline.
func lapse(w *journal.Wait, race []*journal.Wait) ([]journal.Entry, error) {
	if w.Deadline == 0 {
		return nil, errors.New("the wait cannot expire, as it has no runtime.Within")
	}
	lapsed := &journal.Lapsed{Wait: w.ID}
	if !w.Outrun(w.Deadline) {
		return []journal.Entry{lapsed}, nil
	}
	retimed := &journal.Retimed{Waits: make([]journal.Timing, len(race))}
	for i, entrant := range race {
		retimed.Waits[i].Wait = entrant.ID
		if entrant == w {
			retimed.Waits[i].Deadline = w.Deadline
		}
	}
	return []journal.Entry{retimed, lapsed}, nil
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

// nextAct returns the act that is next, if no other cue comes before it.
func (s *script) nextAct() (act Cue, ok bool) {
	if len(*s) == 0 {
		return act, false
	}
	return (*s)[0], (*s)[0].isAct()
}

// take uses up the first cue that fits any wait of a race, and comes before any act. It returns nil if there is none.
func (s *script) take(race []*journal.Wait) ([]journal.Entry, error) {
	i := slices.IndexFunc(*s, func(c Cue) bool { return c.isAct() || slices.ContainsFunc(race, c.fits) })
	if i < 0 || (*s)[i].isAct() {
		return nil, nil
	}
	c := (*s)[i]
	*s = slices.Delete(*s, i, i+1)
	if c.during != "" {
		return nil, fmt.Errorf("%s: During takes only Send, Interrupt or Cancel", c.name())
	}
	for i := range *s {
		if later := &(*s)[i]; later.key != c.key && slices.ContainsFunc(race, later.fits) {
			later.beatenBy = c.name()
		}
	}
	entries, err := c.entries(race[slices.IndexFunc(race, c.fits)], race)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name(), err)
	}
	return entries, nil
}

// wanted names the cues that would end a race.
func wanted(race []*journal.Wait) string {
	names := make([]string, len(race))
	for i, w := range race {
		names[i] = Cue{verb: verbFor[w.Kind], key: w.Key}.name()
	}
	return strings.Join(names, " or ")
}

// leftOver returns an error that names the unused cues, or nil. It leaves out those that an earlier one held back.
func (s *script) leftOver() error {
	var errs []error
	for _, c := range *s {
		switch {
		case c.beatenBy != "":
			errs = append(errs, fmt.Errorf("%s was not used: %s came first", c.name(), c.beatenBy))
		case !c.isAct():
			errs = append(errs, fmt.Errorf("%s was not used: no node waited for it", c.name()))
		case errs != nil:
			return errors.Join(errs...)
		case c.during != "":
			return fmt.Errorf("%s was not used: %s did not start", c.name(), c.during)
		default:
			return fmt.Errorf("%s was not used", c.name())
		}
	}
	return errors.Join(errs...)
}
