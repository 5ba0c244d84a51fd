package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/tool/mcp"
)

var unasked = map[string]mcp.Rule{"*": {Approval: new(false)}}

// A turn calls some tools, one to a step.
type turn struct {
	*steerway.Session
	t       *testing.T
	model   *steerwaytest.Model
	message string
}

func startTurn(t *testing.T, s *mcp.Conn, tools ...string) turn {
	var script []steerwaytest.ModelFunc
	for _, tool := range tools {
		script = append(script, steerwaytest.Say("", steerwaytest.Call(tool, struct{}{})))
	}
	model := steerwaytest.NewModel(append(script, steerwaytest.Say("Done."))...)
	db := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "steerway.db")))
	rt := must(steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{{Model: model, Tools: s.Tools()}}}))
	t.Cleanup(func() { rt.Close() })
	session := rt.Session("s")
	return turn{session, t, model, must(session.Followup(t.Context(), "Go.")).ID}
}

func (u turn) calls() []event.CallReport {
	must(u.Wait(u.t.Context(), u.message, event.UntilDone))
	return must(u.Turn(u.t.Context(), 1)).Calls
}

func next[T event.Body](u turn, matches func(T) bool) T {
	for e, err := range u.Events(u.t.Context(), 0) {
		if body, ok := must(e, err).Body.(T); ok && matches(body) {
			return body
		}
	}
	panic("the events ended without an error")
}

func TestACallWaitsForApproval(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		u := startTurn(t, connect(t, r.opts), "fx_echo")
		question := next(u, func(*event.QuestionOpened) bool { return true })
		if r.calls("echo") != 0 {
			t.Error("the tool ran before its approval")
		}
		if err := u.Answer(t.Context(), question.ID, event.Answer{Approve: new(true)}); err != nil {
			t.Fatal(err)
		}
		if calls := u.calls(); calls[0].Status != event.CallCompleted || r.calls("echo") != 1 {
			t.Errorf("it ran %d times: %+v", r.calls("echo"), calls)
		}
	})
}

func TestAStopReachesTheServer(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		r.opts.Tools = unasked
		s := connect(t, r.opts)
		u := startTurn(t, s, "fx_wait")
		next(u, func(d *event.Delta) bool { return d.Text == "1/2 waiting\n" })
		must(u.Interrupt(t.Context(), event.Stop{}))
		if c := u.calls()[0]; c.Status != event.CallInterrupted || !c.Check {
			t.Errorf("the call is %+v", c)
		}
		wantOutput(t, s, "fx_await_cancel", "{}", "cancelled")
	})
}

func TestADeathFailsOneCallAndNeverRepeatsIt(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		r.opts.Tools = unasked
		u := startTurn(t, connect(t, r.opts), "fx_die", "fx_echo")
		if calls := u.calls(); calls[0].Status != event.CallFailed || calls[1].Status != event.CallCompleted || r.calls("die") != 1 {
			t.Errorf("the fatal tool ran %d times: %+v", r.calls("die"), calls)
		}
		if told := string(must(json.Marshal(u.model.Requests()[1]))); !strings.Contains(told, "may have had effects") {
			t.Errorf("the model was told %s", told)
		}
	})
}

func TestTheReferenceServer(t *testing.T) {
	script := filepath.FromSlash("testdata/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	if _, err := os.Stat(script); err != nil {
		const remedy = "install Node.js, and run: npm ci --prefix tool/mcp/testdata"
		if os.Getenv("CI") == "true" {
			t.Fatal(remedy)
		}
		t.Skip(remedy)
	}
	s := connect(t, mcp.Options{Name: "all", Command: []string{"node", script, "stdio"}})
	wantOutput(t, s, "all_get-sum", `{"a":2,"b":3}`, "The sum of 2 and 3 is 5.")
	if got := must(call(t.Context(), s, "all_get-structured-content", `{"location":"Chicago"}`, io.Discard)); strings.Count(got, "temperature") != 1 {
		t.Errorf("structured content gave %s", got)
	}
	_, err := call(t.Context(), s, "all_get-sum", `{"a":"two"}`, io.Discard)
	wantError(t, err, "expected number")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = call(ctx, s, "all_trigger-long-running-operation", `{"duration":600,"steps":12000}`, onWrite(cancel))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
	wantOutput(t, s, "all_echo", `{"message":"still here"}`, "Echo: still here")
}
