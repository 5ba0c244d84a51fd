package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/tool/handoff"
)

// The protocol's error codes.
const (
	badParams     = -32602
	noTask        = -32001
	notCancelable = -32002
	noPush        = -32003
	unsupported   = -32004
	badContent    = -32005
	badVersion    = -32009
	denied        = -31403
)

// peer calls a site over A2A 1.0.
type peer struct {
	*site
	headers []string
}

func (x *site) peer(headers ...string) peer {
	return peer{x, append([]string{"A2A-Version", "1.0"}, headers...)}
}

type rpcReply struct {
	Result json.RawMessage
	Error  struct {
		Code    int
		Message string
	}
}

func rpcBody(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func (p peer) call(method, params string) rpcReply {
	p.t.Helper()
	return as[rpcReply](p.want(200, "POST /a2a", rpcBody(method, params), append([]string{"Accept", "application/json"}, p.headers...)...))
}

func (p peer) result(method, params string) []byte {
	p.t.Helper()
	r := p.call(method, params)
	if r.Error.Code != 0 {
		p.t.Fatalf("%s %.200s: %+v", method, params, r.Error)
	}
	return r.Result
}

func (p peer) fails(code int, method, params string) string {
	p.t.Helper()
	r := p.call(method, params)
	if r.Error.Code != code {
		p.t.Fatalf("%s %.200s: got %+v %s, want %d", method, params, r.Error, r.Result, code)
	}
	return r.Error.Message
}

// post is the params of a send. to is a task, or else a context; parts is JSON,
// or else text.
func post(id, to, parts string) string {
	if !strings.HasPrefix(parts, "{") {
		parts = fmt.Sprintf(`{"text":%q}`, parts)
	}
	field := "contextId"
	if strings.Contains(to, "/") {
		field = "taskId"
	}
	return fmt.Sprintf(`{"message":{"messageId":%q,%q:%q,"role":"ROLE_USER","parts":[%s]}}`, id, field, to, parts)
}

func atOnce(params string) string { return `{"configuration":{"returnImmediately":true},` + params[1:] }

func inMessage(params, fields string) string {
	return strings.Replace(params, `"message":{`, `"message":{`+fields+",", 1)
}

func named(task string) string { return fmt.Sprintf(`{"id":%q}`, task) }

func (p peer) say(params string) *a2a.Task {
	p.t.Helper()
	return decoded[struct{ Task *a2a.Task }](p.result("SendMessage", params)).Task
}

func (p peer) task(method, id string) *a2a.Task {
	p.t.Helper()
	return decoded[*a2a.Task](p.result(method, named(id)))
}

func (p peer) stream(method, params string) *listener {
	resp := must(p.http.Client().Do(p.request("POST /a2a", rpcBody(method, params), p.headers...))) //nolint:bodyclose // the clean-up closes it
	p.t.Cleanup(func() { resp.Body.Close() })
	return &listener{p.t, resp.Body, bufio.NewReader(resp.Body)}
}

// updates returns a function that gives each event of a stream in brief, and
// then "end".
func (p peer) updates(method, params string) func() string {
	frames := p.stream(method, params)
	return func() string {
		frame := frames.frame()
		if frame == nil {
			return "end"
		}
		switch e := decoded[struct{ Result a2a.StreamResponse }]([]byte(frame["data"])).Result.Event.(type) {
		case *a2a.Task:
			return "task " + stateOf(e.Status)
		case *a2a.TaskStatusUpdateEvent:
			return stateOf(e.Status)
		case *a2a.TaskArtifactUpdateEvent:
			return fmt.Sprintf("%q append=%t last=%t", e.Artifact.Parts[0].Text(), e.Append, e.LastChunk)
		}
		return frame["data"]
	}
}

func stateOf(status a2a.TaskStatus) string {
	return strings.ToLower(strings.TrimPrefix(string(status.State), "TASK_STATE_"))
}

// gist is a task's state and artifacts.
func gist(task *a2a.Task) string {
	words := []string{stateOf(task.Status)}
	for _, artifact := range task.Artifacts {
		words = append(words, artifact.Parts[0].Text())
	}
	return strings.Join(words, " ")
}

func historyOf(task *a2a.Task) (texts []string) {
	for _, m := range task.History {
		texts = append(texts, m.Parts[0].Text())
	}
	return texts
}

func mentions(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in %q", part, text)
	}
}

