package strict

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// chat is Chat Completions, in one host's dialect: "plain", "template" (a chat
// template under llama.cpp that wants roles to alternate), or a preset's name.
type chat struct {
	serial
	dialect string
	// signed holds what must come back with a call, by its id.
	signed map[string]string
	// signatures holds all that were handed out.
	signatures map[string]bool
}

func newChat(dialect string) *chat {
	return &chat{dialect: dialect, signed: map[string]string{}, signatures: map[string]bool{}}
}

func (*chat) path() string { return "/chat/completions" }

func (c *chat) failure(kind failure, detail string) *refusal {
	r := openAIFailure(kind, detail)
	if kind == overflow {
		detail = "This model's maximum context length is 131072 tokens."
	}
	switch c.dialect {
	case "gemini":
		e := object{"code": r.status, "message": detail, "status": "INVALID_ARGUMENT"}
		if quota := map[failure]string{busy: "RequestsPerMinutePerProject", noQuota: "RequestsPerDayPerProject"}[kind]; quota != "" {
			e["status"], e["message"] = "RESOURCE_EXHAUSTED", "You exceeded your current quota. "+detail
			e["details"] = []object{{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []object{{"quotaId": "Generate" + quota}}}}
		}
		if kind == overflow {
			e["message"] = "The input token count (1048999) exceeds the maximum number of tokens allowed (1048576)."
		}
		r.body = []object{{"error": e}}
	case "mistral":
		if kind != noQuota {
			r.body = object{"object": "error", "message": detail, "type": "invalid_request_error", "param": nil, "code": "3230"}
		}
	case "deepseek", "openrouter":
		if kind == noQuota {
			r.status = 402
		}
		r.body = object{"error": object{"code": r.status, "message": detail}}
	case "template":
		if kind == overflow {
			r.body = object{"error": object{"code": 400, "type": "exceed_context_size_error", "message": "the request exceeds the available context size, try increasing it"}}
		}
	}
	return r
}

func (*chat) midStream(detail string) string {
	return "data: " + encode(object{"error": object{"code": 502, "type": "server_error", "message": detail}}) + "\n\ndata: [DONE]\n\n"
}

func (c *chat) check(r *request) *refusal {
	list := r.body.list("messages")
	if extra := c.unknownField(r.body); extra != "" && c.dialect == "mistral" {
		return &refusal{422, object{"object": "error", "type": "invalid_request_error", "message": object{
			"detail": []object{{"type": "extra_forbidden", "loc": []string{"body", extra}, "msg": "Extra inputs are not permitted"}},
		}}}
	} else if extra != "" {
		return c.failure(invalid, "Unrecognized request argument supplied: "+extra)
	}
	if problem := cmp.Or(checkToolChoice(r.body, `"none"`), checkFunctions(r.body.list("tools")), c.checkOrder(list), c.checkContent(list), c.checkReasoning(r, list)); problem != "" {
		return c.failure(invalid, problem)
	}
	if c.dialect == "template" && !alternates(list) {
		return &refusal{500, object{"error": object{"code": 500, "type": "server_error",
			"message": "After the optional system message, conversation roles must alternate user/assistant/user/assistant/..."}}}
	}
	r.prompt = encode(r.body["tools"])
	for _, m := range list {
		r.prompt += "\n" + m.text("role") + m.text("tool_call_id") + encode([]any{m["tool_calls"], m["reasoning"], m["reasoning_content"], m["reasoning_details"]})
		for _, part := range m.list("content") {
			r.prompt += strings.ReplaceAll(part.text("text"), "\n", "") + part.object("image_url").text("url") + part.object("file").text("file_data") + part.text("document_url")
		}
	}
	return nil
}

// unknownField also finds what only another host would have sent.
func (c *chat) unknownField(body object) string {
	top, message, call := "model messages tools tool_choice parallel_tool_calls stream max_tokens reasoning_effort prompt_cache_key", "role content tool_calls tool_call_id name", "id type function"
	if c.dialect != "mistral" {
		top += " stream_options"
	}
	switch c.dialect {
	case "plain", "template":
		top, message = top+" max_completion_tokens", message+" reasoning_content"
	case "ollama":
		message += " reasoning"
	case "deepseek":
		top, message = top+" thinking", message+" reasoning_content"
	case "gemini":
		top, call = top+" max_completion_tokens", call+" extra_content"
	case "openrouter":
		top, message = top+" max_completion_tokens reasoning cache_control session_id usage", message+" reasoning reasoning_details"
	}
	extra := body.unknown(top)
	for _, m := range body.list("messages") {
		extra = cmp.Or(extra, m.unknown(message))
		for _, made := range m.list("tool_calls") {
			extra = cmp.Or(extra, made.unknown(call))
		}
	}
	return extra
}

