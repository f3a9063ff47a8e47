package pgtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Each of these shell scripts waits for its standard input to close, which the
// system sees to even if this process is killed.
const (
	// sweeper waits for the directory's servers to go, and removes it.
	sweeper = `read _; i=0; while [ -e "$1/running" ] && [ $((i += 1)) -le 300 ]; do sleep 0.1; done; rm -rf "$1"`
	// keeper runs a server, and ends when that does.
	keeper = `exec 3<&0; : >running; "$@" >log 2>&1 & server=$!
		(read _ <&3; kill -"$SIGNAL" $server) & watcher=$!
		wait $server; kill $watcher; rm -f running`
)

// A sandbox is a temporary directory, and an account other than root to run servers in it.
type sandbox struct {
	dir     string
	account account
	sweeper *daemon
}

func newSandbox() (*sandbox, error) {
	account, err := findAccount()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "takeln-pgtest-")
	if err != nil {
		return nil, err
	}
	b := &sandbox{dir: dir, account: account}
	sweep := exec.Command("sh", "-c", sweeper, "sh", dir)
	sweep.SysProcAttr = self.attributes()
	if err = account.own(dir); err == nil {
		b.sweeper, err = startDaemon(sweep)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return b, nil
}

func (b *sandbox) close() { b.sweeper.stop() }

func (b *sandbox) writeFile(name, text string) error {
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	return b.account.own(path)
}

func (b *sandbox) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr = b.dir, b.account.attributes()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	return cmd
}

// start runs a server until it is stopped with a signal, and waits until url answers.
func (b *sandbox) start(url, signal string, command ...string) (*daemon, error) {
	cmd := b.command("sh", append([]string{"-c", keeper, "sh"}, command...)...)
	cmd.Env = append(cmd.Env, "SIGNAL="+signal)
	d, err := startDaemon(cmd)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, url)
		if err == nil {
			return d, conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-d.exited:
		case <-ctx.Done():
		}
		d.stop()
		log, _ := os.ReadFile(filepath.Join(b.dir, "log"))
		return nil, fmt.Errorf("start %s: %w\n%s", command[0], err, log)
	}
}

// A daemon is a process that ends when its standard input closes.
type daemon struct {
	stdin  io.Closer
	exited chan struct{}
}

func startDaemon(cmd *exec.Cmd) (*daemon, error) {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &daemon{stdin, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(d.exited)
	}()
	return d, nil
}

func (d *daemon) stop() {
	if d != nil {
		d.stdin.Close()
		<-d.exited
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// onFreePort tries again with another port, in case the first was taken meanwhile.
func onFreePort(start func(port int) error) (err error) {
	for range 3 {
		var l net.Listener
		if l, err = net.Listen("tcp", loopback(0)); err != nil {
			return err
		}
		l.Close()
		if err = start(l.Addr().(*net.TCPAddr).Port); err == nil {
			break
		}
	}
	return err
}