// shipping is an agent whose one tool needs approval.
func shipping(model steerway.Model) steerway.Agent {
	ship := steerway.Tool{Name: "ship", Approval: steerway.Always, Run: func(context.Context, *steerway.Call) (string, error) { return "<output>", nil }}
	return steerway.Agent{Model: model, Tools: []steerway.Tool{ship, handoff.AskHuman(), handoff.RequestUserInput(), handoff.Delegate()}}
}

var (
	shipIt  = steerwaytest.Say("", event.Call{Tool: "ship", Input: json.RawMessage(`{"to":"<input>"}`)})
	askHue  = steerwaytest.Say("", steerwaytest.Call("ask_human", map[string]string{"question": "Which colour?"}))
	askSize = steerwaytest.Say("", steerwaytest.Call("request_user_input", json.RawMessage(`{"title":"Size","schema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}}`)))
)

func (x *site) callStatuses() (statuses []event.CallStatus) {
	x.t.Helper()
	for _, call := range as[event.Turn](x.want(200, "GET "+s+"/turns/1", "")).Calls {
		statuses = append(statuses, call.Status)
	}
	return statuses
}

func TestA2AStreamsATaskAndTakesASteer(t *testing.T) {
	hold, start := steerwaytest.NewHold(), steerwaytest.NewHold()
	model := steerwaytest.NewModel(hold.After(steerwaytest.Say("One.")), steerwaytest.Say("Two."))
	p := serve(t, steerway.Agent{Model: model, Hooks: []steerway.Hook{func(ctx context.Context, _ []*steerway.Candidate) error { return start.Wait(ctx) }}}).peer()
	next := p.updates("SendStreamingMessage", post("m", "s", "Go."))
	equal(t, next(), "task submitted")
	equal(t, gist(p.say(atOnce(post("early", "s/m", "Gently.")))), "submitted")
	start.Release()
	equal(t, []string{next(), next()}, []string{"working", `"One." append=false last=false`})

	late := p.updates("SubscribeToTask", named("s/m"))
	equal(t, []string{late(), late()}, []string{"task working", `"One." append=false last=false`})
	steer := post("left", "s/m", "Left.")
	equal(t, gist(p.say(atOnce(steer))), "working")
	hold.Release()
	for _, next := range []func() string{next, late} {
		equal(t, []string{next(), next(), next(), next(), next()},
			[]string{`"" append=true last=true`, `"\n\nTwo." append=true last=false`, `"" append=true last=true`, "completed", "end"})
	}
	equal(t, said(model.Requests()[1]), []string{"Go.", "Gently.", "Left."})

	task := p.say(steer)
	equal(t, gist(task), "completed One.\n\nTwo.")
	equal(t, historyOf(task), []string{"Go.", "Gently.", "One.", "Left.", "Two."})
	equal(t, historyOf(decoded[*a2a.Task](p.result("GetTask", `{"id":"s/m","historyLength":2}`))), []string{"Left.", "Two."})
	equal(t, historyOf(decoded[*a2a.Task](p.result("GetTask", `{"id":"s/m","historyLength":0}`))), nil)
	p.fails(unsupported, "SendMessage", post("late", "s/m", "Right."))
	p.fails(unsupported, "SubscribeToTask", named("s/m"))
	p.fails(notCancelable, "CancelTask", named("s/m"))
	p.want(404, "GET "+s+"/messages/late", "")
}

