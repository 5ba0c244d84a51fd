package openai

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// draft is a reply that is still arriving.
type draft struct {
	endpoint.Tally
	emit            func(steerway.Chunk)
	text, reasoning strings.Builder
	calls           []*draftCall
	meter           *endpoint.Meter
	replay          replay
	finish          string
	// unsigned is the thinking that no signature has followed yet.
	unsigned strings.Builder
	// streamed names the fields that a delta has filled.
	streamed map[string]bool
	// placed counts the calls that have a place in the reply or are known to be
	// repeats, and places counts the first kind alone.
	placed, places int
}

type draftCall struct {
	index           int64
	id, name, extra string
	input           []byte
	// namedAgain says that the name came once more since the last of the input.
	namedAgain bool
	// shown is nil until the call has a place in the reply.
	shown *streamedCall
	// lastAction caches the result of action until more input comes.
	lastAction string
}

// add takes in one frame, and shows the listener what is new.
func (d *draft) add(frame gjson.Result) {
	choice := frame.Get("choices.0")
	d.meter.Name(frame.Get("model").Str)
	for _, usage := range []gjson.Result{choice.Get("usage"), frame.Get("usage")} {
		if usage.IsObject() {
			cached := max(endpoint.Tokens(usage, "prompt_tokens_details.cached_tokens"), endpoint.Tokens(usage, "prompt_cache_hit_tokens"), endpoint.Tokens(usage, "cached_tokens"))
			// Some gateways pass on Claude's two counts for its cache, and leave them out of the prompt's.
			cached = max(cached, endpoint.Tokens(usage, "cache_read_input_tokens"))
			input := max(endpoint.Tokens(usage, "prompt_tokens"), cached+endpoint.Tokens(usage, "cache_creation_input_tokens"))
			output := endpoint.Tokens(usage, "completion_tokens")
			// Gemini bills its thinking as output, but counts it only in the total.
			if input > 0 && input == endpoint.Tokens(usage, "prompt_tokens") && !usage.Get("cache_read_input_tokens").Exists() {
				output = max(output, endpoint.Tokens(usage, "total_tokens")-input)
			}
			d.meter.Report(input, output, cached)
		}
	}
	d.noteFinish(choice)

	content := d.field(choice, "content")
	chunk := readContent(content)
	d.keepThoughts(content)
	chunk.Text += d.field(choice, "refusal").Str
	chunk.Reasoning += d.readReasoning(choice)
	d.text.WriteString(d.Keep(chunk.Text))
	d.reasoning.WriteString(d.Keep(chunk.Reasoning))
	if chunk != (steerway.Chunk{}) {
		d.emit(chunk)
	}
	for _, detail := range d.field(choice, "reasoning_details").Array() {
		d.replay.ReasoningDetails = append(d.replay.ReasoningDetails, json.RawMessage(d.Keep(detail.Raw)))
	}
	for _, fragment := range d.field(choice, "tool_calls").Array() {
		if len(d.calls) > maxCalls {
			break
		}
		d.addToCall(fragment)
	}
}

// noteFinish keeps the first reason that is not a normal end. Gateways add a "stop" of
// their own after it, and OpenRouter may give it only as the native reason.
func (d *draft) noteFinish(choice gjson.Result) {
	finish := choice.Get("finish_reason").Str
	// DashScope, and gateways in front of it, spell out "null" until the reply ends.
	if finish == "" || finish == "null" || endpoint.EndingOf(d.finish) != endpoint.Whole {
		return
	}
	d.finish = finish
	native := choice.Get("native_finish_reason").Str
	if ending := endpoint.EndingOf(native); endpoint.EndingOf(finish) == endpoint.Whole && ending != endpoint.Whole && ending != endpoint.Unknown {
		d.finish = native
	}
}

// keepThoughts gives each of Mistral's signatures the thinking since the one before.
func (d *draft) keepThoughts(content gjson.Result) {
	if !content.IsArray() {
		return
	}
	for _, piece := range content.Array() {
		for _, text := range piece.Get("thinking.#.text").Array() {
			d.unsigned.WriteString(text.Str)
		}
		signature, thoughts := piece.Get("signature").Str, d.replay.Thoughts
		switch last := len(thoughts) - 1; {
		case signature == "":
			continue
		case last >= 0 && thoughts[last].Signature == signature:
			thoughts[last].Text += d.Keep(d.unsigned.String())
		default:
			d.replay.Thoughts = append(thoughts, thought{Text: d.Keep(d.unsigned.String()), Signature: d.Keep(signature)})
		}
		d.unsigned.Reset()
	}
}

