package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/tool/mcp"
)

// The test binary is also the stdio server, in the role that FIXTURE names.
func TestMain(m *testing.M) {
	switch os.Getenv("FIXTURE") {
	case "":
		goleak.VerifyTestMain(m)
	case "broken":
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 1e5), "no database")
		os.Exit(3)
	case "endless line":
		fmt.Print(strings.Repeat("x", 16<<20+1))
		must(io.Copy(io.Discard, os.Stdin))
	case "killed owner":
		env := map[string]string{"FIXTURE": "stubborn"}
		must(mcp.Connect(context.Background(), mcp.Options{Name: "fx", Command: []string{must(os.Executable())}, Env: env}))
		_ = must(os.FindProcess(os.Getpid())).Kill()
	case "child":
		time.Sleep(time.Minute)
	case "stubborn":
		child := exec.Command(os.Args[0])
		child.Env = append(os.Environ(), "FIXTURE=child")
		child.ExtraFiles = []*os.File{must(os.OpenFile(os.Getenv("PIPE"), os.O_WRONLY, 0))}
		if err := child.Start(); err != nil {
			panic(err)
		}
		defer time.Sleep(time.Minute)
		fallthrough
	default:
		_ = fixture(os.Getenv("JOURNAL"), func() { os.Exit(9) }).Run(context.Background(), &sdk.StdioTransport{})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const schema = `{"properties":{"id":{"enum":[1850000000000000123]}},"type":"object"}`

// fixture is a server that writes the name of each tool called in a journal.
func fixture(journal string, die func()) *sdk.Server {
	type result = sdk.CallToolResult
	server := sdk.NewServer(&sdk.Implementation{Name: "fixture"}, nil)
	add := func(name string, run func(context.Context, *sdk.CallToolRequest) *result) {
		tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*result, error) {
			f := must(os.OpenFile(journal, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
			fmt.Fprintln(f, name)
			f.Close()
			return run(ctx, req), nil
		})
	}
	text := func(s string) *result { return &result{Content: []sdk.Content{&sdk.TextContent{Text: s}}} }
	for name, r := range map[string]*result{
		"a.b": text("dot"), "a_b": text("underscore"), strings.Repeat("z", 100): text("long"),
		"big":  text(strings.Repeat("€", 1e5)),
		"env":  text(strings.Join(os.Environ(), "\n")),
		"pid":  text(fmt.Sprint(os.Getpid())),
		"fail": {IsError: true, Content: text("no such ticket").Content},
		"mixed": {StructuredContent: map[string]int{"n": 1}, Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("abc")},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "note:1", Text: "hello"}},
		}},
		"ask": {InputRequests: sdk.InputRequestMap{"who": &sdk.ElicitParams{Message: "Who?", RequestedSchema: map[string]any{"type": "object"}}}},
	} {
		add(name, func(context.Context, *sdk.CallToolRequest) *result { return new(*r) })
	}
	add("echo", func(_ context.Context, req *sdk.CallToolRequest) *result { return text(string(req.Params.Arguments)) })
	add("meta", func(_ context.Context, req *sdk.CallToolRequest) *result {
		return text(string(must(json.Marshal(req.Params.Meta))))
	})
	add("die", func(context.Context, *sdk.CallToolRequest) *result { die(); return text("") })
	add("print", func(context.Context, *sdk.CallToolRequest) *result {
		fmt.Print("Starting\n\n42\n[]\n{\"level\":\"info\"}\n{\"jsonrpc\":\"2.0\"\n", strings.Repeat("x", 1e5), "\n\uFEFF")
		return text("printed")
	})
	add("reply", func(_ context.Context, req *sdk.CallToolRequest) *result {
		var in struct {
			Texts      []string
			Structured json.RawMessage
		}
		must(0, json.Unmarshal(req.Params.Arguments, &in))
		r := &result{StructuredContent: in.Structured}
		for _, s := range in.Texts {
			r.Content = append(r.Content, text(s).Content...)
		}
		return r
	})
	add("grow", func(context.Context, *sdk.CallToolRequest) *result {
		server.RemoveTools("a_b")
		add("a/b", func(context.Context, *sdk.CallToolRequest) *result { return text("slash") })
		add("new", func(context.Context, *sdk.CallToolRequest) *result { return text("new") })
		add("newer", func(context.Context, *sdk.CallToolRequest) *result { return text("newer") })
		return text("grown")
	})
	add("picture", func(context.Context, *sdk.CallToolRequest) *result {
		return &result{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/jpeg", Data: picture()}}}
	})
	cancelled := make(chan struct{})
	add("wait", func(ctx context.Context, req *sdk.CallToolRequest) *result {
		_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1, Total: 2, Message: "waiting"})
		<-ctx.Done()
		close(cancelled)
		return text("")
	})
	add("await_cancel", func(ctx context.Context, _ *sdk.CallToolRequest) *result {
		select {
		case <-cancelled:
		case <-ctx.Done():
		}
		return text("cancelled")
	})
	return server
}

