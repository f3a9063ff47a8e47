package input

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/takeln/takeln/runtime/spec"
)

// generatedSchemas maps the text of an input type's schema to its compiled
// form. Other schemas are not kept, as a program can make any number of them.
var generatedSchemas sync.Map

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may not refer to a file or a URL")
}

func compile(schema []byte) (*jsonschema.Schema, error) {
	const location = "takeln:question"
	doc, err := Parse(schema)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(noLoader{})
	c.AssertFormat()
	if err := c.AddResource(location, doc.value); err != nil {
		return nil, err
	}
	return c.Compile(location)
}

// CheckSchema reports why no answer could be checked against schema.
func CheckSchema(schema []byte) error {
	if len(schema) == 0 {
		return nil
	}
	if _, err := compile(schema); err != nil {
		return fmt.Errorf("the question's schema is not usable: %w", err)
	}
	return nil
}

// Validate checks the input against a JSON Schema, if there is one. generated
// says that the schema is that of an input type.
func (in Value) Validate(schema []byte, generated bool) error {
	if len(schema) == 0 {
		return nil
	}
	cached, _ := generatedSchemas.Load(string(schema))
	compiled, ok := cached.(*jsonschema.Schema)
	if !ok {
		var err error
		if compiled, err = compile(schema); err != nil {
			return fmt.Errorf("the question's schema is not usable: %w", err)
		}
		if generated {
			generatedSchemas.Store(string(schema), compiled)
		}
	}
	err := compiled.Validate(in.value)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		problems := appendProblems(nil, failure)
		slices.SortFunc(problems, func(a, b Problem) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
		})
		return &Error{slices.Compact(problems)}
	}
	return err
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

// appendProblems lists the innermost causes of e. No message quotes a value,
// since an answer may be secret.
func appendProblems(problems []Problem, e *jsonschema.ValidationError) []Problem {
	for _, cause := range e.Causes {
		problems = appendProblems(problems, cause)
	}
	if len(e.Causes) > 0 {
		return problems
	}
	at := pointer(e.InstanceLocation)
	add := func(format string, args ...any) []Problem {
		return append(problems, Problem{at, fmt.Sprintf(format, args...)})
	}
	members := func(names []string, message string) []Problem {
		for _, name := range names {
			problems = append(problems, Problem{at + pointer([]string{name}), message})
		}
		return problems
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
