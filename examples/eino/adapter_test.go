package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func TestEveryKindOfToolIsGated(t *testing.T) {
	r := newRig(t)
	result := &schema.ToolResult{Parts: []schema.ToolOutputPart{{Type: schema.ToolPartTypeText, Text: "a"}, {Type: schema.ToolPartTypeImage}}}
	r.tool("plain", Policy{}, nil)
	r.add(must(utils.InferStreamTool("stream", "", func(context.Context, struct{}) (*schema.StreamReader[string], error) {
		return schema.StreamReaderFromArray([]string{"one ", "two"}), nil
	})), Policy{})
	r.add(must(utils.InferEnhancedTool("rich", "", func(context.Context, struct{}) (*schema.ToolResult, error) { return result, nil })), Policy{})
	r.add(must(utils.InferEnhancedStreamTool("both", "", func(context.Context, struct{}) (*schema.StreamReader[*schema.ToolResult], error) {
		return streamOf(result), nil
	})), Policy{})
	r.config.ToolsConfig.UnknownToolsHandler = func(_ context.Context, name, _ string) (string, error) { return "handled " + name, nil }
	all := []string{"plain", "stream", "rich", "both", "other"}
	r.begin()

	asked := r.asked()
	must(r.session.Steer(r.ctx, "Sure?"))
	asked.reply("", all...)
	r.asked("tool: *skipped", "tool: *skipped", "tool: *skipped", "tool: *skipped", "tool: *skipped", "user: *", "user: Sure?").reply("", all...)
	r.asked("tool: plain done", "tool: one two", "tool: a\n[image left out*", "tool: a\n[image left out*", "tool: handled other").reply("Done.")
	r.wantRan("plain")
}

func TestABadCallFailsAndTheRestGoOn(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{Approval: steerway.Always}, nil)
	r.tool("errs", Policy{}, func(context.Context) error { return errors.New("no disk") })
	r.tool("panics", Policy{}, func(context.Context) error { panic("oops") })
	r.tool("works", Policy{}, nil)
	r.begin()
	r.asked().replyWith(schema.AssistantMessage("", []schema.ToolCall{
		toolCall("pay", `{"to":`), toolCall("missing", "{}"), toolCall("errs", "{}"), toolCall("panics", "{}"), toolCall("works", " "),
	}))
	r.asked("tool: *JSON object", "tool: *no tool", "tool: *no disk", "tool: *oops", "tool: works done").reply("Done.")
	r.ended("completed", "pay failed", "missing failed", "errs failed", "panics failed", "works completed")
	r.wantRan("errs", "panics", "works")
}

func TestAModelsErrorIsRetriedOrFailsTheTurn(t *testing.T) {
	r := newRig(t)
	busy := errors.New("busy")
	r.opts.ModelError = func(err error) error {
		if errors.Is(err, busy) {
			return &steerway.RetryError{Err: err, After: time.Millisecond}
		}
		return err
	}
	r.begin()
	r.asked().end <- busy
	r.asked("user: Go.").end <- errors.New("no credit")
	if turn := r.ended("failed"); turn.Reason != "no credit" {
		t.Errorf("the reason is %q", turn.Reason)
	}
}

func TestMaxIterationsFailsTheTurn(t *testing.T) {
	r := newRig(t)
	r.config.MaxIterations = 1
	r.tool("look", Policy{}, nil)
	r.begin()
	r.asked().reply("", "look")
	if turn := r.ended("failed", "look completed"); !strings.Contains(turn.Reason, "max iterations") {
		t.Errorf("the reason is %q", turn.Reason)
	}
}

func TestTheTokenLimitDropsTheCalls(t *testing.T) {
	r := newRig(t)
	r.tool("pay", Policy{}, nil)
	r.begin()
	message := schema.AssistantMessage("I", []schema.ToolCall{toolCall("pay", "{}")})
	message.ResponseMeta = &schema.ResponseMeta{FinishReason: "length", Usage: &schema.TokenUsage{PromptTokens: 7, CompletionTokens: 3}}
	r.asked().replyWith(message)
	if turn := r.ended("max_tokens"); turn.Usage != (event.Usage{Input: 7, Output: 3}) {
		t.Errorf("the usage is %+v", turn.Usage)
	}
	r.wantRan()
}

func TestReturnDirectlyGivesWayToASteer(t *testing.T) {
	r := newRig(t)
	r.tool("answer", Policy{Effect: event.Read}, nil)
	r.config.ToolsConfig.ReturnDirectly = map[string]bool{"answer": true}
	r.begin()
	asked := r.asked()
	must(r.session.Steer(r.ctx, "Again."))
	asked.reply("", "answer")
	r.asked("user: Again.").reply("", "answer")
	if turn := r.ended("completed", "answer completed", "answer completed"); turn.Text != "answer done" {
		t.Errorf("the turn ended with %q", turn.Text)
	}
}