// A rig is a fixture that a test can reach, and kill while it is idle.
type rig struct {
	opts    mcp.Options
	journal string
	kill    func(*mcp.Conn)
}

func (r rig) calls(tool string) int {
	data, _ := os.ReadFile(r.journal) // missing until the first call
	return strings.Count("\n"+string(data), "\n"+tool+"\n")
}

func overStdio(t *testing.T) rig {
	journal := filepath.Join(t.TempDir(), "journal")
	env := map[string]string{"FIXTURE": "server", "JOURNAL": journal, "GORACE": "atexit_sleep_ms=0"}
	return rig{mcp.Options{Name: "fx", Command: []string{must(os.Executable())}, Env: env}, journal, func(s *mcp.Conn) {
		var pid int
		must(fmt.Sscan(must(call(t.Context(), s, "fx_pid", "{}", io.Discard)), &pid))
		if err := must(os.FindProcess(pid)).Kill(); err != nil {
			t.Fatal(err)
		}
	}}
}

func overHTTP(t *testing.T, stateless bool) rig {
	journal := filepath.Join(t.TempDir(), "journal")
	var (
		mu      sync.Mutex
		handler http.Handler
		servers []*sdk.Server
		restart func()
	)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		current := handler
		mu.Unlock()
		if r.Header.Get("Mcp-Session-Id") != "" && r.Header.Get("Mcp-Protocol-Version") == "" {
			t.Errorf("a %s in a session names no protocol version", r.Method)
		}
		if r.Header.Get("Mcp-Protocol-Version") >= "2026-07-28" && r.Header.Get("Mcp-Method") == "" && r.Method == http.MethodPost {
			t.Error("a message has no Mcp-Method header")
		}
		current.ServeHTTP(w, r)
	}))
	restart = func() {
		mu.Lock()
		defer mu.Unlock()
		server := fixture(journal, func() { restart(); web.CloseClientConnections() })
		servers = append(servers, server)
		handler = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
			&sdk.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true})
	}
	restart()
	t.Cleanup(func() {
		web.Close()
		for _, server := range servers {
			for session := range server.Sessions() {
				session.Close()
			}
		}
	})
	return rig{mcp.Options{Name: "fx", URL: web.URL}, journal, func(*mcp.Conn) { restart() }}
}

func eachTransport(t *testing.T, test func(*testing.T, rig)) {
	t.Run("stdio", func(t *testing.T) { test(t, overStdio(t)) })
	t.Run("http", func(t *testing.T) { test(t, overHTTP(t, false)) })
	t.Run("stateless", func(t *testing.T) { test(t, overHTTP(t, true)) })
}

func connect(t *testing.T, opts mcp.Options) *mcp.Conn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the server must outlive it
	s, err := mcp.Connect(ctx, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func call(ctx context.Context, s *mcp.Conn, name, input string, output io.Writer) (string, error) {
	for _, tool := range s.Tools() {
		if tool.Name == name {
			return tool.Run(ctx, &steerway.Call{Input: json.RawMessage(input), Output: output})
		}
	}
	return "", fmt.Errorf("no tool is named %s", name)
}

func wantOutput(t *testing.T, s *mcp.Conn, name, input, want string) {
	t.Helper()
	if got, err := call(t.Context(), s, name, input, io.Discard); got != want || err != nil {
		t.Errorf("%s gave %.200q, %v; want %.200q", name, got, err, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error is %v, want one with %q", err, part)
		}
	}
}

// onWrite is an output that acts at the first sign of progress.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
