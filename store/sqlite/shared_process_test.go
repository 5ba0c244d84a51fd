//go:build unix

package sqlite_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

// process is a child that runs the current test, and that a test talks to in lines.
type process struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func start(t *testing.T, path string) process {
	t.Helper()
	cmd := child(t, path)
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.
	return process{cmd, in, bufio.NewReader(out)}
}

func (p process) expect(t *testing.T, want string) {
	t.Helper()
	if line, err := p.out.ReadString('\n'); line != want+"\n" {
		p.in.Close()
		rest, _ := io.ReadAll(p.out)
		t.Fatalf("the child said %q (%v), want %q\n%s", line, err, want, rest)
	}
}

// waitForParent returns once the parent has closed this process's input.
func waitForParent(t *testing.T) {
	_, err := io.Copy(io.Discard, os.Stdin)
	must(t, err)
}

func TestProcessesRaceToCreateTheFileAndToAppend(t *testing.T) {
	const processes, each = 4, 40
	if path := os.Getenv(childPath); path != "" {
		fmt.Println("ready")
		waitForParent(t)
		s := openShared(t, path)
		for seq, won := int64(0), 0; won < each; seq++ {
			if err := appendEvent(t.Context(), s, seq, strconv.FormatInt(seq, 10)); err == nil {
				won++
			} else if !errors.Is(err, store.ErrConflict) {
				t.Fatal(err)
			}
		}
		return
	}
	path := newPath(t)
	var children []process
	for range processes {
		children = append(children, start(t, path))
	}
	for _, p := range children {
		p.expect(t, "ready")
	}
	for _, p := range children {
		must(t, p.in.Close())
	}
	for _, p := range children {
		p.expect(t, "PASS")
		must(t, p.Wait())
	}
	events, err := open(t, path).Read(t.Context(), 1, 0, 1000, 1<<20)
	if err != nil || len(events) != processes*each {
		t.Fatalf("Read = %d events, %v; want %d", len(events), err, processes*each)
	}
	for seq, event := range events {
		if string(event) != strconv.Itoa(seq) {
			t.Fatalf("event %d is %q", seq, event)
		}
	}
}

func TestKilledProcessIsDeadAtOnce(t *testing.T) {
	if path := os.Getenv(childPath); path != "" {
		s := openShared(t, path)
		must(t, s.Renew(t.Context(), "worker", time.Hour))
		must(t, appendEvent(t.Context(), s, 0, "kept"))
		must(t, s.HoldWrites(t.Context(), func() {
			fmt.Println("writing")
			waitForParent(t)
		}))
		return
	}
	path := newPath(t)
	s, other := openShared(t, path), start(t, path)
	wantDue := func(want int) {
		t.Helper()
		if due, err := s.Heads(t.Context(), store.Query{DueBy: time.Now()}); err != nil || len(due) != want {
			t.Fatalf("due = %v, %v; want %d", due, err, want)
		}
	}
	other.expect(t, "writing")
	wantDue(0)
	wantEvents(t, s, "kept")
	must(t, s.Renew(t.Context(), "waits for no commit", time.Hour))
	soon, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := appendEvent(soon, s, 1, "given up"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Commit = %v, want it to wait until its context ends", err)
	}

	must(t, other.Process.Kill())
	if other.Wait() == nil {
		t.Fatal("the child ended before it was killed")
	}
	wantDue(1)
	must(t, appendEvent(t.Context(), s, 1, "later"))
	wantEvents(t, s, "kept later")

	must(t, openShared(t, path).Close())
	must(t, s.Close())
	if files := contents(t, path+"-shared"); len(files) != 1 {
		t.Errorf("the shared folder has %v, want only the lock for writing", files)
	}
}

func TestBusJoinsProcesses(t *testing.T) {
	const ping, pong = "ping", "pong"
	if path := os.Getenv(childPath); path != "" {
		s := openShared(t, path)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s.Listen(ctx, func(message []byte) {
			if message == nil {
				s.Publish([]byte("here"))
			} else if string(message) == ping {
				s.Publish([]byte(pong)) // just before it closes the store
				cancel()
			}
		})
		return
	}
	for name, folder := range map[string]string{"short": "a", "long": strings.Repeat("long name/", 30)} {
		path := filepath.Join(t.TempDir(), folder, "test.db")
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		s, answered := openShared(t, path), false
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		s.Listen(ctx, func(message []byte) {
			switch string(message) {
			case "":
				start(t, path)
			case "here":
				s.Publish([]byte(ping))
			case pong:
				answered = true
				cancel()
			}
		})
		cancel()
		if !answered {
			t.Errorf("with a %s path, the other process did not answer", name)
		}
		if info, err := os.Stat(path + "-shared"); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the shared folder: %v, %v; want it for its owner only", info, err)
		}
	}
}

func TestRefusedFileStaysRefusedWhenShared(t *testing.T) {
	path := newPath(t)
	execSQL(t, path, "CREATE TABLE t (x)")
	before := contents(t, filepath.Dir(path))["test.db"]
	for range 2 {
		_, err := sqlite.OpenShared(t.Context(), path)
		wantError(t, err, path, "another program's")
	}
	if contents(t, filepath.Dir(path))["test.db"] != before {
		t.Error("OpenShared changed the file")
	}
}
