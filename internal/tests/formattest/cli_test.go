//go:build cgo

package formattest

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime"
)

// A cli runs the takeln command on one store.
type cli struct {
	t             *testing.T
	binary, store string
}

func (c cli) run(stdin string, args ...string) []byte {
	c.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(c.binary, args...)
	cmd.Env = append(os.Environ(), "TAKELN_STORE="+c.store, "TAKELN_KEYS="+hex.EncodeToString(key))
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("takeln %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return output
}

func TestCommandLineComesFirst(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "takeln.exe")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/takeln/takeln/cmd/takeln").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	const sampled = 9
	for i, p := range allPositions(t) {
		if i%sampled == 0 && unfinished(p) {
			t.Run(p.name(), func(t *testing.T) {
				c := cli{t, binary, filepath.Join(t.TempDir(), sqliteFile)}
				store := openStore(t, c.store)
				p.restore(t, store)
				c.touchPosition(p.visit(t, store, p.Sealed), i/sampled)
			})
		}
	}

	for format := 1; format <= journal.Format; format++ {
		for name, restore := range restorers {
			t.Run(fmt.Sprint("format", format, "/", name), func(t *testing.T) {
				fixture, err := os.ReadFile(filepath.Join(folderOf(format), name))
				ok(t, err)
				cli{t, binary, restore(t, fixture)}.touchStore(specimensOf(format))
			})
		}
	}
}

// touchPosition reads a thread's history, changes the thread in the nth way, and has v go on with it.
func (c cli) touchPosition(v *visitor, n int) {
	parseSteps(c.t, c.run("", "history", v.Thread, "--json")).check(c.t, v.shown.only("step "))
	res := v.get()
	if n%3 == 0 {
		c.run("", "cancel", v.Thread)
		v.checkCancelled()
		return
	}
	if question := v.nextQuestion(res.Questions); question != "" {
		c.run(word, "answer", v.Thread, question, "-")
	}
	if n%3 == 1 {
		c.run(word, "signal", v.Thread, "word", "-", "--request-id", request(res.State, 0))
	} else {
		c.run("", "prune", "--keep-last", "1")
	}
	v.checkFinish()
}

// touchStore changes a store of specimens that no program has opened yet, and then finishes them.
func (c cli) touchStore(present map[string]specimen) {
	var open []struct{ ID string }
	ok(c.t, json.Unmarshal(c.run("", "questions", "asking", "--json"), &open))
	if len(open) != 1 {
		c.t.Fatalf("the questions are %v", open)
	}
	c.run(`{"By":"`+savedApprover+`"}`, "answer", "asking", open[0].ID, "-")
	payment, err := json.Marshal(Payment{Cents: savedCents})
	ok(c.t, err)
	c.run(string(payment), "signal", "awaiting", "payment", "-")
	c.run("", "cancel", "mid-wave")
	c.run("", "prune", "--keep-last", "2")

	store := openStore(c.t, c.store)
	for id, s := range present {
		switch id {
		case "asking":
			s.status, s.approved = runtime.Queued, true
		case "awaiting":
			s.status, s.paid = runtime.Queued, true
		case "mid-wave":
			s = specimens["cancelled"]
		}
		c.t.Run(id, func(t *testing.T) { s.finish(t, store, id) })
	}
}
