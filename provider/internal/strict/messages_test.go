package strict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// messages is Anthropic's format. A newer model thinks unasked and binds its
// thinking to the conversation; an older one needs that of the open tool loop.
type messages struct {
	serial
	older bool
	// thoughts is by signature.
	thoughts map[string]thought
	// bindings holds what the thinking in the reply to a request is bound to.
	bindings map[*request]thought
}

type thought struct{ text, prefix, previous string }

func newMessages(older bool) *messages {
	return &messages{older: older, thoughts: map[string]thought{}, bindings: map[*request]thought{}}
}

func (*messages) path() string { return "/messages" }

func (*messages) failure(kind failure, detail string) *refusal {
	status, e := 400, object{"type": "invalid_request_error", "message": detail}
	switch kind {
	case unauthorised:
		status, e["type"] = 401, "authentication_error"
	case busy:
		status, e["type"] = 529, "overloaded_error"
	case noQuota:
		status, e["type"], e["details"] = 429, "rate_limit_error", object{"error_code": "enforced_spend_limit_reached"}
	case overflow:
		e["message"] = "prompt is too long: 200412 tokens > 200000 maximum"
	}
	return &refusal{status, object{"type": "error", "error": e, "request_id": "req_011"}}
}

func (*messages) midStream(detail string) string {
	return named("error", object{"error": object{"type": "overloaded_error", "message": detail}})
}

func (m *messages) check(r *request) *refusal {
	turns, problem := m.turns(r.body)
	if problem = cmp.Or(m.checkSettings(r), checkToolChoice(r.body, `{"type":"none"}`), checkClaudeTools(r.body.list("tools")), checkClaudeImages(r), problem, checkPairs(turns)); problem == "" {
		problem = m.checkThinking(r, turns)
	}
	if problem != "" {
		return m.failure(invalid, problem)
	}
	return nil
}

func (m *messages) checkSettings(r *request) string {
	limit, _ := r.body["max_tokens"].(float64)
	thinking := r.body.object("thinking")
	budget, _ := thinking["budget_tokens"].(float64)
	extra := r.body.unknown("model max_tokens messages system tools tool_choice stream thinking output_config cache_control metadata")
	switch {
	case r.header.Get("Anthropic-Version") != "2023-06-01":
		return "anthropic-version: header is required"
	case limit < 1:
		return "max_tokens: Field required"
	case extra != "":
		return extra + ": Extra inputs are not permitted"
	case thinking.has("block_binding") && !strings.Contains(strings.Join(r.header.Values("Anthropic-Beta"), ","), "thinking-binding-controls-2026-08-01"):
		return "thinking.block_binding: Extra inputs are not permitted"
	case thinking.text("type") == "enabled" && (budget < 1024 || budget >= limit):
		return "thinking.budget_tokens: must be at least 1024 and less than max_tokens"
	case thinking.text("type") == "adaptive" && m.older:
		return "adaptive thinking is not supported on this model"
	case slices.ContainsFunc(r.body.list("system"), isBlankText):
		return "system: text content blocks must contain non-whitespace text"
	}
	for _, tool := range r.body.list("tools") {
		if !plainName.MatchString(tool.text("name")) || tool.object("input_schema").text("type") != "object" {
			return "tools: a name and an input_schema of the type object are required"
		}
	}
	return ""
}

type turn struct {
	role   string
	blocks []object
}

// turns merges neighbouring messages of one role, as the API does.
func (m *messages) turns(body object) (turns []turn, problem string) {
	for _, message := range body.list("messages") {
		role, blocks := message.text("role"), message.list("content")
		switch {
		case role != "user" && role != "assistant" && (role != "system" || m.older):
			return nil, fmt.Sprintf("Unexpected role %q", role)
		case len(blocks) == 0:
			return nil, "all messages must have non-empty content"
		case signatureOf(blocks[len(blocks)-1]) != "":
			return nil, "The final block in an assistant message cannot be `thinking`"
		}
		for _, block := range blocks {
			if problem := checkBlock(role, block); problem != "" {
				return nil, problem
			}
		}
		if len(turns) == 0 || turns[len(turns)-1].role != role {
			turns = append(turns, turn{role: role})
		}
		last := &turns[len(turns)-1]
		last.blocks = append(last.blocks, blocks...)
	}
	if len(turns) == 0 || turns[len(turns)-1].role == "assistant" {
		return nil, "The conversation must end with a user message"
	}
	if m.older && turns[0].role == "assistant" {
		return nil, `first message must use the "user" role`
	}
	for i, t := range turns {
		if t.role == "system" && (i == 0 || turns[i-1].role != "user" || i+1 < len(turns) && turns[i+1].role != "assistant") {
			return nil, "a system message must follow a user message, and be last or precede an assistant message"
		}
	}
	return turns, ""
}

func isBlankText(block object) bool { return block.text("type") == "text" && blank(block.text("text")) }

func signatureOf(block object) string { return block.text("signature") + block.text("data") }