var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

func (c *chat) checkOrder(list []object) string {
	const unanswered = "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
	used, open, last := map[string]bool{}, map[string]bool{}, ""
	for _, m := range list {
		role := m.text("role")
		switch {
		case role == "tool" && !open[m.text("tool_call_id")]:
			return "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
		case role == "tool":
			delete(open, m.text("tool_call_id"))
		case len(open) > 0:
			return unanswered
		case role != "user" && role != "assistant" && (role != "system" || last != ""),
			c.dialect == "mistral" && role == "user" && last == "tool":
			return fmt.Sprintf("Unexpected role '%s' after role '%s'", role, last)
		case c.dialect == "gemini" && m.has("tool_calls") && last != "user" && last != "tool":
			return "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
		}
		for _, made := range m.list("tool_calls") {
			switch id, function := made.text("id"), made.object("function"); {
			case id == "" || len(id) > 40 || used[id]:
				return "Invalid 'tool_calls.id': it must be unique, with 1 to 40 characters."
			case c.dialect == "mistral" && !mistralID.MatchString(id):
				return "Tool call id was " + id + " but must be a-z, A-Z, 0-9, with a length of 9."
			case made.text("type") != "function" || !plainName.MatchString(function.text("name")):
				return "Invalid 'function.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
			case !isObject(function.text("arguments")):
				return "invalid tool call arguments"
			}
			used[made.text("id")], open[made.text("id")] = true, true
		}
		last = role
	}
	if len(open) > 0 {
		return unanswered
	}
	if last != "user" && last != "tool" {
		return "Expected last role User or Tool but got " + last
	}
	return ""
}

func (c *chat) checkContent(list []object) string {
	for _, m := range list {
		role, parts := m.text("role"), m.list("content")
		if _, isList := m["content"].([]any); isList && role == "assistant" {
			return "The content of an assistant message must be a string."
		}
		if m.has("tool_calls") {
			continue
		}
		if len(parts) == 0 {
			return "A message must have content."
		}
		for _, part := range parts {
			switch isText := part.text("type") == "text"; {
			case isText && blank(part.text("text")):
				return "A message must have content."
			case !isText && role != "user":
				return "Image URLs are only allowed for messages with role 'user'."
			case !isText:
				if problem := c.checkAttachment(part); problem != "" {
					return problem
				}
			}
		}
	}
	return ""
}

func alternates(list []object) bool {
	n := 0
	for _, m := range list {
		if role := m.text("role"); role == "user" || role == "assistant" && !m.has("tool_calls") {
			if (role == "user") != (n%2 == 0) {
				return false
			}
			n++
		}
	}
	return true
}

func (c *chat) checkReasoning(r *request, list []object) string {
	for _, m := range list {
		if m.text("role") != "assistant" {
			continue
		}
		var first object
		if calls := m.list("tool_calls"); len(calls) > 0 {
			first = calls[0]
		}
		got := cmp.Or(m.text("reasoning_content"), m.text("reasoning"))
		switch c.dialect {
		case "deepseek":
			if r.body.has("tools") && !m.has("reasoning_content") {
				return "The `reasoning_content` in the thinking mode must be passed back to the API."
			}
		case "gemini":
			got = first.object("extra_content").object("google").text("thought_signature")
			if first != nil && !c.signatures[got] && got != "skip_thought_signature_validator" {
				return "Function call is missing a valid thought_signature."
			}
		case "openrouter":
			for _, d := range m.list("reasoning_details") {
				if d.text("type") == "reasoning.text" && (d.text("text") == "" || d.text("signature") == "") {
					return "Invalid `signature` in `thinking` block"
				}
			}
			if got = ""; m.has("reasoning_details") {
				if got = joinDetails(m.list("reasoning_details")); !c.signatures[got] {
					return "The reasoning_details were changed."
				}
			}
		}
		if want := c.signed[first.text("id")]; want != "" && got != want {
			return "The reasoning of a call must be passed back unchanged."
		}
		if c.signatures[got] {
			r.replayed++
		}
	}
	return ""
}

