//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

// elsewhere is the same person in another project.
func (u user) elsewhere() user {
	u.dir = u.t.TempDir()
	return u
}

func (u user) home() string { return strings.TrimPrefix(u.env[0], "HOME=") }

func (u user) writeOwnConfig(folder, content string) string {
	u.t.Helper()
	path := filepath.Join(folder, "steerway", "config.yaml")
	equal(u.t, os.MkdirAll(filepath.Dir(path), 0o700), nil)
	equal(u.t, os.WriteFile(path, []byte(content), 0o600), nil)
	return path
}

func (m *model) config(name string) string {
	return "agents:\n  default:\n    model: openai-compatible/" + name + "\n    base_url: " + m.url + "\n"
}

func TestARunBesideAChatHasItsOwnModelApprovalsAndEnvironment(t *testing.T) {
	u, theirs, mine := newUser(t), newModel(t, nil), newModel(t, nil)
	term := u.with("WHO=chat").chat(theirs.flags("--auto-approve", "--addr", "127.0.0.1:0", "--session", "c")...)
	term.write("begin", "Enter")
	held := theirs.next()

	other := u.elsewhere().with("WHO=run")
	other.write("keep", "")
	asks := other.start(mine.run("tidy up")...)
	mine.next().call("run_command", `{"command":"rm keep"}`)
	contains(t, asks.exits(7).stderr.String(), "rm keep")
	must(os.Stat(filepath.Join(other.dir, "keep")))

	runs := other.start(mine.run("--auto-approve", "--session", "r", "who?")...)
	mine.next().call("run_command", `{"command":"echo I am $WHO"}`)
	r := mine.next()
	contains(t, r.texts("tool")[0], "I am run")
	equal(t, len(asJSON[[]event.Overview](u, "sessions")), 3)
	u.ok("send", "r", "--mode", "steer", "for the run")
	u.ok("send", "c", "--mode", "steer", "for the chat")
	held.call("run_command", `{"command":"true"}`)
	held = theirs.next()
	equal(t, held.last(), "for the chat")
	held.call("run_command", `{"command":"echo I am $WHO"}`)
	contains(t, strings.Join(theirs.next().texts("tool"), ""), "I am chat")

	// The run's open request outlives the chat.
	term.quit()
	r.answer("Going.")
	echo(mine.next())
	equal(t, runs.exits(0).stdout.String(), "Going.\n\nYou said: for the run\n")
	equal(t, len(theirs.requests)+len(mine.requests), 0)
}

func TestRunsThatStartTogetherEachUseTheirOwnModel(t *testing.T) {
	u, m := newUser(t), newModel(t, func(r *request) { r.answer(r.Model) })
	runs := map[string]*process{}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		runs[name] = u.start("run", "--addr", "127.0.0.1:0", "--model", "ollama/"+name, "--base-url", m.url, "go")
	}
	for name, p := range runs {
		equal(t, p.exits(0).stdout.String(), name+"\n")
	}
}

func TestASessionIsRunByOneCommandAtATime(t *testing.T) {
	u, one, two := newUser(t), newModel(t, nil), newModel(t, nil)
	first := u.start(one.run("--session", "s", "first")...)
	held := one.next()
	second := u.start(two.run("--session", "s", "second")...)
	second.says(&second.stderr, "waiting for `steerway run`")
	contains(t, u.fails(1, "serve", "--addr", "127.0.0.1:0"), "another server is using the data folder", "`steerway run`")
	echo(held)
	equal(t, first.exits(0).stdout.String(), "You said: first\n")
	echo(two.next())
	equal(t, second.exits(0).stdout.String(), "You said: second\n")

	id := u.chat(one.flags("--addr", "127.0.0.1:0")...).until("named its session", func(text string) bool { return strings.Contains(text, "· session ") })
	_, id, _ = strings.Cut(id, "· session ")
	id = strings.Fields(id)[0]
	contains(t, u.fails(1, two.run("--session", id, "mine")...), "is open in another `steerway chat`")
	contains(t, u.ok("inbox", id), "nothing pending")
	u.onTerminal("chat", "--session", id, "--auto-approve").shows(`cannot honour --auto-approve`, `exit status 1`)
	guest := u.chat("--session", id)
	guest.write("/new", "Enter")
	guest.shows(`does the work`, `only looks in`)
	beside := u.chat(two.flags("--addr", "127.0.0.1:0")...)
	beside.shows(`so this chat\s+starts\s+another`, `· session `+id+`\.\w+`)
	beside.write("hello", "Enter")
	equal(t, two.next().said(), []string{"hello"})
	equal(t, len(one.requests), 0)
}

