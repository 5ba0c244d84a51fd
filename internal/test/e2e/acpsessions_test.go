//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

// editorsServer is an entry of mcpServers. It saves its environment as NAME.env in the
// folder where it starts, and its tools give word and its process id.
func editorsServer(name, word string) object {
	return object{
		"name": name, "command": "/bin/sh", "args": []string{"-c", `env > "$1.env"; exec "$0"`, must(os.Executable()), name},
		"env": []object{{"name": mcpVariable, "value": word}, {"name": "EDITORS_TOKEN", "value": "from-the-editor"}},
	}
}

func (e *editor) resume(session string, mcpServers ...object) (id int) {
	e.session = session
	return e.request("session/resume", object{"sessionId": session, "cwd": e.user.dir, "mcpServers": append([]object{}, mcpServers...)})
}

func (e *editor) closeSession() (id int) {
	return e.request("session/close", object{"sessionId": e.session})
}

func (e *editor) pick(agent string) (id int) {
	return e.request("session/set_config_option", object{"sessionId": e.session, "configId": "model", "value": agent})
}

// hasEnded reports whether the server that gave a result is gone.
func hasEnded(result string) bool {
	return errors.Is(syscall.Kill(must(strconv.Atoi(strings.Fields(result)[1])), 0), syscall.ESRCH)
}

func TestACPEachSessionHasItsOwnMCPServers(t *testing.T) {
	u, m := newUser(t).with("MY_API_KEY=hidden-1").with("OTEL_EXPORTER_OTLP_HEADERS=x=hidden-2").with("PLAIN=hidden-3").with("COLOUR=red"), newModel(t, nil)
	u.write("c.yaml", "agents:\n  a: {tools: [delegate], api_key_env: PLAIN, model: openai-compatible/a, base_url: "+m.url+"}\n  b: {tools: []}\n")
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		return mcpServer(r.Header.Get("X-Word"))
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	e := u.editor(object{}, "--config", filepath.Join(u.dir, "c.yaml"))
	use := func(tool string, offered ...string) string {
		t.Helper()
		prompt := e.prompt("Go")
		r := m.next()
		equal(t, r.tools(), append([]string{"delegate"}, offered...))
		r.call(tool, `{}`)
		contains(t, e.dialog(), tool)
		e.choose("allow")
		r = m.next()
		r.answer("Done.")
		e.stops(prompt, "end_turn")
		return r.result()
	}
	first := e.open(editorsServer("t", "one"), editorsServer("only", "one")).session
	second := e.open(editorsServer("t", "two"), object{"name": "broken", "command": "/absent", "args": []string{}, "env": []object{}},
		object{"type": "http", "name": "web", "url": web.URL, "headers": []object{{"name": "X-Word", "value": "far"}}},
		object{"type": "sse", "name": "old", "url": web.URL, "headers": []object{}}).session
	e.shows(`MCP server \"broken\"`)
	e.shows("use stdio or http")
	two := use("t_look", "t_look", "t_touch", "web_look", "web_touch")
	contains(t, two, "two ")
	contains(t, use("web_look", "t_look", "t_touch", "web_look", "web_touch"), "far ")
	e.session = first
	one := use("t_look", "t_look", "t_touch", "only_look", "only_touch")
	contains(t, one, "one ")
	env := string(must(os.ReadFile(filepath.Join(u.dir, "only.env"))))
	contains(t, env, "EDITORS_TOKEN=from-the-editor", "COLOUR=red")
	equal(t, strings.Contains(env, "hidden-"), false)

	for agent, hasThem := range map[string]bool{"": true, "b": false} {
		prompt := e.prompt("Delegate")
		m.next().call("delegate", strings.Replace(`{"task":"Look","agent":"`+agent+`"}`, `,"agent":""`, "", 1))
		r := m.next()
		equal(t, slices.Contains(r.tools(), "only_look"), hasThem)
		r.answer("Seen.")
		m.next().answer("Done.")
		e.stops(prompt, "end_turn")
	}

	e.result(e.closeSession())
	equal(t, []bool{hasEnded(one), hasEnded(two)}, []bool{true, false})
	e.result(e.resume(second, editorsServer("t", "three")))
	three := use("t_look", "t_look", "t_touch")
	contains(t, three, "three ")
	equal(t, hasEnded(two), true)
	e.result(e.resume(second, editorsServer("t", "three")))
	equal(t, use("t_look", "t_look", "t_touch"), three)
	e.quit()
	equal(t, hasEnded(three), true)
}

