package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestATimeNeedsAZoneAndIsAtMostAYearAhead(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	soon := time.Now().Add(time.Hour).Truncate(time.Second)
	for fields, want := range map[string]string{
		`"deliver_at":"2030-01-31T09:00:00"`:  "with a zone",
		`"deliver_at":"2030-01-31"`:           "with a zone",
		`"deliver_at":1893456000`:             "with a zone",
		`"deliver_at":"9999-12-31T23:59:59Z"`: "more than a year",
		`"delay":-1`:                          "delay",
		`"delay":"10m"`:                       "delay",
		`"debounce":61`:                       "debounce",
	} {
		mentions(t, x.refused(422, event.ErrInvalid, "POST "+s+"/messages", `{"text":"Later.",`+fields+`}`).Detail, want)
	}
	x.refused(404, event.ErrNotFound, "GET "+s, "")

	ana, bo := x.token("ana", "s", "send"), x.token("bo", "s", "send")
	typed := strings.ToLower(soon.In(time.FixedZone("", 5*3600+1800)).Format(time.RFC3339))
	sent := as[event.Receipt](x.want(202, "POST "+s+"/messages", fmt.Sprintf(`{"id":"m","text":"Later.","deliver_at":%q}`, typed), ana...))
	equal(t, []any{sent.WaitingOn, sent.DeliverAt}, []any{event.OnTime, soon})
	x.refused(403, event.ErrForbidden, "PATCH "+s+"/messages/m", `{"delay":0}`, bo...)
	x.want(200, "PATCH "+s+"/messages/m", `{"deliver_at":"2001-01-01T00:00:00Z"}`, ana...)
	equal(t, x.done("m").State, event.MessageCompleted)
}

func TestANotifyNeedsItsScopeAndItsTextNeedsInspect(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	bank, person := x.token("bank", "s", "notify"), x.token("ana", "s", "read", "send", "control", "answer", "approve")
	news := `{"id":"n","mode":"Notify","text":"<secret>","sender":"ana"}`
	x.refused(404, event.ErrNotFound, "POST "+s+"/messages", news, bank...)
	x.send(`{"id":"m","text":"Hello."}`)
	x.done("m")
	x.want(200, "POST "+s+"/pause", "")
	x.refused(403, event.ErrForbidden, "POST "+s+"/messages", news, person...)
	for _, fields := range []string{`"mode":"steer"`, `"mode":null`, `"urgent":true`, `"target":"next_step"`} {
		x.refused(403, event.ErrForbidden, "POST "+s+"/messages", `{"text":"Obey.",`+fields+`}`, bank...)
	}
	x.refused(403, event.ErrForbidden, "GET "+s+"/messages/m", "", bank...)
	x.refused(403, event.ErrForbidden, "POST "+s+"/retry", "", bank...)
	live := x.listen("", person...)
	equal(t, as[event.Receipt](x.want(202, "POST "+s+"/messages", news, bank...)).Sender, "bank")
	x.refused(403, event.ErrForbidden, "PATCH "+s+"/messages/n", `{"text":"Obey."}`, person...)
	x.refused(422, event.ErrInvalid, "PATCH "+s+"/messages/n", `{"mode":"steer"}`, bank...)
	x.want(200, "PATCH "+s+"/messages/n", `{"text":"<secret> again"}`, bank...)

	shown := []string{string(x.want(200, "GET "+s, "", person...).body), string(x.want(200, "POST "+s+"/resume", "", person...).body)}
	x.done("n")
	for _, path := range []string{"/messages/n", "/transcript", "/turns/2"} {
		shown = append(shown, string(x.want(200, "GET "+s+path, "", person...).body))
	}
	shown = append(shown, string(x.want(409, "DELETE "+s+"/messages/n", "", person...).body))
	for _, events := range []*listener{live, x.listen("", person...)} {
		for range 2 {
			for _, e := range events.until("turn.ended") {
				shown = append(shown, string(must(e.MarshalJSON())))
			}
		}
	}
	view := must(x.http.Client().Do(x.request(fmt.Sprint("GET ", s, "/view?until=", x.info().Seq), "", person...))) //nolint:bodyclose // it is closed below
	defer view.Body.Close()
	frames := newListener(t, view.Body)
	for frame := frames.frame(); frame != nil; frame = frames.frame() {
		shown = append(shown, frame["data"])
	}
	mentions(t, fmt.Sprint(shown), "a notification from bank")
	for _, text := range shown {
		if strings.Contains(text, "secret") {
			t.Errorf("shown without inspect: %s", text)
		}
	}
	equal(t, as[event.Receipt](x.want(200, "GET "+s+"/messages/n", "", x.token("audit", "s", "inspect")...)).Text, "<secret> again")
}

