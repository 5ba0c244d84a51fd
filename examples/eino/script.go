package main

import (
	"context"
	"strings"

	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

// script is an Eino chat model that needs no key. It says its reply in pieces.
type script func(ctx context.Context, input []*schema.Message, say func(*schema.Message)) error

func (s script) Stream(ctx context.Context, input []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	reader, writer := schema.Pipe[*schema.Message](0)
	go func() {
		defer writer.Close()
		if err := s(ctx, input, func(piece *schema.Message) { writer.Send(piece, nil) }); err != nil {
			writer.Send(nil, err)
		}
	}()
	return reader, nil
}

func (s script) Generate(ctx context.Context, input []*schema.Message, opts ...model.Option) (*schema.Message, error) {
	stream, err := s.Stream(ctx, input, opts...)
	if err != nil {
		return nil, err
	}
	return schema.ConcatMessageStream(stream)
}

// releaseScript looks only at the last message.
func releaseScript(_ context.Context, input []*schema.Message, say func(*schema.Message)) error {
	latest := input[len(input)-1]
	switch words := strings.ToLower(latest.Content); {
	case latest.Role == schema.Tool:
		say(schema.AssistantMessage(latest.Content, nil))
	case strings.Contains(words, "staging"):
		say(schema.AssistantMessage("Staging it is.", []schema.ToolCall{toolCall("deploy", `{"env":"staging"}`)}))
	case strings.Contains(words, "release"):
		say(schema.AssistantMessage("I will test, then deploy.", []schema.ToolCall{toolCall("run_tests", `{}`), toolCall("deploy", `{"env":"production"}`)}))
	default:
		say(schema.AssistantMessage(`I am a script, and know only "release" and "staging".`, nil))
	}
	return nil
}

func toolCall(name, input string) schema.ToolCall {
	return schema.ToolCall{ID: name, Function: schema.FunctionCall{Name: name, Arguments: input}}
}