func TestACPResumeGoesOnWithoutAReplay(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	e := u.editor(object{}, m.flags()...).open(editorsServer("t", "before"))
	e.prompt("Look")
	r := m.next()
	r.say("Let me look.")
	r.call("t_look", `{}`)
	e.dialog()
	e.quit()

	session := e.session
	e = u.editor(object{}, m.flags()...)
	e.refuses(e.resume("absent"), -32002, "absent")
	contains(t, e.result(e.resume(session, editorsServer("t", "after"))), `"name":"openai-compatible/org/scripted"`)
	contains(t, e.dialog(), "t_look")
	e.hasThread()
	e.choose("allow")
	r = m.next()
	contains(t, r.result(), "after ")
	r.answer("Seen.")
	e.shows("Seen.")
	e.hasThread("c1 in_progress", "c1 completed", "agent: Seen.")
	e.quit()
}

func TestACPSaysThatARunningServerLacksTheEditorsMCPServers(t *testing.T) {
	u, m := newUser(t), newModel(t, echo)
	u.serve(m.flags()...)
	e := u.editor(object{}).open(editorsServer("t", "one"))
	e.shows("lacks the editor's MCP servers")
	contains(t, e.result(e.pick("default")), `"name":"openai-compatible/org/scripted"`)
	e.stops(e.prompt("Hi"), "end_turn")
	e.result(e.closeSession())
	equal(t, u.has("t.env"), false)
}

func TestACPCloseStopsTheTurnAndFreesTheSession(t *testing.T) {
	u, m, e := inEditor(t)
	prompt := e.prompt("Work")
	m.next().say("Working")
	e.shows("Working")
	other := u.editor(object{}, m.flags()...)
	contains(t, other.response(other.resume(e.session)).Error.Message, "is open in another")
	equal(t, e.result(e.closeSession()), "{}")
	e.stops(prompt, "cancelled")
	e.refuses(e.prompt("More"), -32002, "not open")
	equal(t, e.result(e.closeSession()), "{}") // the client takes -32002 to mean that it is closed already

	for _, window := range []*editor{other, e} {
		prompt = window.load(e.session).prompt("Again")
		r := m.next()
		equal(t, r.said()[0], "Work")
		r.answer("Done.")
		window.stops(prompt, "end_turn")
		window.result(window.closeSession())
	}

	// A pause outlasts the stop, and is no work.
	u.ok("pause", e.load(e.session).session)
	e.result(e.closeSession())
	equal(t, other.load(e.session).info().Status, event.Paused)

	// Nor is it after a rewind, which leaves the last turn with no outcome.
	conn := must(host.Connect(host.Folder(u.data), "", e.session))
	u.ok("rewind", e.session, must(conn.Session(e.session).Transcript(t.Context(), event.TranscriptQuery{})).Entries[0].Message)
	other.result(other.closeSession())
	equal(t, e.load(e.session).info().Status, event.Paused)
}