// field reads a choice's delta, or the message that some hosts send in its
// place. Others repeat their deltas there, so it counts only until one has come.
func (d *draft) field(choice gjson.Result, name string) gjson.Result {
	piece := choice.Get("delta").Get(name)
	if piece.Str != "" || piece.Get("0").Exists() {
		d.streamed[name] = true
	}
	if d.streamed[name] {
		return piece
	}
	if whole := choice.Get("message").Get(name); whole.Exists() {
		return whole
	}
	return piece
}

// readContent takes a string, or a list of text and thinking pieces.
func readContent(content gjson.Result) steerway.Chunk {
	if !content.IsArray() {
		return steerway.Chunk{Text: content.Str}
	}
	var text, reasoning strings.Builder
	for _, piece := range content.Array() {
		text.WriteString(piece.Get("text").Str)
		for _, part := range piece.Get("thinking.#.text").Array() {
			reasoning.WriteString(part.Str)
		}
	}
	return steerway.Chunk{Text: text.String(), Reasoning: reasoning.String()}
}

// readReasoning takes one of the two fields, since some hosts fill both alike.
// An empty one is remembered too: a host that sends it may demand it back.
func (d *draft) readReasoning(choice gjson.Result) string {
	for _, name := range []string{"reasoning_content", "reasoning"} {
		field := d.field(choice, name)
		if field.Type == gjson.String && (d.replay.ReasoningField == "" || field.Str != "") {
			d.replay.ReasoningField = name
		}
		if field.Str != "" {
			return field.Str
		}
	}
	return ""
}

func (d *draft) addToCall(fragment gjson.Result) {
	id, name := fragment.Get("id").String(), fragment.Get("function.name").Str
	// String gives an object as its JSON.
	input := fragment.Get("function.arguments").String()
	extra := given(fragment.Get("extra_content"))
	if id == "" && name == "" && input == "" && extra == "" {
		return
	}
	index := fragment.Get("index").Int()
	if given(fragment.Get("index")) == "" && len(d.calls) > 0 {
		index = d.calls[len(d.calls)-1].index
	}
	call := d.callFor(index, id, name, input)
	if call.id == "" {
		call.id = d.Keep(id)
	}
	if call.name == "" {
		call.name = d.Keep(name)
	}
	if extra != "" {
		call.extra = d.Keep(extra)
	}
	if input != "" {
		call.input, call.namedAgain, call.lastAction = append(call.input, d.Keep(input)...), false, ""
	}
	if call.shown != nil {
		call.show(d.emit)
	}
	d.placeCalls(false)
}

// placeCalls gives new calls their places in the reply, and shows them. The latest
// waits if it has no name yet or may be a host's repeat of an earlier call, until
// another begins or the stream has ended.
func (d *draft) placeCalls(ended bool) {
	for ; d.placed < len(d.calls); d.placed++ {
		call, earlier := d.calls[d.placed], d.calls[:d.placed]
		waits := !ended && d.placed == len(d.calls)-1
		if waits && (call.name == "" || slices.ContainsFunc(earlier, call.resembles)) {
			return
		}
		if !slices.ContainsFunc(earlier, call.repeats) {
			call.shown = &streamedCall{place: d.places}
			d.places++
			call.show(d.emit)
		}
	}
}

func (c *draftCall) show(emit func(steerway.Chunk)) { c.shown.catchUp(emit, c.id, c.name, c.input) }

func (c *draftCall) resembles(other *draftCall) bool {
	return c.id != "" && c.id == other.id && c.name == other.name
}

func (c *draftCall) repeats(other *draftCall) bool {
	return c.resembles(other) && c.action() == other.action()
}

// action is remembered, since a host may give a thousand calls one ID.
func (c *draftCall) action() string {
	if c.lastAction == "" {
		c.lastAction = action(newCall(c.id, c.name, c.input))
	}
	return c.lastAction
}

// callFor finds the call that a fragment continues, or starts one. The index
// alone does not tell: some hosts give every call the same.
func (d *draft) callFor(index int64, id, name, input string) *draftCall {
	for _, call := range slices.Backward(d.calls) {
		if call.index != index || differ(call.id, id) {
			continue
		}
		if differ(call.name, name) {
			break
		}
		// With no ID to go by, a tool is called again if it is named again and
		// then given a second whole input.
		call.namedAgain = call.namedAgain || name != ""
		if call.namedAgain && strings.HasPrefix(input, "{") && json.Valid(call.input) {
			name = call.name
			break
		}
		return call
	}
	call := &draftCall{index: index, name: d.Keep(name)}
	d.calls = append(d.calls, call)
	return call
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }
