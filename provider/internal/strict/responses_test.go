package strict

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
)

// responses is OpenAI's format, with nothing stored on the server.
type responses struct {
	serial
	items map[string]issued
}

// issued is an output item, and its ties to the others of its response.
type issued struct {
	item                 object
	reasoning, following string
}

func newResponses() *responses { return &responses{items: map[string]issued{}} }

func (*responses) path() string { return "/responses" }

func (*responses) failure(kind failure, detail string) *refusal { return openAIFailure(kind, detail) }

func openAIFailure(kind failure, detail string) *refusal {
	status, e := 400, object{"type": "invalid_request_error", "message": detail, "param": nil, "code": nil}
	switch kind {
	case unauthorised:
		status, e["code"] = 401, "invalid_api_key"
	case busy:
		status, e["type"], e["code"] = 429, "tokens", "rate_limit_exceeded"
	case noQuota:
		status, e["type"], e["code"] = 429, "insufficient_quota", "credit_balance_exhausted"
	case overflow:
		e["message"], e["code"] = "Your input exceeds the context window of this model.", "context_length_exceeded"
	}
	return &refusal{status, object{"error": e}}
}

func (*responses) midStream(detail string) string {
	return named("response.failed", object{"response": object{"status": "failed", "error": object{"code": "server_error", "message": detail}}})
}

func (s *responses) check(r *request) *refusal {
	input := r.body.list("input")
	if problem := cmp.Or(checkResponseSettings(r.body), checkToolChoice(r.body, `"none"`), checkFunctions(r.body.list("tools")), checkItems(input), s.checkIDs(r, input)); problem != "" {
		return s.failure(invalid, problem)
	}
	r.prompt = encode(r.body["tools"]) + r.body.text("instructions")
	for _, item := range input {
		parts := item.list("content")
		if item.text("role") == "" || item.text("role") == "assistant" {
			parts = []object{item}
		}
		for _, part := range parts {
			r.prompt += "\n" + item.text("role") + encode(part)
		}
	}
	return nil
}

func checkResponseSettings(body object) string {
	if extra := body.unknown("model input instructions tools tool_choice parallel_tool_calls stream store include reasoning max_output_tokens prompt_cache_key text"); extra != "" {
		return fmt.Sprintf("Unknown parameter: '%s'.", extra)
	}
	if body["store"] != false {
		return "store must be false for this organization"
	}
	if len(body.text("prompt_cache_key")) > 64 {
		return "Invalid 'prompt_cache_key': string too long."
	}
	for _, tool := range body.list("tools") {
		if tool.text("type") != "function" || tool.text("name") == "" {
			return "Missing required parameter: 'tools[0].name'."
		}
		if tool["strict"] != false {
			return "Invalid schema for function: in strict mode 'additionalProperties' must be false."
		}
	}
	return ""
}

func checkItems(input []object) string {
	used, open, last := map[string]bool{}, map[string]bool{}, "assistant"
	for _, item := range input {
		kind, id := cmp.Or(item.text("type"), "message"), item.text("call_id")
		speaker := cmp.Or(item.text("role"), "assistant")
		if kind == "function_call_output" {
			speaker = "tool"
		}
		if len(open) > 0 && speaker != "tool" && (speaker != "assistant" || last != "assistant") {
			break
		}
		last = speaker
		switch {
		case kind == "message":
			if problem := checkResponseMessage(item); problem != "" {
				return problem
			}
		case kind == "function_call" && (id == "" || len(id) > 64 || used[id]):
			return "Invalid 'call_id': it must be unique, with 1 to 64 characters."
		case kind == "function_call" && !plainName.MatchString(item.text("name")):
			return "Invalid 'name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
		case kind == "function_call" && !isObject(item.text("arguments")):
			return "Invalid 'arguments': expected a JSON object in a string."
		case kind == "function_call":
			used[id], open[id] = true, true
		case kind == "function_call_output" && !open[id]:
			return "No tool call found for function call output with call_id " + id
		case kind == "function_call_output":
			if problem := checkResponseMessage(object{"role": "user", "content": item["output"]}); problem != "" {
				return "Invalid 'output': " + problem
			}
			delete(open, id)
		case kind != "reasoning":
			return fmt.Sprintf("Invalid value: '%s'.", kind)
		}
	}
	if len(open) > 0 {
		return "No tool output found for function call."
	}
	if last == "assistant" {
		return "The input must not end with an assistant item."
	}
	return ""
}

