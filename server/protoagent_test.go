package server_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

const (
	dismissal   = "[dismissed] The operator closed this request. Go on without it."
	plainFields = `"reasoning_effort":"medium"`
	// "Approve and don't ask again" sends bypass_permissions, which must approve nothing more.
	resumeFields = plainFields + `,"model":"some/model","incognito":true,"bypass_permissions":true,"hitl_resume":true`
)

// tab makes the requests of a tab of protoAgent's console, and keeps what the tab shows.
type tab struct {
	peer
	frames *listener
	shows
}

type shows struct {
	Task, State, Text, Error string
	Card                     card
	// Calls has each change of a tool's card, as "ID NAME PHASE".
	Calls []string
}

// card is a question as the console draws it.
type card struct {
	Kind, Title, Question, Detail string
	Steps                         []struct{ Schema json.RawMessage }
}

func (x *site) tab(headers ...string) *tab {
	return &tab{peer: x.peer(append([]string{"Content-Type", "application/json", "Accept", "*/*"}, headers...)...)}
}

var tabMessages atomic.Int64

func tabMessage(text, metadata string) string {
	return inMessage(post(fmt.Sprintf("web-1790000000000-%06x", tabMessages.Add(1)), "s", fmt.Sprintf(`{"text":%q}`, text)), `"metadata":{`+metadata+`}`)
}

func (c *tab) open(method, params string) *tab {
	c.frames, c.shows = c.stream(method, params), shows{}
	return c
}

func (c *tab) start(text string) *tab {
	return c.open("SendStreamingMessage", tabMessage(text, plainFields))
}

func (c *tab) types(text string) shows { return c.start(text).toEnd() }

func (c *tab) answers(text string) shows {
	return c.open("SendStreamingMessage", tabMessage(text, resumeFields)).toEnd()
}

func (c *tab) steers(id, text string) {
	c.t.Helper()
	c.want(200, "POST "+chatS+"/steer", fmt.Sprintf(`{"id":%q,"text":%q}`, id, text), c.headers...)
}

func (c *tab) toEnd() shows { return c.until(func() bool { return false }) }

// until reads frames, and of each only the fields that the console reads.
func (c *tab) until(done func() bool) shows {
	type holder struct {
		Parts []struct {
			Text     string
			Data     json.RawMessage
			Metadata struct{ MimeType string }
		}
		Metadata map[string]struct{ ToolCallID, Name, Phase string }
	}
	type change struct {
		ID     string
		Status struct {
			State   string
			Message holder
		}
		Artifacts []holder
		Artifact  holder
		Append    bool
	}
	for !done() {
		frame := c.frames.frame()
		if frame == nil {
			break
		}
		r := decoded[struct {
			Result map[string]change
			Error  struct{ Message string }
		}]([]byte(frame["data"]))
		c.Error = r.Error.Message
		for kind, u := range r.Result {
			switch {
			case kind == "artifactUpdate" && u.Append:
				c.Text += u.Artifact.Parts[0].Text
			case kind == "artifactUpdate":
				c.Text = u.Artifact.Parts[0].Text
			case kind == "task":
				if c.Task = u.ID; len(u.Artifacts) > 0 {
					c.Text = u.Artifacts[0].Parts[0].Text
				}
			}
			if u.Status.State != "" {
				c.State = strings.TrimPrefix(u.Status.State, "TASK_STATE_")
			}
			for _, part := range u.Status.Message.Parts {
				if part.Metadata.MimeType == "application/vnd.protolabs.hitl-v1+json" {
					c.Card = decoded[card](part.Data)
				}
			}
			if call, has := u.Status.Message.Metadata["https://proto-labs.ai/a2a/ext/tool-call-v1"]; has {
				c.Calls = append(c.Calls, call.ToolCallID+" "+call.Name+" "+call.Phase)
			}
		}
	}
	return c.shows
}

func toolResults(req steerway.Request) (texts []string) {
	for _, entry := range req.History {
		if entry.Role == event.ToolRole {
			texts = append(texts, entry.Text)
		}
	}
	return texts
}

