//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestChatDiffsEditsRewindsAndForks(t *testing.T) {
	term, m, r := working(t, "--session", "s", "--auto-approve")
	u := term.u
	r.answer("ready")
	term.shows(`turn 1 completed`)
	u.write("notes", "old\n")
	u.write("my spec.txt", "the spec")
	term.write("/attach missing", "Enter")
	term.shows(`no such file`, `❯ /attach missing`)
	term.press("C-u")
	term.write(`/attach my\ spec.txt`, "Enter")
	term.shows(`\[my spec.txt\].*goes with your next message`)
	term.write("change it", "Enter")
	m.next().call("edit_file", `{"path":"notes","old":"old","new":"mid"}`)
	m.next().call("edit_file", `{"path":"notes","old":"mid","new":"new"}`)
	m.next().call("run_command", `{"command":"true"}`)
	m.next().answer("changed")
	term.shows(`turn 2 completed`)
	term.write("/diff", "Enter")
	term.shows(`changed 1 file in turn 2`, `modified notes\n@@.*\n-old\n\+new\n`)

	term.write("/edit", "Enter", "Enter")
	term.write(" gently", "Enter")
	term.shows(`would do this`, `To be restored:\n┃ +notes`, `run_command`, `Rewind, and restore 1 file\?`)
	equal(t, u.read("notes"), "new\n")
	term.press("y")
	r = m.next()
	asked := strings.Join(r.texts("user"), "\n")
	contains(t, asked, "change it gently", "the spec")
	equal(t, []any{strings.Count(asked, "change it"), u.read("notes")}, []any{1, "old\n"})
	r.call("write_file", `{"path":"kept","content":"yes"}`)
	m.next().answer("gently done")
	term.shows(`↶ Rewound to just before “\[my spec.txt\] change it”`, `turn 3 completed`)

	term.write("/rewind", "Enter", "Enter")
	term.shows(`turn 3 completed`, `restore 1 file\?`)
	term.press("f")
	term.shows(`Rewind, and leave the files as they are\?`)
	term.press("y")
	term.shows(`turn 3 completed`, `↶ Rewound`, `Not undone`, `write_file`, `idle`)
	equal(t, u.read("kept"), "yes")

	term.write("/fork", "Enter", "Enter")
	term.shows(`Left s,`, `follow-up · imported\n┃ begin`, `ready`)
	term.write("in the fork", "Enter")
	r = m.next()
	equal(t, r.said(), []string{"begin", "in the fork"})
	r.answer("forked")
	term.shows(`forked`, `idle`)
	term.write("/sessions", "Enter")
	term.shows(`▸ begin · open here`, `begin · idle .* · s\n`)
	term.press("Down", "Enter")
	term.shows(`forked`, `session s\n`, `later rewound.*\n┆ \[my spec.txt\] change it`, `↶ Rewound`)
}

func TestChatKeepsTheFilesOfAnEditWhoseRewindFails(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.yaml")
	equal(t, os.WriteFile(config, []byte("limits:\n  text_bytes: 40\n"), 0o600), nil)
	term, m, r := working(t, "--session", "s", "--config", config)
	r.answer("ready")
	term.shows(`turn 1 completed`)
	term.u.write("spec.txt", "the spec")
	term.write("/attach spec.txt", "Enter")
	term.write("read it", "Enter")
	m.next().answer("done")
	term.shows(`turn 2 completed`)

	term.write("/edit", "Enter", "Enter")
	term.write(" with more words than the server takes", "Enter")
	term.shows(`would do this`, `Your edited message then runs`)
	term.press("y")
	term.shows(`\[spec.txt\].*goes with your next message`, `rewind was not confirmed, and your draft is kept`, `❯ read it with more`)
	term.press("C-u")
	term.write("again", "Enter")
	equal(t, strings.Count(strings.Join(m.next().texts("user"), "\n"), "the spec"), 2)
}

func TestChatAsksAsideSendsLaterAndRetries(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	term.write("/aside how far?", "Enter")
	aside := m.next()
	aside.say("About half")
	term.shows(`aside how far\?\n╎ +About half…`, `working`)
	aside.answer("way.")
	term.shows(`outside the conversation\n╎ how far\?\n╎ +About halfway\.`)

	term.write("/later soon check back", "Enter")
	term.shows(`/later takes a time`, `❯ /later soon`)
	term.press("C-u")
	term.write("/later 12:30 a.m. check back", "Enter")
	term.shows(`/later takes a time`, `❯ /later 12:30`)
	term.press("C-u")
	term.write("/later 1h 30m check back", "Enter")
	term.shows(`/later takes a time`, `❯ /later 1h 30m`)
	term.press("C-u")
	term.write("/later 2H check back", "Enter")
	term.shows(`follow-up check back · waits for its time, 20`)
	term.u.ok("send", "s", "--mode", "notify", "--sender", "ci", "build failed")
	term.shows(`notify \(a notification from ci\) build failed`)

	r.refuse("no_such_thing")
	term.shows(`the last turn failed · /retry`)
	term.write("/retry", "Enter")
	r = m.next()
	equal(t, r.said(), []string{"begin"})
	r.answer("ok")
	term.shows(`tried again`, `~ build failed`, `turn 2 completed`)
	term.press("C-l")
	term.shows(`s send now`)
	term.press("s")
	equal(t, m.next().last(), "check back")
}

