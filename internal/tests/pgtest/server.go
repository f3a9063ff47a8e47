package pgtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// A Server is a running PostgreSQL. Apart from its limit on connections, and the
// settings that it was started with, it has the defaults: so it syncs each commit.
type Server struct {
	url url.URL

	// The rest is zero for a server that this process did not start.
	bin      string
	settings []string
	sandbox  *sandbox
	port     int
	daemon   *daemon
}

var errNotOurs = errors.New("the server was not started by this process; use pgtest.New")

// Start starts a throwaway server. Each setting has the form --name=value.
func Start(settings ...string) (*Server, error) {
	bin, err := findBinaries()
	if err != nil {
		return nil, err
	}
	box, err := newSandbox()
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, settings: settings, sandbox: box}
	if err := s.init(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func findBinaries() (string, error) {
	if dir := os.Getenv("TAKELN_TEST_POSTGRES_BIN"); dir != "" {
		if _, err := exec.LookPath(filepath.Join(dir, "postgres")); err != nil {
			return "", fmt.Errorf("TAKELN_TEST_POSTGRES_BIN: %w", err)
		}
		return filepath.Abs(dir)
	}
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	slices.Reverse(candidates)
	path, err := lookPath(append([]string{"postgres"}, candidates...)...)
	if err != nil {
		return "", fmt.Errorf("PostgreSQL is %w: run apt-get install postgresql or brew install postgresql", ErrMissing)
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Dir(path), err
}

func lookPath(candidates ...string) (path string, err error) {
	for _, c := range candidates {
		if path, err = exec.LookPath(c); err == nil {
			break
		}
	}
	return path, err
}

func (s *Server) init() error {
	// Other users of the machine can reach the port, so it needs a password.
	password := rand.Text()
	if err := s.sandbox.writeFile("password", password); err != nil {
		return err
	}
	initdb := s.sandbox.command(filepath.Join(s.bin, "initdb"), "--pgdata=data", "--username=postgres", "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return s.firstBoot(url.UserPassword("postgres", password))
}

func (s *Server) firstBoot(user *url.Userinfo) error {
	return onFreePort(func(port int) error {
		s.port = port
		s.url = url.URL{Scheme: "postgres", User: user, Host: loopback(port), Path: "/postgres", RawQuery: "sslmode=disable"}
		return s.Boot()
	})
}

// URL returns the URL of the server's first database, as a role that can create others.
func (s *Server) URL() string { return s.url.String() }

// Binary returns the path of one of PostgreSQL's programs, such as pg_dump.
func Binary(name string) (string, error) {
	bin, err := findBinaries()
	return filepath.Join(bin, name), err
}

// Crash stops the server at once, with no checkpoint, so that it must recover when it boots.
func (s *Server) Crash() error {
	if s.sandbox == nil {
		return errNotOurs
	}
	s.daemon.stop()
	s.daemon = nil
	return nil
}

// Boot starts a server that has crashed, on the same port, and waits until it answers.
func (s *Server) Boot() (err error) {
	if s.sandbox == nil {
		return errNotOurs
	}
	if s.daemon == nil {
		command := []string{filepath.Join(s.bin, "postgres"), "-D", "data", "-p", strconv.Itoa(s.port),
			"--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--max_connections=300"}
		s.daemon, err = s.sandbox.start(s.URL(), "QUIT", append(command, s.settings...)...)
	}
	return err
}

// Restart crashes the server and boots it.
func (s *Server) Restart() error {
	if err := s.Crash(); err != nil {
		return err
	}
	return s.Boot()
}

// Close stops a server that this process started, and removes its files.
func (s *Server) Close() {
	if s.Crash() == nil {
		s.sandbox.close()
	}
}
