//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestChatKeepsAnAnswerWhoseQuestionClosesElsewhere(t *testing.T) {
	for _, c := range []struct {
		tool, input, prefix string
		keys                []string
	}{
		{"ask_human", `{"question":"Well?"}`, "", nil},
		{"run_command", `{"command":"true"}`, "", []string{"n", "Enter"}},
		{"request_user_input", `{"title":"Well?","schema":{"type":"object","properties":{
			"a":{"type":"string"},"b":{"type":"string"},"c":{"type":"string","default":"x"}}}}`, "a: 1\nb: ", []string{"1", "Enter"}},
	} {
		t.Run(c.tool, func(t *testing.T) {
			term, m, r := working(t, "--session", "s")
			r.call(c.tool, c.input)
			term.shows(`ctrl\+o answer`)
			term.write("my draft", append([]string{"C-o"}, c.keys...)...)
			term.write("Please do not")
			term.shows(`❯ Please do not`)
			term.u.ok("answer", "s", term.u.question(), "--dismiss")
			r = m.next()
			term.shows(`Too late to answer`)
			term.write(" delete it", "Enter")
			term.shows(`steer .*delete it · waits`, `❯ my draft`)
			r.answer("ok")
			equal(t, m.next().last(), c.prefix+"Please do not delete it")
		})
	}
}

func TestChatEndsAPasteAtItsMarker(t *testing.T) {
	term, m, _ := working(t)
	for paste, want := range map[string]string{
		"log \x1b]0;title cut\nsecond line":   "log \x1b]0;title cut\nsecond line",
		"a \x1b[31mb\f\u2067 \x1b_ c \x1b[20": "a \x1b[31mb\f\u2067 \x1b_ c \x1b[20",
		"caf\xe9 \x9d 世界\x00\x1b":             "café \u009d 世界\x00\x1b",
	} {
		term.paste(paste)
		term.press("C-x")
		equal(t, m.next().last(), want)
	}
}

func TestChatKeepsALabelWhole(t *testing.T) {
	term, m, _ := working(t)
	long := strings.Repeat("a line\n", 300)
	term.write("see ")
	term.paste("gone" + long)
	term.paste(long)
	term.paste("gone" + long)
	term.press("BSpace", "Left", "!", "Home", "Right", "Right", "Right", "Right", "DC", ":", "C-x")
	equal(t, m.next().last(), "see :"+long+"!")
}

func TestChatEditChangesOnlyWhatIsTyped(t *testing.T) {
	const text = "a\x1b[1m\r\nb\t␉\u2067\ufffd\\x1b"
	term, m, r := working(t, "--session", "s")
	term.u.ok("send", "s", text)
	term.shows(`waits for`)
	term.press("Up", "e", "!", "Enter")
	term.shows(`! · waits for`)
	r.answer("ok")
	equal(t, m.next().last(), text+"!")
}

func TestChatSendsNoCommandAsText(t *testing.T) {
	term, m, _ := working(t)
	term.write("/now hello", "Tab", "C-t", "C-x")
	term.shows(`Only enter runs a command`, `❯ /now hello`)
	term.press("Enter")
	equal(t, m.next().said(), []string{"begin", "hello"})
}

func TestChatKeepsSelectedTextWhenTheWindowIsResized(t *testing.T) {
	term, m, _ := working(t)
	term.write("push it not", "S-Left", "S-Left", "S-Left")
	term.until("the selection", func(string) bool { return strings.Contains(term.tmux("capture-pane", "-p", "-e"), "\x1b[7mnot") })
	term.tmux("resize-window", "-x", "12")
	term.shows(`❯ push it\s*\n +not`)
	term.press("C-x")
	equal(t, m.next().last(), "push it not")
}