func checkResponseMessage(item object) string {
	parts := item.list("content")
	if len(parts) == 0 {
		return "Missing required parameter: 'content'."
	}
	want := "input_text"
	if item.text("role") == "assistant" {
		want = "output_text"
	}
	for _, part := range parts {
		switch kind := part.text("type"); {
		case kind == "input_image" && item.text("role") == "user":
			if !readableImage(part.text("image_url")) {
				return "The image data you provided does not represent a valid image."
			}
		case kind == "input_file" && item.text("role") == "user":
			if problem := checkFile(part); problem != "" {
				return problem
			}
		case kind != want && item.text("content") == "":
			return fmt.Sprintf("Invalid value: '%s'. Supported values are: '%s'.", kind, want)
		case blank(part.text("text")):
			return "Invalid 'text': it is blank."
		}
	}
	return ""
}

func (s *responses) checkIDs(r *request, input []object) string {
	seen := map[string]bool{}
	for i, item := range input {
		id := item.text("id")
		if id == "" && item.text("type") != "reasoning" {
			continue
		}
		was, known := s.items[id]
		switch {
		case seen[id]:
			return "Duplicate item found with id " + id
		case !known || item.text("encrypted_content") != was.item.text("encrypted_content"):
			return fmt.Sprintf("Item with id '%s' not found. Items are not persisted when `store` is set to false.", id)
		case item.text("phase") != was.item.text("phase"):
			return "The message has lost its 'phase'."
		case was.reasoning != "" && !seen[was.reasoning]:
			return fmt.Sprintf("Item '%s' was provided without its required 'reasoning' item.", id)
		case item.text("type") != "reasoning":
		case !item.has("summary"):
			return "Missing required parameter: 'summary'."
		case i+1 == len(input) || was.following == "" || input[i+1].text("id") != was.following:
			return fmt.Sprintf("Item '%s' of type 'reasoning' was provided without its required following item.", id)
		default:
			r.replayed++
		}
		seen[id] = true
	}
	return ""
}

func (s *responses) stream(r *request, a answer) []string {
	id := s.next("resp_%032d")
	frames := []string{named("response.created", object{"response": object{"id": id, "status": "in_progress", "output": []any{}}})}
	output, reasoning := []object{}, ""
	add := func(item, unfinished object, deltas, text string) {
		added, itemID := maps.Clone(item), item.text("id")
		maps.Copy(added, unfinished)
		frames = append(frames, named("response.output_item.added", object{"output_index": len(output), "item": added}))
		for _, piece := range pieces(text) {
			frames = append(frames, named("response."+deltas+".delta", object{"output_index": len(output), "item_id": itemID, "delta": piece}))
		}
		frames = append(frames, named("response.output_item.done", object{"output_index": len(output), "item": item}))
		s.items[itemID] = issued{item: item, reasoning: reasoning}
		if thought, exists := s.items[reasoning]; exists && thought.following == "" {
			thought.following = itemID
			s.items[reasoning] = thought
		}
		output = append(output, item)
	}
	if a.reasoning != "" {
		text, summary := "", []object{}
		if a.quirk%2 == 0 {
			text, summary = a.reasoning, []object{{"type": "summary_text", "text": a.reasoning}}
		}
		item := object{"type": "reasoning", "id": s.next("rs_%032d"), "summary": summary, "encrypted_content": s.next("gAAAA+%d==")}
		add(item, object{"summary": []any{}, "encrypted_content": "gAAAA-unfinished"}, "reasoning_summary_text", text)
		reasoning = item.text("id")
	}
	if a.text != "" {
		phase := "final_answer"
		if len(a.calls) > 0 {
			phase = "commentary"
		}
		add(object{
			"type": "message", "id": s.next("msg_%032d"), "role": "assistant", "status": "completed", "phase": phase,
			"content": []object{{"type": "output_text", "text": a.text, "annotations": []any{}}},
		}, object{"status": "in_progress", "content": []any{}}, "output_text", a.text)
	}
	for _, c := range a.calls {
		add(object{
			"type": "function_call", "id": s.next("fc_%032d"), "status": "completed",
			"call_id": s.callID(c, "call_%024d"), "name": c.tool, "arguments": c.arguments,
		}, object{"status": "in_progress", "arguments": ""}, "function_call_arguments", c.arguments)
	}
	response := object{"id": id, "status": "completed", "output": output, "usage": object{
		"input_tokens": len(r.raw) / 4, "input_tokens_details": object{"cached_tokens": strings.Count(r.raw, " ") / 4}, "output_tokens": 20,
	}}
	if a.cut {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	return append(frames, named("response."+response.text("status"), object{"response": response}))
}
