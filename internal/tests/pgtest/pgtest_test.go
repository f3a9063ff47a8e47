//go:build unix

package pgtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestNothingOutlivesAKilledProcess(t *testing.T) {
	if os.Getenv("PGTEST_CHILD") != "" {
		s := New(t)
		fmt.Println(s.sandbox.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	_, err := findBinaries()
	need(t, err)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PGTEST_CHILD=1")
	_, err = child.StdinPipe()
	need(t, err)
	out, err := child.StdoutPipe()
	need(t, err)
	need(t, child.Start())
	var dir string
	_, err = fmt.Fscanln(out, &dir)
	need(t, err)
	pidFile, err := os.ReadFile(dir + "/data/postmaster.pid")
	need(t, err)
	var pid int
	_, err = fmt.Sscan(string(pidFile), &pid)
	need(t, err)

	need(t, child.Process.Kill())
	_ = child.Wait()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		_, err := os.Stat(dir)
		if errors.Is(err, fs.ErrNotExist) && syscall.Kill(pid, 0) != nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("process %d or %s is still there", pid, dir)
		}
	}
}
