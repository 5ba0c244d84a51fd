//go:build unix

package mcp_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// The server ignores the end of its input. It and its child hold a pipe open,
// which ends only when both have gone.
func TestCloseLeavesNoProcess(t *testing.T) {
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
	opts := overStdio(t).opts
	opts.Env["FIXTURE"], opts.Env["PIPE"] = "stubborn", path
	connect(t, opts).Close()
	select {
	case <-ended:
	case <-time.After(20 * time.Second):
		t.Fatal("a process outlived Close")
	}
}
