//go:build unix

package e2e

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// firstRelease is the commit of release 0.1.
const firstRelease = "9dac652"

// buildFirstRelease returns the path of its binary. To save time, it has no race detector.
func buildFirstRelease(t *testing.T) string {
	const repository = "../../.."
	requires(t, exec.Command("git", "-C", repository, "cat-file", "-e", firstRelease+"^{commit}").Run(), "this test needs the repository's history: git fetch --unshallow")
	dir := t.TempDir()
	const build = `git -C "$0" archive "$1" | tar -xC "$2" && go build -C "$2" -race=false -o steerway ./cmd/steerway`
	if out, err := exec.Command("sh", "-c", build, repository, firstRelease, dir).CombinedOutput(); err != nil {
		t.Fatalf("cannot build release 0.1: %v\n%s", err, out)
	}
	return filepath.Join(dir, "steerway")
}

func TestUpgradingFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	program := buildFirstRelease(t)
	commandingOnOld := func(t *testing.T) (c, old cluster, running replica) {
		c = newCluster(t)
		c.lease = shortLease
		old = c
		old.program = program
		running = old.join()
		must(running.Send(c.ctx, event.Message{ID: "task", Text: "task"}))
		c.model.next().command("echo once >> ran; echo began; " + untilReleased + "; echo released")
		c.awaitCall(must(client.New(running.url, replicaToken)), "s")
		return c, old, running
	}

	t.Run("replicas, as the manual says", func(t *testing.T) {
		c, old, running := commandingOnOld(t)
		equal(t, c.sendNote(running), http.StatusAccepted)
		running.signal(syscall.SIGTERM)
		c.until("the replica drains", func() bool { return c.readiness(running) == http.StatusServiceUnavailable })
		c.write("release", "")
		running.exits(0)

		upgraded := c.join()
		equal(t, c.sendNote(upgraded), http.StatusOK)
		c.finish(upgraded, event.CallCompleted, "released")
		contains(t, old.fails(1, "serve", "--addr", "127.0.0.1:0"), "newer version")
	})

	t.Run("replicas, with one left running", func(t *testing.T) {
		c, _, forgotten := commandingOnOld(t)
		upgraded := c.join()
		equal(t, []int{c.sendNote(forgotten), c.readiness(forgotten)}, []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable})
		equal(t, c.sendNote(upgraded), http.StatusAccepted)
		c.finish(upgraded, event.CallUnknown, "[unknown]")
		c.write("release", "")
	})

	// Unlike the frozen databases, this one has commits that are only in the write-ahead log.
	t.Run("a SQLite file, after a kill", func(t *testing.T) {
		u, m := newUser(t), newModel(t, nil)
		old := u
		old.program = program
		first := old.serve(m.flags("--auto-approve")...)
		old.ok("send", "s", "--id", "task", "task")
		m.next().command("echo once >> ran; echo began; " + untilReleased)
		u.awaitCall(u.client(first), "s")
		old.ok("send", "s", "--mode", "steer", "a steer")
		old.ok("send", "s", "--id", "next", "a follow-up")
		stored := must(u.client(first).Session("s").Info(t.Context())).Seq
		before := firstEvents(t, u.client(first).Session("s"), stored)
		first.kill()
		u.write("release", "")

		s := u.client(u.serve(m.flags()...)).Session("s")
		r := m.next()
		contains(t, strings.Join(r.texts("tool"), "\n"), "[unknown]")
		r.answer("Done.")
		r = m.next()
		equal(t, r.said(), []string{"task", "a steer", "a follow-up"})
		r.answer("Done.")
		equal(t, must(s.Wait(t.Context(), "next", event.UntilDone)).State, event.MessageCompleted)
		equal(t, firstEvents(t, s, stored), before)
		equal(t, u.read("ran"), "once\n")
	})

	t.Run("a rewind lists the edits that it cannot undo", func(t *testing.T) {
		u, m := newUser(t), newModel(t, nil)
		old := u
		old.program = program
		u.write("a.txt", "one\n")
		first := old.serve(m.flags()...)
		old.ok("send", "s", "--id", "edit", "Edit it.")
		m.next().call("edit_file", `{"path":"a.txt","old":"one","new":"two"}`)
		m.next().answer("Done.")
		must(u.client(first).Session("s").Wait(t.Context(), "edit", event.UntilDone))
		first.kill()

		u.serve(m.flags()...)
		contains(t, u.ok("rewind", "s", "edit", "--files"), "edit_file")
		equal(t, u.read("a.txt"), "two\n")
	})
}

// firstEvents returns a session's stored events, up to the one whose seq is last.
func firstEvents(t *testing.T, s *client.Session, last int64) (events []string) {
	for e, err := range s.Events(t.Context(), 0) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Seq > 0 {
			events = append(events, string(must(e.MarshalJSON())))
		}
		if e.Seq == last {
			break
		}
	}
	return events
}
