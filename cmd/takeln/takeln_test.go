package main

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

// envBeTakeln makes the test binary the command itself.
const envBeTakeln = "TAKELN_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(envBeTakeln) != "" {
		main()
	}
	pgtest.Main(m)
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shell runs the command in this process.
type shell struct {
	t     testing.TB
	env   map[string]string
	stdin string
}

func newShell(t testing.TB, store string) *shell {
	return &shell{t: t, env: map[string]string{envStore: store}}
}

// run demands an exit code, and returns what was printed.
func (s *shell) run(code int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errs strings.Builder
	a := &app{stdin: strings.NewReader(s.stdin), stdout: &out, stderr: &errs, getenv: func(name string) string { return s.env[name] }}
	if got := a.run(s.t.Context(), args); got != code {
		s.t.Fatalf("takeln %q exited with %d, want %d\n%s%s", args, got, code, &out, &errs)
	}
	return out.String(), errs.String()
}

// says demands an exit code and some text, and that no secret is printed.
func (s *shell) says(code int, want string, args ...string) {
	s.t.Helper()
	if out, errs := s.run(code, args...); !strings.Contains(out+errs, want) || strings.Contains(out+errs, sample.Secret) {
		s.t.Errorf("takeln %q should say %q and no secret, but said\n%s%s", args, want, out, errs)
	}
}

func decode[T any](s *shell, args ...string) (v T) {
	s.t.Helper()
	out, _ := s.run(0, append(args, "--json")...)
	if err := json.Unmarshal([]byte(out), &v); err != nil {
		s.t.Fatalf("takeln %q: %v in %s", args, err, out)
	}
	return v
}

func write(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func utf16File(t testing.TB, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, encoded)
}

