package main

import (
	"context"
	"slices"
	"testing"

	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func TestASteerReachesTheNextRequest(t *testing.T) {
	r := newRig(t)
	started, release := r.heldTool("look", event.Read)
	r.begin()
	r.asked("system: Be brief.", "user: Go.").reply("Looking.", "look")
	started()
	must(r.session.Steer(r.ctx, "In French."))
	release()
	r.asked("system: Be brief.", "user: Go.", "assistant: Looking.", "tool: look done", "user: *", "user: In French.").reply("Voilà.")
	r.ended("completed", "look completed")
}

func TestALateSteerIsAnsweredInTheSameTurn(t *testing.T) {
	r := newRig(t)
	r.begin()
	final := r.asked()
	must(r.session.Steer(r.ctx, "In French."))
	final.reply("Done.")
	r.asked("system: Be brief.", "user: Go.", "assistant: Done.", "user: *", "user: In French.").reply("Fini.")
	if turn := r.ended("completed"); turn.Text != "Done.\n\nFini." || turn.Last != "Fini." {
		t.Errorf("the turn ended with %q", turn.Text)
	}
}

func TestTheGateSkipsOneCallAmongParallelOnes(t *testing.T) {
	for name, sequentially := range map[string]bool{"parallel": false, "sequential": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.ToolsConfig.ExecuteSequentially = sequentially
			aStarted, releaseA := r.heldTool("a", event.Read)
			bStarted, releaseB := r.heldTool("b", event.Read)
			r.tool("pay", Policy{}, nil)
			r.begin()
			r.asked().reply("", "a", "b", "pay")
			aStarted()
			if !sequentially {
				bStarted()
			}
			must(r.session.Steer(r.ctx, "Don't pay."))
			releaseA()
			releaseB()
			r.asked("tool: a done", "tool: b done", "tool: *skipped", "user: *", "user: Don't pay.").reply("I won't.")
			r.ended("completed", "a completed", "b completed", "pay skipped")
			r.wantRan("a", "b")
		})
	}
}

func TestAnApprovalSurvivesARestart(t *testing.T) {
	for name, approve := range map[string]bool{"approved": true, "denied": false} {
		t.Run(name, func(t *testing.T) {
			r, dir := newRig(t), t.TempDir()
			r.tool("look", Policy{Effect: event.Read}, nil)
			r.tool("pay", Policy{Approval: steerway.Always}, nil)
			r.tool("tell", Policy{}, nil)
			r.open(dir)
			must(r.session.Followup(r.ctx, "Go."))
			r.asked().reply("Paying.", "look", "pay", "tell")
			question := firstEvent[*event.QuestionOpened](r)
			r.wantRan("look")

			check(r.rt.Close())
			r.open(dir)
			check(r.session.Answer(r.ctx, question.ID, event.Answer{Approve: &approve}))
			if approve {
				r.asked("assistant: Paying.", "tool: look done", "tool: pay done", "tool: tell done").reply("Paid.")
				r.ended("completed", "look completed", "pay completed", "tell completed")
				r.wantRan("look", "pay", "tell")
			} else {
				r.asked("assistant: Paying.", "tool: look done", "tool: *denied", "tool: *skipped").reply("Not paid.")
				r.ended("completed", "look completed", "pay denied", "tell skipped")
				r.wantRan("look")
			}
		})
	}
}

func TestARewindTakesMessagesFromTheModelAndSaysWhatStands(t *testing.T) {
	r := newRig(t)
	r.tool("deploy", Policy{}, nil)
	r.tool("pay", Policy{Approval: steerway.Always}, nil)
	r.begin()
	r.asked().reply("One.")
	r.ended("completed")
	second := must(r.session.Followup(r.ctx, "Deploy, then pay."))
	r.asked().reply("", "deploy", "pay")
	firstEvent[*event.QuestionOpened](r)

	report := must(r.session.Rewind(r.ctx, event.Rewind{Before: second.ID, Message: &event.Message{Text: "Do neither."}}))
	if got := statuses(report.Stands); !slices.Equal(got, []string{"deploy completed"}) {
		t.Errorf("the calls that stand are %q", got)
	}
	r.asked("system: Be brief.", "user: Go.", "assistant: One.", "user: *deploy", "user: Do neither.").reply("Fine.")
	r.wantRan("deploy")
}

