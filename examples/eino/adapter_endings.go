package main

// How a reply ended: whole, cut short, filtered or broken off.

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
)

// ending is what a finish reason says of a reply.
type ending int

const (
	unknown ending = iota
	whole
	cutShort
	filtered
	abandoned
)

// endingOf knows the words of many hosts, since Eino passes them on unchanged.
func endingOf(reason string) ending {
	switch reason {
	case "", "stop", "tool_calls", "tool_call", "function_call", "tool_use", "end_turn", "stop_sequence",
		"eos", "eos_token", "end", "complete", "completed", "normal":
		return whole
	case "length", "model_length", "max_tokens", "max_output_tokens", "max_completion_tokens", "token_limit", "model_context_window_exceeded":
		return cutShort
	case "content_filter", "content_filtered", "safety", "image_safety", "recitation", "prohibited_content", "image_prohibited_content",
		"sensitive", "blocklist", "spii", "refusal", "guardrail_intervened":
		return filtered
	case "error", "failed", "insufficient_system_resource", "abort", "network_error", "function_call_filter", "malformed_function_call",
		"timeout", "cancelled", "canceled", "other", "pause_turn":
		return abandoned
	}
	return unknown
}

// finishReason returns a message's reason in lower case, without the detail that Gemini
// adds after a colon. It is empty if the message does not say that the reply has ended.
func finishReason(message *schema.Message) string {
	if message.ResponseMeta == nil {
		return ""
	}
	word, _, _ := strings.Cut(strings.ToLower(message.ResponseMeta.FinishReason), ":")
	if word == "null" || word == "finish_reason_unspecified" {
		return ""
	}
	return strings.TrimSpace(word)
}

// checkEnding returns why a reply that ended for this reason cannot be used, or nil.
func checkEnding(reason string) error {
	switch endingOf(reason) {
	case whole, cutShort:
		return nil
	case filtered:
		return fmt.Errorf("%w (%s)", steerway.ErrContentRefused, reason)
	case abandoned:
		return &steerway.RetryError{Err: fmt.Errorf("the model's reply is not whole (%s)", reason)}
	default:
		return fmt.Errorf("the model's reply ended for an unknown reason, so it may be unfinished (%s)", reason)
	}
}

// streamEnd gathers what a stream's chunks say of its end and its usage.
type streamEnd struct {
	// hasMeta says that a chunk had a ResponseMeta. A host's integration sets one before
	// the last chunk too, while a fake that reports no reason sets none.
	hasMeta bool
	// reason is the first that is not a normal end, or else the last.
	reason string
	usage  *schema.TokenUsage
}

func (e *streamEnd) add(chunk *schema.Message) {
	if chunk.ResponseMeta == nil {
		return
	}
	e.hasMeta = true
	if reason := finishReason(chunk); reason != "" && endingOf(e.reason) == whole {
		e.reason = reason
	}
	if usage := chunk.ResponseMeta.Usage; usage != nil {
		if e.usage == nil {
			e.usage = &schema.TokenUsage{}
		}
		// Chunks have running totals, and may leave out a count that an earlier one had.
		e.usage.PromptTokens = max(e.usage.PromptTokens, usage.PromptTokens)
		e.usage.CompletionTokens = max(e.usage.CompletionTokens, usage.CompletionTokens)
		e.usage.PromptTokenDetails.CachedTokens = max(e.usage.PromptTokenDetails.CachedTokens, usage.PromptTokenDetails.CachedTokens)
	}
}

// message returns a chunk that has only the reason and the usage.
func (e *streamEnd) message() *schema.Message {
	return &schema.Message{Role: schema.Assistant, ResponseMeta: &schema.ResponseMeta{FinishReason: e.reason, Usage: e.usage}}
}

// check returns why the reply of a stream that has closed cannot be used, or nil.
func (e *streamEnd) check(noFinishReason bool) error {
	if e.hasMeta && e.reason == "" && !noFinishReason {
		return &steerway.RetryError{Err: errors.New("the model's stream ended with no finish reason; if its host never sends one, set Options.NoFinishReason")}
	}
	return checkEnding(e.reason)
}

// classify applies Options.ModelError, and has a broken connection tried again.
func (a *adapter) classify(err error) error {
	err = a.opts.ModelError(err)
	_, retried := errors.AsType[*steerway.RetryError](err)
	_, network := errors.AsType[*net.OpError](err)
	if !retried && (network || errors.Is(err, io.ErrUnexpectedEOF)) {
		return &steerway.RetryError{Err: err}
	}
	return err
}
