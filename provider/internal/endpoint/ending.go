package endpoint

import (
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Ending is what a host's finish reason, stop reason or status says of a reply.
type Ending int

// The kinds of ending. Only Whole and CutShort leave a reply that can be used.
const (
	Unknown Ending = iota
	Whole
	CutShort
	Filtered
	Abandoned
)

// EndingOf reads a reason in any letter case, with "-" for "_", and up to a colon, where
// Gemini adds a detail. Gateways pass on the words of the host behind them, so all formats
// share one list. No reason at all is Whole: the caller has seen the stream's last event.
func EndingOf(reason string) Ending {
	word, _, _ := strings.Cut(strings.ToLower(reason), ":")
	switch strings.ReplaceAll(strings.TrimSpace(word), "-", "_") {
	case "", "stop", "tool_calls", "tool_call", "function_call", "tool_use", "end_turn", "stop_sequence",
		"eos", "eos_token", "end", "complete", "completed", "normal":
		return Whole
	case "length", "model_length", "max_tokens", "max_output_tokens", "max_completion_tokens", "token_limit", "model_context_window_exceeded":
		return CutShort
	case "content_filter", "content_filtered", "safety", "image_safety", "recitation", "prohibited_content", "image_prohibited_content",
		"sensitive", "blocklist", "spii", "refusal", "guardrail_intervened":
		return Filtered
	case "error", "insufficient_system_resource", "abort", "network_error", "function_call_filter", "malformed_function_call",
		"timeout", "cancelled", "canceled", "other", "in_progress", "queued":
		return Abandoned
	}
	return Unknown
}

// CheckEnding returns how a reply that ended for this reason was cut, or why it cannot
// be used. The host's explanation may be empty.
func (e *Endpoint) CheckEnding(reason, explanation string) (event.Cut, error) {
	said := strings.TrimSuffix(reason+": "+explanation, ": ")
	switch EndingOf(reason) {
	case Whole:
		return "", nil
	case CutShort:
		return event.CutByMaxTokens, nil
	case Filtered:
		return "", &kindError{kind: steerway.ErrContentRefused, error: e.Fatalf("declined to answer, or was stopped by the host's content filter; reword the request, or use another model: %s", said)}
	case Abandoned:
		return "", e.Passingf("gave up on its reply: %s", said)
	default:
		return "", e.Fatalf("ended its reply for an unknown reason, so it may be unfinished; send the request again or reword it: %s", said)
	}
}