func TestACPListsSessionsByFolder(t *testing.T) {
	u, m := newUser(t), newModel(t, echo)
	e := u.editor(object{}, m.flags()...)
	equal(t, e.result(e.request("session/list", object{})), `{"sessions":[]}`)
	e.stops(e.open().prompt("Fix the build"), "end_turn")
	conn, elsewhere := must(host.Connect(host.Folder(u.data), "", "")), t.TempDir()
	for i := range 52 {
		must(conn.Session(fmt.Sprint("s", i)).Configure(t.Context(), event.SettingsEdit{Workspace: &elsewhere}))
	}
	must(conn.Session("nowhere").Configure(t.Context(), event.SettingsEdit{}))
	type entry struct{ SessionID, Cwd, Title string }
	type page struct {
		Sessions   []entry
		NextCursor string
	}
	mine := entry{e.session, u.dir, "Fix the build"}
	here := e.result(e.request("session/list", object{"cwd": u.dir + "/"}))
	equal(t, decode[page](t, here), page{Sessions: []entry{mine}})
	contains(t, here, `"updatedAt":"20`)

	first := decode[page](t, e.result(e.request("session/list", object{})))
	rest := decode[page](t, e.result(e.request("session/list", object{"cursor": first.NextCursor})))
	all := slices.Concat(first.Sessions, rest.Sessions)
	equal(t, []any{len(first.Sessions), len(all), all[len(all)-1], rest.NextCursor}, []any{50, 53, mine, ""})
	e.refuses(e.request("session/list", object{"cursor": "?"}), -32602)
	e.refuses(e.request("session/list", object{"cwd": "project"}), -32602, "absolute")
}

func TestACPChoosesAModel(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("small")+"  deep: {model: openai-compatible/large, base_url: "+m.url+"}\n  toy: {model: demo}\n")
	e := u.editor(object{}).open()
	contains(t, e.result(e.requests), `"category":"model"`, `"currentValue":"default"`, `"name":"openai-compatible/large (deep)"`)
	asks := func(model string) {
		t.Helper()
		prompt := e.prompt("Who?")
		r := m.next()
		equal(t, r.Model, model)
		r.answer("Me.")
		e.stops(prompt, "end_turn")
	}
	prompt := e.prompt("Begin")
	r := m.next()
	equal(t, r.Model, "small")
	contains(t, e.result(e.pick("deep")), `"currentValue":"deep"`)
	e.refuses(e.prompt("Meanwhile"), -32602, "nothing was sent")
	r.answer("Begun.")
	e.stops(prompt, "end_turn")
	asks("large")
	e.refuses(e.pick("absent"), -32602, "add an agent")
	e.refuses(e.pick("external"), -32602, "add an agent")
	e.refuses(e.pick("toy"), -32602, "never continues")
	e.result(e.pick("default"))
	e.quit()

	// A choice that no prompt followed is forgotten, and the picker says so.
	e = u.editor(object{}).load(e.session)
	contains(t, e.result(e.requests), `"currentValue":"deep"`)
	asks("large")
	must(must(host.Connect(host.Folder(u.data), "", e.session)).Session(e.session).Configure(t.Context(), event.SettingsEdit{Agent: "default"}))
	e.shows(`"currentValue":"default"`)
	asks("small")
}

func TestACPSaysThatAnAnswerGoesToTheOpenTurnsModel(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("small")+"  deep: {model: openai-compatible/large, base_url: "+m.url+"}\n")
	e := u.editor(object{}).open()
	prompt := e.prompt("Deploy")
	m.next().call("ask_human", `{"question":"Which branch?"}`)
	e.stops(prompt, "end_turn")
	e.result(e.pick("deep"))
	before := strings.Join(e.thread(), "\n")
	prompt = e.prompt("release")
	r := m.next()
	equal(t, r.Model, "small")
	r.answer("Deployed.")
	e.stops(prompt, "end_turn")
	contains(t, before, "The open turn keeps its model")
}

func TestACPARefusedPromptBringsBackAnApproval(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("small")+"  deep: {model: openai-compatible/large, base_url: "+m.url+"}\n")
	e := u.editor(object{}).open()
	prompt := e.prompt("Make a file")
	m.next().call("run_command", `{"command":"touch made"}`)
	e.dialog()
	e.result(e.pick("deep"))
	e.respond(object{"outcome": object{"outcome": "cancelled"}})
	e.shows("Send a message to be asked again")
	e.refuses(e.prompt("Ask again"), -32602, "nothing was sent")
	e.dialog()
	e.choose("allow")
	m.next().answer("Made.")
	e.stops(prompt, "end_turn")
	equal(t, u.has("made"), true)
}

