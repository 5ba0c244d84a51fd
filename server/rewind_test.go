package server_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// turn runs one for a message whose text is its id.
func (x *site) turn(id string, headers ...string) {
	x.t.Helper()
	x.want(202, "POST "+s+"/messages", fmt.Sprintf(`{"id":%q,"text":%[1]q}`, id), headers...)
	equal(x.t, x.done(id).State, event.MessageCompleted)
}

func TestASenderRewindsOnlyItsOwnMessages(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	ana, bo, control := x.token("ana", "s", "send"), x.token("bo", "s", "send"), x.token("cy", "s", "control")
	const rewind = "POST " + s + "/rewind"
	x.turn("a1", ana...)
	x.turn("b1", bo...)
	x.turn("a2", ana...)
	x.turn("a3", ana...)
	x.done(x.send(`{"text":"Paid.","mode":"notify"}`).ID) // a machine's news is nobody's message
	for _, body := range []string{`{"before":"a1"}`, `{"before":"b1"}`, `{"before":"b1","dry_run":true}`, `{"before":"a3","files":true}`} {
		x.refused(403, event.ErrForbidden, rewind, body, ana...)
	}
	x.refused(422, event.ErrInvalid, rewind, `{"before":"b1","OnlyOf":""}`, ana...)
	x.refused(403, event.ErrForbidden, rewind, `{"before":"a3","message":{"text":"Mine."}}`, control...)

	x.want(202, "POST "+s+"/messages", `{"id":"b2","text":"Pending.","mode":"inject"}`, bo...)
	x.refused(403, event.ErrForbidden, rewind, `{"before":"a3"}`, ana...)
	x.want(200, "DELETE "+s+"/messages/b2", "", bo...)

	const edit = `{"id":"r","before":"a3","message":{"id":"a4","text":"Better.","sender":"bo"}}`
	for range 2 {
		equal(t, as[event.RewindReport](x.want(200, rewind, edit, ana...)).Message.Sender, "ana")
	}
	x.done("a4")
	x.want(200, "POST "+s+"/messages/a2/redact", "")
	x.refused(403, event.ErrForbidden, rewind, `{"before":"a2"}`, ana...)
	x.replies(`{"restored":[],"conflicts":[],"stands":[],"held":[]}`, rewind, `{"before":"a1"}`, control...)
}

func TestAForkStaysInsideThePrefixAndAnImportNeedsTheServersToken(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	both := x.token("ana", "s", "send", "control")
	entries := strings.Repeat(`{"role":"user","text":"Hi."},{"role":"assistant","text":"Hello."},`, 600)
	history := `{"history":[` + strings.TrimSuffix(entries, ",") + `]}`
	x.refused(403, event.ErrForbidden, "PUT "+s, history, both...)
	x.refused(403, event.ErrForbidden, "PUT "+s, history, x.token("bot", "s", "send", "work")...) // the agent is not external
	mentions(t, x.refused(422, event.ErrInvalid, "PUT "+s, `{"history":[{"role":"user","text":"Hi."},{"role":"assistant","calls":[{"id":"c","tool":"t"}]}]}`).Detail, "history[1]")
	equal(t, as[event.Session](x.want(201, "PUT "+s, history)).Seq, 1201)
	x.want(200, "PUT "+s, history)
	x.refused(409, event.ErrIDConflict, "PUT "+s, `{"history":[{"role":"user","text":"Else."}]}`)

	x.refused(403, event.ErrForbidden, "POST "+s+"/fork", `{"id":"other"}`, both...)
	x.refused(403, event.ErrForbidden, "POST "+s+"/fork", `{"id":"s2"}`, x.token("ana", "s", "send")...)
	for _, status := range []int{201, 200} {
		equal(t, as[event.Session](x.want(status, "POST "+s+"/fork", `{"id":"s2","before":"import~2"}`, both...)).Seq, 3)
	}
	x.refused(409, event.ErrIDConflict, "POST "+s+"/fork", `{"id":"s2"}`, both...)
	for _, scope := range []string{"read", "inspect"} {
		equal(t, as[event.Session](x.want(200, "GET "+s+"2", "", x.token("bo", "s2", scope)...)).ForkOf, "")
		equal(t, as[event.Session](x.want(200, "GET "+s+"2", "", x.token("bo", "s", scope)...)).ForkOf, "s")
	}
}

