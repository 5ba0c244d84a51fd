package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// onSmallDisk runs f in a child process, where the folder of path is a disk of 12 MiB.
func onSmallDisk(t *testing.T, f func(path string)) {
	const noMount = "cannot mount a small disk"
	if path := os.Getenv(childPath); path != "" {
		if err := syscall.Mount("tmpfs", filepath.Dir(path), "tmpfs", 0, "size=12m"); err != nil {
			t.Fatal(noMount, err)
		}
		f(path)
		return
	}
	cmd := child(t, newPath(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil || strings.Contains(string(out), noMount) {
		t.Skipf("this test needs user namespaces: %v\n%s", err, out)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestOnAFullDiskAStopEndsItsCallAndADeleteMakesRoom(t *testing.T) {
	onSmallDisk(t, func(path string) {
		ctx, began, ended := t.Context(), make(chan struct{}, 2), make(chan struct{}, 2)
		work := steerway.Tool{Name: "work", Run: func(ctx context.Context, _ *steerway.Call) (string, error) {
			began <- struct{}{}
			<-ctx.Done()
			ended <- struct{}{}
			return "", ctx.Err()
		}}
		rt, err := steerway.New(steerway.Config{
			Store: open(t, path), Logger: slog.New(slog.DiscardHandler),
			Agents: []steerway.Agent{{Model: steerwaytest.Say("", steerwaytest.Call("work", struct{}{})), Tools: []steerway.Tool{work}}},
		})
		must(t, err)
		defer rt.Close()
		for _, id := range []string{"stopped", "s0"} {
			_, err = rt.Session(id).Send(ctx, event.Message{Text: "task"})
			must(t, err)
			<-began
		}
		must(t, rt.Ready(ctx))

		inject := func(session string, size int) error {
			_, err := rt.Session(session).Inject(ctx, strings.Repeat("x", size))
			return err
		}
		for n := 0; inject(fmt.Sprint("s", n%3), 200<<10) == nil; n++ {
		}
		// Another program takes the rest, and then small commits take what the log has left.
		if err := os.WriteFile(path+".filler", make([]byte, 12<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		for inject("s1", 1) == nil {
		}
		wantError(t, rt.Ready(ctx), path, "disk is full")

		_, err = rt.Session("stopped").Interrupt(ctx, event.Stop{ID: "stop"})
		wantError(t, err, "has ended what it was running", "disk is full")
		<-ended

		must(t, rt.Session("s0").Delete(ctx))
		<-ended
		if _, err := rt.Session("s0").Info(ctx); !errors.Is(err, event.ErrNotFound) {
			t.Errorf("the deleted session gave %v", err)
		}
		must(t, rt.Ready(ctx))
		must(t, inject("new", 200<<10))
		report, err := rt.Session("stopped").Interrupt(ctx, event.Stop{ID: "stop"})
		must(t, err)
		if report.Outcome != event.Interrupted || len(report.Calls) != 1 {
			t.Errorf("the stop's report is %+v", report)
		}
	})
}