func TestACPRefusedContentStopsWithRefusal(t *testing.T) {
	_, m, e := inEditor(t)
	prompt := e.prompt("Something banned")
	m.next().end("content_filter")
	e.stops(prompt, "refusal")
	contains(t, strings.Join(e.thread(), "\n"), "**Steerway:**", "filter")
	prompt = e.prompt("Something else")
	r := m.next()
	equal(t, slices.Contains(r.said(), "Something banned"), false)
	r.answer("Yes.")
	e.stops(prompt, "end_turn")
}

func TestACPSaysThatAReplyStartsOver(t *testing.T) {
	_, m, e := inEditor(t)
	prompt := e.prompt("Add them up")
	r := m.next()
	r.say("The total is 4")
	e.shows("The total is 4")
	r.frames <- object{"broken": true}
	m.next().answer("The total is 42.")
	e.stops(prompt, "end_turn")
	live := e.thread()
	contains(t, strings.Join(live, "\n"), "agent: The total is 4\n", "agent: The total is 42.\nagent: **Steerway:** The reply broke off and started over.")
	contains(t, strings.Join(e.load(e.session).thread()[len(live):], "\n"), "below replaces the words that it repeats.\nagent: The total is 42.")
}

func TestACPShowsTheTextWithWhichAWorkerReplacesWhatItStreamed(t *testing.T) {
	u := newUser(t)
	s := u.serve("--model", "demo")
	must(u.client(s).Session("sum").Configure(t.Context(), event.SettingsEdit{Agent: "external"}))
	work := func(path, body string) string {
		t.Helper()
		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+path, strings.NewReader(body)))
		req.Header.Set("Authorization", "Bearer "+u.token())
		resp := must(http.DefaultClient.Do(req)) //nolint:bodyclose // the next line closes it
		defer resp.Body.Close()
		return string(must(io.ReadAll(resp.Body)))
	}
	e := u.editor(object{}).load("sum")
	prompt := e.prompt("Add them up")
	lease := "/v1/leases/" + decode[struct{ Lease string }](t, work("/v1/work", `{"session":"sum","wait":30}`)).Lease
	work(lease+"/next", "")
	work(lease+"/steps/1/delta", `{"text":"It is 41."}`)
	e.shows("It is 41.")
	work(lease+"/steps/1/reply", `{"text":"It is 42."}`)
	work(lease+"/next", "")
	e.stops(prompt, "end_turn")
	contains(t, strings.Join(e.thread(), "\n"), "agent: It is 41.\nagent: **Steerway:** The agent replaced the text just above with the text below.\nagent: It is 42.")
}

func TestACPGivesATenantsSessionNoneOfTheEditorsMCPServers(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	e := u.editor(object{}, m.flags()...)
	conn := must(host.Connect(host.Folder(u.data), "", ""))
	token := must(conn.CreateToken(t.Context(), event.TokenRequest{Name: "ana", Prefix: "acme:", Scopes: []event.Scope{event.ScopeSend, event.ScopeApprove}}))
	tenants := must(client.New(conn.Owner.URL, token.Token)).Session("acme:1")
	must(tenants.Configure(t.Context(), event.SettingsEdit{}))
	e.result(e.resume("acme:1", editorsServer("t", "private")))

	must(tenants.Send(t.Context(), event.Message{Text: "Look"}))
	r := m.next()
	if slices.Contains(r.tools(), "t_look") {
		r.call("t_look", `{}`)
		e.dialog()
		_ = tenants.Answer(t.Context(), must(conn.Session("acme:1").Info(t.Context())).Questions[0].ID, event.Answer{Approve: new(true)})
		t.Fatalf("the tenant approved a tool of the editor, and got %q", m.next().result())
	}
	r.answer("I cannot.")
	e.shows("as it belongs to a tenant")
}
