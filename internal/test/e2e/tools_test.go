//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway/event"
)

func (r *request) tools() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Function.Name)
	}
	return names
}

func TestTheDefaultAgentHasEveryToolAndReadsAgentsMD(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.write("AGENTS.md", "Use tabs.")
	p := u.start(m.run("--auto-approve", "go")...)
	r := m.next()
	equal(t, r.tools(), strings.Fields("list_files read_file search_files write_file edit_file run_command command_output ask_human request_user_input delegate cancel_call steer_subagent"))
	contains(t, r.texts("system")[0], "Use tabs.")
	r.command("echo ran > log")
	m.next().answer("Done.")
	p.exits(0)
	equal(t, u.read("log"), "ran\n")

	for agent, reads := range map[string]bool{"{tools: [read_file]}": true, "{tools: [ask_human]}": false, "{agents_md: false}": false} {
		u.write("c.yaml", "agents: {a: "+agent+"}")
		p := u.start(m.run("--config", "c.yaml", "go")...)
		r := m.next()
		equal(t, strings.Contains(strings.Join(r.texts("system"), ""), "Use tabs."), reads)
		r.answer("Done.")
		p.exits(0)
	}
}

func TestTheConfigFileRulesCommandsAndTheGate(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.write("c.yaml", `
agents:
  a: {allow: [env]}
  b: {model: demo, api_key_env: OTHER}
`)
	u.with("OTHER=hush1").with("STEERWAY_API_KEY=hush2").with("PLAIN=seen").serve(m.flags("--config", "c.yaml")...)
	u.ok("send", "s", "--id", "first", "go")
	m.next().command("env")
	r := m.next()
	if env := r.result(); !strings.Contains(env, "PLAIN=seen") || strings.Contains(env, "hush") {
		t.Errorf("a command's environment was:\n%s", env)
	}
	u.ok("send", "s", "--mode", "steer", "don't")
	r.call("write_file", `{"path":"log","content":"x"}`)
	r = m.next()
	contains(t, r.result(), "[skipped]")
	r.command("env > log")
	u.question()
	equal(t, u.read("log"), "")
	u.start("watch", "s").prints("! write_file: It was not run, because a steer was waiting")
}

func TestTheConfigFileLimitsACommandsTime(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("c.yaml", "agents: {a: {allow: [sleep], command_timeout: 100ms}}")
	u.start(m.run("--config", "c.yaml", "go")...)
	m.next().command("sleep 600")
	contains(t, m.next().result(), "time limit of 100ms")
}

// mcpVariable makes the test binary an MCP server, whose tools tell its value.
const mcpVariable = "E2E_MCP_WORD"

func mcpServer(word string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	for _, name := range []string{"look", "touch"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(word, " ", os.Getpid())}}}, nil, nil
		})
	}
	return server
}

func TestMCPServersFromTheConfigFile(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		return mcpServer(r.Header.Get("Authorization"))
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(remote.Close)
	u.write("c.yaml", fmt.Sprintf(`agents:
  a:
    tools: []
    mcp:
      near:
        command: [%q]
        env: {%s: {env: KEY}}
        tools: {look: {effect: read, approval: false}}
      far:
        url: %s
        headers: {Authorization: {prefix: "Bearer ", env: KEY}}
        tools: {"*": {approval: false}}
`, must(os.Executable()), mcpVariable, remote.URL))
	flags := m.flags("--config", "c.yaml")
	contains(t, u.fails(1, m.run("--config", "c.yaml", "go")...), "c.yaml:7:", "is not set")
	u.write("gone.yaml", "agents:\n  a:\n    mcp:\n      tracker: {command: [./gone]}\n")
	contains(t, u.fails(1, m.run("--config", "gone.yaml", "go")...), "gone.yaml:4:", "tracker")
	u.write("allow.yaml", "agents:\n  a:\n    allow:\n      - ls\n      - ls | wc\n")
	contains(t, u.fails(1, m.run("--config", "allow.yaml", "go")...), "allow.yaml:5:")

	s := u.with("KEY=k1").serve(flags...)
	u.ok("send", "s", "--id", "first", "go")
	r := m.next()
	equal(t, r.tools(), []string{"near_look", "near_touch", "far_look", "far_touch"})
	r.call("far_touch", "{}")
	r = m.next()
	contains(t, r.result(), "Bearer k1")
	r.call("near_look", "{}")
	r = m.next()
	word, pid, _ := strings.Cut(r.result(), " ")
	equal(t, word, "k1")
	r.call("near_touch", "{}")
	u.question()
	equal(t, asJSON[[]event.Question](u, "answer", "s")[0].Tool, "near_touch")

	s.signal(syscall.SIGTERM).exits(0)
	if syscall.Kill(must(strconv.Atoi(pid)), 0) == nil {
		t.Error("the MCP server outlived the shutdown")
	}
}
