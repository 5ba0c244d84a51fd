//go:build unix

package e2e

import (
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