func TestAToolAsksAPerson(t *testing.T) {
	for name, parked := range map[string]bool{"answered when parked": true, "answered while a neighbour runs": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.add(must(utils.InferTool("ask", "", func(ctx context.Context, _ struct{}) (string, error) {
				return CallFrom(ctx).Ask("Which one?")
			})), Policy{Effect: event.Read})
			started, release := r.heldTool("look", event.Read)
			r.tool("pay", Policy{}, nil)
			r.begin()
			r.asked().reply("", "ask", "look", "pay")
			started()
			question := firstEvent[*event.QuestionOpened](r)
			if parked {
				release()
				firstEvent[*event.LeaseEnded](r)
			}
			check(r.session.Answer(r.ctx, question.ID, event.Answer{Text: "The red one."}))
			if !parked {
				release()
			}
			r.asked("tool: The red one.", "tool: look done", "tool: pay done").reply("Done.")
			r.ended("completed", "ask completed", "look completed", "pay completed")
			r.wantRan("look", "pay")
		})
	}
}

func TestAToolDelegates(t *testing.T) {
	r := newRig(t)
	r.tool("hand", Policy{Effect: event.Read}, func(ctx context.Context) error { return CallFrom(ctx).Delegate("Count.", "") })
	r.tool("pay", Policy{}, nil)
	r.begin()
	r.asked().reply("", "hand", "pay")
	r.asked("system: Be brief.", "user: Count.").reply("Three.")
	r.asked("tool: *Three.", "tool: pay done").reply("Done.")
	r.ended("completed", "hand completed", "pay completed")
	r.wantRan("hand", "pay")
}

func TestAStopReportsEveryCall(t *testing.T) {
	r := newRig(t)
	r.tool("look", Policy{Effect: event.Read}, nil)
	started, _ := r.heldTool("build", event.Write)
	r.tool("pay", Policy{}, nil)
	r.begin()
	r.asked().reply("", "look", "build", "pay")
	started()
	report := must(r.session.Interrupt(r.ctx, event.Stop{}))
	if got := statuses(report.Calls); !slices.Equal(got, []string{"look completed", "build interrupted", "pay not_started"}) || !report.Calls[1].Check {
		t.Fatalf("the report is %+v", report)
	}
	r.wantRan("build", "look")
	must(r.session.Followup(r.ctx, "And now?"))
	r.asked("tool: look done", "tool: *interrupted", "tool: *not_started", "user: *", "user: And now?")
}

func TestACutReplyKeepsItsStreamedTextAndRunsNoCall(t *testing.T) {
	for name, cut := range map[string]func(*rig){
		"stop":   func(r *rig) { must(r.session.Interrupt(r.ctx, event.Stop{Message: &event.Message{Text: "No."}})) },
		"urgent": func(r *rig) { must(r.session.Send(r.ctx, event.Message{Text: "No.", Urgent: true})) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.tool("look", Policy{Effect: event.Read}, nil)
			r.begin()
			r.asked().say(schema.AssistantMessage("I will", []schema.ToolCall{toolCall("look", "{}")}))
			if delta := firstEvent[*event.Delta](r); delta.Text != "I will" {
				t.Fatalf("a watcher saw %q", delta.Text)
			}
			cut(r)
			if reply := firstEvent[*event.StepReplied](r); string(reply.Cut) != name || len(reply.Calls) > 0 {
				t.Fatalf("the reply is %+v", reply)
			}
			if input := r.asked("user: No.").input; input[2].Content != "I will" {
				t.Errorf("the model was sent %v", input)
			}
			r.wantRan()
		})
	}
}

func TestACallThatMiddlewareHoldsBackDoesNotBeginOverASteer(t *testing.T) {
	r := newRig(t)
	r.tool("edit", Policy{Effect: event.Write}, nil)
	r.config.ToolsConfig.ToolCallMiddlewares = []compose.ToolMiddleware{{Invokable: func(next compose.InvokableToolEndpoint) compose.InvokableToolEndpoint {
		return func(ctx context.Context, input *compose.ToolInput) (*compose.ToolOutput, error) {
			must(r.session.Steer(ctx, "Stop."))
			return next(ctx, input)
		}
	}}}
	r.begin()
	r.asked().reply("", "edit")
	r.asked("tool: *held up", "user: *", "user: Stop.").reply("Stopped.")
	r.ended("completed", "edit failed")
	r.wantRan()
}

func TestAnApprovalOverridesASteerThatItsGiverHasSeen(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{Approval: steerway.Always}, nil)
	r.begin()
	r.asked().reply("", "pay")
	question := firstEvent[*event.QuestionOpened](r)
	must(r.session.Steer(r.ctx, "Hurry."))
	check(r.session.Answer(r.ctx, question.ID, event.Answer{Approve: new(true), Seen: must(r.session.Info(r.ctx)).Seq}))
	r.asked("tool: pay done", "user: *", "user: Hurry.").reply("Paid.")
	r.ended("completed", "pay completed")
}
