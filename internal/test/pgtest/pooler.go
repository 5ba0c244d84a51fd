package pgtest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Pooled starts a PgBouncer with the given lines of settings, such as "pool_mode = session",
// and returns the URL of a new schema behind it. A server can have one at a time.
func (s *Server) Pooled(t testing.TB, settings ...string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	const missing = "this test needs PgBouncer: apt-get install pgbouncer"
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(missing)
	} else if err != nil {
		t.Skip(missing)
	}
	config := filepath.Join(s.dir, "pgbouncer.ini")
	text := fmt.Sprintf("[databases]\npostgres = host=%s port=5432 user=postgres\n[pgbouncer]\nlisten_port = 6432\nunix_socket_dir = %[1]s\nauth_type = any\n%s\n",
		s.dir, strings.Join(settings, "\n"))
	if err := os.WriteFile(config, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	// Like the server, the pooler ends once its watchdog's input is closed.
	cmd := s.command("/bin/sh", "-c", `"$0" "$1" & exec 2>&-; read -r _; kill -KILL $!; wait; rm -f .s.PGSQL.6432*`, program, config)
	leash, _ := cmd.StdinPipe() // Start fails too if a pipe cannot be made
	log, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = leash.Close()
		_ = cmd.Wait() // it reports the kill
	})
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if strings.Contains(lines.Text(), "process up") {
			return strings.Replace(s.URL(t), "port=5432", "port=6432", 1)
		}
	}
	t.Fatalf("PgBouncer did not start:\n%s", &said)
	return ""
}