func joinDetails(details []object) (joined string) {
	for _, d := range details {
		joined += d.text("text") + d.text("signature") + d.text("data")
	}
	return joined
}

func (c *chat) stream(r *request, a answer) (frames []string) {
	id := c.next("chatcmpl-%d")
	chunk := func(fields object) {
		fields["id"], fields["object"], fields["model"] = id, "chat.completion.chunk", r.body["model"]
		frames = append(frames, "data: "+encode(fields)+"\n\n")
	}
	delta := func(d object) { chunk(object{"choices": []object{{"index": 0, "delta": d, "finish_reason": nil}}}) }
	if c.dialect == "openrouter" {
		frames = append(frames, ": OPENROUTER PROCESSING\n\n")
	}
	delta(object{"role": "assistant", "content": ""})
	signature := c.streamReasoning(a, delta)
	for _, piece := range pieces(a.text) {
		if c.dialect == "mistral" && a.quirk%2 == 1 {
			delta(object{"content": []object{{"type": "text", "text": piece}}})
		} else {
			delta(object{"content": piece})
		}
	}
	finish := "stop"
	for i, made := range a.calls {
		function := object{"name": made.tool, "arguments": made.arguments}
		first := object{"index": i, "type": "function", "function": function, "id": c.callID(made, cmp.Or(callIDs[c.dialect], "call_%024d"))}
		// DeepSeek wants the text of the reasoning, which an abandoned reply still has.
		if i == 0 && made.id == freshID && (!a.abandoned || c.dialect == "deepseek") {
			c.signed[first.text("id")] = signature
		}
		// Without an index of its own, only a new id tells one call from the next.
		switch distinct := made.id == freshID; {
		case c.dialect == "ollama" && distinct && i == 0, c.dialect == "ollama" && distinct && a.calls[i-1].id == freshID:
			first["index"] = 0
		case c.dialect == "gemini" && distinct:
			delete(first, "index")
		}
		if c.dialect == "gemini" && i == 0 {
			first["extra_content"] = object{"google": object{"thought_signature": signature}}
		}
		if c.dialect != "gemini" {
			finish = "tool_calls"
		}
		if c.dialect == "gemini" || c.dialect == "ollama" || c.dialect == "mistral" {
			delta(object{"tool_calls": []object{first}})
			continue
		}
		function["arguments"] = ""
		delta(object{"tool_calls": []object{first}})
		for _, piece := range pieces(made.arguments) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	if a.cut {
		finish = "length"
	}
	usage := object{"prompt_tokens": len(r.raw) / 4, "completion_tokens": 20}
	last := object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}}
	if c.dialect == "mistral" {
		last["usage"] = usage
	}
	chunk(last)
	if r.body.object("stream_options")["include_usage"] == true {
		chunk(object{"choices": []any{}, "usage": usage})
	}
	frames[len(frames)-1] += "data: [DONE]\n\n"
	return frames
}

var callIDs = map[string]string{
	"template": "T%031d", "ollama": "call_%08d", "mistral": "M%08d", "deepseek": "call_00_%024d",
	"gemini": "function-call-%020d", "openrouter": "functions.look:%d",
}

// streamReasoning returns what must come back with the reply.
func (c *chat) streamReasoning(a answer, delta func(object)) (signature string) {
	switch {
	case c.dialect == "gemini":
		signature = c.next("Cp+%d==")
	case c.dialect == "mistral" || a.reasoning == "":
		return ""
	case c.dialect == "openrouter":
		detail := func(kind, field, value string, index int) []object {
			signature += value
			return []object{{"type": kind, field: value, "format": "anthropic-claude-v1", "index": index}}
		}
		for _, piece := range pieces(a.reasoning) {
			delta(object{"reasoning": piece, "reasoning_details": detail("reasoning.text", "text", piece, 0)})
		}
		delta(object{"reasoning_details": detail("reasoning.text", "signature", c.next("Eq+%d=="), 0)})
		delta(object{"reasoning_details": detail("reasoning.encrypted", "data", c.next("gAAAA%d"), 1)})
	default:
		field := "reasoning_content"
		if signature = a.reasoning; c.dialect == "ollama" {
			field = "reasoning"
		}
		for _, piece := range pieces(a.reasoning) {
			delta(object{field: piece})
		}
	}
	c.signatures[signature] = true
	return signature
}