func TestProtoAgentApprovesDeniesAnswersAndDismisses(t *testing.T) {
	model := steerwaytest.NewModel(ok, shipIt, shipIt, askHue, askSize, askHue, shipIt, ok)
	c := serve(t, shipping(model)).tab()
	mentions(t, c.answers("approved").Error, "nothing was stored")
	c.want(404, "GET "+s, "")
	equal(t, c.types("Hello.").Text, "Done.")

	first := c.types("Ship.")
	approval := card{Kind: "approval", Title: "May ship run with this input?", Detail: `{"to":"<input>"}`}
	equal(t, first, shows{Task: first.Task, State: "INPUT_REQUIRED", Card: approval})
	mentions(t, c.answers("yes").Error, "still open")
	equal(t, c.answers("approved"), first)
	equal(t, c.answers("denied").Card, card{Question: "Which colour?"})
	form := c.answers("Teal.").Card
	equal(t, []string{form.Kind, form.Title}, []string{"form", "Size"})
	mentions(t, string(form.Steps[0].Schema), `"required":["n"]`)
	equal(t, c.answers(`{"n":3}`).Card, card{Question: "Which colour?"})
	equal(t, c.answers(dismissal).Card, approval)
	equal(t, c.answers(dismissal), shows{Task: first.Task, State: "COMPLETED", Text: "Done."})

	last := model.Requests()[7]
	equal(t, said(last), []string{"Hello.", "Ship."})
	for i, want := range []string{"<output>", "denied", "Teal.", `"n":3`, "dismissed", "denied"} {
		mentions(t, toolResults(last)[i], want)
	}
	mentions(t, c.answers("approved").Error, "nothing was stored")
	equal(t, c.info().Turn, 2)
}

func TestProtoAgentsFormGivesValuesOfTheSchemasTypes(t *testing.T) {
	ask := steerwaytest.Say("", steerwaytest.Call("request_user_input", json.RawMessage(`{"title":"Order","schema":{"type":"object","required":["gift","n"],
		"properties":{"gift":{"type":"boolean"},"n":{"type":"integer","enum":[1,2]},"code":{"type":"string","enum":["1","2"]},
		"days":{"type":"array","items":{"oneOf":[{"const":6},{"const":7}]}}}}}`)))
	model := steerwaytest.NewModel(ask, ask, ok)
	c := serve(t, shipping(model)).tab()
	c.types("Order.")
	mentions(t, c.answers(`{"n":"3"}`).Error, "still open")
	const sent = `{"n":"2","code":"1","days":["6","7"]}`
	c.answers(sent)
	equal(t, c.chat(sent, true), "Done.")
	const want = `{"code":"1","days":[6,7],"gift":false,"n":2}`
	equal(t, toolResults(model.Requests()[2]), []string{want, want})
}

func TestProtoAgentResolvesOnlyWithTheScope(t *testing.T) {
	x := serve(t, shipping(steerwaytest.NewModel(shipIt, askHue, ok)))
	sender := x.tab(x.token("ana", "s", "send", "read")...)
	hidden := sender.types("Ship.").Card
	mentions(t, hidden.Question, "needs the scope approve")
	equal(t, hidden, card{Question: hidden.Question})
	for _, text := range []string{"approved", "denied", dismissal} {
		mentions(t, sender.answers(text).Error, "needs the scope")
		mentions(t, x.tab(x.token("ann", "s", "answer", "send", "read")...).answers(text).Error, "needs the scope approve")
		mentions(t, x.tab(x.token("amy", "other", scopes...)...).answers(text).Error, "nothing was stored")
		x.want(403, "POST /api/chat", chatBody(text, true), x.token("ann", "s", "answer")...)
	}
	equal(t, x.callStatuses(), []event.CallStatus{event.CallPending})
	approver := x.tab(x.token("amy", "s", "approve")...)
	equal(t, approver.answers("approved").State, "INPUT_REQUIRED")
	mentions(t, approver.answers(dismissal).Error, "needs the scope answer")
	equal(t, x.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallPending})
	equal(t, x.chat(dismissal, true), "Done.")
}

func TestProtoAgentApprovesOnlyOverItsOwnSteers(t *testing.T) {
	for _, name := range []string{"", "ana"} {
		x := serve(t, shipping(steerwaytest.NewModel(shipIt, shipIt, ok)))
		c := x.tab()
		if name != "" {
			c = x.tab(x.token(name, "s", "send", "read", "approve")...)
		}
		first := c.types("Ship.")
		c.steers("msg-1", "Be quick.")
		equal(t, c.types("I reloaded the page."), first)
		c.answers("approved")
		c.replies(`{"pending":[]}`, "GET "+chatS+"/steer", "")
		x.send(`{"text":"Not on a Friday.","mode":"steer"}`)
		equal(t, c.answers("approved").State, "COMPLETED")
		equal(t, x.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallSkipped})
	}
}

