package doctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// shell runs a script, and returns what it printed on its standard output.
func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, &stderr)
	}
	return string(out)
}

// block returns the README's first block in a language that contains part.
func block(t *testing.T, language, part string) string {
	t.Helper()
	for _, found := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, "README.md"), -1) {
		if strings.Contains(found[1], part) {
			return found[1]
		}
	}
	t.Fatalf("the README has no %s block with %q", language, part)
	return ""
}

// followReadme makes a module by the commands setUp, and runs the README's session in it.
func followReadme(t *testing.T, env []string, setUp string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(block(t, "go", "package main")), 0o600); err != nil {
		t.Fatal(err)
	}
	env = append(env, "GOWORK=off", "GOFLAGS=-buildvcs=false -modcacherw")
	var commands, want strings.Builder
	for line := range strings.Lines(block(t, "console", "go run")) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			commands.WriteString(command)
		} else {
			want.WriteString(line)
		}
	}
	script := "go mod init example.com/letters\n" + setUp + block(t, "sh", "go generate") + commands.String()
	if got := shell(t, dir, env, script); got != want.String() {
		t.Errorf("got:\n%swant:\n%s", got, &want)
	}
}

func TestReadmeThroughReplace(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	followReadme(t, []string{"TAKELN=" + checkout}, block(t, "sh", "-replace"))
}

func TestReadmeFromAGitURL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	repo := filepath.Join(dir, "takeln.git")
	// The module cache is the test's own, so that this made-up version stays out
	// of the real one, which serves as its first proxy.
	proxies := strings.Fields(shell(t, root, nil, "go env GOMODCACHE GOPROXY"))
	env := []string{
		"TAKELN=file://" + repo, "GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"),
		"GOMODCACHE=" + filepath.Join(dir, "modules"), "GOPROXY=file://" + proxies[0] + "/cache/download," + proxies[1],
		"GOSUMDB=off",
	}
	shell(t, root, append(env, "GIT_DIR="+repo, "GIT_WORK_TREE=."), `
		git init --quiet --initial-branch=main
		git add .
		git -c user.name=test -c user.email=test@example.com commit --quiet --message=checkout`)
	// What was fetched is then built against the real cache, whose packages are already compiled.
	followReadme(t, append(env, "REAL_CACHE="+proxies[0]), block(t, "sh", "insteadOf")+`
		go mod edit -replace "github.com/takeln/takeln=$(go list -m -f '{{.Dir}}' github.com/takeln/takeln)"
		export GOMODCACHE=$REAL_CACHE
		`)
}
