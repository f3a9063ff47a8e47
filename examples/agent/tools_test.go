package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/takeln/takeln/runtime/graphtest"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// newAgent returns an agent whose folder is files/ in dir.
func newAgent(t *testing.T) (a *Agent, dir string) {
	dir = t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "files"), 0o700); err != nil {
		t.Fatal(err)
	}
	files, err := os.OpenRoot(filepath.Join(dir, "files"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { files.Close() })
	return &Agent{Files: files}, dir
}

// act returns what the model is told of a call.
func act(t *testing.T, a *Agent, tool, arguments string, opts ...graphtest.Option) string {
	t.Helper()
	result, err := a.Act(graphtest.NewContext(t, opts...), new(Chat), Call{Tool: tool, Arguments: arguments})
	if err != nil {
		t.Fatalf("%s %.80s: %v", tool, arguments, err)
	}
	return result.OfTool.Content.OfString.Value
}

func TestToolsStayInTheirFolder(t *testing.T) {
	a, dir := newAgent(t)
	outside := filepath.Join(dir, "outside.txt")
	write(t, outside, "private")
	for name, target := range map[string]string{"link": outside, "up": ".."} {
		if err := a.Files.Symlink(target, name); err != nil {
			t.Skip(err)
		}
	}
	for path, looksLocal := range map[string]bool{
		outside: false, "../outside.txt": false, "..": false, "a/../../new.txt": false,
		"link": true, "up": true, "up/outside.txt": true, "up/new/new.txt": true,
	} {
		for _, tool := range []string{"list_files", "read_file", "write_file"} {
			var opts []graphtest.Option
			if tool == "write_file" && looksLocal { // not even permission lets it out
				opts = append(opts, graphtest.Answer("write_file", Permission{Allow: true}))
			}
			if result := act(t, a, tool, fmt.Sprintf(`{"path":%q,"content":"x"}`, path), opts...); !strings.HasPrefix(result, "Error: ") {
				t.Errorf("%s of %s gave %q", tool, path, result)
			}
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || read(t, outside) != "private" {
		t.Errorf("something changed outside the folder: %v", entries)
	}
}

func TestTheModelHearsOfItsMistakes(t *testing.T) {
	a, dir := newAgent(t)
	large := strings.Repeat("x", maxBytes+1)
	write(t, filepath.Join(dir, "files", "large.txt"), large)
	for _, c := range []struct{ tool, arguments, want string }{
		{"launch", `{}`, `no tool "launch"`},
		{"read_file", `{"path":`, "not valid"},
		{"read_file", `{"path":"missing.txt"}`, "missing.txt"},
		{"read_file", `{"path":"large.txt"}`, "more than 65536 bytes"},
		{"write_file", `{"path":"new.txt","content":"` + large + `"}`, "more than 65536 bytes"},
	} {
		if got := act(t, a, c.tool, c.arguments); !strings.HasPrefix(got, "Error: ") || !strings.Contains(got, c.want) {
			t.Errorf("%s %.40s gave %.80q", c.tool, c.arguments, got)
		}
	}
}
