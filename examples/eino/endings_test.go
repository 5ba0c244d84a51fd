package main

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"io"
	"strings"
	"testing"

	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway/event"
)

func chunk(text, reason string) *schema.Message {
	usage := &schema.TokenUsage{PromptTokens: 900, CompletionTokens: 5}
	return &schema.Message{Role: schema.Assistant, Content: text, ResponseMeta: &schema.ResponseMeta{FinishReason: reason, Usage: usage}}
}

func TestOnlyAKnownEndingIsSuccess(t *testing.T) {
	for reason, outcome := range map[string]event.Outcome{"end_turn": "completed", "TOKEN_LIMIT": "max_tokens", "SPII": "failed", "novel": "failed"} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			r.opts.ModelName = "m1"
			r.begin()
			asked := r.asked()
			asked.say(chunk("Half", reason))
			asked.replyWith(chunk("", "stop"))
			if turn := r.ended(outcome); turn.Usage.Input != 900 || turn.Usage.Model != "m1" {
				t.Errorf("the usage is %+v", turn.Usage)
			}
			if reason == "SPII" {
				must(r.session.Followup(r.ctx, "Again."))
				if first := r.asked("user: Again.").input[1]; !strings.HasPrefix(first.Content, "[") {
					t.Errorf("the refused message was sent as %q", first.Content)
				}
			}
		})
	}
}

func TestABrokenStreamIsAskedForAgain(t *testing.T) {
	for name, c := range map[string]struct {
		reason string
		err    error
	}{"closed": {}, "abandoned": {reason: "timeout"}, "torn": {err: io.ErrUnexpectedEOF}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.begin()
			asked := r.asked()
			asked.say(chunk("It is 4", c.reason))
			asked.end <- c.err
			r.asked("assistant: It is 4", "user: *").replyWith(chunk("2.", "stop"))
			if turn := r.ended("completed"); turn.Text != "It is 42." || turn.Usage.Input != 1800 || !turn.Usage.Incomplete {
				t.Errorf("the turn is %+v", turn)
			}
		})
	}
}

func TestAModelMayNeverGiveAReason(t *testing.T) {
	r := newRig(t)
	r.opts.NoFinishReason = true
	r.begin()
	r.asked().replyWith(chunk("Done.", ""))
	r.ended("completed")
}

func TestAStoppedRequestKeepsItsUsage(t *testing.T) {
	r := newRig(t)
	r.begin()
	r.asked().say(chunk("Half", ""))
	firstEvent[*event.Delta](r)
	must(r.session.Interrupt(r.ctx, event.Stop{}))
	if turn := r.ended("interrupted"); turn.Usage.Input != 900 || !turn.Usage.Incomplete {
		t.Errorf("the usage is %+v", turn.Usage)
	}
}

func TestAReplyWithOnlyReasoningIsAskedForAgain(t *testing.T) {
	r := newRig(t)
	r.begin()
	r.asked().replyWith(&schema.Message{Role: schema.Assistant, ReasoningContent: "Hm."})
	r.asked("user: *").reply("Seven.")
	if turn := r.ended("completed"); turn.Text != "Seven." {
		t.Errorf("the answer is %q", turn.Text)
	}
}

func TestAResultsImagesFollowTheLastResult(t *testing.T) {
	r := newRig(t)
	var picture bytes.Buffer
	check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	r.tool("shoot", Policy{}, func(ctx context.Context) error { return CallFrom(ctx).ShowImage("image/png", picture.Bytes()) })
	r.tool("look", Policy{}, nil)
	r.begin()
	r.asked().reply("", "shoot", "look")
	input := r.asked("tool: shoot done*", "tool: look done", "user: ").input
	if parts := input[len(input)-1].UserInputMultiContent; len(parts) != 2 || parts[1].Image.MIMEType != "image/png" {
		t.Errorf("the last message has %+v", parts)
	}
}