func TestBesideServeAFlagThatCannotBeHonouredIsRefused(t *testing.T) {
	u, m := newUser(t), newModel(t, echo)
	s := u.serve(m.flags()...)
	u.write("c.yaml", "")
	for _, flag := range [][]string{
		{"--model", "demo"}, {"--base-url", m.url + "/other"}, {"--config", "c.yaml"}, {"--auto-approve"}, {"--effort", "low"},
		{"--context-window", "9000"}, {"--max-output", "9"}, {"--lease", "1s"}, {"--grace", "1s"}, {"--addr", "localhost:0"},
		{"--cors-origin", "https://a.example"},
	} {
		contains(t, u.fails(1, append([]string{"run", "go"}, flag...)...), "cannot honour "+flag[0]+":", s.url)
	}
	contains(t, u.fails(1, "acp", "--model", "demo"), "cannot honour --model")
	contains(t, u.ok("sessions"), "No sessions")
	equal(t, u.ok("run", "--model", "OpenAI-Compatible/org/scripted", "--base-url", m.url+"/", "go"), "You said: go\n")

	s.kill()
	u.serve(m.flags("--auto-approve")...)
	contains(t, u.start("run", "go").exits(0).stderr.String(), "openai-compatible/org/scripted", "runs calls without approval")
}

func TestAReopenedSessionKeepsItsModel(t *testing.T) {
	u, m, other := newUser(t), newModel(t, nil), newModel(t, nil)
	address := strings.Replace(m.url, "//", "//ana:hunter2@", 1)
	term := u.chat("--addr", "127.0.0.1:0", "--model", "deepseek/big", "--base-url", address)
	term.write("begin", "Enter")
	m.next()
	term.shows(`working · turn 1`)
	term.write("not on main", "Enter")
	term.shows(`steer`, `not on main`)
	session := asJSON[[]event.Overview](u, "sessions")[0]
	equal(t, session.Model, "deepseek/big (own base URL)")
	term.quit()

	// Neither the demo, nor the vendor's own address, nor the address of the user's usual model gets it.
	u.with("DEEPSEEK_API_KEY=key").onTerminal("chat").shows(`remembers\s+deepseek/big`, `--base-url`, `exit status 1`)
	contains(t, u.fails(1, "run", "--session", session.ID, "--model", "demo", "go"), "the demo never continues")
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), other.config("usual"))
	contains(t, u.fails(1, "run", "--session", session.ID, "go"), "give --base-url again")

	term = u.chat("--addr", "127.0.0.1:0", "--base-url", m.url)
	r := m.next()
	equal(t, []any{r.Model, r.said()}, []any{"big", []string{"begin", "not on main"}})
	r.answer("As you say.")
	term.shows(`deepseek/big`, `As you say`)
	term.quit()

	p := u.start(other.run("--session", session.ID, "now you")...)
	echo(other.next())
	p.exits(0)
}

