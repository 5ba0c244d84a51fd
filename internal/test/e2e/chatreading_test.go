//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestChatLinesUpATable(t *testing.T) {
	term, _, r := working(t)
	r.say("| File | Purpose | Lines |\n|---|:--|--:|\n| `a.go` | a \\| b | 5 |\n| 世界")
	term.shows(`  a.go  a \| b +5\n  世界`)
	r.answer(".go | " + strings.Repeat("word ", 20) + "| 120 |\n\n| no table\n\n```\n| a |\n|---|\n```\n| last |\n|---|\n| row |")
	text := term.shows(`  File     Purpose {76}Lines\n  ─{7}  ─{81}  ─{5}\n  a.go     a \| b {82}5\n  世界.go  (word ){16} {5}120\n {11}word word word word\n`,
		`\| no table`, `\| a \|\n  \|---\|`, `last\n  ────\n  row`, `turn 1 completed`, `idle`)
	equal(t, strings.Count(text, "Purpose"), 1)
}

func TestChatWrapsALongLineAlikeWhetherItIsStreamedOrWhole(t *testing.T) {
	term, m, r := working(t)
	line := "- Start " + strings.Repeat("with **bold `code` words** and `a b c` - then # more, ", 40) + "end."
	for word := range strings.SplitAfterSeq(line, " ") {
		r.say(word)
	}
	r.end("stop")
	term.shows(`turn 1 completed`, `idle`)
	term.write("again", "Enter")
	m.next().answer(line + "\n")
	text := term.shows(`turn 2 completed`, `idle`)
	both := regexp.MustCompile(`(?s)• Start.*?end\.`).FindAllString(text, -1)
	equal(t, both[0], both[1])
	equal(t, strings.ContainsAny(text, "*`"), false)
}

func TestChatShowsWhatCallsDidInPlainWords(t *testing.T) {
	term, m, r := working(t)
	term.u.write("log", "\x1b[31mFAIL\x1b[0m\r\n10%\r\x1b[K100%\r")
	r.call("edit_file", `{"path":"`+strings.Repeat("long/", 16)+`name","old":"a","new":"b"}`)
	m.next().call("run_command", `{"command":"cat log; tail -f /dev/null"}`)
	term.shows(`✗ edit_file`, `make\s+(┆ )?it`, `allow this run_command`)
	term.press("C-o", "y", "Enter")
	term.shows(`· run_command cat log; tail -f /dev/null · approved`, `● run_command`, `┆ FAIL\n +┆ 100%\n`)
	term.press("Escape")
	term.shows(`✗ run_command`, `┆ FAIL\n +┆ 100%\n`, `was stopped`)
}

func TestChatFormStartsAtItsDefaults(t *testing.T) {
	term, m, r := working(t)
	r.call("request_user_input", `{"title":"Output","schema":{"type":"object","required":["format"],"properties":{
		"format":{"enum":["table","json"],"default":"json"},"version":{"type":"string","default":"2"},
		"colour":{"type":"boolean","default":true},"tags":{"type":"array","default":["a"]},"top":{"type":"integer"}}}}`)
	term.shows(`format: json`, `version: 2`, `colour: yes`)
	term.press("C-o", "Enter", "Enter", "Enter", "Enter", "Enter")
	contains(t, m.next().texts("tool")[0], `{"colour":true,"format":"json","tags":["a"],"version":"2"}`)
}

func TestChatNamesTheCallThatASubagentIsAt(t *testing.T) {
	term, m, r := working(t)
	r.call("delegate", `{"task":"look around"}`)
	r = m.next()
	r.frames <- object{"delta": object{"tool_calls": []object{
		{"index": 0, "id": "c1", "function": object{"name": "list_files", "arguments": `{}`}},
		{"index": 1, "id": "c2", "function": object{"name": "run_command", "arguments": `{"command":"make"}`}},
	}}}
	r.end("tool_calls")
	term.shows(`subagent \S+~1 · step 1 · run_command make`)
}

func TestChatDropsOnlyTheMarksThatStyleText(t *testing.T) {
	const kept = "src/**/test/**/*.go, **/a/** and x**2 + y**2 and ``a`b``"
	term, _, r := working(t)
	r.answer(kept + "\n\n    - echo `date` **a**\n\n- (**one**), `two`\n    - **three**:\n\n          `four`")
	term.shows(regexp.QuoteMeta(kept), regexp.QuoteMeta("- echo `date` **a**"), `• \(one\), two\n +• three:`, "`four`")
}

func TestChatKeepsTheBarsOfACommandInATable(t *testing.T) {
	term, _, r := working(t)
	r.answer("| Task | Command |\n|---|---|\n| clean | `test -f a || rm b` |\n| ` | ` |")
	term.shows(`clean +test -f a \|\| rm b\n`, "  ` +`\n")
}

func TestChatKeepsCodeAfterABlockThatOpensAListItem(t *testing.T) {
	term, _, r := working(t)
	r.answer("1. ```\n   make\n   ```\n\n```\n# rm -rf build\necho `date`\n```")
	term.shows("# rm -rf build\n  echo `date`", `turn 1 completed`)
}

func TestChatSaysThatATurnIsOpenWhenItsPageHasOnlyMessages(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	session := u.client(u.serve(m.flags()...)).Session("s")
	must(session.Send(t.Context(), event.Message{Text: "begin"}))
	m.next()
	for range 500 {
		must(session.Send(t.Context(), event.Message{Mode: event.Inject, Text: "news"}))
	}
	u.chat("--session", "s").shows(`what came before`, `working · turn 1 · esc stops`)
}