func TestAWorkerStartsOverAfterARewindAndItsHistoryCanBeImported(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/reply", `{"text":"Paying.","calls":[{"id":"pay","tool":"refund","input":{"cents":5}}]}`)
	w.start("pay")
	w.post("steps/1/calls/pay/finish", `{"output":"Paid."}`)
	w.send(`{"id":"steer","text":"Twice.","mode":"steer"}`)
	before := w.next(0)
	history := string(must(json.Marshal(map[string]any{"history": before.History})))
	w.refused(403, event.ErrForbidden, "PUT "+s+"2", history, w.token("ana", "s", "send", "control")...)
	w.want(201, "PUT "+s+"2", history, w.token("bot", "s", "send", "work")...)
	equal(t, as[event.Receipt](w.want(200, "GET "+s+"2/messages/steer", "")).Sender, "bot")

	rewound := make(chan event.RewindReport)
	go func() {
		rewound <- must(w.rt.Session("s").Rewind(t.Context(), event.Rewind{Before: "steer", Message: &event.Message{Text: "Once."}}))
	}()
	equal(t, *w.heartbeat(`{"wait":60}`).Signal, event.CutByStop)
	w.post("steps/2/reply", `{"cut":"stop"}`)
	equal(t, (<-rewound).Stands, []event.CallReport{})
	after := w.take().next(before.Seq)
	equal(t, after.Reset, true)
	equal(t, entries(after), []string{"user  Refund it.", "assistant  Paying.", "tool completed Paid.", "user  Once."})

	w.want(202, "POST "+s+"2/messages", `{"text":"More."}`)
	equal(t, entries(w.take().next(0)), append(entries(before), "user  More."))
}

func TestAWorkerRunsAnEffectKeepsItsStateAndEndsWithAnOutput(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/reply", `{"text":"A draft."}`)
	w.post("steps/1/continue", `{"notice":"Check it."}`)
	equal(t, w.next(0).Step, 2)
	w.want(200, "PUT /v1/leases/"+w.Lease+"/state", `{"state":{"at":"mail"}}`)
	propose := func(input string) event.ProposedEffect {
		return decoded[event.ProposedEffect]([]byte(w.post("effects", `{"id":"mail","tool":"mail","approval":true,"input":`+input+`}`)))
	}
	call := "steps/2/calls/" + propose(`{"to":"ana"}`).ID
	equal(t, w.post(call+"/start", ""), `{"run":false,"parked":true}`)
	equal(t, w.post("next", ""), `{"parked":true}`)
	w.want(200, "POST "+s+"/questions/"+w.info().Questions[0].ID+"/answer", `{"approve":true}`)

	w = w.take()
	equal(t, []any{string(w.State), w.next(0).Effects}, []any{`{"at":"mail"}`, []string{"mail"}})
	equal(t, string(propose(`{"to":"all"}`).Input), `{"to":"ana"}`)
	mentions(t, w.post(call+"/start", ""), `"run":true`)
	w.refused(409, event.ErrStepMismatch, w.line("end"), "")
	w.post(call+"/finish", `{"output":"Sent."}`)
	equal(t, propose(`{}`).IsOpen, false)

	w.send(`{"text":"Wait.","mode":"steer"}`)
	equal(t, w.post("end", `{"output":1}`), `{}`)
	equal(t, entries(w.next(0)), []string{"user  Refund it.", "assistant  A draft.", "user  Wait."})
	for range 2 {
		equal(t, w.post("end", `{"output":{"sent":true}}`), `{"outcome":"completed","text":"A draft.","last":"A draft.","output":{"sent":true}}`)
	}
}