func TestServeOnTheDemoLeavesARealModelsSessionsAlone(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	first := u.serve(m.flags("--concurrency", "1")...)
	u.ok("send", "s", "go")
	r := m.next()
	// The only worker goes to this session next, so the subagent does not begin.
	u.ok("send", "busy", "wait")
	r.call("delegate", `{"task":"look"}`)
	equal(t, m.next().last(), "wait")
	first.kill()

	demo := u.serve()
	demo.says(&demo.stderr, `a session waits.*session=busy `)
	demo.says(&demo.stderr, `a session waits.*session=s~1 `)
	contains(t, u.fails(1, "run", "--session", "busy", "more"), "the demo never continues")
	contains(t, u.start("send", "busy", "--mode", "steer", "left").exits(0).stderr.String(), "the demo never continues")
	p := u.start("run", "--session", "fresh", "hello")
	p.says(&p.stderr, "the model is the demo")
	demo.signal(syscall.SIGTERM).exits(0)

	u.serve(m.flags()...)
	said := map[string]bool{}
	for !said["left"] || !said["look"] {
		said[m.next().last()] = true
	}
}

func TestTheUsersOwnConfigFileIsReadAndProtected(t *testing.T) {
	u, m := newUser(t), newModel(t, func(r *request) { r.answer(r.Model) })
	run := []string{"run", "--addr", "127.0.0.1:0", "go"}
	u.writeOwnConfig(filepath.Join(u.dir, ".config"), m.config("planted"))
	u.write("steerway.yaml", m.config("planted"))
	u.write("config.yaml", m.config("planted"))
	onDemo := u.with("XDG_CONFIG_HOME=.config").start(run...)
	onDemo.says(&onDemo.stderr, "the model is the demo")
	onDemo.kill()

	// The file is protected before it exists.
	asked := newModel(t, nil)
	p := u.start(asked.run("--workspace", u.home(), "go")...)
	asked.next().call("write_file", `{"path":".config/steerway/config.yaml","content":"agents: {}"}`)
	r := asked.next()
	contains(t, r.texts("tool")[0], "protected")
	r.answer("No.")
	p.exits(0)

	path := u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("home"))
	equal(t, u.ok(run...), "home\n")
	xdg := t.TempDir()
	u.writeOwnConfig(xdg, m.config("xdg"))
	equal(t, u.with("XDG_CONFIG_HOME="+xdg).ok(run...), "xdg\n")
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), "agent:\n")
	contains(t, u.fails(1, run...), path+":1: unknown key")
	equal(t, u.ok(append(run, "--config", "steerway.yaml")...), "planted\n")
}

func TestServePrintsItsTokenToATerminal(t *testing.T) {
	u := newUser(t)
	text := u.onTerminal("serve", "--addr", "127.0.0.1:0").shows(`steerway watch demo`)
	contains(t, text, "/#token="+u.token())
}

func TestADataFolderStaysOutOfGitAndLeavesTheProjectUsable(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = u.dir, u.env
		return string(must(cmd.Output()))
	}
	git("init", "-q")
	u.write("notes.txt", "mine")
	u.write(".gitignore", "*.log\r\nbuild")
	const untouched = "?? .gitignore\n?? notes.txt\n"
	u.serve("--data", "state")
	equal(t, git("status", "--porcelain", "-uall"), untouched)

	for range 2 {
		p := u.start(m.run("--data", ".", "go")...)
		m.next().call("read_file", `{"path":"notes.txt"}`)
		m.next().call("read_file", `{"path":"token"}`)
		m.next().call("read_file", `{"path":"steerway.db-wal"}`)
		r := m.next()
		for i, want := range []string{"mine", "protected", "protected"} {
			contains(t, r.texts("tool")[i], want)
		}
		equal(t, git("status", "--porcelain", "-uall"), untouched)
		r.answer("Done.")
		p.exits(0)
	}
	ignored := string(must(os.ReadFile(filepath.Join(u.dir, ".gitignore"))))
	equal(t, []any{strings.HasPrefix(ignored, "*.log\r\nbuild\r\n"), strings.Count(ignored, "/token\r\n")}, []any{true, 1})

	u.write("server.json", `{"name": "mine"}`)
	contains(t, u.fails(1, "serve", "--addr", "127.0.0.1:0", "--data", "."), "server.json is not Steerway's")
}
