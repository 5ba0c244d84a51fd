//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAWriteDoesNotReplaceWhatAnotherSessionHasEdited(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("NOTES.md", "one\n")
	u.start(m.run("first")...)
	r := m.useTool(m.next(), "read_file", object{"path": "NOTES.md"})
	u.start(m.run("second")...)
	m.useTool(m.next(), "edit_file", object{"path": "NOTES.md", "old": "one", "new": "theirs"})
	contains(t, m.useTool(r, "write_file", object{"path": "NOTES.md", "content": "two\n"}).result(), "Read it again")
	equal(t, u.read("NOTES.md"), "theirs\n")
}

func TestACommandWaitsForNoPerson(t *testing.T) {
	u, m := newUser(t).with("GIT_EDITOR=sleep 600 #").with("EDITOR=sleep 600 #"), newModel(t, nil)
	u.onTerminal("run", m.flags("--auto-approve", "--addr", "127.0.0.1:0", "go")...)
	m.next().command(`read x || echo no input; cat /dev/tty || echo no terminal; eval "$EDITOR" || echo no editor
		git init -q && git -c user.name=a -c user.email=a@example.com commit --allow-empty`)
	contains(t, m.next().result(), "no input", "no terminal", "no editor", "empty commit message")
}

func TestABackgroundCommandIsListedAndEndsWithItsCallSessionOrServer(t *testing.T) {
	for _, how := range []string{"cancel", "delete", "shutdown"} {
		t.Run(how, func(t *testing.T) {
			u, m := newUser(t), newModel(t, nil)
			s := u.serve(m.flags("--auto-approve")...)
			session := u.client(s).Session("s")
			sent := u.start("send", "s", "--wait", "go")
			awaitEnd := u.awaitHolder(func() { m.next().call("run_command", `{"background":true,"command":"`+holder+`"}`) })
			m.next().answer("It is up.")
			sent.exits(0)
			listed := must(session.Info(t.Context())).Background
			if len(listed) != 1 {
				t.Fatalf("the session lists %v", listed)
			}
			switch how {
			case "cancel":
				u.ok("stop", "s", "--call", listed[0].ID)
			case "delete":
				equal(t, session.Delete(t.Context()), nil)
			case "shutdown":
				s.signal(syscall.SIGTERM).exits(0)
				u.serve(m.flags()...)
			}
			awaitEnd()
			if how != "delete" {
				u.start("watch", "s", "--json").prints(`"background.ended"`)
				u.ok("send", "s", "And now?")
				contains(t, strings.Join(m.next().texts("user"), "\n"), listed[0].ID, "has ended")
			}
		})
	}
}

// The program runs in a user namespace that allows no mount namespace, as in many containers.
func TestTheStartWarnsIfCommandsCanReachTheDataFolder(t *testing.T) {
	u := newUser(t)
	restricted := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "unshare", append([]string{"-Ur", "sh", "-c", `echo 0 >/proc/sys/user/max_mnt_namespaces && exec "$@"`, "sh"}, args...)...)
		cmd.Dir, cmd.Env = u.dir, u.env
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := restricted("true"); err != nil {
		t.Skip("this system has no user namespaces: ", out, err)
	}
	m := newModel(t, echo)
	out, err := restricted(append([]string{binary}, m.run("--data", "state", "go")...)...)
	equal(t, err, nil)
	contains(t, out, "commands can reach", "You said: go")

	u.write("c.yaml", "agents: {a: {tools: [read_file]}}")
	out, err = restricted(append([]string{binary}, m.run("--data", "state", "--config", "c.yaml", "go")...)...)
	equal(t, []any{err, out}, []any{nil, "You said: go\n"})
}

func TestACommandInAProjectThatIsTheDataFolderHindersNoOtherProcess(t *testing.T) {
	for _, command := range []string{"run", "serve"} {
		t.Run(command, func(t *testing.T) {
			u, m := newUser(t), newModel(t, nil)
			owner := u.with("STEERWAY_TOKEN=sesame")
			if command == "run" {
				owner.start(m.run("--data", ".", "--auto-approve", "go")...)
			} else {
				owner.serve(m.flags("--data", ".", "--auto-approve")...)
				owner.ok("send", "--data", ".", "s", "go")
			}
			u.awaitHolder(func() { m.next().command(holder) })
			u.ok("backup", "--data", ".", filepath.Join(t.TempDir(), "copy.db"))
			contains(t, u.fails(1, "sessions", "--data", "."), "STEERWAY_TOKEN")
			if command == "serve" {
				// The copy has what a power cut would leave.
				left := filepath.Join(t.TempDir(), "left")
				must(exec.Command("cp", "-a", u.dir, left).Output())
				u.dir = left
			}
			equal(t, u.ok(newModel(t, echo).run("--data", ".", "hi")...), "You said: hi\n")
		})
	}
}

func TestAProjectsOwnFileIsNotTakenForTheToken(t *testing.T) {
	u := newUser(t)
	u.write("token", "known-to-all\n")
	for _, args := range [][]string{{"serve"}, {"run", "hi"}, {"run", "--session", "s", "hi"}, {"acp"}} {
		contains(t, u.fails(1, append(args, "--data", ".", "--addr", "127.0.0.1:0")...), "token is not Steerway's")
	}
	equal(t, len(must(os.ReadDir(u.dir))), 1)
}
