package server_test

import (
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestA2AChecksWhatItIsSent(t *testing.T) {
	model := steerwaytest.NewModel(ok)
	p := serve(t, steerway.Agent{Model: model}).peer()
	first := post("m", "", `{"text":"Look."},{"raw":"AQID","mediaType":"Image/PNG"},{"data":{"a":"<b>"}}`)
	task := p.say(first)
	equal(t, p.say(first), task)
	parts := model.Requests()[0].History[0].Parts
	equal(t, []any{parts[0].Text, parts[1].Data, parts[2].Text}, []any{"Look.", []byte{1, 2, 3}, `{"a":"<b>"}`})
	equal(t, task.History[0].Parts[1].Data().(map[string]any)["digest"], any(parts[1].Digest))

	for params, code := range map[string]int{
		`{}`:                                         badParams,
		post("m", "", "Other."):                      badParams,
		post("", "s", "Hi."):                         badParams,
		post("n", "s", " \n"):                        badParams,
		post("n", "no spaces", "Hi."):                badParams,
		post("n", "s/absent", "Hi."):                 noTask,
		post("n", "s", `{"text":"a"},null`):          badParams,
		post("n", "s", strings.Repeat("a", 1<<20+1)): badParams,
		strings.Replace(post("n", "s", "Hi."), "USER", "AGENT", 1):                        badParams,
		inMessage(post("n", string(task.ID), "Hi."), `"contextId":"s"`):                   badParams,
		post("n", "s", `{"raw":"AQID","mediaType":"application/pdf"}`):                    badParams,
		post("n", "s", `{"raw":"AQID","mediaType":"application/zip"}`):                    badContent,
		post("n", "s", `{"url":"`+p.http.URL+`/a.png","mediaType":"image/png"}`):          badContent,
		`{"configuration":{"historyLength":-1},` + post("n", "s", "Hi.")[1:]:              badParams,
		`{"configuration":{"taskPushNotificationConfig":{}},` + post("n", "s", "Hi.")[1:]: noPush,
	} {
		p.fails(code, "SendMessage", params)
	}
	p.want(404, "GET "+s, "")
	for _, id := range []string{"", "/", "s", "s/m", task.ContextID, task.ContextID + "/m/m"} {
		p.fails(noTask, "GetTask", named(id))
	}
	p.peer("A2A-Version", "2.0").fails(badVersion, "GetTask", named(string(task.ID)))
	p.peer("A2A-Version", "").fails(noTask, "tasks/get", named("s/m"))
	mentions(t, string(p.want(200, "POST /a2a", "\uFEFF"+rpcBody("tasks/get", named(string(task.ID)))).body), `"state":"completed"`)
}

// oldPost is the params of a send in 0.3.
func oldPost(id, context, part string) string {
	return strings.Replace(post(id, context, part), `"ROLE_USER"`, `"user","kind":"message"`, 1)
}

func TestA2AKeepsEveryDigit(t *testing.T) {
	const order = `{"n":1850000000000000123}`
	model := steerwaytest.NewModel(askSize, ok, ok, ok)
	x := serve(t, shipping(model))
	x.peer().say(post("m", "s", `{"data":`+order+`}`))
	x.peer().say(post("n", "s/m", `{"data":`+order+`}`))
	old := x.peer("A2A-Version", "")
	old.result("message/send", oldPost("o", "s", `{"kind":"data","data":`+order+`}`))
	old.result("message/send", oldPost("p", "s", `{"kind":"data","data":{"value":[`+order+`]},"metadata":{"data_part_compat":true}}`))

	var read []string
	for _, entry := range model.Requests()[3].History {
		if entry.Role == event.UserRole || entry.Role == event.ToolRole {
			read = append(read, entry.Text)
		}
	}
	equal(t, read, []string{order, order, order, "[" + order + "]"})
}

func TestA2ARefusesAFileThatIsNotBase64(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	image := func(bytes string) string {
		return oldPost("m", "s", `{"kind":"file","file":{"mimeType":"image/png","bytes":"`+bytes+`"}}`)
	}
	old := x.peer("A2A-Version", "")
	mentions(t, old.fails(badParams, "message/send", image("data:image/png;base64,AQID")), "base64")
	x.want(404, "GET "+s, "")
	old.result("message/send", image("AQID"))
}

func TestA2AFindsATasksIDWhereverItIsPut(t *testing.T) {
	hold := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{Model: hold.Before(ok)})
	p := x.peer()
	p.say(atOnce(post("m", "s", "Go.")))
	<-hold.Reached()
	p.say(atOnce(inMessage(post("n", "", "Left."), `"task_id":"s/m","context_id":"s"`)))
	p.say(atOnce(`{"taskId":"s/m",` + post("o", "", "Right.")[1:]))
	p.fails(badParams, "SendMessage", `{"taskId":"s/n",`+post("p", "s/m", "Back.")[1:])
	inbox := x.info().Inbox
	equal(t, []any{len(inbox), inbox[0].Mode, inbox[1].Mode}, []any{2, event.Steer, event.Steer})
}

func TestA2ATakesNoOtherMessageForTheRepeatOfAnApproval(t *testing.T) {
	x := serve(t, shipping(steerwaytest.NewModel(shipIt, shipIt)))
	ann, bob := x.peer(x.token("ann", "s", scopes...)...), x.peer(x.token("bob", "s", scopes...)...)
	ann.say(post("1", "s", "Ship."))
	for range 2 {
		ann.say(post("2", "s/1", "approved"))
	}
	for _, other := range []string{"Stop.", "denied"} {
		mentions(t, ann.fails(badParams, "SendMessage", post("2", "s/1", other)), "use a new id")
	}
	bob.say(post("2", "s/1", "Stop."))
	equal(t, x.info().Inbox[0].Text, "Stop.")
	equal(t, x.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallPending})
}

func TestARepeatedA2AAnswerLeavesTheNextQuestionOpen(t *testing.T) {
	x := serve(t, shipping(steerwaytest.NewModel(askHue, askHue, shipIt, shipIt, ok)))
	p := x.peer(x.token("ann", "s", "send", "answer", "approve")...)
	p.say(post("m", "s", "Paint."))
	for i, answer := range []string{"Teal.", "Red.", "denied"} {
		message := post(strings.Repeat("a", i+1), "s/m", answer)
		next := p.say(message).Status.Message.ID
		equal(t, p.say(message).Status.Message.ID, next)
	}
	equal(t, x.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallCompleted, event.CallDenied, event.CallPending})
}

func TestAnA2ASendDoesNotWaitForAPausedContext(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, "")
	x.want(200, "POST "+s+"/pause", "")
	mentions(t, x.peer().say(post("m", "s", "Go.")).Status.Message.Parts[0].Text(), "paused")
}
