package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare output with")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"takelngen": main})
}

// TestScripts runs testdata/script/*.txtar through the real command.
//
// A script without a go.mod starts in the module example.com/app, which requires
// this checkout. Besides testscript's own commands, scripts have:
//
//	gomod dir path        make dir such a module, with the given path
//	replace file old new  change the first old in file, with \n and \t as in Go
//	windows file          give file CRLF line ends and a byte-order mark
func TestScripts(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	// With these, scripts find what they import already compiled.
	shared := []string{"CGO_CFLAGS", "GOCACHE", "GOMODCACHE", "GOPATH"}
	values, err := exec.Command("go", append([]string{"env"}, shared...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(checkout, "testdata", "script"),
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			for i, value := range strings.Split(strings.TrimSpace(string(values)), "\n") {
				env.Setenv(shared[i], value)
			}
			env.Vars = append(env.Vars, "CHECKOUT="+checkout, "GOOS="+runtime.GOOS, "GOPROXY=off", "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false -ldflags=-s")
			// The tools are short-lived, so collecting their garbage only costs time.
			env.Setenv("GOGC", "800")
			if _, err := os.Stat(filepath.Join(env.WorkDir, "go.mod")); err == nil {
				return nil
			}
			return writeModule(env.WorkDir, "example.com/app", checkout)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"gomod": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(writeModule(ts.MkAbs(args[0]), args[1], checkout))
			},
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				text, unescape := ts.ReadFile(args[0]), strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace
				if !strings.Contains(text, unescape(args[1])) {
					ts.Fatalf("%s does not hold %q", args[0], args[1])
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, unescape(args[1]), unescape(args[2]), 1)), 0o666))
			},
			"windows": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte("\ufeff"+strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")), 0o666))
			},
		},
	})
}

var moduleLine = regexp.MustCompile(`(?m)^module .*$`)

// writeModule gives dir the checkout's own requirements, so that nothing is left to download.
func writeModule(dir, path, checkout string) error {
	mod, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil {
		return err
	}
	sum, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	if err != nil {
		return err
	}
	text := moduleLine.ReplaceAllLiteralString(string(mod), "module "+path) +
		"\nrequire github.com/takeln/takeln v0.0.0\n\nreplace github.com/takeln/takeln => " + strconv.Quote(checkout) + "\n"
	return errors.Join(
		os.MkdirAll(dir, 0o777),
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o666),
		os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o666),
	)
}
