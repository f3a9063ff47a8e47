package pgtest

import (
	"path/filepath"
	"testing"
	"time"
)

// Standby starts a copy of a server from [New], and makes it that server's
// synchronous standby: while it is down, commits wait. It stops when the test ends.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	if s.sandbox == nil {
		t.Fatal(errNotOurs)
	}
	box, err := newSandbox()
	need(t, err)
	standby := &Server{bin: s.bin, sandbox: box}
	t.Cleanup(standby.Close)
	backup := box.command(filepath.Join(s.bin, "pg_basebackup"), "--dbname="+s.URL(), "--pgdata=data",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if out, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, out)
	}
	need(t, standby.firstBoot(s.url.User))

	need(t, Exec(s.URL(), `ALTER SYSTEM SET synchronous_standby_names = '*'`))
	// A reload would take effect at some later time, and a restart does at once.
	need(t, s.Restart())
	need(t, standby.Restart()) // or it would take seconds to reconnect
	const replicating = `DO $$ BEGIN ASSERT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync'); END $$`
	for deadline := time.Now().Add(time.Minute); Exec(s.URL(), replicating) != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the standby did not connect")
		}
	}
	return standby
}