func checkBlock(role string, block object) string {
	switch role + " " + block.text("type") {
	case "user text", "assistant text", "system text":
		if isBlankText(block) {
			return "text content blocks must contain non-whitespace text"
		}
	case "user image":
		if source := block.object("source"); source.text("type") != "base64" || !readableImage("data:"+source.text("media_type")+";base64,"+source.text("data")) {
			return "Could not process image"
		}
	case "user document":
		if source := block.object("source"); source.text("type") != "base64" || !readablePDF("data:"+source.text("media_type")+";base64,"+source.text("data")) {
			return "The PDF specified was not valid."
		}
	case "user tool_result":
		if content := block.list("content"); len(content) == 0 || slices.ContainsFunc(content, isBlankText) {
			return "tool_result: content cannot be empty"
		}
		for _, inner := range block.list("content") {
			if block["is_error"] == true && inner.text("type") != "text" {
				return "tool_result: all content must be type `text` if `is_error` is true"
			}
			if problem := checkBlock(role, inner); problem != "" {
				return problem
			}
		}
	case "assistant tool_use":
		if !plainName.MatchString(block.text("id")) {
			return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
		}
		if block.text("name") == "" || block.object("input") == nil {
			return "tool_use: a name is required, and input should be a valid dictionary"
		}
	case "assistant thinking":
		if !block.has("thinking") {
			return "thinking.thinking: Field required"
		}
	case "assistant redacted_thinking":
	default:
		return fmt.Sprintf("a %s message cannot hold a %q block", role, block.text("type"))
	}
	return ""
}

func checkPairs(turns []turn) string {
	used, open := map[string]bool{}, map[string]bool{}
	for _, t := range turns {
		owed := len(open)
		for i, block := range t.blocks {
			switch kind := block.text("type"); {
			case kind == "tool_result" && !open[block.text("tool_use_id")]:
				return "unexpected `tool_use_id` found in `tool_result` blocks"
			case kind == "tool_result":
				delete(open, block.text("tool_use_id"))
			case i < owed:
				return "`tool_use` ids were found without `tool_result` blocks immediately after"
			case kind == "tool_use" && used[block.text("id")]:
				return "`tool_use` ids must be unique"
			case kind == "tool_use":
				used[block.text("id")], open[block.text("id")] = true, true
			}
		}
		if len(t.blocks) < owed {
			return "`tool_use` ids were found without `tool_result` blocks immediately after"
		}
	}
	return ""
}

func (m *messages) thinks(r *request) bool {
	kind := r.body.object("thinking").text("type")
	return kind == "enabled" || !m.older && kind != "disabled"
}

func (m *messages) checkThinking(r *request, turns []turn) string {
	drop := r.body.object("thinking").object("block_binding").text("prefix_mismatch_behavior") == "drop_block"
	var prompt, prefix strings.Builder
	write := func(role string, block object) {
		block = maps.Clone(block)
		delete(block, "cache_control")
		prompt.WriteString(role + encode(block) + "\n")
		if signatureOf(block) == "" {
			prefix.WriteString(role + encode(block) + "\n")
		}
	}
	for _, setting := range append(r.body.list("tools"), r.body.list("system")...) {
		write("setting", setting)
	}
	previous := ""
	for _, t := range turns {
		for _, block := range t.blocks {
			if strings.HasSuffix(block.text("type"), "thinking") {
				signed, known := m.thoughts[signatureOf(block)]
				switch {
				case !known || signed.text != block.text("thinking"):
					return "Invalid `signature` in `thinking` block"
				case m.older || signed.prefix == prefix.String() && (previous == "" || previous == signed.previous):
					previous = signatureOf(block)
					r.replayed++
				case !drop:
					return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
				}
			}
			write(t.role, block)
		}
	}
	if m.older && m.thinks(r) && !loopBeginsWithThinking(turns) {
		return "When `thinking` is enabled, a final `assistant` message must start with a thinking block"
	}
	r.prompt, m.bindings[r] = prompt.String(), thought{prefix: prefix.String(), previous: previous}
	return ""
}

// loopBeginsWithThinking looks at the first reply after the user's last words.
func loopBeginsWithThinking(turns []turn) bool {
	begins := true
	for _, t := range slices.Backward(turns) {
		if t.role == "assistant" {
			begins = signatureOf(t.blocks[0]) != ""
		} else if t.blocks[len(t.blocks)-1].text("type") != "tool_result" {
			break
		}
	}
	return begins
}

func (m *messages) stream(r *request, a answer) []string {
	frames := []string{named("message_start", object{"message": object{
		"id": m.next("msg_%024d"), "type": "message", "role": "assistant", "model": r.body["model"], "content": []any{},
		"usage": object{"input_tokens": 12, "cache_read_input_tokens": len(r.raw) / 4, "cache_creation_input_tokens": 0, "output_tokens": 1},
	}}), named("ping", object{})}
	index := 0
	block := func(start object, kind, field, text string, last ...object) {
		frames = append(frames, named("content_block_start", object{"index": index, "content_block": start}))
		var deltas []object
		for _, piece := range pieces(text) {
			deltas = append(deltas, object{"type": kind, field: piece})
		}
		for _, delta := range append(deltas, last...) {
			frames = append(frames, named("content_block_delta", object{"index": index, "delta": delta}))
		}
		frames = append(frames, named("content_block_stop", object{"index": index}))
		index++
	}
	bound := m.bindings[r]
	sign := func(text string) string {
		signature := m.next("Eq+" + r.body.text("model") + "/%d==")
		m.thoughts[signature] = thought{text, bound.prefix, bound.previous}
		bound.previous = signature
		return signature
	}
	if m.thinks(r) && (a.reasoning != "" || m.older) {
		text := a.reasoning
		if a.quirk%3 == 1 {
			text = "" // only its signature is shown
		}
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", text, object{"type": "signature_delta", "signature": sign(text)})
		if a.quirk%3 == 2 {
			block(object{"type": "redacted_thinking", "data": sign("")}, "", "", "")
		}
	}
	stop := "end_turn"
	if a.text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", a.text)
	}
	for _, c := range a.calls {
		id := m.callID(c, "toolu_01%022d")
		block(object{"type": "tool_use", "id": id, "name": c.tool, "input": object{}}, "input_json_delta", "partial_json", c.arguments)
		stop = "tool_use"
	}
	if a.cut {
		stop = "max_tokens"
	}
	return append(frames,
		named("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": 20}}),
		named("message_stop", object{}))
}
