//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

// beginCall streams the start of a call, and leaves the reply open.
func (r *request) beginCall(index int, tool, input string) {
	r.frames <- object{"delta": object{"tool_calls": []object{{
		"index": index, "id": fmt.Sprint("c", index), "type": "function", "function": object{"name": tool, "arguments": input},
	}}}}
}

func TestChatAndWatchShowAStreamingCallAndTheSteerThatCutsIt(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	watch := term.u.start("watch", "s")
	r.beginCall(0, "write_file", `{"path":"one","content":"1"}`)
	r.beginCall(1, "write_file", `{"path":"two\u001b[2J","content":"`)
	term.shows(`writing call 2: write_file two\\x1b\[2J`)
	watch.prints(`writing write_file one\n.*writing write_file two\\x1b\[2J\n`)
	term.write("leave those alone", "Enter")
	equal(t, m.next().last(), "leave those alone")
	const cut = `\(cut short by a steer; 2 calls dropped: write_file\)`
	term.shows(cut, `┃ leave those alone`)
	term.drops("writing call")
	watch.prints(cut)
	equal(t, term.u.read("one"), "")
}

func TestASubagentsCopyOfASteerIsNeverShownAsTypedThere(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	u := term.u
	r.call("delegate", `{"task":"count the files"}`)
	r = m.next()
	child := u.chat("--session", "s~1")
	term.write("only the tests", "Enter")
	child.shows(`steer \(copied from s\) only the tests`)
	contains(t, u.ok("inbox", "s~1"), "steer (copied from s)")
	child.press("C-l")
	child.shows(`No message is pending that you can change`)

	r.call("list_files", `{"path":"."}`)
	r = m.next()
	term.shows(`“only the tests” reached subagent s~1`)
	u.start("watch", "s").prints(`steer \S+ reached subagent s~1`)
	u.start("watch", "s~1").prints(`\(copied from s\) lands.*\n  ~ only the tests`)
	child.shows(`~ steer \(copied from s\).*\n  ~ only the tests`)
	child.write("/redact", "Enter")
	child.shows(`\(from the lead agent\).*\n  ~ count the files`, `There is no message here`)

	term.shows(`read by 1 subagent`)
	term.press("Up", "x")
	child.shows(`steer \(from Steerway\)`)
	u.ok("send", "s~1", "--mode", "steer", "--id", "aside", "skip vendor")
	r.call("list_files", `{"path":"."}`)
	m.next()
	child.shows(`~ steer \(from Steerway\)`, `┃ skip vendor`)

	u.ok("send", "s~1", "--mode", "steer", "--id", "direct", "and the docs")
	contains(t, u.ok("stop", "s"), "cancelled unread: direct")
	term.shows(`someone told s~1: skip vendor`, `Turn 1 was stopped`, `cancelled unread: direct`)
}