func TestWithoutInspectRewindsForksAndEffectsShowNoCallsContent(t *testing.T) {
	tool := steerway.Tool{
		Name: "write", Effect: event.Write,
		Run: func(_ context.Context, c *steerway.Call) (string, error) {
			return "<output>", c.SaveFile(steerway.FileEdit{Path: "/<path>", After: []byte("<content>"), Diff: "<diff>"})
		},
		Restore: func(context.Context, steerway.FileRestore) error { return nil },
	}
	pay := steerway.Tool{Name: "pay", Run: func(context.Context, *steerway.Call) (string, error) { return "<paid>", nil }}
	x := serve(t, steerway.Agent{Model: steerwaytest.Say("<answer>"), Loop: func(ctx context.Context, turn *steerway.Turn) error {
		must(turn.Next(ctx))
		equal(t, turn.SaveState(ctx, "<state>"), nil)
		for _, tool := range []steerway.Tool{tool, pay} {
			if _, _, err := turn.Do(ctx, tool.Name, tool, map[string]string{"a": "<effect>"}); err != nil {
				return err
			}
		}
		_, err := turn.End(ctx, "<result>")
		return err
	}, Tools: []steerway.Tool{tool}})
	x.want(201, "PUT "+s, `{"instructions":"<instructions>","history":[
		{"role":"user","text":"<imported>"}, {"role":"user","message":"secret","text":"<redacted>"}, {"role":"notice","text":"<notice>"},
		{"role":"assistant","text":"<reply>","calls":[{"id":"c","tool":"t","input":{"a":"<input>"}}]}, {"role":"tool","call":"c","text":"<found>"}]}`)
	x.want(200, "POST "+s+"/messages/secret/redact", "")
	x.turn("m")
	x.done(x.send(`{"text":"<news>","mode":"notify"}`).ID)
	x.done(x.send(`{"id":"why","text":"<question>","mode":"aside"}`).ID)
	x.want(200, "POST "+s+"/rewind", `{"before":"m","files":true}`)
	x.want(201, "POST "+s+"/fork", `{"id":"s2"}`)

	seen := map[string]string{}
	for _, scope := range []string{"inspect", "read", "send", "control"} {
		token, shown := x.token("ana", "s", scope), ""
		for _, session := range []string{s, s + "2"} {
			seq := as[event.Session](x.want(200, "GET "+session, "")).Seq
			for _, path := range []string{"", "/transcript", "/turns/1", "/turns/1/changes", "/messages/why", "/messages/secret", "/messages/import~0"} {
				_, r := x.do(x.request("GET "+session+path, "", token...))
				shown += string(r.body)
			}
			if scope == "send" || scope == "control" {
				continue
			}
			view := must(x.http.Client().Do(x.request(fmt.Sprint("GET ", session, "/view?until=", seq), "", token...))) //nolint:bodyclose // it is closed once read
			shown += string(must(io.ReadAll(view.Body)))
			view.Body.Close()
			for events := x.listenTo(session, "", token...); seq > 0; seq-- {
				frame := events.frame()["data"]
				checkSchema(t, "Event", []byte(frame))
				shown += frame
			}
		}
		_, r := x.do(x.request("POST "+s+"/rewind", `{"before":"import~0","dry_run":true}`, token...))
		seen[scope] = markersIn(strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(shown + string(r.body)))
	}
	equal(t, seen, map[string]string{
		"inspect": "answer content diff effect found imported input instructions news notice output paid path question redacted reply result state",
		"read":    "answer imported question reply result", "send": "", "control": "",
	})
}

