package scenario

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestQuestionSurvivesARestartAndItsAnswerPrecedesASteer(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			h.startCalls(askHuman("Which branch?"))
			q := h.question()
			equal(h, "text", q.Text, "Which branch?")
			h.send(event.Steer, "hurry")
			end(h)
			equal(h, "question", h.question(), q)
			h.asked(1)
			h.answer(event.Answer{Text: "main"})
			h.finished("= main", "!", "hurry")
		})
	}
}

func form(schema string) event.Call {
	return steerwaytest.Call("request_user_input", map[string]any{"title": "Booking", "schema": json.RawMessage(schema)})
}

func values(object string) event.Answer { return event.Answer{Values: json.RawMessage(object)} }

func TestMessagesWaitBehindAFormUntilItIsResolved(t *testing.T) {
	prepare := func(h *harness) event.Question {
		h.startCalls(form(`{"type":"object","properties":{"seats":{"type":"integer","minimum":1}},"required":["seats"]}`))
		q := h.question()
		h.send(event.Steer, "first")
		h.send(event.Inject, "second")
		h.send(event.Steer, "third")
		for _, bad := range []event.Answer{
			{}, yes, {Text: "2"}, values(`{}`), values(`{"seats":0}`), values(`{"seats":1.5}`),
			values(`{"seats":"2"}`), values(`[2]`), values(`null`), values(`{"seats":`),
		} {
			h.refused(h.s.Answer(h.ctx, q.ID, bad), event.ErrInvalidAnswer)
		}
		h.refused(h.s.Answer(h.ctx, "other", values(`{"seats":2}`)), event.ErrNotFound)
		equal(h, "question", h.question(), q)
		h.asked(1)
		return q
	}
	runCase(t, "by an answer", func(h *harness) {
		q := prepare(h)
		h.answer(values(`{ "seats": 2 }`))
		h.ok(h.s.Answer(h.ctx, q.ID, values(`{"seats":2}`)))
		h.finished(`= {"seats":2}`, "!", "first", "!", "second", "!", "third")
	})
	runCase(t, "by a dismissal", func(h *harness) {
		q := prepare(h)
		h.ok(h.s.Dismiss(h.ctx, q.ID, ""))
		turn := h.finished("= cancelled", "!", "first", "!", "second", "!", "third")
		equal(h, "report", statuses(turn.Calls), []string{"cancelled"})
	})
}

func TestAFormsNumbersAreJudgedAndQuotedAsTheyWereTyped(t *testing.T) {
	run(t, func(h *harness) {
		h.startCalls(form(`{"properties":{
			"price":{"type":"number","minimum":0.1,"maximum":500,"multipleOf":0.01},
			"tips":{"items":{"multipleOf":0.1}}}}`))
		for typed, fault := range map[string]string{
			`{"price":-3}`:          "price: minimum: -3 is less than 0.1",
			`{"price":500.1}`:       "price: maximum: 500.1 is greater than 500",
			`{"price":19.999}`:      "price: multipleOf: 19.999 is not a multiple of 0.01",
			`{"tips":[0.3,0.35]}`:   "tips: multipleOf: 0.35 is not a multiple of 0.1",
			`{"price":1e999}`:       "the number 1e999 is too large",
			`{"price":"1/2 is 50"}`: "price: type: 1/2 is 50 has type",
		} {
			err := h.s.Answer(h.ctx, h.question().ID, values(typed))
			h.refused(err, event.ErrInvalidAnswer)
			h.contains(err.Error(), fault)
		}
		h.answer(values(`{"price":19.99,"tips":[0.3,0.7]}`))
		h.finished(`= {"price":19.99,"tips":[0.3,0.7]}`)
	})
}

func TestQuestionThatCannotBeAskedIsAFailedResult(t *testing.T) {
	for name, c := range map[string]struct {
		call event.Call
		why  string
	}{
		"blank":         {askHuman(" \n"), "blank"},
		"not an object": {form(`{"type":"string"}`), `must be "object"`},
		"empty schema":  {form(`{}`), `must be "object"`},
		"no schema":     {form(`null`), "schema"},
		"a cycle":       {form(`{"type":"object","allOf":[{"$ref":"#"}]}`), "$ref"},
		"bad pattern":   {form(`{"type":"object","properties":{"a":{"pattern":"("}}}`), "not usable"},
		"unknown type":  {form(`{"type":"object","properties":{"a":{"type":"text"}},"required":["a"]}`), "not usable"},
	} {
		runCase(t, name, func(h *harness) {
			h.startCalls(c.call)
			h.finished("= failed")
			h.contains(h.lastRequest()[2].Text, c.why)
		})
	}
}

func (h *harness) interviewTool(effect event.Effect) {
	h.agent.Tools = append(h.agent.Tools, steerway.Tool{Name: "interview", Effect: effect, Run: func(_ context.Context, c *steerway.Call) (string, error) {
		from, err := c.Ask("From?")
		if err != nil {
			return "", err
		}
		to, err := c.Ask("To?")
		return from + " to " + to, err
	}})
}

func TestToolAsksTwiceAcrossCrashes(t *testing.T) {
	for _, effect := range []event.Effect{event.Read, event.Irreversible} {
		runCase(t, string(effect), func(h *harness) {
			h.interviewTool(effect)
			h.startCalls(call("interview"))
			for _, step := range [][2]string{{"From?", "Oslo"}, {"To?", "Rome"}} {
				settle()
				h.crash()
				equal(h, "question", h.question().Text, step[0])
				h.answer(event.Answer{Text: step[1]})
			}
			h.finished("= Oslo to Rome")
		})
	}
}

func TestQuestionAnsweredWhileAReadStillRuns(t *testing.T) {
	run(t, func(h *harness) {
		read := h.heldTool("read", event.Read)
		h.interviewTool(event.Read)
		h.startCalls(call("read"), call("interview"))
		h.answer(event.Answer{Text: "Oslo"})
		h.answer(event.Answer{Text: "Rome"})
		read.Release()
		h.finished("= read done", "= Oslo to Rome")
		h.ran("read")
	})
}

func TestParkedTurnCostsNoGoroutine(t *testing.T) {
	for name, first := range map[string]event.Call{"approval": call("deploy"), "question": askHuman("Which?"), "subagent": delegate("a")} {
		runCase(t, name, func(h *harness) {
			h.guardedTool("deploy")
			h.openTeam(scripts{"task": {say("", first, call("deploy"))}, "a": {say("", askHuman("Which?"))}})
			before := goroutines()
			h.send(event.Followup, "task")
			h.question()
			equal(h, "goroutines", goroutines(), before)
		})
	}
}