func TestA2AJoinsAReplyThatBrokeOffToItsRest(t *testing.T) {
	half, rest := steerwaytest.NewHold(), steerwaytest.NewHold()
	breaks := func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: "Half"})
		return event.Reply{}, &steerway.RetryError{Err: errors.Join(half.Wait(ctx), io.ErrUnexpectedEOF), After: time.Millisecond}
	}
	p := serve(t, steerway.Agent{Model: steerwaytest.NewModel(breaks, rest.After(steerwaytest.Say(" and the rest.")))}).peer()
	p.say(atOnce(post("m", "s", "Go.")))
	<-half.Reached()
	next := p.updates("SubscribeToTask", named("s/m"))
	equal(t, []string{next(), next()}, []string{"task working", `"Half" append=false last=false`})
	half.Release()
	equal(t, next(), `"" append=true last=false`)
	rest.Release()
	equal(t, []string{next(), next()}, []string{`" and the rest." append=true last=true`, "completed"})
	equal(t, gist(p.task("GetTask", "s/m")), "completed Half and the rest.")
}

func TestA2AQueuesWithdrawsStopsAndResumesTasks(t *testing.T) {
	hold := steerwaytest.NewHold()
	model := steerwaytest.NewModel(hold.After(steerwaytest.Say("So far.")), ok)
	p := serve(t, steerway.Agent{Model: model}).peer()
	p.say(atOnce(post("a", "s", "First.")))
	<-hold.Reached()
	for _, id := range []string{"b", "c"} {
		task := p.say(atOnce(post(id, "s", "Then "+id+".")))
		equal(t, []string{string(task.ID), gist(task)}, []string{"s/" + id, "submitted"})
	}
	mentions(t, p.fails(unsupported, "SendMessage", post("x", "s/b", "Left.")), "not begun")
	equal(t, gist(p.task("CancelTask", "s/b")), "canceled")
	equal(t, gist(p.task("GetTask", "s/a")), "working")

	queued := p.updates("SubscribeToTask", named("s/c"))
	equal(t, queued(), "task submitted")
	for range 2 {
		equal(t, gist(p.task("CancelTask", "s/a")), "canceled So far.")
	}
	equal(t, []string{queued(), queued()}, []string{"input_required", "end"})

	p.stop()
	p.start()
	mentions(t, p.task("GetTask", "s/c").Status.Message.Parts[0].Text(), "held")
	p.fails(unsupported, "SendMessage", post("x", "s/c", "approved"))
	task := p.say(post("y", "s/c", " Resume\r\n"))
	equal(t, gist(task), "completed Done.")
	equal(t, task.Metadata, map[string]any{"turn": 2.0})
	equal(t, said(model.Requests()[1]), []string{"First.", "Then c."})
}

func TestA2AApprovesOnlyOnAVerdictAndOnlyOnce(t *testing.T) {
	model := steerwaytest.NewModel(shipIt, shipIt, shipIt, ok)
	p := serve(t, shipping(model)).peer()
	asked := p.say(post("m", "s", "Ship.")).Status.Message
	mentions(t, asked.Parts[0].Text(), "<input>")
	equal(t, asked.Parts[1].Data().(map[string]any)["tool"], "ship")
	for i, parts := range []string{"yes", "not approved", "approved!", `{"text":"approved"},{"text":"if green"}`, `{"data":{"approved":true}}`, `{"data":{"approve":true}},{"text":"if green"}`} {
		equal(t, p.say(post(fmt.Sprint("talk", i), "s/m", parts)).Status.Message.ID, asked.ID)
	}
	equal(t, len(p.info().Inbox), 6)
	for _, data := range []string{`{"approve":"true"}`, `{"approve":1}`, `{"approve":true,"unless":"red"}`} {
		p.fails(badParams, "SendMessage", post("odd", "s/m", `{"data":`+data+`}`))
	}
	p.fails(badParams, "SendMessage", post("talk0", "s/m", "approved"))
	behind := p.say(post("lost", "s", "approved"))
	mentions(t, stateOf(behind.Status)+" "+behind.Status.Message.Parts[0].Text(), "submitted This task waits")
	p.task("CancelTask", "s/lost")
	equal(t, p.callStatuses(), []event.CallStatus{event.CallPending})

	second := p.say(post("yes1", "s/m", " Approved\n")).Status.Message.ID
	equal(t, p.say(post("yes1", "s/m", " Approved\n")).Status.Message.ID, second)
	equal(t, p.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallPending})
	no := inMessage(post("no", "s/m", `{"data":{"approve":false,"reason":"Not on a Friday."}}`), `"metadata":{"question":"`+second+`"}`)
	for range 2 {
		equal(t, gist(p.say(no)), "input_required")
	}
	for range 2 {
		equal(t, gist(p.say(post("yes2", "s/m", `{"data":{"approve":true,"reason":"It is Monday."}}`))), "completed Done.")
	}
	equal(t, p.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallDenied, event.CallCompleted})
	mentions(t, fmt.Sprint(model.Requests()[2].History), "Not on a Friday.")
}

