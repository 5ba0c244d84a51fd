package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// cutBatch streams a whole look and the start of an edit, steers, and returns the cut reply.
func cutBatch(r *rig) *event.StepReplied {
	r.Helper()
	r.tool("edit", Policy{Effect: event.Write}, nil)
	r.begin()
	asked := r.asked()
	asked.say(schema.AssistantMessage("On it.", []schema.ToolCall{{Index: new(3), ID: "l", Function: schema.FunctionCall{Name: "look", Arguments: "{"}}}))
	asked.say(schema.AssistantMessage("", []schema.ToolCall{{Index: new(3), Function: schema.FunctionCall{Arguments: "}"}}}))
	asked.say(schema.AssistantMessage("", []schema.ToolCall{{Index: new(4), ID: "e", Function: schema.FunctionCall{Name: "edit", Arguments: `{"pa`}}}))
	for e, err := range r.session.Events(r.ctx, 0) {
		check(err)
		if delta, is := e.Body.(*event.CallDelta); is && delta.Index == 1 && delta.Tool == "edit" {
			break
		}
	}
	must(r.session.Steer(r.ctx, "Stop."))
	return firstEvent[*event.StepReplied](r)
}

func TestASteerCutsABatchAndTheWholeReadAheadOfItRuns(t *testing.T) {
	r := newRig(t)
	r.tool("look", Policy{Effect: event.Read}, nil)
	if reply := cutBatch(r); reply.Cut != event.CutBySteer || reply.Text != "On it." || !slices.Equal(reply.Begun, []string{"edit"}) {
		t.Fatalf("the reply is %+v", reply)
	}
	asked := r.asked()
	if !slices.ContainsFunc(asked.input, func(m *schema.Message) bool { return m.Role == schema.User && strings.Contains(m.Content, "edit") }) {
		t.Errorf("the model was not told of the edit: %v", asked.input)
	}
	asked.reply("Stopped.")
	r.ended("completed", "look completed")
	r.wantRan("look")
}

func TestACallThatACutKeepsStillNeedsItsApproval(t *testing.T) {
	r := newRig(t)
	r.tool("look", Policy{Effect: event.Read, Approval: steerway.Always}, nil)
	cutBatch(r)
	if question := firstEvent[*event.QuestionOpened](r); question.Tool != "look" {
		t.Fatalf("the question is %+v", question)
	}
	r.wantRan()
}

// noCalls is a guard that removes every call from a reply.
type noCalls struct {
	adk.BaseChatModelAgentMiddleware
}

func (*noCalls) AfterModelRewriteState(ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext) (context.Context, *adk.ChatModelAgentState, error) {
	state.Messages[len(state.Messages)-1].ToolCalls = nil
	return ctx, state, nil
}

func TestACutRunsNoCallThatAHandlerRemoves(t *testing.T) {
	r := newRig(t)
	r.config.Handlers = []adk.ChatModelAgentMiddleware{&noCalls{}}
	r.tool("look", Policy{Effect: event.Read}, nil)
	cutBatch(r)
	r.asked().reply("Stopped.")
	r.ended("completed")
	r.wantRan()
}

func TestADirectAnswerGivesWayToTheReasonOfItsApproval(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{Approval: steerway.Always}, nil)
	r.config.ToolsConfig.ReturnDirectly = map[string]bool{"pay": true}
	r.begin()
	r.asked().reply("", "pay")
	check(r.session.Answer(r.ctx, firstEvent[*event.QuestionOpened](r).ID, event.Answer{Approve: new(true), Reason: "then tell Ana"}))
	r.asked("tool: *then tell Ana").reply("Paid, Ana.")
	r.ended("completed", "pay completed")
}

func TestAnApprovalStandsAndItsReasonReachesTheModel(t *testing.T) {
	r := newRig(t)
	r.tool("test", Policy{Approval: steerway.Always, OffersAlways: true}, nil)
	r.begin()
	r.asked().reply("", "test")
	check(r.session.Answer(r.ctx, firstEvent[*event.QuestionOpened](r).ID, event.Answer{Approve: new(true), Always: true, Reason: "but never push"}))
	r.asked("tool: *but never push").reply("", "test")
	r.asked().reply("Done.")
	r.ended("completed", "test completed", "test completed")
}

func TestAnApprovalSaysWhyAndACallIsLoggedWithItsPolicy(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{Approval: steerway.Always, ApprovalText: "It moves money.", ShowsAnswers: true}, nil)
	r.begin()
	r.asked().reply("", "pay")
	if text := firstEvent[*event.QuestionOpened](r).Text; text != "It moves money." {
		t.Errorf("the approval says %q", text)
	}
	if call := firstEvent[*event.StepReplied](r).Calls[0]; !call.ShowsAnswers {
		t.Errorf("the log has %+v", call)
	}
}

func TestADirectAnswerGivesWayToADenial(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{Approval: steerway.Always}, nil)
	r.tool("confirm", Policy{Effect: event.Read}, nil)
	r.config.ToolsConfig.ReturnDirectly = map[string]bool{"confirm": true}
	r.begin()
	r.asked().reply("", "confirm", "pay")
	check(r.session.Answer(r.ctx, firstEvent[*event.QuestionOpened](r).ID, event.Answer{Approve: new(false), Reason: "offer a voucher"}))
	r.asked("tool: confirm done", "tool: *offer a voucher").reply("A voucher?")
	r.ended("completed", "confirm completed", "pay denied")
}

func TestADirectAnswerGivesWayToAFailure(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{}, func(context.Context) error { return errors.New("card declined") })
	r.tool("confirm", Policy{Effect: event.Read}, nil)
	r.config.ToolsConfig.ReturnDirectly = map[string]bool{"confirm": true}
	r.begin()
	r.asked().reply("", "pay", "confirm")
	r.asked("tool: *card declined", "tool: confirm done").reply("The card was declined.")
	r.ended("completed", "pay failed", "confirm completed")
}
