//go:build cgo && unix

package sqlite

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

// inChild reports whether this is the process that spawn started, and gives its store's path.
func inChild() (path string, child bool) { return os.LookupEnv("SQLITE_TEST_CHILD") }

type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

// spawn runs the current test again in another process.
func spawn(t *testing.T, path string) *child {
	c := &child{Cmd: exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")}
	c.Env = append(os.Environ(), "SQLITE_TEST_CHILD="+path, "GORACE=atexit_sleep_ms=0")
	in, inWriter, err := os.Pipe()
	ok(t, err)
	defer in.Close()
	c.Stdin, c.in = in, inWriter
	out, err := c.StdoutPipe()
	ok(t, err)
	c.out = bufio.NewScanner(out)
	ok(t, c.Start())
	t.Cleanup(func() {
		c.in.Close()
		_ = c.Wait()
	})
	return c
}

func (c *child) number(t *testing.T) int64 {
	t.Helper()
	c.out.Scan()
	n, err := strconv.ParseInt(c.out.Text(), 10, 64)
	if err != nil {
		t.Log(c.out.Text())
		c.finish(t)
		t.Fatal(err)
	}
	return n
}

func (c *child) finish(t *testing.T) {
	t.Helper()
	c.in.Close()
	var output string
	for c.out.Scan() {
		output += "\n" + c.out.Text()
	}
	if err := c.Wait(); err != nil {
		t.Fatal(err, output)
	}
}

// kill ends the process as a crash would.
func (c *child) kill() {
	_ = c.Process.Kill() // it may have finished
	_ = c.Wait()
}

func waitForParent() { _, _ = io.Copy(io.Discard, os.Stdin) }

func TestKilledHolder(t *testing.T) {
	if path, child := inChild(); child {
		l := storetest.Create(t, mustOpen(t, path), "a", storetest.Step(1))
		orphan := exec.Command("cat") // as a node might start; it outlives this process
		orphan.Stdin = os.Stdin
		ok(t, orphan.Start())
		for seq := int64(2); ; seq++ {
			ok(t, l.Append(t.Context(), storetest.Step(seq)))
			fmt.Println(seq)
		}
	}
	path := tempPath(t)
	link := tempPath(t)
	ok(t, os.Symlink(path, link))
	c := spawn(t, link)
	var acknowledged int64
	for acknowledged < 50 {
		acknowledged = c.number(t)
	}
	s := mustOpen(t, path)
	storetest.Is(t, storetest.Err(s.Acquire(t.Context(), "a", nil)), checkpoint.ErrHeld)

	ok(t, c.Process.Kill())
	for c.out.Scan() {
		acknowledged++
	}
	_ = c.Wait()
	if status := storetest.Head(t, s, "a").Status; status != checkpoint.Abandoned {
		t.Fatalf("the thread is %s", status)
	}
	l, err := s.Acquire(t.Context(), "a", nil)
	ok(t, err)
	thread, err := s.Load(t.Context(), "a", checkpoint.Latest)
	ok(t, err)
	if seq := thread.Head.Seq; seq < acknowledged || int64(len(thread.Records)) != seq {
		t.Fatalf("%d steps were acknowledged, the head is at %d, and the log has %d", acknowledged, seq, len(thread.Records))
	}
	ok(t, l.Append(t.Context(), storetest.Step(thread.Head.Seq+1)))
	if locks, _ := filepath.Glob(path + "-lock-*"); len(locks) != 1 {
		t.Errorf("got the lock files %q, want only the living holder's", locks)
	}
}

func TestStoppedHolderKeepsItsThread(t *testing.T) {
	if path, child := inChild(); child {
		var h storetest.Holder
		l, err := mustOpen(t, path).Create(t.Context(), "a", storetest.Graph, storetest.Step(1), &h)
		ok(t, err)
		// Closing another descriptor of the file would drop a POSIX lock.
		locks, _ := filepath.Glob(path + "-lock-*")
		ok(t, storetest.Err(os.ReadFile(locks[0])))
		fmt.Println(1)
		storetest.Eventually(t, "the mail came", func() bool { return h.Mails.Load() > 0 })
		ok(t, l.Append(t.Context(), storetest.Step(2)))
		return
	}
	t.Parallel()
	path := tempPath(t)
	s := mustOpen(t, path)
	c := spawn(t, path)
	c.number(t)
	ok(t, c.Process.Signal(syscall.SIGSTOP))
	time.Sleep(beat + beat/4)
	storetest.Is(t, storetest.Err(s.Acquire(t.Context(), "a", nil)), checkpoint.ErrHeld)
	ok(t, c.Process.Signal(syscall.SIGCONT))
	ok(t, s.Post(t.Context(), "a", storetest.Head(t, s, "a").Stamp, "key", nil))
	c.finish(t)
}

func TestConcurrentFirstOpens(t *testing.T) {
	const processes, files = 6, 8
	if path, child := inChild(); child {
		fmt.Println(1)
		waitForParent()
		for file := range files {
			storetest.Parallel(t, 2, 2, func(i int) error {
				s, err := Open(t.Context(), fmt.Sprint(path, file))
				if err != nil {
					return err
				}
				defer s.Close()
				return storetest.Thread(t.Context(), s, fmt.Sprint(os.Getpid(), "-", i))
			})
		}
		return
	}
	path := tempPath(t)
	var children []*child
	for range processes {
		c := spawn(t, path)
		c.number(t)
		children = append(children, c)
	}
	for _, c := range children {
		c.in.Close()
	}
	for _, c := range children {
		c.finish(t)
	}
	for file := range files {
		page, err := mustOpen(t, fmt.Sprint(path, file)).List(t.Context(), checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Complete}})
		if ok(t, err); len(page.Heads) != 2*processes {
			t.Errorf("file %d has %d threads", file, len(page.Heads))
		}
	}
}

func TestFullDisk(t *testing.T) {
	path, child := inChild()
	if !child {
		spawn(t, tempPath(t)).finish(t) // the limit applies to a whole process
		return
	}
	ctx := t.Context()
	s, peer := mustOpen(t, path), mustOpen(t, path)
	going, leaving := storetest.Create(t, s, "going", storetest.Step(1)), storetest.Create(t, s, "leaving", storetest.Step(1))
	storetest.Create(t, s, "free", storetest.Last(1, checkpoint.Failed))

	var limit syscall.Rlimit
	ok(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: limit.Max}))
	create := func() error { return storetest.Err(s.Create(ctx, "new", storetest.Graph, storetest.Step(1), nil)) }
	writes := []func() error{
		create,
		func() error { return going.Append(ctx, storetest.Step(2)) },
		func() error { return storetest.Err(s.Acquire(ctx, "free", nil)) },
		func() error { return s.Post(ctx, "going", storetest.Head(t, s, "going").Stamp, "key", nil) },
	}
	for _, write := range writes {
		storetest.Is(t, write(), checkpoint.ErrUnavailable)
	}
	if leaving.Release(ctx); !storetest.Head(t, peer, "leaving").Held {
		t.Fatal("a release was written to a full disk")
	}

	ok(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	for _, write := range writes {
		ok(t, write())
	}
	storetest.Eventually(t, "the released thread was free", func() bool { return !storetest.Head(t, peer, "leaving").Held })
}
