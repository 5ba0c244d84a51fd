//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// editor is testdata/acp/editor.js, with a run of "steerway acp" behind it.
type editor struct {
	*process
	user     user
	orders   io.WriteCloser
	requests int
	dialogs  int
	session  string
}

type editorReport struct {
	ID     int
	Result json.RawMessage
	Error  struct {
		Code    int
		Message string
	}
	Dialog int
	Params json.RawMessage
	Update *struct {
		SessionUpdate, MessageID, ToolCallID, Title, Kind, Status string
		Content                                                   json.RawMessage
	}
	Fault string
}

func (u user) editor(capabilities object, flags ...string) *editor {
	u.t.Helper()
	_, err := os.Stat("testdata/acp/node_modules/@agentclientprotocol/sdk")
	requires(u.t, err, "install Node.js, and run: npm ci --prefix internal/test/e2e/testdata/acp")
	script := must(filepath.Abs("testdata/acp/editor.js"))
	must(os.Stat(script)) // for the test cache
	args := append([]string{script, binary, "acp", "--addr", "127.0.0.1:0"}, flags...)
	p := &process{t: u.t, cmd: exec.Command("node", args...), exited: make(chan struct{})}
	// An editor starts its agents outside the project.
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = u.t.TempDir(), u.env, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	e := &editor{process: p, user: u, orders: must(p.cmd.StdinPipe())}
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	u.t.Cleanup(func() {
		select {
		case <-p.exited:
		default:
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
			<-p.exited
		}
		if strings.Contains(p.stderr.String(), "DATA RACE") || strings.Contains(p.stdout.String(), `{"fault"`) {
			u.t.Error(p)
		}
	})
	hello := e.result(e.request("initialize", object{"protocolVersion": 1, "clientCapabilities": capabilities}))
	contains(u.t, hello, `"protocolVersion":1`, `"loadSession":true`, `"image":true`, `"embeddedContext":true`, `"_meta":{"steering":{"supported":true}}`,
		`"http":true`, `"list":{}`, `"resume":{}`, `"close":{}`)
	return e
}

func (e *editor) order(order object) { must(e.orders.Write(append(must(json.Marshal(order)), '\n'))) }

func (e *editor) request(method string, params object) (id int) {
	e.requests++
	e.order(object{"id": e.requests, "method": method, "params": params})
	return e.requests
}

func (e *editor) response(id int) editorReport {
	e.t.Helper()
	return decode[editorReport](e.t, e.prints(fmt.Sprintf(`(?m)^(\{"id":%d,.*)\n`, id))[1])
}

func (e *editor) result(id int) string {
	e.t.Helper()
	r := e.response(id)
	if r.Result == nil {
		e.t.Fatalf("request %d failed: %v", id, e.process)
	}
	return string(r.Result)
}

func (e *editor) refuses(id, code int, why ...string) {
	e.t.Helper()
	r := e.response(id)
	equal(e.t, r.Error.Code, code)
	contains(e.t, r.Error.Message, why...)
}

func (e *editor) stops(id int, reason string) {
	e.t.Helper()
	equal(e.t, e.result(id), `{"stopReason":"`+reason+`"}`)
}

func (e *editor) open(mcpServers ...object) *editor {
	e.t.Helper()
	made := e.result(e.request("session/new", object{"cwd": e.user.dir, "mcpServers": append([]object{}, mcpServers...)}))
	e.session = decode[struct{ SessionID string }](e.t, made).SessionID
	return e
}

func (e *editor) load(session string) *editor {
	e.t.Helper()
	e.session = session
	e.result(e.request("session/load", object{"sessionId": session, "cwd": e.user.dir, "mcpServers": []object{}}))
	return e
}

func acpText(text string) object { return object{"type": "text", "text": text} }

func (e *editor) prompt(text string) (id int) { return e.promptWith(acpText(text)) }

func (e *editor) promptWith(blocks ...object) (id int) {
	return e.request("session/prompt", object{"sessionId": e.session, "prompt": blocks})
}

func (e *editor) steering(text, idleBehavior string) (id int) {
	params := object{"sessionId": e.session, "prompt": []object{acpText(text)}}
	if idleBehavior != "" {
		params["_meta"] = object{"steering": object{"idleBehavior": idleBehavior}}
	}
	return e.request("_session/steering", params)
}

// settle returns once all that was sent before it has been taken.
func (e *editor) settle() {
	e.t.Helper()
	e.refuses(e.request("_nothing", object{}), -32601)
}

func (e *editor) cancel() {
	e.order(object{"method": "session/cancel", "params": object{"sessionId": e.session}})
}

// dialog waits for the next request to the person, and returns its params.
func (e *editor) dialog() string {
	e.t.Helper()
	e.dialogs++
	return e.prints(fmt.Sprintf(`(?m)^\{"dialog":%d,"params":(.*)\}\n`, e.dialogs))[1]
}

func (e *editor) respond(response object) { e.order(object{"dialog": e.dialogs, "params": response}) }

func (e *editor) choose(option string) {
	e.respond(object{"outcome": object{"outcome": "selected", "optionId": option}})
}

func (e *editor) shows(text string) {
	e.t.Helper()
	e.prints(`(?m)^\{"update":.*` + regexp.QuoteMeta(text) + `.*\n`)
}

// quit closes the agent's input.
func (e *editor) quit() {
	e.t.Helper()
	_ = e.orders.Close()
	e.exits(0)
}

// thread returns the updates so far, with the chunks of each message joined.
func (e *editor) thread() (lines []string) {
	var message string
	for line := range strings.Lines(e.stdout.String()) {
		var r editorReport
		if json.Unmarshal([]byte(line), &r) != nil || r.Update == nil {
			continue
		}
		switch u := r.Update; {
		case u.SessionUpdate == "tool_call":
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", u.ToolCallID, u.Status, u.Kind, u.Title))
		case u.SessionUpdate == "tool_call_update" && u.Status != "":
			lines = append(lines, u.ToolCallID+" "+u.Status)
		case strings.HasSuffix(u.SessionUpdate, "_chunk"):
			block := decode[struct{ Text, MimeType, Data string }](e.t, string(u.Content))
			if text := block.Text + block.MimeType + block.Data; u.MessageID == message {
				lines[len(lines)-1] += text
			} else {
				speaker := strings.NewReplacer("_message_chunk", "", "_chunk", "").Replace(u.SessionUpdate)
				lines = append(lines, speaker+": "+strings.TrimLeft(text, "\n"))
			}
		}
		message = r.Update.MessageID
	}
	return lines
}

func (e *editor) hasThread(lines ...string) {
	e.t.Helper()
	equal(e.t, e.thread(), lines)
}

// inEditor returns an editor with a new session, and the model behind it.
func inEditor(t *testing.T, flags ...string) (user, *model, *editor) {
	u, m := newUser(t), newModel(t, nil)
	return u, m, u.editor(object{}, m.flags(flags...)...).open()
}