func TestA2AAnswersQuestionsAndForms(t *testing.T) {
	hold := steerwaytest.NewHold()
	model := steerwaytest.NewModel(hold.Before(askHue), askSize, ok)
	p := serve(t, shipping(model)).peer()
	p.say(atOnce(post("m", "s", "Paint.")))
	<-hold.Reached()
	steer := post("early", "s/m", "Be quick.")
	p.say(atOnce(steer))
	hold.Release()
	p.done("m")
	equal(t, p.say(steer).Status.Message.Parts[0].Text(), "Which colour?")
	for range 2 {
		mentions(t, p.say(post("a", "s/m", "Teal.")).Status.Message.Parts[0].Text(), "Size")
	}
	mentions(t, p.fails(badParams, "SendMessage", post("a", "s/m", "Red.")), "use a new id")
	mentions(t, p.fails(badParams, "SendMessage", post("b", "s/m", `{"data":{"n":"big"}}`)), "still open")
	for range 2 {
		equal(t, gist(p.say(post("c", "s/m", `{"data":{"n":3}}`))), "completed Done.")
	}
	for _, answer := range []string{"Teal.", `{"n":3}`} {
		mentions(t, fmt.Sprint(model.Requests()[2].History), answer)
	}
}

func TestA2AGivesEachEndingItsState(t *testing.T) {
	cut := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
		return event.Reply{Text: "Half", Cut: event.CutByMaxTokens}, nil
	}
	broken := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
		return event.Reply{}, errors.New("<cause>")
	}
	censor := func(_ context.Context, batch []*steerway.Candidate) error {
		if batch[0].Text == "Rude." {
			batch[0].Reject("mind your words")
		}
		return nil
	}
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(cut, broken), Hooks: []steerway.Hook{censor}})
	for i, row := range [][3]string{{"Rude.", "rejected", "mind your words"}, {"Long.", "failed Half", "limit on output"}, {"Hi.", "failed", "<cause>"}} {
		task := x.peer().say(post(fmt.Sprint("m", i), "s", row[0]))
		equal(t, gist(task), row[1])
		mentions(t, task.Status.Message.Parts[0].Text(), row[2])
	}
	mentions(t, x.peer(x.token("ana", "", "read")...).task("GetTask", "s/m2").Status.Message.Parts[0].Text(), "only with the scope inspect")
}