func TestAnswerASealedThread(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewNewsroomGraph(&sample.Newsroom{}, store, runtime.WithKeys(sample.Key))
	id := sample.Run(t, g, "a", sample.Article{Topic: "tides", Desk: "science"}, runtime.Yielded).Questions[0].ID
	s := newShell(t, path)

	s.says(0, "Desk=science", "list")
	for _, args := range [][]string{{"show", "a"}, {"history", "a"}, {"questions"}, {"cancel", "a"}} {
		s.says(exitFailed, "sealed, and no key was given", args...)
	}
	s.env[envKeys] = hex.EncodeToString(make([]byte, 32))
	s.says(exitFailed, "--key-file", "show", "a")
	s.env[envKeys] += ", " + base64.StdEncoding.EncodeToString(sample.Key)
	s.says(0, `"Tokens": "[secret]"`, "show", "a")
	s.env[envKeys] = hex.EncodeToString(sample.Key)
	s.says(0, `~ /Drafts 1, was 0`, "show", "--step", "3", "a")
	s.says(0, "cost 0.032", "history", "a")
	s.says(0, "[secret]", "history", "a", "--full", "--json")
	s.says(0, `"publish" or "revise" or "spike"`, "questions")

	s.stdin = `{"Verdict":"maybe","Embargo":1}`
	s.says(exitFailed, "/FrontPage: it is required", "answer", "a", id, "-")
	s.says(exitFailed, "not the JSON itself", "answer", "a", id, s.stdin)
	s.stdin = `{"Verdict":"publish","FrontPage":true,"Embargo":1}`
	s.says(exitFailed, id, "answer", "a", "publish", "-")
	s.says(0, "Answer saved", "answer", "--actor", "editor", "a", id, "-")
	s.says(0, "already has this answer", "answer", "a", id, "-")
	s.says(0, "No threads", "list", "--asking")
	s.says(0, "answered by editor", "history", "a", "--last", "1")
	if res, err := g.Resume(t.Context(), "a"); err != nil || res.State.URL == "" {
		t.Errorf("the application came to %+v, %v", res, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	s := newShell(t, path)
	// The application has no keys, so these must not come to seal its threads.
	s.env[envKeyFile] = utf16File(t, unicode.LittleEndian, "# current\r\n"+hex.EncodeToString(sample.Key)+"\r\n")
	const answer = `"café 🌊"`
	for name, file := range map[string]string{
		"bom":      write(t, "\ufeff"+answer+"\r\n"),
		"utf-16le": utf16File(t, unicode.LittleEndian, answer+"\r\n"),
		"utf-16be": utf16File(t, unicode.BigEndian, answer),
	} {
		id := sample.Run(t, g, name, sample.Job{Ask: "Say?"}, runtime.Yielded).Questions[0].ID
		s.says(exitFailed, "not UTF-8", "answer", name, id, write(t, "\"caf\xe9\""))
		s.says(exitFailed, "limit", "answer", name, id, write(t, strings.Repeat(" ", 2<<20)))
		s.run(0, "answer", name, id, file)
		if res, err := g.Resume(t.Context(), name); err != nil || res.State.Got != answer {
			t.Errorf("%s: the node got %q, %v", name, res.State.Got, err)
		}
	}
}

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	stdin, typing := io.Pipe()
	defer typing.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := (&app{stdin: stdin}).readValue(ctx, "-"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSignal(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	sample.Run(t, g, "a", sample.Job{Await: "paid"}, runtime.Yielded)
	s := newShell(t, path)
	s.says(0, `awaits the signal "paid"`, "show", "a")
	s.says(0, "paid\n", "__complete", "signal", "a", "")
	s.stdin = `{"Cents":"many"}`
	s.says(exitFailed, "/Cents", "signal", "a", "paid", "-")
	s.stdin = `{"Cents":5,"Card":"` + sample.Secret + `"}`
	for range 2 {
		s.run(0, "signal", "a", "paid", "-", "--request-id", "r", "--actor", "editor")
	}
	if got := decode[report.Thread](s, "show", "a"); len(got.Signals) != 1 {
		t.Errorf("the queue is %+v", got.Signals)
	}
	s.says(0, "from editor", "show", "a")
	s.says(0, "sent by editor", "history", "a", "--json")
	s.says(0, "queued", "list")
	if res, err := g.Resume(t.Context(), "a"); err != nil || res.State.Got != "5" {
		t.Errorf("the node got %q, %v", res.State.Got, err)
	}
}

func TestStoredTextCannotControlTheTerminal(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	quoted := string(report.Quote(sample.Hostile))
	schema := `{"properties":{` + quoted + `:{"enum":[` + quoted + `],"description":` + quoted + `}}}`
	sample.Run(t, g, "$(asks)", sample.Job{Owner: sample.Hostile, Ask: sample.Hostile + "\U000e0001", Schema: schema}, runtime.Yielded)
	sample.Run(t, g, "fails", sample.Job{Fail: sample.Hostile}, runtime.Failed)
	s := newShell(t, path)
	for _, args := range [][]string{{"list"}, {"questions"}, {"show", "$(asks)"}, {"show", "fails"}, {"history", "fails"}, {"show", "fails", "--stage=2"}} {
		for _, format := range []string{"--json=false", "--json"} {
			out, errs := s.run(0, append(args, format)...)
			if strings.ContainsAny(out+errs, "\x1b\a\r\u009b\u202e\U000e0001") || !strings.Contains(out, "[2J") {
				t.Errorf("takeln %q %s printed %q", args, format, out+errs)
			}
		}
	}
	if got := decode[[]report.Question](s, "questions"); got[0].Message != sample.Hostile+"\U000e0001" {
		t.Errorf("JSON changed the message to %q", got[0].Message)
	}
	if out, _ := s.run(0, "__complete", "show", ""); !strings.HasPrefix(out, "fails\n:") {
		t.Errorf("a shell is offered %q", out)
	}
}

func TestListCancelDeleteAndPrune(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	sample.Run(t, g, "done", sample.Job{Steps: 5, Owner: "sales"}, runtime.Complete)
	sample.Run(t, g, "asks", sample.Job{Steps: 5, Ask: "?"}, runtime.Yielded)
	sample.Run(t, g, "fails", sample.Job{Fail: "no"}, runtime.Failed)
	s := newShell(t, path)
	lists := func(want, flags string) {
		t.Helper()
		var got []string
		for _, row := range decode[[]report.Row](s, append([]string{"list"}, strings.Fields(flags)...)...) {
			got = append(got, row.Thread)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("list %s gave %q, want %q", flags, got, want)
		}
	}
	lists("fails asks done", "--graph errand --newer-than 1d --limit 0")
	lists("fails done", "--status Failed,complete")
	lists("done", "--index Owner=sales")
	lists("", "--older-than 1h")
	lists("", "--graph other")
	s.says(0, "--limit 0", "list", "--limit", "2")

	s.says(exitFailed, "no thread of a graph", "prune", "--keep-last", "2", "--graph", "errnad")
	s.says(0, "would delete 0, and drop 11 checkpoints from 2", "prune", "--keep-last", "2", "--dry-run")
	s.says(0, "deleted 0, and dropped 11 checkpoints from 2", "prune", "--keep-last", "2")
	s.says(0, "Earlier stages were pruned", "history", "asks")
	s.says(0, "deleted 0", "prune", "--delete-finished", "--older-than", "30d")
	s.says(0, "deleted 1", "prune", "--delete-finished", "--older-than", "0s")

	s.says(exitFailed, "not finished", "delete", "asks")
	s.says(exitFailed, "asks: cancelled", "cancel", "nope", "asks")
	s.says(0, "already cancelled", "cancel", "asks")
	s.run(0, "delete", "asks")
	lists("fails", "")
	s.run(0, "delete", "fails", "--force")
	lists("", "")
}

func TestReseal(t *testing.T) {
	store, path := sample.SQLite(t)
	sample.Run(t, sample.NewErrandGraph(&sample.Errand{}, store, runtime.WithKeys(sample.Key)), "a", sample.Job{}, runtime.Complete)
	s := newShell(t, path)
	newer := strings.Repeat("ab", 32)
	s.says(exitFailed, "needs keys", "reseal", "--all")
	s.says(0, "Resealed 1 thread.", "reseal", "--graph", "errand", "--key-file", write(t, newer+"\n"+base64.RawURLEncoding.EncodeToString(sample.Key)))
	s.says(0, "Finish", "history", "a", "--key-file", write(t, newer))
	s.says(exitFailed, "sealed", "history", "a", "--key-file", write(t, hex.EncodeToString(sample.Key)))
}

func TestMistakes(t *testing.T) {
	dir := t.TempDir()
	s := newShell(t, filepath.Join(dir, "typo.db"))
	s.says(exitFailed, "typo.db", "list")
	s.says(exitFailed, "typo.db", "serve")
	s.says(exitFailed, "key 1 in", "list", "--key-file", write(t, sample.Secret))
	s.says(exitFailed, "itself a key", "list", "--key-file", sample.Secret+strings.Repeat("A", 36))
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("a mistyped path made %v", made)
	}
	for command, want := range map[string]string{
		"lst": "Did you mean", "show": "THREAD is missing", "answer a b": "FILE is missing", "list drafts.db": "--store",
		"list --status done": "not a status", "list --older-than 3": "not an age", "list --index a": "Tenant=acme",
		"prune": "say what to drop", "prune --delete-finished": "needs --older-than", "prune --keep-last 0": "at least 1",
		"prune --older-than 0s": "use --keep-last 1",
		"reseal":                "--graph or --all", "list --schema s": "for Postgres",
	} {
		s.says(exitMisused, want, strings.Fields(command)...)
	}
	newShell(t, "").says(exitMisused, envStore, "list")

	// None of these is well enough formed to be connected to.
	const rest = "user:" + sample.Secret + "@db.invalid/app"
	for _, location := range []string{rest, "postgres:/" + rest, "mysql://" + rest, `"postgres://` + rest + `"`, "Server=x;Password=" + sample.Secret} {
		s.says(exitFailed, "takeln:", "list", "--store", location)
	}
	s.says(exitMisused, "takeln:", "postgres://"+rest)
	s.says(exitMisused, "takeln:", "list", "-store=postgres://"+rest)
	newShell(t, "postgres://"+rest).says(0, "Examples:", "list", "--help")
}

func TestPostgres(t *testing.T) {
	url := pgtest.URL(t)
	store, err := postgres.Open(t.Context(), url, postgres.WithSchema("flows"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	id := sample.Run(t, g, "a", sample.Job{Steps: 2, Ask: "?"}, runtime.Yielded).Questions[0].ID
	s := newShell(t, url)
	s.says(exitFailed, "takeln", "list")
	s.says(0, "yielded", "--schema", "flows", "list")
	s.env[envSchema], s.stdin = "flows", "7"
	s.run(0, "answer", "a", id, "-")
	if res, err := g.Resume(t.Context(), "a"); err != nil || res.State.Got != "7" {
		t.Errorf("the node got %q, %v", res.State.Got, err)
	}
	s.says(0, `~ /Got "7"`, "history", "a")
}

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range new(app).command().Commands() {
		if !strings.Contains(cmd.Example, "takeln "+cmd.Name()) || !strings.Contains(string(manual), "`"+cmd.Use+"`") {
			t.Errorf("%s has no example, or is not in the manual", cmd.Use)
		}
		for usage := range strings.Lines(cmd.Flags().FlagUsages()) {
			if flag := strings.Fields(usage)[0]; !strings.Contains(string(manual), flag) {
				t.Errorf("%s %s is not in the manual", cmd.Name(), flag)
			}
		}
	}
}
