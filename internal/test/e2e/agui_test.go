//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

func (u user) scoped(name, scopes string) string {
	return strings.TrimSpace(u.ok("token", "--name", name, "--prefix", "s", "--scopes", scopes))
}

func TestAGUISteersAcrossTwoReplicas(t *testing.T) {
	needsAGUIClient(t)
	c := newCluster(t)
	a, b := c.join(), c.join()
	page := c.aguiPage(replicaToken)

	first, r := page.run(a.server, "Review it."), c.model.next()
	r.say("Reading")
	first.shows("assistant: Reading")
	second := page.run(b.server, "Only the tests.").started()
	r.answer(" it all.")
	equal(t, first.ends("success").Text, "Reading it all.")
	r = c.model.next()
	equal(t, r.said(), []string{"Review it.", "Only the tests."})
	r.frames <- object{"delta": object{"reasoning_content": "Easy."}}
	r.answer("They pass.")
	end := second.ends("success")
	equal(t, end.Text, "They pass.")
	history := []string{"user: Review it.", "assistant: Reading it all.", "user: Only the tests.", "reasoning: Easy.", "assistant: They pass."}
	equal(t, end.Messages, history)

	// This steer is posted before the reply that it follows has begun.
	first, r = page.run(b.server, "Ship it.").started(), c.model.next()
	second = page.run(a.server, "Today.").started()
	r.answer("When?")
	first.ends("success")
	c.model.next().answer("Done.")
	history = append(history, "user: Ship it.", "assistant: When?", "user: Today.", "assistant: Done.")
	equal(t, second.ends("success").Messages, history)

	// A page that hangs up stops nothing, and one that has lost its history gets it back.
	first, r = page.run(a.server, "Write."), c.model.next()
	r.say("Chapter")
	first.shows("assistant: Chapter")
	page.order(object{"abort": true})
	first.ends("")
	again, reloaded := page.run(b.server, nil).started(), c.aguiPage(replicaToken).run(a.server, nil).started()
	r.answer(" one.")
	history = append(history, "user: Write.", "assistant: Chapter one.")
	equal(t, again.ends("success").Messages, history)
	equal(t, reloaded.ends("success").Messages, history)
}

func TestAGUIWithAnOutsideWorker(t *testing.T) {
	needsAGUIClient(t)
	c := newCluster(t)
	c.flags = []string{"--auto-approve=false"}
	a, b := c.join(), c.join()
	work := func(path, body string) string {
		t.Helper()
		status, reply := c.ask(b, http.MethodPost, path, body)
		if status >= 300 {
			t.Fatalf("%s: %d %s", path, status, reply)
		}
		return reply
	}
	take := func() (lease string) {
		lease = "/v1/leases/" + decode[event.Work](t, work("/v1/work", `{"session":"s","wait":30}`)).Lease
		work(lease+"/next", "")
		return lease
	}
	c.ask(b, http.MethodPut, "/v1/sessions/s", `{"agent":"external"}`)
	page := c.aguiPage(replicaToken)

	run := page.run(a.server, "Refund me.").started()
	lease := take()
	work(lease+"/steps/1/delta", `{"text":"One"}`)
	run.shows("assistant: One")
	work(lease+"/steps/1/reply", `{"text":"A moment.","calls":[{"id":"c","tool":"refund","input":{"usd":5},"approval":true}]}`)
	contains(t, work(lease+"/steps/1/calls/c/start", ""), "parked")
	contains(t, work(lease+"/next", ""), "parked")
	asked := run.ends("interrupt")
	equal(t, asked.Interrupts[0].ToolCallID, "c")

	run = page.run(b.server, nil, asked.resolved(object{"approved": true})).started()
	lease = take()
	contains(t, work(lease+"/steps/1/calls/c/start", ""), `"run":true`)
	work(lease+"/steps/1/calls/c/finish", `{"output":"Sent."}`)
	work(lease+"/next", "")
	work(lease+"/steps/2/reply", `{"text":"Refunded."}`)
	work(lease+"/end", `{"output":{"usd":5}}`)
	end := run.ends("success")
	equal(t, end.Messages, []string{"user: Refund me.", `assistant: A moment. refund{"usd":5}`, "tool: Sent.", "assistant: Refunded."})
	equal(t, string(end.Result), `{"usd":5}`)
}

