package emitstate_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/dave/jennifer/jen"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/emitstate"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/shape"
	_ "github.com/takeln/takeln/runtime/spec" // so that a change to it reruns the test
)

var (
	seed = flag.Uint64("seed", 1, "seed of the random types and values")
	keep = flag.String("keep", "", "a directory to build in and leave behind")
)

// TestGeneratedCode adds random types to those in testdata/states, generates
// code for all of them, and runs the tests there. What those record, it then
// checks with independent libraries.
func TestGeneratedCode(t *testing.T) {
	dir := *keep
	if dir == "" {
		dir = t.TempDir()
	}
	root, err := filepath.Abs("../../..")
	must(t, err)
	must(t, os.CopyFS(dir, os.DirFS("testdata/states")))
	write := func(name string, data []byte) { must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600)) }
	write("go.mod", []byte("module example.com/states\n\ngo 1.26.0\n\nrequire github.com/takeln/takeln v0.0.0\n\n"+
		"replace github.com/takeln/takeln => "+jsonText(t, root)+"\n"))
	write("random.go", randomTypes(*seed))

	code := generate(t, dir)
	if !bytes.Equal(code, generate(t, dir)) {
		t.Error("two runs gave different code")
	}
	for _, banned := range []string{`"reflect"`, `"unsafe"`} {
		if bytes.Contains(code, []byte(banned)) {
			t.Errorf("the code imports %s", banned)
		}
	}
	write("takeln_gen.go", code)
	for _, args := range [][]string{{"vet", "."}, {"test", "-vet=off", "-count=1", "."}} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%.6000s", args[0], err, out)
		}
	}
	checkPatches(t, dir)
	checkSchemas(t, dir)
}

// generate emits each input type, and as a state each type whose name ends in State.
func generate(t *testing.T, dir string) []byte {
	pkgs, err := load.Load(t.Context(), load.Config{Dir: dir}, []string{"."})
	must(t, err)
	pkg := pkgs[0]
	file := jen.NewFilePathName(pkg.Types.Path(), pkg.Types.Name())
	emitter := emitstate.New(emitstate.NewScope([]*jen.File{file}, pkg.Types))
	analyzer := shape.NewAnalyzer(pkg.Types, pkg, &pkg.Diags)

	var registrations []jen.Code
	for _, name := range pkg.Types.Scope().Names() {
		if obj := pkg.Types.Scope().Lookup(name); strings.HasSuffix(name, "State") && obj.Exported() {
			if state := analyzer.Root(obj.Type(), shape.State, pkg.Position(obj)); state != nil {
				registrations = append(registrations, jen.Id("register").Call(emitter.State(state)))
			}
		}
	}
	for _, decl := range pkg.Decls {
		if decl.Directive.Word != directive.Input {
			continue
		}
		if input := analyzer.Root(decl.Object.Type(), shape.Input, decl.Directive.Pos); input != nil {
			emitter.Input(input)
		}
	}
	if pkg.Diags.Failed() {
		t.Fatal(pkg.Diags.Format(dir))
	}
	file.Func().Id("init").Params().Block(registrations...)
	emitter.Finish(file)
	var code bytes.Buffer
	must(t, file.Render(&code))
	return code.Bytes()
}

// emptyToken matches a path through the key "", which RFC 6901 allows and the library does not follow.
var emptyToken = regexp.MustCompile(`"path":"(\\.|[^"\\])*/[/"]`)

func checkPatches(t *testing.T, dir string) {
	options := jsonpatch.NewApplyOptions()
	options.SupportNegativeIndices = false
	for _, c := range recorded[struct{ Old, Patch, New string }](t, dir, "patches.jsonl") {
		if emptyToken.MatchString(c.Patch) {
			continue
		}
		// The document is wrapped, as the library takes only an object or array for a whole one.
		patch, err := jsonpatch.DecodePatch([]byte(c.Patch))
		must(t, err)
		for _, op := range patch {
			path := json.RawMessage(`"/root` + string(*op["path"])[1:])
			op["path"] = &path
		}
		got, err := patch.ApplyWithOptions([]byte(`{"root":`+c.Old+`}`), options)
		if err != nil || !reflect.DeepEqual(decode(t, string(got)), decode(t, `{"root":`+c.New+`}`)) {
			t.Fatalf("%s\npatched with %s\ngives %s, %v\nnot %s", c.Old, c.Patch, got, err, c.New)
		}
	}
}

func checkSchemas(t *testing.T, dir string) {
	type answer struct {
		Schema, Value string
		Valid         bool
	}
	compiled := map[string]*jsonschema.Schema{}
	for _, c := range recorded[answer](t, dir, "answers.jsonl") {
		if compiled[c.Schema] == nil {
			compiler := jsonschema.NewCompiler()
			compiler.AssertFormat()
			must(t, compiler.AddResource("schema.json", decode(t, c.Schema)))
			schema, err := compiler.Compile("schema.json")
			must(t, err)
			compiled[c.Schema] = schema
		}
		if err := compiled[c.Schema].Validate(decode(t, c.Value)); (err == nil) != c.Valid {
			t.Fatalf("%s\nagainst %s\ngave %v", c.Value, c.Schema, err)
		}
	}
}

func recorded[T any](t *testing.T, dir, name string) (cases []T) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	for line := range bytes.Lines(data) {
		var c T
		must(t, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	if len(cases) < 100 {
		t.Fatalf("%s has only %d cases", name, len(cases))
	}
	return cases
}

func decode(t *testing.T, text string) any {
	v, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	must(t, err)
	return v
}

func jsonText(t *testing.T, v any) string {
	data, err := json.Marshal(v)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
