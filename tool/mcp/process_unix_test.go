//go:build unix

package mcp_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// The server ignores the end of its input. It and its child hold a pipe open,
// which ends only when both have gone.
func TestCloseLeavesNoProcess(t *testing.T) {
	leavesNoProcess(t, func(pipe string) {
		opts := overStdio(t).opts
		opts.Env["FIXTURE"], opts.Env["PIPE"] = "stubborn", pipe
		connect(t, opts).Close()
	})
}

// Otherwise a call could still act after a restart has found it unknown.
func TestAKilledOwnerLeavesNoProcess(t *testing.T) {
	leavesNoProcess(t, func(pipe string) {
		owner := exec.Command(must(os.Executable()))
		owner.Env = append(os.Environ(), "FIXTURE=killed owner", "PIPE="+pipe)
		if err := owner.Run(); err == nil || err.Error() != "signal: killed" {
			t.Fatalf("the owner ended with %v", err)
		}
	})
}

func leavesNoProcess(t *testing.T, run func(pipe string)) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		pipe := must(os.Open(path))
		defer pipe.Close()
		must(io.ReadAll(pipe))
	}()
	run(path)
	select {
	case <-ended:
	case <-time.After(20 * time.Second):
		t.Fatal("a process lived on")
	}
}
