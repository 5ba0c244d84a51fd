package server_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestA2AWithTheGoClient(t *testing.T) {
	for _, version := range []string{"1.0", "0.3"} {
		t.Run(version, func(t *testing.T) {
			first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
			x := serve(t, shipping(steerwaytest.NewModel(first.After(steerwaytest.Say("One.")), shipIt, ok, second.Before(ok))))
			resolver, transport := agentcard.NewResolver(x.http.Client()), a2aclient.WithJSONRPCTransport(x.http.Client())
			if version == "0.3" {
				resolver.CardParser, transport = a2av0.NewAgentCardParser(), a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: x.http.Client()})
			}
			// The client sends the token only if it finds the card's scheme.
			credentials := a2aclient.NewInMemoryCredentialsStore()
			credentials.Set("me", "bearer", secret)
			ctx := a2aclient.AttachSessionID(t.Context(), "me")
			client := must(a2aclient.NewFromCard(ctx, must(resolver.Resolve(ctx, x.http.URL)),
				a2aclient.WithDefaultsDisabled(), transport, a2aclient.WithCallInterceptors(&a2aclient.AuthInterceptor{Service: credentials})))
			message := func(id string, task a2a.TaskID, part *a2a.Part, wait bool) *a2a.SendMessageRequest {
				return &a2a.SendMessageRequest{
					Message: &a2a.Message{ID: id, ContextID: "s", TaskID: task, Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{part}},
					Config:  &a2a.SendMessageConfig{ReturnImmediately: !wait},
				}
			}

			var status a2a.TaskStatus
			for e, err := range client.SendStreamingMessage(ctx, message("m", "", a2a.NewTextPart("Go."), true)) {
				switch e := must(e, err).(type) {
				case *a2a.TaskArtifactUpdateEvent:
					must(client.SendMessage(ctx, message("left", e.TaskID, a2a.NewTextPart("Left."), false)))
					first.Release()
				case *a2a.TaskStatusUpdateEvent:
					status = e.Status
				}
			}
			equal(t, stateOf(status), "input_required")
			done := must(client.SendMessage(ctx, message("yes", "s/m", a2a.NewDataPart(map[string]any{"approve": true}), true))).(*a2a.Task)
			equal(t, gist(done), "completed One.\n\nDone.")
			equal(t, historyOf(must(client.GetTask(ctx, &a2a.GetTaskRequest{ID: "s/m"}))), []string{"Go.", "One.", "Left.", "Done."})

			must(client.SendMessage(ctx, message("n", "", a2a.NewTextPart("More."), false)))
			<-second.Reached()
			equal(t, gist(must(client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: "s/n"}))), "canceled")
			_, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: "s/absent"})
			equal(t, errors.Is(err, a2a.ErrTaskNotFound), true)
		})
	}
}

func TestA2ACallsOnlyBrokenJSONAParseError(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	p, old := x.peer(), x.peer("A2A-Version", "0.3")
	for _, part := range []string{`{"video":"a"}`, `{}`, `{"text":"a","url":"b"}`, `{"raw":"not base64!"}`} {
		p.fails(badParams, "SendMessage", post("m", "s", part))
		p.fails(badParams, "SendStreamingMessage", post("m", "s", part))
	}
	for _, part := range []string{`{"kind":"video"}`, `{"kind":"file","file":{}}`} {
		old.fails(badParams, "message/send", oldPost("m", "s", part))
		mentions(t, string(old.want(200, "POST /a2a", rpcBody("message/stream", oldPost("m", "", part))).body), `"code":-32602`)
	}
	p.fails(badParams, "ListTasks", `{"statusTimestampAfter":"yesterday"}`)
	for body, code := range map[string]int{
		`{"jsonrpc":"2.0","id":1,"method":"GetTask"}`:   badParams,
		`{"jsonrpc":"2.0","id":1,"method":"ListTasks"}`: 0,
		`{"jsonrpc":"2.0","id":1,"method":"Other"}`:     -32601,
		`{"jsonrpc":"2.0","id":1,"method":`:             -32700,
	} {
		equal(t, as[rpcReply](p.want(200, "POST /a2a", body, p.headers...)).Error.Code, code)
	}
	x.want(404, "GET "+s, "")
}

func TestA2ALeavesAnEmptyReplyOutOfATask(t *testing.T) {
	p := serve(t, shipping(steerwaytest.NewModel(steerwaytest.Say("Let me look.", event.Call{Tool: "ship"}), steerwaytest.Say(" \n"), shipIt))).peer()
	p.say(post("m", "s", "Go."))
	task := p.say(post("yes", "s/m", "approved"))
	equal(t, gist(task), "input_required Let me look.")
	equal(t, historyOf(task), []string{"Go.", "Let me look."})
}

func TestAReplyThatStartsOverIsNeverDoubled(t *testing.T) {
	breaks := func(text string) steerwaytest.ModelFunc {
		return func(_ context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			emit(steerway.Chunk{Text: text})
			return event.Reply{}, &steerway.RetryError{Err: io.ErrUnexpectedEOF, After: time.Millisecond}
		}
	}
	const whole = "The total is 42."
	for name, between := range map[string][]steerwaytest.ModelFunc{
		"at once": nil,
		"twice":   {breaks("The total is 42")},
	} {
		t.Run(name, func(t *testing.T) {
			script := func(start *steerwaytest.Hold, end steerwaytest.ModelFunc) *steerwaytest.Model {
				return steerwaytest.NewModel(slices.Concat([]steerwaytest.ModelFunc{start.Before(breaks("The total is 4"))}, between, []steerwaytest.ModelFunc{end})...)
			}
			start := steerwaytest.NewHold()
			// The call keeps the turn open, so that the artifact is not yet the turn's own text.
			c := serve(t, shipping(script(start, steerwaytest.Say(whole, event.Call{Tool: "ship"})))).tab()
			c.start("Add.").until(func() bool { return c.Task != "" })
			start.Release()
			c.until(func() bool {
				equal(t, strings.HasPrefix(whole, c.Text), true)
				return false
			})
			task := c.task("GetTask", c.Task)
			equal(t, []string{c.Text, gist(task)}, []string{whole, "input_required " + whole})
			equal(t, historyOf(task), []string{"Add.", whole})

			equal(t, serve(t, steerway.Agent{Model: script(start, steerwaytest.Say(whole))}).chat("Add.", false), whole)
		})
	}
}