func TestProtoAgentAnswersOnlyTheQuestionThatItShowed(t *testing.T) {
	x := serve(t, shipping(steerwaytest.NewModel(shipIt, shipIt, shipIt, ok, shipIt)))
	c := x.tab(x.token("ana", "s", "send", "read", "approve")...)
	c.types("Ship.")
	x.chat("denied", true)
	for _, text := range []string{"approved", "approved", "denied", dismissal} {
		mentions(t, c.answers(text).Error, "closed elsewhere")
	}
	equal(t, c.types("What now?").Card.Kind, "approval")

	approve := tabMessage("approved", resumeFields)
	for range 2 {
		equal(t, c.open("SendStreamingMessage", approve).toEnd().State, "INPUT_REQUIRED")
	}
	equal(t, x.callStatuses(), []event.CallStatus{event.CallDenied, event.CallCompleted, event.CallPending})
	c.answers("denied")
	c.types("Again.")
	equal(t, c.open("SendStreamingMessage", approve).toEnd().State, "COMPLETED")
	equal(t, len(x.info().Questions), 1)
}

func TestProtoAgentSteersAndStops(t *testing.T) {
	first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
	model := steerwaytest.NewModel(first.After(steerwaytest.Say("One.")), second.After(steerwaytest.Say("Two")), ok)
	c := serve(t, steerway.Agent{Model: model}).tab()
	c.start("Go.").until(func() bool { return c.Text == "One." })
	c.steers("msg-1", "Left.")
	c.steers("msg-2", "Right.")
	c.replies(`{"removed":true,"pending":1}`, "DELETE "+chatS+"/steer/msg-2", "")
	first.Release()
	c.until(func() bool { return c.Text == "One.\n\nTwo" })
	c.replies(`{"pending":[]}`, "GET "+chatS+"/steer", "")

	// Stop leaves the stream first, and then cancels the task.
	equal(t, c.frames.Close(), nil)
	equal(t, gist(c.task("CancelTask", c.Task)), "canceled One.")
	equal(t, c.types("Go on.").Text, "Done.")
	equal(t, said(model.Requests()[2]), []string{"Go.", "Left.", "Go on."})
}

func TestProtoAgentApprovesForASubagentAndCancelsIt(t *testing.T) {
	hold := steerwaytest.NewHold()
	call := steerwaytest.Call("delegate", map[string]string{"task": "Dig."})
	call.ID = "c1"
	c := serve(t, shipping(steerwaytest.NewModel(steerwaytest.Say("", call), shipIt, hold.Before(ok), ok))).tab()
	equal(t, c.types("Go.").Card.Kind, "approval")
	hasCall := func() bool { return len(c.Calls) > 0 }
	task := c.open("SendStreamingMessage", tabMessage("approved", resumeFields)).until(hasCall).Task
	equal(t, c.Calls, []string{"c1 task started"})
	<-hold.Reached()

	// A reload leaves the stream, and subscribes to the task.
	equal(t, c.frames.Close(), nil)
	c.open("SubscribeToTask", named(task)).until(hasCall)
	c.replies(`{"cancelled":true,"running":0}`, "POST "+chatS+"/delegations/c1/cancel", "")
	equal(t, c.toEnd(), shows{Task: task, State: "COMPLETED", Text: "Done.", Calls: []string{"c1 task started", "c1 task failed"}})
	mentions(t, c.open("SubscribeToTask", named(task)).toEnd().Error, "has ended")
}

func TestProtoAgentClosesATab(t *testing.T) {
	hold := steerwaytest.NewHold()
	c := serve(t, steerway.Agent{Model: steerwaytest.NewModel(hold.Before(ok))}).tab()
	c.replies(`{"deleted":false,"harvested":false}`, "DELETE "+chatS+"?harvest=false", "")
	c.start("Go.")
	<-hold.Reached()
	c.replies(`{"deleted":true,"harvested":false}`, "DELETE "+chatS+"?harvest=true", "")
	c.toEnd()
	c.want(404, "GET "+s, "")
}

func TestProtoAgentCompacts(t *testing.T) {
	type result struct {
		Message, Summary  string
		Refused, Archived bool
	}
	long, hold := steerwaytest.Say(strings.Repeat("Many words. ", 500)), steerwaytest.NewHold()
	model := steerwaytest.NewModel(long, long, long, steerwaytest.Say("The gist."), hold.Before(ok))
	x := serve(t, steerway.Agent{Model: model})
	compact := func() result { return as[result](x.want(200, "POST "+chatS+"/compact", "{}")) }
	equal(t, compact(), result{Message: "There is nothing to compact yet.", Refused: true})
	x.want(201, "PUT "+s, "")
	equal(t, compact().Refused, true)

	for range 3 {
		x.want(200, "POST /api/chat", `{"message":"Talk.","session_id":"s","model":"some/model","incognito":true}`)
	}
	done := compact()
	mentions(t, done.Message, "It now has about")
	equal(t, done, result{Message: done.Message, Summary: "The gist."})

	x.send(`{"text":"More."}`)
	<-hold.Reached()
	mentions(t, fmt.Sprint(model.Requests()[4].History), "The gist.")
	mentions(t, compact().Message, "will be compacted")
}