func TestA2AAppliesATokenInFull(t *testing.T) {
	x := serve(t, shipping(steerwaytest.NewModel(shipIt, askHue, steerwaytest.Say("<reply>"), ok)))
	with := func(name string, scopes ...string) peer { return x.peer(x.token(name, "s", scopes...)...) }
	sees := func(p peer) string {
		return markersIn(fmt.Sprint(decoded[any](p.result("GetTask", named("s/m")))))
	}
	ana, bob, reader := with("ana", "send"), with("bob", "send"), with("rea", "read")
	reader.fails(denied, "SendMessage", post("m", "s", "<words>"))
	equal(t, gist(ana.say(post("m", "s", "<words>"))), "input_required")
	equal(t, x.done("m").Sender, "ana")
	equal(t, []string{sees(ana), sees(reader), sees(with("x", "read", "approve")), sees(with("x", "inspect"))}, []string{"", "words", "input words", "input words"})

	for _, method := range []string{"GetTask", "SubscribeToTask", "CancelTask"} {
		bob.fails(denied, method, named("s/m"))
		foreign := x.peer(x.token("ana", "other", scopes...)...)
		equal(t, foreign.fails(noTask, method, named("s/m")), strings.Replace(foreign.fails(noTask, method, named("s/z")), "s/z", "s/m", 1))
		foreign.fails(noTask, "SendMessage", post("n", "s/m", "approved"))
		foreign.fails(badParams, "SendMessage", post("n", "s", "Hi."))
		mentions(t, string(foreign.result("ListTasks", `{"contextId":"s"}`))+string(foreign.result("ListTasks", `{}`)), `{"tasks":[],"totalSize":0,"pageSize":50,"nextPageToken":""}{"tasks":[]`)
	}
	mentions(t, bob.fails(badParams, "SendMessage", post("m", "s", "<words>")), "another sender")
	ana.fails(denied, "CancelTask", named("s/m"))
	ana.fails(denied, "ListTasks", `{}`)
	reader.fails(denied, "CancelTask", named("s/m"))
	with("x", "send", "answer", "control", "inspect").fails(denied, "SendMessage", post("n", "s/m", "approved"))
	with("x", "approve").fails(denied, "SendMessage", post("n", "s/m", "Hurry."))
	equal(t, x.callStatuses(), []event.CallStatus{event.CallPending})

	asking := with("amy", "approve").say(post("n", "s/m", "approved"))
	mentions(t, asking.Status.Message.Parts[0].Text(), "needs the scope answer")
	with("x", "send", "approve").fails(denied, "SendMessage", post("o", "s/m", "Teal."))
	next := with("ann", "answer").updates("SendStreamingMessage", post("o", "s/m", "Teal."))
	for update := next(); update != "end"; update = next() {
		equal(t, markersIn(update), "")
	}
	equal(t, []string{sees(ana), sees(reader)}, []string{"", "reply words"})
	var answerers []string
	for _, e := range x.listen("").until("turn.ended") {
		if closed, is := e.Body.(*event.QuestionClosed); is {
			answerers = append(answerers, closed.Sender)
		}
	}
	equal(t, answerers, []string{"amy", "ann"})

	x.want(200, "POST "+s+"/pause", "")
	ana.say(atOnce(post("later", "s", "Later.")))
	equal(t, gist(ana.task("CancelTask", "s/later")), "canceled")
	mentions(t, ana.say(post("fresh", "", "Hi.")).ContextID, "sa2a-")
}

func TestA2AHidesASubagentsWordsFromAReader(t *testing.T) {
	delegate := steerwaytest.Say("", steerwaytest.Call("delegate", map[string]string{"task": "<input>"}))
	x := serve(t, shipping(steerwaytest.NewModel(delegate, steerwaytest.Say("<output>"), ok)))
	x.peer().say(post("m", "s", "Go."))
	for scope, want := range map[string]string{"read": "", "inspect": "input output"} {
		equal(t, markersIn(fmt.Sprint(decoded[any](x.peer(x.token("ana", "s", scope)...).result("GetTask", named("s~1/task"))))), want)
	}
}

