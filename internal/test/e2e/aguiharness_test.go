//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// aguiPage is a page on the stock AG-UI client, whose thread is the session "s".
type aguiPage struct {
	*process
	orders io.Writer
	runs   int
}

func needsAGUIClient(t *testing.T) {
	t.Helper()
	_, err := os.Stat("testdata/agui/node_modules/@ag-ui/client")
	requires(t, err, "install Node.js, and run: npm ci --prefix internal/test/e2e/testdata/agui")
}

func (u user) aguiPage(token string) *aguiPage {
	const script = "testdata/agui/page.js"
	must(os.ReadFile(script)) // makes the test cache notice a change
	p := &process{t: u.t, cmd: exec.Command("node", script, "s", token), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	orders := must(p.cmd.StdinPipe())
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // it is always killed
		close(p.exited)
	}()
	u.t.Cleanup(func() {
		if p.kill(); strings.Contains(p.stdout.String(), "0 fault") {
			u.t.Errorf("the client dropped something: %v", p)
		}
	})
	return &aguiPage{process: p, orders: orders}
}

// aguiRun is one call of runAgent.
type aguiRun struct {
	page *aguiPage
	n    int
}

// aguiEnd is how a run ended, and what the page then has. Text is what the run streamed of replies.
type aguiEnd struct {
	Outcome, Text string
	Result        json.RawMessage
	Messages      []string
	Interrupts    []struct {
		ID, Reason, Message, ToolCallID string
		ResponseSchema                  struct{ Required []string }
		Metadata                        struct {
			Input      object
			Answerable bool
		}
	}
}

func (p *aguiPage) order(order object) {
	must(fmt.Fprintf(p.orders, "%s\n", must(json.Marshal(order))))
}

// run adds a user message, unless say is nil, and posts the history to a server.
func (p *aguiPage) run(to server, say any, resume ...object) aguiRun {
	p.runs++
	order := object{"run": p.runs, "url": to.url, "say": say}
	if resume != nil {
		order["resume"] = resume
	}
	p.order(order)
	return aguiRun{p, p.runs}
}

// started returns once the server has stored what the run brought.
func (r aguiRun) started() aguiRun {
	r.page.t.Helper()
	r.page.prints(fmt.Sprintf(`(?m)^%d started`, r.n))
	return r
}

// shows returns once the run's last message has been this one.
func (r aguiRun) shows(message string) {
	r.page.t.Helper()
	r.page.prints(fmt.Sprintf(`(?m)^%d shows %s`, r.n, regexp.QuoteMeta(string(must(json.Marshal(message))))))
}

// ends waits for the run's end, whose outcome must match a pattern.
func (r aguiRun) ends(outcome string) aguiEnd {
	t := r.page.t
	t.Helper()
	end := decode[aguiEnd](t, r.page.prints(fmt.Sprintf(`(?m)^%d ended (.*)\n`, r.n))[1])
	if !regexp.MustCompile(outcome).MatchString(end.Outcome) {
		t.Fatalf("the outcome is not %q: %v", outcome, r.page)
	}
	return end
}

func (e aguiEnd) resolved(payload object) object {
	return object{"interruptId": e.Interrupts[0].ID, "status": "resolved", "payload": payload}
}

func (e aguiEnd) cancelled() object {
	return object{"interruptId": e.Interrupts[0].ID, "status": "cancelled"}
}