func TestAGUIApprovalsUnderScopedTokens(t *testing.T) {
	needsAGUIClient(t)
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	session, page := u.client(s).Session("s"), u.aguiPage(u.scoped("ana", "read,send,approve"))
	must(session.Configure(t.Context(), event.SettingsEdit{Tenant: new("s"), Workspace: new(".")}))
	const ship = `{"command":"echo shipped"}`
	yes := object{"approved": true}

	run := page.run(s, "Ship it.")
	m.next().call("run_command", ship)
	asked := run.ends("interrupt")
	equal(t, asked.Interrupts[0].Reason, "tool_call")
	equal(t, asked.Interrupts[0].Metadata.Input, object{"command": "echo shipped"})
	equal(t, asked.Messages, []string{"user: Ship it.", "assistant: run_command{}"})
	page.run(s, nil, asked.resolved(object{"approved": "yes"})).ends("invalid_answer")
	page.run(s, nil, asked.resolved(object{"approved": true, "editedArgs": object{"command": "true"}})).ends("editedArgs")
	u.aguiPage(u.scoped("eve", "read")).run(s, nil, asked.resolved(yes)).ends("scope approve")

	// The page was never shown this steer, so its approval does not override it.
	must(session.Send(t.Context(), event.Message{Text: "Not on Friday.", Sender: "bo"}))
	run = page.run(s, nil, asked.resolved(yes))
	r := m.next()
	contains(t, r.texts("tool")[0], "skipped")
	r.call("run_command", ship)
	contains(t, strings.Join(run.ends("interrupt").Messages, "\n"), "user: Not on Friday.")

	// This one it is shown, by a run that repeats an old answer.
	must(session.Send(t.Context(), event.Message{Text: "Are you sure?", Sender: "bo"}))
	late := u.aguiPage(u.scoped("cy", "read,approve"))
	again := late.run(s, nil, asked.resolved(yes)).ends("interrupt")
	equal(t, again.Messages[len(again.Messages)-1], "user: Are you sure?")
	run = late.run(s, nil, again.resolved(yes))
	r = m.next()
	contains(t, r.texts("tool")[1], "shipped")
	r.call("run_command", ship)
	asked = run.ends("interrupt")
	if strings.Contains(strings.Join(asked.Messages, "\n"), "shipped") {
		t.Errorf("a token without inspect saw a call's input or output: %q", asked.Messages)
	}

	// A page that may not approve is told of the question. Cancelling it only waits for whoever may.
	waiting := u.aguiPage(u.scoped("di", "read,send"))
	told := waiting.run(s, nil).ends("interrupt")
	equal(t, []bool{told.Interrupts[0].Metadata.Answerable, asked.Interrupts[0].Metadata.Answerable}, []bool{false, true})
	equal(t, len(told.Interrupts[0].Metadata.Input), 0)
	customer := waiting.run(s, "Please hurry.", told.cancelled()).started()
	run = late.run(s, nil, asked.resolved(object{"approved": false, "reason": "Once is enough."}))
	r = m.next()
	contains(t, r.texts("tool")[2], "Once is enough.")
	equal(t, r.last(), "Please hurry.")
	r.answer("Fine.")
	equal(t, customer.ends("success").Messages, run.ends("success").Messages)
	late.run(s, "Hello.").ends("scope send")
}

func TestAGUIQuestionsStopsAndFailures(t *testing.T) {
	needsAGUIClient(t)
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	session, page := u.client(s).Session("s"), u.aguiPage(u.token())
	equal(t, page.run(s, nil).ends("success").Messages, []string{})

	run := page.run(s, "Book it.")
	m.next().call("ask_human", `{"question":"Which day?"}`)
	asked := run.ends("interrupt")
	equal(t, fmt.Sprintln(asked.Interrupts[0].Reason, asked.Interrupts[0].Message), "input_required Which day?\n")
	run = page.run(s, nil, asked.resolved(object{"text": "Monday"}))
	r := m.next()
	contains(t, r.texts("tool")[0], "Monday")
	r.call("request_user_input", `{"title":"Seats","schema":{"type":"object","properties":{"seats":{"type":"integer"}},"required":["seats"]}}`)
	asked = run.ends("interrupt")
	equal(t, asked.Interrupts[0].ResponseSchema.Required, []string{"seats"})
	page.run(s, nil, asked.resolved(object{"seats": "two"})).ends("invalid_answer")
	run = page.run(s, nil, asked.resolved(object{"seats": 42}))
	r = m.next()
	contains(t, r.texts("tool")[1], "42")
	r.call("ask_human", `{"question":"Window?"}`)

	// A failure after a resume must leave the client free to post.
	run = page.run(s, "Never mind.", run.ends("interrupt").cancelled())
	r = m.next()
	equal(t, r.last(), "Never mind.")
	r.refuse("no such model")
	equal(t, len(run.ends("error failed").Interrupts), 0)

	const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	image := func(source object) []object {
		return []object{{"type": "text", "text": "Look."}, {"type": "image", "source": source}}
	}
	page.run(s, image(object{"type": "url", "value": s.url + "/a.png"})).ends("fetches nothing")
	run, r = page.run(s, image(object{"type": "data", "mimeType": "image/png", "value": pixel})), m.next()
	equal(t, r.last(), "image_url")
	r.say("A dot")
	run.shows("assistant: A dot")
	u.ok("stop", "s")
	stopped := run.ends("cancelled").Messages
	equal(t, stopped[len(stopped)-3:], []string{"user: Never mind.", "user: Look.+image", "assistant: A dot"})

	// A stop holds a steer that the model has not read, and its run says so.
	run = page.run(s, "Count.")
	m.next().say("One")
	run.shows("assistant: One")
	steer := page.run(s, "Faster.").started()
	u.ok("stop", "s")
	run.ends("cancelled")
	contains(t, strings.Join(steer.ends("error unread").Messages, "\n"), "assistant: One", "user: Faster.")

	// What a rewind takes back leaves the page, although the page posts it.
	first := must(session.Transcript(t.Context(), event.TranscriptQuery{})).Entries[0].Message
	must(session.Rewind(t.Context(), event.Rewind{Before: first}))
	run, r = page.run(s, "Again."), m.next()
	equal(t, r.said(), []string{"Faster.", "Again."}) // the held steer goes with the next turn
	r.say("Well")
	run.shows("assistant: Well")
	s.signal(syscall.SIGTERM)
	equal(t, run.ends("error disconnected").Messages, []string{"user: Faster.", "user: Again.", "assistant: Well"})
}
