package server_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// serveRefund returns once the approval of a refund is open.
func serveRefund(t *testing.T) (x *site, answer string, paid *atomic.Int32) {
	paid = new(atomic.Int32)
	x = serve(t, steerway.Agent{
		Model: steerwaytest.NewModel(steerwaytest.Say("", event.Call{Tool: "refund", Input: []byte(`{"order":"<input>"}`)}), ok),
		Tools: []steerway.Tool{{Name: "refund", Approval: steerway.Always, OffersAlways: true, Run: func(context.Context, *steerway.Call) (string, error) {
			paid.Add(1)
			return "paid", nil
		}}},
	})
	x.done(x.send(`{"id":"m","text":"Refund my order."}`).ID)
	return x, "POST " + s + "/questions/" + x.info().Questions[0].ID + "/answer", paid
}

func TestAnApprovalOverridesOnlyTheSteersThatItsGiverHasSeen(t *testing.T) {
	for name, c := range map[string]struct {
		approver string
		scopes   []string
		seen     func(before, after int64) int64
		paid     int32
	}{
		"who cannot read":                   {"boss", []string{"approve"}, func(_, _ int64) int64 { return 0 }, 0},
		"who cannot read, and claims to":    {"boss", []string{"approve"}, func(_, after int64) int64 { return after }, 0},
		"who looked before the steer":       {"boss", []string{"approve", "read"}, func(before, _ int64) int64 { return before }, 0},
		"who looked after it":               {"boss", []string{"approve", "read"}, func(_, after int64) int64 { return after }, 1},
		"who sent the steer and names none": {"customer", []string{"approve"}, func(_, _ int64) int64 { return 0 }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			x, answer, paid := serveRefund(t)
			before := x.info().Seq
			x.want(202, "POST "+s+"/messages", `{"id":"keep","text":"Stop, I will keep it."}`, x.token("customer", "s", "send")...)
			info := x.info()
			equal(t, info.Questions[0].Steers, []event.WaitingSteer{{
				MessageRef: event.MessageRef{Session: "s", ID: "keep"}, Text: "Stop, I will keep it.", Sender: "customer", Seq: info.Seq,
			}})
			x.want(200, answer, fmt.Sprintf(`{"approve":true,"seen":%d}`, c.seen(before, info.Seq)), x.token(c.approver, "s", c.scopes...)...)
			equal(t, x.done("keep").State, event.MessageCompleted)
			equal(t, paid.Load(), c.paid)
		})
	}
}

func TestAnEditorCannotPassForTheSender(t *testing.T) {
	x, answer, paid := serveRefund(t)
	x.want(202, "POST "+s+"/messages", `{"id":"keep","text":"Hurry."}`, x.token("boss", "s", "send")...)
	x.want(200, "PATCH "+s+"/messages/keep", `{"text":"Do not pay.","sender":"boss"}`, x.token("auditor", "s", "control")...)
	x.refused(422, event.ErrInvalidAnswer, answer, `{"approve":true,"seen":9999}`)
	x.want(200, answer, `{"approve":true}`, x.token("boss", "s", "approve")...)
	x.done("keep")
	equal(t, paid.Load(), 0)
}

func TestStandingApprovalsAreListedByScopeAndCleared(t *testing.T) {
	x, answer, _ := serveRefund(t)
	x.want(200, answer, `{"approve":true,"always":true,"reason":"<reason>"}`)
	x.done("m")
	for scopes, want := range map[string]string{"read": "", "approve": "input reason"} {
		shown := x.want(200, "GET "+s, "", x.token("ana", "s", "read", scopes)...)
		equal(t, []any{markersIn(string(shown.body)), len(as[event.Session](shown).Approvals)}, []any{want, 1})
	}
	one := "DELETE " + s + "/approvals/" + x.info().Approvals[0].ID
	x.refused(403, event.ErrForbidden, one, "", x.token("ana", "s", "approve")...)
	x.refused(404, event.ErrNotFound, "DELETE "+s+"/approvals/other", "")
	for _, line := range []string{one, one, "DELETE " + s + "/approvals"} {
		equal(t, len(as[event.Session](x.want(200, line, "", x.token("ana", "s", "control")...)).Approvals), 0)
	}
}

func TestAReaderSeesOnlyTheNameOfAStreamingCall(t *testing.T) {
	writing := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{Model: writing.After(steerwaytest.Say("", steerwaytest.Call("edit", map[string]string{"path": "a.go"})))})
	x.send(`{"text":"Edit."}`)
	<-writing.Reached()
	for scope, want := range map[string]string{"read": "", "inspect": `{"path":"a.go"}`} {
		events := x.listen("", x.token("ana", "s", scope)...).until("call.delta")
		equal[event.Body](t, events[len(events)-1].Body, &event.CallDelta{Turn: 1, Step: 1, Tool: "edit", Input: want})
	}
}