func TestChatShowsAndCancelsADeferredCall(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	u.ok("send", "s", "--agent", "external", "Refund it")
	work := decode[event.Work](t, u.post(s, "/v1/work", `{"session":"s","wait":60}`))
	for _, step := range [][2]string{
		{"next", ""},
		{"steps/1/reply", `{"calls":[{"id":"c","tool":"refund","input":{}}]}`},
		{"steps/1/calls/c/start", ""},
		{"steps/1/calls/c/defer", `{"note":"The bank has it.","timeout":3600}`},
	} {
		u.post(s, "/v1/leases/"+work.Lease+"/"+step[0], step[1])
	}
	term := u.chat("--session", "s")
	term.shows(`◌ refund`, `Another system has it`, `◌ refund The bank has it\. · waits for its result until 20`)
	term.press("Up", "x")
	term.shows(`Nothing waits any longer`)
	term.drops("waits for its result")
}

func TestChatChangesItsModelAndPicksASessionThatHasAnother(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	roof := u
	roof.dir = filepath.Join(t.TempDir(), "roof")
	equal(t, os.Mkdir(roof.dir, 0o700), nil)
	failing := roof.start("run", "--session", "broken", "--model", "openai-compatible/first", "--base-url", m.url, "Mend the roof")
	m.next().refuse("no_such_thing")
	<-failing.exited
	other := u.start("run", "--session", "s", "--model", "openai-compatible/second", "--base-url", m.url, "Paint the door")
	m.next().answer("painted")
	other.exits(0)

	term := u.chat("--session", "s", "--base-url", m.url, "--addr", "127.0.0.1:0")
	term.write("/sessions", "Enter")
	term.shows(`▸ Paint the door`, `needs you Mend the roof`)
	term.write("DOOR")
	term.drops("Mend the roof")
	term.press("C-u", "Tab")
	term.shows(`▸ needs you Mend the roof`, `sessions that need you`)
	term.press("Enter")
	term.shows(`openai-compatible/first · session broken`, `the last turn failed`)
	term.write("/retry", "Enter")
	r := m.next()
	equal(t, r.Model, "first")
	term.write("/model openai-compatible/third", "Enter")
	term.shows(`cannot change while session broken has work`)
	r.answer("mended")
	term.shows(`turn 2 completed`)

	term.write("/model nonsense", "Enter")
	term.shows(`unknown provider "nonsense"`)
	// The address was given for one provider, and is not used for the next.
	term.write("/model anthropic/any", "Enter")
	term.shows(`anthropic needs a key`)
	term.write("/model openai-compatible/third", "Enter")
	term.shows(`now runs with openai-compatible/third`)
	term.write("go on", "Enter")
	r = m.next()
	equal(t, []any{r.Model, r.said()}, []any{"third", []string{"Mend the roof", "go on"}})
	r.answer("going")
	equal(t, strings.Count(term.shows(`going`, `turn 3 completed`), "mended"), 1)
	// A new session belongs to its own workspace, and so a chat in this folder will not take it up.
	term.write("/new", "Enter")
	term.shows(`Left broken`, `session roof-`)
	contains(t, strings.ReplaceAll(term.quit(), "\n", ""), "--model openai-compatible/third")
}

func TestChoosingAnAgentRenamingAndDeleting(t *testing.T) {
	u, m := newUser(t), newModel(t, func(r *request) { r.answer("I am " + r.Model) })
	u.write("agents.yaml", m.config("plain")+"  reviewer:\n    model: openai-compatible/strict\n    base_url: "+m.url+"\n")
	equal(t, u.ok("run", "--config", "agents.yaml", "--agent", "Reviewer", "Who?"), "I am strict\n")
	u.serve("--config", "agents.yaml")
	contains(t, u.ok("agents"), "default (default)", "reviewer", "openai-compatible/strict")
	contains(t, u.fails(1, "send", "s", "--agent", "nobody", "Who?"), "nothing was sent", "reviewer")
	contains(t, u.fails(1, "rename", "s", "Typo"), "no session")
	equal(t, u.ok("send", "s", "--agent", "reviewer", "--wait", "Who?"), "I am strict\n")
	u.ok("rename", "s", "The", "review")
	contains(t, u.ok("sessions", "review"), "The review")

	term := u.chat("--session", "s", "--agent", "default")
	term.shows(`Steerway openai-compatible/plain`)
	term.write("/agent", "Enter")
	term.shows(`reviewer +openai-compatible/strict`, `has the agent default`)
	term.write("/agent reviewer", "Enter")
	term.write("/rename Second look", "Enter")
	term.write("/model openai-compatible/other", "Enter")
	term.shows(`now runs with agent reviewer`, `now titled`, `does the work, and its\s+models`)
	term.write("half a thought")

	contains(t, u.fails(2, "delete", "s"), "--yes")
	asking := u.onTerminal("delete", "s")
	asking.shows(`Erase s \(“Second look”, idle\) for good`)
	asking.write("n", "Enter")
	asking.shows(`nothing was deleted`)
	u.ok("delete", "s", "--yes")
	term.shows(`draft was not sent:\nhalf a thought`, `session s was deleted`)
	contains(t, u.fails(1, "history", "s"), "no session")
}

func TestChatUsesTheServersFolderForASessionThatNamesNone(t *testing.T) {
	u, there := newUser(t), filepath.Join(t.TempDir(), "there")
	equal(t, os.Mkdir(there, 0o700), nil)
	equal(t, os.WriteFile(filepath.Join(there, "only-there.txt"), []byte("text"), 0o600), nil)
	must(u.client(u.serve("--workspace", there)).Session("s").Configure(t.Context(), event.SettingsEdit{}))
	term := u.chat("--session", "s")
	term.write("/attach only-there.txt", "Enter")
	term.shows(`\[only-there.txt\].*goes with your next message`)

	// The id says which folder's next chat continues the session.
	term.write("/new", "Enter")
	term.shows(`Left s,`, `session there-`)
	term.write("/fork", "Enter", "Enter")
	term.shows(`Left there-`, `session there-`)
}
