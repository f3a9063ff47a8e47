package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/takeln/takeln/internal/input/pattern"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// generatedSchemas maps the text of an input type's schema to its compiled
// form. Other schemas are not kept, as a program can make any number of them.
var generatedSchemas sync.Map

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may not refer to a file or a URL")
}

// A compiledSchema is good for one input if it has patterns, since they use up its budget.
type compiledSchema struct {
	root     *jsonschema.Schema
	patterns *pattern.Budget
}

func compile(schema []byte) (*compiledSchema, error) {
	// A relative $id or $ref needs a base that has a path.
	const location = "takeln://question/"
	doc, err := Parse(schema)
	if err != nil {
		return nil, Locate(err, "", nil)
	}
	patterns := new(pattern.Budget)
	c := jsonschema.NewCompiler()
	c.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return patterns.Compile(source) })
	c.UseLoader(noLoader{})
	c.AssertFormat()
	if err := c.AddResource(location, doc.value); err != nil {
		return nil, err
	}
	root, err := c.Compile(location)
	if patterns.Exceeded() {
		return nil, errors.New("its patterns are too long")
	}
	return &compiledSchema{root, patterns}, err
}

// CheckSchema reports why no answer could be checked against schema.
func CheckSchema(schema []byte) error {
	if len(schema) == 0 {
		return nil
	}
	_, err := usable(schema, false)
	return err
}

// Validate checks the input against a JSON Schema, if there is one. generated
// says that the schema is that of an input type. No path in an error goes
// below a field that is writeOnly.
func (in Value) Validate(schema []byte, generated bool) error {
	if len(schema) == 0 {
		return nil
	}
	compiled, err := usable(schema, generated)
	if err != nil {
		return err
	}
	err = compiled.root.Validate(in.value)
	if compiled.patterns.Exceeded() {
		return &Error{Problems: []Problem{{Message: "it takes too much work to match against the schema's patterns"}}}
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		problems := in.problems(failure, newRedactor(compiled.root))
		slices.SortFunc(problems, func(a, b Problem) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
		})
		return &Error{Problems: slices.Compact(problems)}
	}
	return err
}

// usable compiles a schema, or finds it among those of the input types.
func usable(schema []byte, generated bool) (*compiledSchema, error) {
	cached, _ := generatedSchemas.Load(string(schema))
	if compiled, ok := cached.(*compiledSchema); ok {
		return compiled, nil
	}
	compiled, err := compile(schema)
	if err != nil {
		return nil, fmt.Errorf("the question's schema is not usable: %w", err)
	}
	if generated && !compiled.patterns.Used() {
		generatedSchemas.Store(string(schema), compiled)
	}
	return compiled, nil
}

// Locate returns an error of [Parse] with as much of its place and cause as may
// be shown for an input of the given type or schema, chosen as by [Value.Fit].
// With neither, nothing is secret. Any other error, or nil, comes back as it is.
func Locate(err error, typeName string, schema []byte) error {
	invalid, ok := err.(*Error) //nolint:errorlint // What wraps it would be lost.
	if !ok || invalid.withheld == nil {
		return err
	}
	if today := spec.FindInput(typeName); today != nil {
		schema = []byte(today.Schema)
	}
	var r redactor
	if len(schema) > 0 {
		compiled, unusable := usable(schema, typeName != "")
		if unusable != nil {
			return err
		}
		r = newRedactor(compiled.root)
	}
	message := invalid.Problems[0].Message
	// Text that is not JSON may have spilt out of a secret, wherever it stands.
	if detail := invalid.withheld.detail; detail != "" && r.root == nil {
		message += ": " + detail
	}
	return &Error{Problems: []Problem{r.problem(invalid.withheld.path, message)}}
}

// Fit checks the value against the named type as this program has it, which may
// be newer than the wait that asked for it, or else against the saved schema.
func (in Value) Fit(typeName string, schema []byte) error {
	today := spec.FindInput(typeName)
	if today == nil {
		return in.Validate(schema, typeName != "")
	}
	if err := in.Validate([]byte(today.Schema), true); err != nil {
		return err
	}
	if _, err := today.Restate(in.Text); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

var english = message.NewPrinter(language.English)

// problems lists the innermost causes of e. No message quotes a value,
// since an answer may be secret.
func (in Value) problems(e *jsonschema.ValidationError, r redactor) (problems []Problem) {
	for _, cause := range e.Causes {
		problems = append(problems, in.problems(cause, r)...)
	}
	if len(e.Causes) > 0 {
		return problems
	}
	add := func(format string, args ...any) []Problem {
		return []Problem{r.problem(e.InstanceLocation, fmt.Sprintf(format, args...))}
	}
	members := func(names []string, message string) []Problem {
		for _, name := range names {
			problems = append(problems, r.problem(append(slices.Clip(e.InstanceLocation), name), message))
		}
		return problems
	}
	if k, ok := e.ErrorKind.(*kind.Type); ok && slices.Contains(k.Want, "string") && isBytesForm(in.at(e.InstanceLocation)) {
		return add("the text is not UTF-8")
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		return members(k.Missing, "it is required")
	case *kind.AdditionalProperties:
		return members(k.Properties, "there is no such field")
	case *kind.Pattern:
		return add("it must match %q", k.Want)
	case *kind.Format:
		return add("it is not a valid %s", k.Want)
	case *kind.Minimum:
		return add("it must be at least %s", k.Want.RatString())
	case *kind.Maximum:
		return add("it must be at most %s", k.Want.RatString())
	case *kind.ExclusiveMinimum:
		return add("it must be more than %s", k.Want.RatString())
	case *kind.ExclusiveMaximum:
		return add("it must be less than %s", k.Want.RatString())
	case *kind.MultipleOf:
		return add("it must be a multiple of %s", k.Want.RatString())
	default:
		return add("%s", k.LocalizedString(english))
	}
}

// at returns the part of the input at a path that the validator gave.
func (in Value) at(path []string) any {
	value := in.value
	for _, token := range path {
		switch holder := value.(type) {
		case map[string]any:
			value = holder[token]
		case []any:
			i, _ := strconv.Atoi(token)
			value = holder[i]
		}
	}
	return value
}

// isBytesForm reports whether value is how the codec writes a string that is not UTF-8.
func isBytesForm(value any) bool {
	members, _ := value.(map[string]any)
	return len(members) == 1 && members[codec.Reserved+"bytes"] != nil
}