func TestAnAsideStreamsBesideATurnThatA2AFollows(t *testing.T) {
	working, answering := steerwaytest.NewHold(), steerwaytest.NewHold()
	p := serve(t, steerway.Agent{Model: steerwaytest.NewModel(working.Before(ok), answering.After(steerwaytest.Say("Soon.")))}).peer()
	next := p.updates("SendStreamingMessage", post("m", "s", "Go."))
	<-working.Reached()
	asker, events := p.token("ana", "s", "send"), p.listen("", p.token("bo", "s", "read")...)
	p.want(202, "POST "+s+"/messages", `{"id":"why","text":"When?","mode":"Aside"}`, asker...)
	p.refused(429, event.ErrInboxFull, "POST "+s+"/messages", `{"text":"And?","mode":"aside"}`, asker...)
	streamed := events.until("aside.delta")
	equal(t, *streamed[len(streamed)-1].Body.(*event.AsideDelta), event.AsideDelta{ID: "why", Text: "Soon."})
	p.replies(`{"pending":[]}`, "GET "+chatS+"/steer", "")
	answering.Release()
	equal(t, p.done("why").Answer, "Soon.")
	own := as[event.Receipt](p.want(200, "GET "+s+"/messages/why", "", asker...))
	equal(t, []any{own.State, own.Answer}, []any{event.MessageCompleted, ""})

	working.Release()
	for update := next(); update != "end"; update = next() {
		if strings.Contains(update, "Soon.") {
			t.Errorf("the task was given %s", update)
		}
	}
	equal(t, historyOf(p.task("GetTask", "s/m")), []string{"Go.", "Done."})
	p.fails(noTask, "GetTask", named("s/why"))
}

func TestA2AAndChatGoOnAfterAnImportAndARewind(t *testing.T) {
	working := steerwaytest.NewHold()
	model := steerwaytest.NewModel(ok, working.Before(ok), ok)
	p := serve(t, steerway.Agent{Model: model}).peer()
	p.want(201, "PUT "+s, `{"history":[{"role":"user","message":"old","text":"Hi."},{"role":"assistant","text":"Hello."}]}`)
	p.fails(noTask, "GetTask", named("s/old"))
	pdf := fmt.Sprintf(`{"text":"Read it."},{"raw":%q,"mediaType":"Application/PDF","filename":"a.pdf"}`, base64.StdEncoding.EncodeToString([]byte("%PDF-1.7")))
	equal(t, gist(p.say(post("one", "s", pdf))), "completed Done.")
	equal(t, model.Requests()[0].History[2].Parts[1].Name, "a.pdf")
	p.say(atOnce(post("two", "s", "Go on.")))
	<-working.Reached()
	p.say(atOnce(post("three", "s", "And then.")))

	p.want(200, "POST "+s+"/rewind", `{"before":"one"}`)
	states := map[a2a.TaskID]string{}
	for _, task := range decoded[a2a.ListTasksResponse](p.result("ListTasks", `{}`)).Tasks {
		states[task.ID] = stateOf(task.Status)
	}
	equal(t, states, map[a2a.TaskID]string{"s/one": "completed", "s/two": "canceled", "s/three": "input_required"})
	equal(t, p.chat("Anew.", false), "Done.")
	equal(t, said(model.Requests()[2]), []string{"Hi.", "Anew."})
}

func TestA2AAndChatApproveAnEffectAndGetTheOutput(t *testing.T) {
	mail := steerway.Tool{Name: "mail", Approval: steerway.Always, Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
	p := serve(t, steerway.Agent{Loop: func(ctx context.Context, turn *steerway.Turn) error {
		must(turn.Next(ctx))
		status, _, err := turn.Do(ctx, "mail", mail, struct{}{})
		if err == nil && status != event.CallPending {
			_, err = turn.End(ctx, map[string]any{"mail": status})
		}
		return err
	}}).peer()
	equal(t, gist(p.say(post("m", "s", "Write."))), "input_required")
	equal(t, gist(p.say(post("yes", "s/m", "approved"))), `completed {"mail":"completed"}`)
	mentions(t, p.chat("Again.", false), "May mail run")
	equal(t, p.chat("approved", true), `{"mail":"completed"}`)
}

func TestAFileOfTextIsServedInert(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	mentions(t, x.refused(422, event.ErrInvalid, "POST "+s+"/messages", `{"parts":[{"type":"file","name":"a.pdf","media_type":"application/pdf","data":"PGh0bWw+"}]}`).Detail, "not a PDF")
	m := x.send(`{"parts":[{"type":"file","name":"a.html","media_type":"text/html","data":"PGh0bWw+"}]}`)
	file := x.want(200, "GET "+s+"/blobs/"+m.Parts[0].Digest, "")
	equal(t, []string{string(file.body), file.header.Get("Content-Type")}, []string{"<html>", "text/plain; charset=utf-8"})
}
