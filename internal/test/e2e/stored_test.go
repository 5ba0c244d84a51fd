//go:build unix

package e2e

import (
	"os"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestStoredSessionsNeedNoServer(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	contains(t, u.fails(1, "sessions"), "no server is running")
	_, err := os.Stat(u.data)
	equal(t, os.IsNotExist(err), true)

	u.write("a.txt", "0\n")
	u.write("agents.yaml", m.config("plain")+"  lead:\n  helper:\n")
	run := u.start("run", "--config", "agents.yaml", "--agent", "lead", "--session", "s", "edit")
	r := m.useTool(m.edit(m.next(), "a.txt", "0", "1"), "delegate", object{"task": "help", "agent": "helper"})
	m.useTool(r, "write_file", object{"path": "b.txt", "content": "b\n"}).answer("Helped.")
	m.next().answer("Done.")
	run.exits(0)
	run = u.start("run", "--config", "agents.yaml", "--session", "s", "go on")
	m.next()
	run.kill()

	// These commands have neither the config file nor the session's folder.
	elsewhere := u
	elsewhere.dir = t.TempDir()
	contains(t, elsewhere.ok("diff", "s", "--turn", "1"), "-0\n+1\n", "+b\n")
	contains(t, elsewhere.ok("fork", "s", "copy"), "steerway chat --session copy")
	elsewhere.ok("rename", "copy", "The copy")
	copied := asJSON[[]event.Overview](elsewhere, "sessions", "copy")[0]
	equal(t, []string{copied.Title, copied.Agent, copied.Model}, []string{"The copy", "lead", "openai-compatible/plain"})
	id := asJSON[event.Transcript](elsewhere, "history", "s").Entries[0].Message
	rewind := elsewhere.start("rewind", "s", id, "--files", "--message", "Try again").exits(0)
	contains(t, rewind.stdout.String(), "Restored:\n  a.txt\n  b.txt\n")
	contains(t, rewind.stderr.String(), "the message waits")
	equal(t, u.read("a.txt"), "0\n")
	equal(t, len(m.requests), 0)

	// A server that starts while such a command has the database waits for it.
	asking := elsewhere.onTerminal("delete", "copy")
	asking.shows(`for good`)
	serve := u.start("serve", "--addr", "127.0.0.1:0", "--config", "agents.yaml")
	contains(t, elsewhere.ok("history", "copy"), "Done.")
	asking.write("y", "Enter")
	asking.shows(`Deleted copy`)
	r = m.next()
	equal(t, r.said(), []string{"Try again"})
	r.answer("Tried.")

	// Only the server knows where the files are of a session that names no workspace.
	serve.prints("listening")
	sent := u.start("send", "served", "--id", "m1", "--wait", "edit")
	m.edit(m.next(), "a.txt", "0", "2").answer("Done.")
	sent.exits(0)
	u.ok("pause", "served")
	serve.kill()
	contains(t, elsewhere.fails(1, "rewind", "served", "m1", "--files"), "nothing was rewound", "steerway serve")
	contains(t, elsewhere.ok("rewind", "served", "m1"), "Rewound", "Not undone:\n  edit_file")
}