func TestA2AListsTasks(t *testing.T) {
	p := serve(t, steerway.Agent{Model: ok}).peer()
	p.say(post("a", "s", "One."))
	p.send(`{"id":"note","text":"Context.","mode":"inject"}`)
	p.say(post("b", "s", "Two."))
	p.done(p.send(`{"id":"c","text":"Three.","mode":"steer"}`).ID)
	p.say(post("d", "t", "Four."))
	p.want(200, "POST "+s+"/pause", "")
	p.say(atOnce(post("e", "s", "Five.")))

	list := func(params string) (ids []string, page a2a.ListTasksResponse) {
		page = decoded[a2a.ListTasksResponse](p.result("ListTasks", params))
		for _, task := range page.Tasks {
			ids = append(ids, string(task.ID)+" "+gist(task))
		}
		return ids, page
	}
	ids, page := list(`{"pageSize":3}`)
	equal(t, []any{ids, page.TotalSize}, []any{[]string{"s/e submitted", "t/d completed", "s/c completed"}, 5})
	ids, page = list(`{"pageSize":3,"includeArtifacts":true,"pageToken":"` + page.NextPageToken + `"}`)
	equal(t, []any{ids, page.NextPageToken}, []any{[]string{"s/b completed Done.", "s/a completed Done."}, ""})
	ids, _ = list(`{"contextId":"s","status":"TASK_STATE_COMPLETED"}`)
	equal(t, ids, []string{"s/c completed", "s/b completed", "s/a completed"})
	ids, _ = list(`{"statusTimestampAfter":"2999-01-01T00:00:00Z"}`)
	equal(t, ids, nil)
	p.fails(badParams, "ListTasks", `{"pageToken":"?"}`)
	p.fails(badParams, "ListTasks", `{"pageSize":101}`)
}

func TestA2AWaitsEndAtDrainAndWithTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hold := steerwaytest.NewHold()
		x := serveInBubble(t, steerway.Agent{Model: hold.Before(ok)})
		x.peer().say(atOnce(post("m", "s", "Go.")))
		<-hold.Reached()
		start, next := time.Now(), x.peer(x.brief()...).updates("SubscribeToTask", named("s/m"))
		equal(t, []any{next(), next(), time.Since(start)}, []any{"task working", "end", time.Second})

		start, stream := time.Now(), x.peer().stream("SubscribeToTask", named("s/m"))
		mentions(t, stream.frame()["data"], "TASK_STATE_WORKING")
		equal(t, []any{stream.frameOrComment(), time.Since(start)}, []any{map[string]string{"": "keep-alive"}, 3 * time.Second})
		x.handler.Drain()
		equal(t, stream.frameOrComment(), nil)
		equal(t, gist(x.peer().say(post("left", "s/m", "Left."))), "working")
		equal(t, x.info().Inbox[0].Text, "Left.")
	})
}

func TestTheAgentCardNamesTheEndpointAsTheClientReachesIt(t *testing.T) {
	handler := must(server.New(&steerway.Runtime{}, server.Options{Token: secret}))
	for _, row := range []struct{ base, mount, header, value, want string }{
		{"http://localhost:7420", "", "", "", "http://localhost:7420/a2a"},
		{"https://[::1]:8443", "/bots/one", "", "", "https://[::1]:8443/bots/one/a2a"},
		{"http://inner", "", "Proto", "HTTPS, http", "https://inner/a2a"},
		{"http://inner", "", "Host", "app.example:8443, edge", "http://app.example:8443/a2a"},
		{"http://inner", "/one", "Prefix", "/bots/", "http://inner/bots/one/a2a"},
		{"http://inner", "", "Proto", "javascript", ""},
		{"http://inner", "", "Host", "app.example@other.example", ""},
		{"http://inner", "", "Host", `app.example/"><b>`, ""},
		{"http://inner", "", "Prefix", ".other.example", ""},
		{"http://inner", "", "Prefix", "//other.example", ""},
		{"http://inner", "", "Prefix", "/a?b", ""},
	} {
		r, w := httptest.NewRequest(http.MethodGet, row.base+row.mount+"/.well-known/agent-card.json", nil), httptest.NewRecorder()
		r.Header.Set("X-Forwarded-"+row.header, row.value)
		http.StripPrefix(row.mount, handler).ServeHTTP(w, r)
		equal(t, w.Header().Get("Cache-Control"), "no-store")
		if row.want == "" {
			checkReply(t, r, w.Code, reply{w.Header(), w.Body.Bytes()})
			equal(t, w.Code, 400)
			continue
		}
		card := decoded[struct {
			URL                 string
			SupportedInterfaces []struct{ URL, ProtocolVersion string }
		}](w.Body.Bytes())
		equal(t, fmt.Sprint(card), fmt.Sprintf("{%s [{%[1]s 1.0} {%[1]s 0.3}]}", row.want))
	}
}