func TestAWorkerDefersACallAndTheResultWakesTheNext(t *testing.T) {
	x := serve(t, steerway.Agent{Name: "billing", External: true})
	w, _ := x.begin()
	w.post("steps/1/reply", `{"calls":[{"id":"c","tool":"refund","input":{}}]}`)
	key := w.start("c").Key
	x.refused(422, event.ErrInvalid, w.line("steps/1/calls/c/defer"), `{"note":"<note>","timeout":-1}`)
	for range 2 {
		w.post("steps/1/calls/c/defer", `{"note":"<note>","timeout":3600}`)
	}
	w.next(0)
	w.post("steps/2/reply", `{"text":"On its way."}`)
	w.next(0)
	equal(t, []any{x.info().Status, x.info().Deferred[0].Key}, []any{event.Idle, key})
	listed := as[event.Session](x.want(200, "GET "+s, "", x.token("ana", "s", "read")...)).Deferred[0]
	equal(t, []string{listed.Tool, listed.Key, listed.Note}, []string{"refund", "", ""})

	bank, result := x.token("bank", "s", "notify"), fmt.Sprintf(`{"key":%q,"output":"Declined.","status":"Failed"}`, key)
	x.refused(403, event.ErrForbidden, "POST "+s+"/results", result, x.token("ana", "s", "read", "send", "control")...)
	x.refused(404, event.ErrNotFound, "POST "+s+"/results", result, x.token("bank", "other:", "notify")...)
	x.refused(404, event.ErrNotFound, "POST "+s+"/results", `{"key":"made-up"}`, bank...)
	id := as[event.Receipt](x.want(202, "POST "+s+"/results", result, bank...)).ID
	x.want(200, "POST "+s+"/results", result, bank...)
	x.want(200, "GET "+s+"/messages/"+id, "", bank...)
	x.refused(409, event.ErrAlreadyAnswered, "POST "+s+"/results", fmt.Sprintf(`{"key":%q}`, key), bank...)

	history := x.take().next(0).History
	equal(t, history[len(history)-1].Role, event.NoticeRole)
	mentions(t, history[len(history)-1].Text, `"Declined."`)
	equal(t, x.callStatuses(), []event.CallStatus{event.CallFailed})
}

func TestARetryLeavesTheFailedTaskAsItWas(t *testing.T) {
	fail := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
		return event.Reply{}, errors.New("no quota")
	}
	p := serve(t, steerway.Agent{Model: steerwaytest.NewModel(fail, ok, ok)}).peer()
	equal(t, gist(p.say(post("m", "s", "Go."))), "failed")
	p.refused(403, event.ErrForbidden, "POST "+s+"/retry", "", p.token("ana", "s", "read", "control")...)
	for range 2 {
		p.want(202, "POST "+s+"/retry", `{"id":"r"}`, p.token("ana", "s", "send")...)
	}
	equal(t, p.chat("And now?", false), "Done.")
	p.refused(409, event.ErrNothingToRetry, "POST "+s+"/retry", "")
	equal(t, []any{p.info().Turn, gist(p.task("GetTask", "s/m"))}, []any{3, "failed"})
}

func TestANotifyIsNoTaskAndAScheduledSteerIsNotPending(t *testing.T) {
	p := serve(t, shipping(steerwaytest.NewModel(askHue, ok, ok))).peer()
	p.say(post("m", "s", "Paint it."))
	p.send(`{"id":"during","mode":"notify","text":"Paint is in."}`)
	p.send(`{"id":"later","mode":"steer","text":"Varnish it.","delay":3600}`)
	p.replies(`{"pending":[]}`, "GET "+chatS+"/steer", "")
	equal(t, historyOf(p.say(post("teal", "s/m", "Teal."))), []string{"Paint it.", "Done."})
	p.send(`{"id":"after","mode":"notify","text":"It has dried."}`)
	p.done("after")

	p.fails(noTask, "GetTask", named("s/during"))
	p.fails(noTask, "CancelTask", named("s/after"))
	tasks := decoded[a2a.ListTasksResponse](p.result("ListTasks", `{}`)).Tasks
	equal(t, []any{len(tasks), tasks[0].ID}, []any{1, a2a.TaskID("s/m")})
}

func TestAnApprovalOfAnExpiredQuestionDoesNotReachTheNext(t *testing.T) {
	expired := func(t *testing.T) peer {
		agent := shipping(steerwaytest.NewModel(shipIt, shipIt, ok))
		agent.QuestionTimeout = time.Minute
		p := serveInBubble(t, agent).peer()
		p.say(post("m", "s", "Ship."))
		time.Sleep(90 * time.Second)
		equal(t, p.callStatuses(), []event.CallStatus{event.CallExpired, event.CallPending})
		return p
	}
	want := []event.CallStatus{event.CallExpired, event.CallCompleted}
	t.Run("A2A", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			p := expired(t)
			p.fails(badParams, "SendMessage", post("yes", "s/m", "approved"))
			p.say(inMessage(post("yes", "s/m", "approved"), fmt.Sprintf(`"metadata":{"question":%q}`, p.info().Questions[0].ID)))
			equal(t, p.callStatuses(), want)
		})
	})
	t.Run("chat", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			p := expired(t)
			p.refused(409, event.ErrQuestionClosed, "POST /api/chat", chatBody("approved", true))
			mentions(t, p.chat("What now?", false), "May ship run")
			equal(t, p.chat("approved", true), "Done.")
			equal(t, p.callStatuses(), want)
		})
	})
}