func TestTheModelGetsInstructionsImagesAndItsOwnExtras(t *testing.T) {
	r := newRig(t)
	r.tool("look", Policy{}, nil)
	r.open(t.TempDir())
	must(r.session.Configure(r.ctx, event.SettingsEdit{Instructions: new("Use {braces}.")}))
	must(r.session.Send(r.ctx, event.Message{Parts: []event.Part{{Type: event.ImagePart, MediaType: "image/gif", Data: []byte("GIF89a")}}}))
	message := schema.AssistantMessage("", []schema.ToolCall{toolCall("look", "{}")})
	message.Extra, message.ToolCalls[0].Extra = map[string]any{"signature": "m"}, map[string]any{"signature": "c"}
	r.asked().replyWith(message)

	input := r.asked("system: Be brief.\n\nUse {braces}.", "user: ", "assistant: ", "tool: look done").input
	if image := input[1].UserInputMultiContent[0].Image; *image.Base64Data != "R0lGODlh" || image.MIMEType != "image/gif" {
		t.Errorf("the image is %+v", image)
	}
	if input[2].Extra["signature"] != "m" || input[2].ToolCalls[0].Extra["signature"] != "c" {
		t.Errorf("the reply came back as %#v", input[2])
	}
}

func TestTheEinoModelCompacts(t *testing.T) {
	r := newRig(t)
	r.begin()
	r.asked().reply(strings.Repeat("Many words. ", 500))
	r.ended("completed")
	must(r.session.Compact(r.ctx))
	r.asked("user: *Many words.").reply("The gist.")
	must(r.session.Followup(r.ctx, "More."))
	r.asked("user: *The gist.", "user: More.")
}

// shouting is a user's own handler.
type shouting struct {
	adk.BaseChatModelAgentMiddleware
}

func (*shouting) BeforeModelRewriteState(ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext) (context.Context, *adk.ChatModelAgentState, error) {
	latest := state.Messages[len(state.Messages)-1]
	latest.Content = strings.ToUpper(latest.Content)
	return ctx, state, nil
}

func (s *shouting) AfterModelRewriteState(ctx context.Context, state *adk.ChatModelAgentState, mc *adk.ModelContext) (context.Context, *adk.ChatModelAgentState, error) {
	return s.BeforeModelRewriteState(ctx, state, mc)
}

func TestTheUsersHandlersRunInsideTheStep(t *testing.T) {
	r := newRig(t)
	r.config.Handlers = []adk.ChatModelAgentMiddleware{&shouting{}}
	r.begin()
	r.asked("user: GO.").reply("Done.")
	if turn := r.ended("completed"); turn.Text != "DONE." {
		t.Errorf("the log has %q", turn.Text)
	}
}

func TestASummarysRequestPassesNoHandler(t *testing.T) {
	r := newRig(t)
	r.config.Handlers = []adk.ChatModelAgentMiddleware{&shouting{}}
	r.begin()
	r.asked("user: GO.").reply(strings.Repeat("Many words. ", 500))
	r.ended("completed")
	must(r.session.Compact(r.ctx))
	r.asked("user: *Go.").reply("The gist.")
}

func TestWhatWouldBypassSteerwayIsRefused(t *testing.T) {
	for want, change := range map[string]func(*rig){
		`"pay" has no effect`: func(r *rig) { r.opts.Tools = map[string]Policy{"Pay": {}} },
		"Options.ModelError":  func(r *rig) { r.config.ModelRetryConfig = &adk.ModelRetryConfig{} },
		"ToolAliases":         func(r *rig) { r.config.ToolsConfig.ToolAliases = map[string]compose.ToolAliasConfig{"pay": {}} },
		"Exit":                func(r *rig) { r.config.Exit = adk.ExitTool{} },
	} {
		r := newRig(t)
		r.tool("pay", Policy{}, nil)
		change(r)
		if _, err := Adapt(r.ctx, &r.config, r.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestTheModelGetsFiles(t *testing.T) {
	r := newRig(t)
	r.open(t.TempDir())
	must(r.session.Send(r.ctx, event.Message{Parts: []event.Part{
		{Type: event.FilePart, Name: "notes.txt", MediaType: "text/plain", Data: []byte("Some notes.")},
		{Type: event.FilePart, Name: "a.pdf", MediaType: event.PDF, Data: []byte("%PDF-1")},
	}}))
	parts := r.asked().input[1].UserInputMultiContent
	if len(parts) != 3 || !matches(parts[0].Text, `[The attached file "notes.txt"*Some notes.`) || parts[2].File.Name != "a.pdf" || *parts[2].File.Base64Data != "JVBERi0x" {
		t.Errorf("the parts are %+v", parts)
	}
}

func TestASideQuestionHasTheAgentsInstruction(t *testing.T) {
	r := newRig(t)
	r.tool("look", Policy{}, nil)
	r.begin()
	r.asked()
	must(r.session.Send(r.ctx, event.Message{ID: "q", Mode: event.Aside, Text: "Busy?"}))
	r.asked("system: Be brief.", "user: Go.", "user: [*", "user: Busy?").reply("Yes.")
	if receipt := must(r.session.Wait(r.ctx, "q", event.UntilDone)); receipt.Answer != "Yes." {
		t.Errorf("the receipt is %+v", receipt)
	}
}
