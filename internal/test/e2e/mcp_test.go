//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway/event"
)

func TestMCPToolsAreChosenAndFollowedBetweenTurns(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	serve := func(server *mcp.Server) *httptest.Server {
		web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(web.Close)
		return web
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{Instructions: "Count first."})
	type input struct {
		MaxRows int `json:"max_rows"`
	}
	add := func(name, description string) {
		schema := object{"type": "object", "description": description, "required": []string{"max_rows"}, "properties": object{"max_rows": object{"type": "integer"}}}
		mcp.AddTool(server, &mcp.Tool{Name: name, InputSchema: schema}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(in.MaxRows, " rows")}}}, nil, nil
		})
	}
	add("count", "")
	add("drop", "")
	add("huge", strings.Repeat("x", 64<<10))
	web := serve(server)
	u.write("c.yaml", fmt.Sprintf(`agents:
  a:
    tools: [read_file]
    mcp:
      read: {url: %q, exclude: ["drop*"], tools: {count: {effect: read, approval: false}}}
      none: {url: %[1]q, include: []}
      empty: {url: %q}
`, web.URL, serve(mcp.NewServer(&mcp.Implementation{Name: "empty"}, nil)).URL))
	s := u.serve(m.flags("--config", "c.yaml")...)

	u.ok("send", "s", "go")
	r := m.next()
	equal(t, r.tools(), []string{"read_file", "read_count"})
	contains(t, r.texts("system")[0], `The MCP server "read"`, "> Count first.")
	add("file", "")
	add("drop_all", "")
	add("sum", "")
	r.call("Read_Count", `{"maxRows":"3"}`)
	r = m.next()
	equal(t, r.result(), "3 rows")
	equal(t, r.tools(), []string{"read_file", "read_count"})
	r.answer("Done.")

	u.ok("send", "s", "--mode", "followup", "again")
	r = m.next()
	equal(t, r.tools(), []string{"read_file", "read_count", "read_sum"})
	web.Close()
	r.answer("Done.")

	u.ok("send", "s", "--mode", "followup", "once more")
	r = m.next()
	r.call("read_count", `{"max_rows":1}`)
	r = m.next()
	contains(t, r.result(), "is down")
	r.call("read_sum", `{"max_rows":1}`)
	u.question()
	equal(t, asJSON[[]event.Question](u, "answer", "s")[0].Tool, "read_sum")
	s.signal(syscall.SIGTERM).exits(0)
	contains(t, s.stderr.String(), `huge\" is left out`, "has no tools", "tool=read_file", "the last list stays")
}

func TestAnMCPServerIsToldWhoCalls(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "who"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		key, _ := r.Params.Meta["steerway/key"].(string)
		text := fmt.Sprintln(key != "", r.Params.Meta["steerway/session"], r.Params.Meta["steerway/metadata"])
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.TrimSpace(text)}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	u.write("c.yaml", fmt.Sprintf("agents:\n  a:\n    mcp:\n      ours: {url: %q, send_metadata: [customer]}\n      theirs: {url: %[1]q}\n", web.URL))
	s := u.serve(m.flags("--config", "c.yaml", "--auto-approve")...)
	must(u.client(s).Session("s").Configure(t.Context(), event.SettingsEdit{Metadata: map[string]string{"customer": "c_81", "card": "4242"}}))

	u.ok("send", "s", "go")
	m.next().call("ours_who", "{}")
	r := m.next()
	equal(t, r.result(), "true s map[customer:c_81]")
	r.call("theirs_who", "{}")
	equal(t, m.next().result(), "true <nil> <nil>")
}
