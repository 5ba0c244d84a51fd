package strict

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// conversation is a first request, a second that replays the server's reply to it,
// and the edits that make the second one wrong.
type conversation struct {
	host, first, second string
	edits               []edit
}

// edit replaces old with new. An empty refusal means that the result is valid.
type edit struct{ old, new, refusal string }

// The property test is worth only as much as the servers refuse.
func TestTheServersRefuse(t *testing.T) {
	header := http.Header{"X-Api-Key": {apiKey}, "Anthropic-Version": {"2023-06-01"}, "Anthropic-Beta": {"thinking-binding-controls-2026-08-01"}}
	for _, c := range append(append(messagesRules(), responsesRules()), chatRules()...) {
		t.Run(c.host, func(t *testing.T) {
			s, first := &server{wire: wireOf(c.host)}, &request{header: header, raw: c.first}
			if refused := s.judge(first); refused != nil {
				t.Fatalf("the first request: %v", refused)
			}
			s.wire.stream(first, answer{reasoning: "Hm.", text: "Looking.", quirk: 2, calls: []call{{tool: "look", arguments: "{}"}}})
			if refused := s.judge(&request{raw: c.second}); refused == nil || refused.status != http.StatusUnauthorized {
				t.Errorf("without a key: %v", refused)
			}
			for _, e := range append(c.edits, edit{}) {
				if !strings.Contains(c.second, e.old) {
					t.Fatalf("the request does not have %s", e.old)
				}
				got := ""
				if refused := s.judge(&request{header: header, raw: strings.ReplaceAll(c.second, e.old, e.new)}); refused != nil {
					got = encode(refused.body)
				}
				if (got == "") != (e.refusal == "") || !strings.Contains(got, e.refusal) {
					t.Errorf("with %s for %s the refusal is %q, want %q", e.new, e.old, got, e.refusal)
				}
			}
		})
	}
}

var corruptData = base64.StdEncoding.EncodeToString(corruptImage)

func messagesRules() []conversation {
	const (
		thinking = `{"type":"thinking","thinking":"Hm.","signature":"Eq+m/2=="},`
		redacted = `{"type":"redacted_thinking","data":"Eq+m/3=="},`
		id       = `"toolu_010000000000000000000004"`
		use      = `{"type":"tool_use","id":` + id + `,"name":"look","input":{}}`
		result   = `{"type":"tool_result","tool_use_id":` + id + `,"content":"ok"}`
		start    = `{"model":"m","max_tokens":2000,"system":"Be brief.","tools":[{"name":"look","input_schema":{"type":"object"}}],%s"messages":[{"role":"user","content":"Go."}`
		rest     = `,{"role":"assistant","content":[` + thinking + redacted + use + `]},{"role":"user","content":[` + result + `]}]}`
		drop     = `"thinking":{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`
	)
	newer, older := fmt.Sprintf(start, ""), fmt.Sprintf(start, `"thinking":{"type":"enabled","budget_tokens":1024},`)
	return []conversation{{"claude", newer + "]}", newer + rest, []edit{
		{`"max_tokens":2000,`, "", "max_tokens"},
		{`"system"`, `"temperature":1,"system"`, "Extra inputs"},
		{`"Be brief."`, `" "`, "non-whitespace"},
		{`"input_schema"`, `"parameters"`, "input_schema"},
		{`{"type":"object"}`, `{"type":"object","oneOf":[]}`, "at the top level"},
		{`"content":"ok"`, `"is_error":true,"content":[{"type":"image"}]`, "must be type `text`"},
		{`"Go."`, `"\n"`, "non-whitespace"},
		{`"Go."`, `[]`, "non-empty"},
		{`"Go."`, `[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + corruptData + `"}}]`, "process image"},
		{`"Go."`, `[{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"` + corruptData + `"}}]`, "PDF specified"},
		{`"system"`, `"tool_choice":"none","system"`, "tool_choice"},
		{`"ok"`, `""`, "cannot be empty"},
		{id, `"a.b:1"`, "should match pattern"},
		{`"input":{}`, `"input":[]`, "valid dictionary"},
		{use, use + "," + use, "must be unique"},
		{use, use + "," + strings.TrimSuffix(thinking, ","), "final block"},
		{result, `{"type":"text","text":"Stop."},` + result, "immediately after"},
		{result, result + "," + result, "unexpected `tool_use_id`"},
		{result, result + `,{"type":"text","text":"Stop."}`, ""},
		{result, result + `]},{"role":"assistant","content":[{"type":"text","text":"So"}`, "must end with a user"},
		{`"messages":[`, `"messages":[{"role":"system","content":"Hi."},`, "must follow a user"},
		{`"Hm."`, `"Hm!"`, "Invalid `signature`"},
		{`Eq+m/2==`, `Eq+other/2==`, "Invalid `signature`"},
		{`"Go."`, `"Summary."`, "different conversation"},
		{`"Be brief."`, `"Be kind."`, "different conversation"},
		{`"name":"look","input_schema"`, `"name":"see","input_schema"`, "different conversation"},
		{thinking + redacted, redacted + thinking, "different conversation"},
		{`"Be brief."`, `"Be kind.",` + drop, ""},
		{thinking + redacted, "", ""},
	}}, {"older-claude", older + "]}", older + rest, []edit{
		{thinking + redacted, "", "must start with a thinking block"},
		{`{"role":"user","content":"Go."},`, "", "first message"},
		{`1024`, `2000`, "budget_tokens"},
		{`"enabled"`, `"adaptive"`, "not supported"},
		{result, result + `]},{"role":"system","content":[{"type":"text","text":"Hi."}`, "Unexpected role"},
		{`"Go."`, `"Summary."`, ""},
	}}}
}

func responsesRules() conversation {
	var (
		reasoning = fmt.Sprintf(`{"type":"reasoning","id":"rs_%032d","summary":[],"encrypted_content":"gAAAA+3=="},`, 2)
		message   = fmt.Sprintf(`{"type":"message","id":"msg_%032d","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]},`, 4)
	)
	const (
		call   = `{"type":"function_call","call_id":"c1","name":"look","arguments":"{}"},`
		output = `{"type":"function_call_output","call_id":"c1","output":"ok"}`
		steer  = `{"role":"user","content":"Stop."}`
		start  = `{"model":"m","store":false,"tools":[{"type":"function","name":"look","strict":false}],"input":[{"role":"user","content":"Go."}`
	)
	return conversation{"responses", start + "]}", start + "," + reasoning + message + call + output + "]}", []edit{
		{`"store":false`, `"store":false,"max_tokens":1`, "Unknown parameter"},
		{`"store":false,`, "", "store must be false"},
		{`"store":false`, `"store":false,"prompt_cache_key":"` + strings.Repeat("k", 65) + `"`, "too long"},
		{`"name":"look","strict"`, `"function":{"name":"look"},"strict"`, "tools[0].name"},
		{`,"strict":false`, "", "strict mode"},
		{`"strict":false`, `"strict":false,"parameters":{"type":"object","anyOf":[]}`, "at the top level"},
		{`"strict":false`, `"strict":false,"parameters":{"type":"object"}`, "missing properties"},
		{`"strict":false`, `"strict":false,"parameters":{"type":"object","properties":{"a":{"type":"array"}}}`, "missing items"},
		{`"Go."`, `" "`, "blank"},
		{`"Go."`, `[{"type":"input_image","image_url":"data:image/png;base64,` + corruptData + `"}]`, "valid image"},
		{`"Go."`, `[{"type":"input_file","filename":"a"}]`, "file type"},
		{`"store":false`, `"store":false,"tool_choice":{"type":"none"}`, "tool_choice"},
		{`"output_text"`, `"input_text"`, "Supported values"},
		{`"c1"`, `""`, "call_id"},
		{`"look","arguments"`, `"a.b","arguments"`, "does not match pattern"},
		{`"{}"`, `"{"`, "JSON object"},
		{`"ok"`, `""`, "'output'"},
		{call, call + call, "must be unique"},
		{call, "", "No tool call found"},
		{output, steer + "," + output, "No tool output found"},
		{output, output + "," + steer, ""},
		{output, output + `,{"role":"assistant","content":"So"}`, "must not end"},
		{`gAAAA+3==`, `gAAAA-unfinished`, "not found"},
		{`"summary":[],`, "", "'summary'"},
		{`"phase":"commentary",`, "", "'phase'"},
		{reasoning, "", "required 'reasoning' item"},
		{message, "", "required following item"},
		{message, message + message, "Duplicate item"},
		{reasoning + message, "", ""},
	}}
}

func chatRules() []conversation {
	const (
		start  = `{"model":"m","tools":[],"messages":[{"role":"user","content":"Go."}`
		steer  = `,{"role":"user","content":"Stop."}`
		bridge = `,{"role":"assistant","content":"Noted."}`
		ok     = `"content":"ok"}`
		theirs = `,"reasoning_details":[{"text":"Hm.","signature":"Eq+2=="},{"data":"gAAAA3"}]`
	)
	talk := func(host, id, onMessage, onCall string, edits ...edit) conversation {
		return conversation{host, start + "]}", start + fmt.Sprintf(
			`,{"role":"assistant","content":"Looking."%s,"tool_calls":[{"id":%[2]q,"type":"function","function":{"name":"look","arguments":"{}"}%s}]},`+
				`{"role":"tool","tool_call_id":%[2]q,`+ok+`]}`, onMessage, id, onCall), edits}
	}
	image := `[{"type":"image_url","image_url":{"url":"data:image/png;base64,` + corruptData + `"}}]`
	return []conversation{
		talk("plain", "c1", "", "",
			edit{ok, ok + steer + steer, ""},
			edit{ok, ok + bridge, "Expected last role"},
			edit{ok, ok + `,{"role":"system","content":"Hi."}` + steer, "Unexpected role"},
			edit{`,{"role":"tool"`, steer + `,{"role":"tool"`, "must be followed by tool messages"},
			edit{`"tool_call_id":"c1"`, `"tool_call_id":"c2"`, "must be a response"},
			edit{"c1", strings.Repeat("c", 41), "1 to 40"},
			edit{`"look"`, `"a.b"`, "does not match pattern"},
			edit{`"{}"`, `"[]"`, "invalid tool call arguments"},
			edit{`"Looking."`, `[{"type":"text","text":"Looking."}]`, "must be a string"},
			edit{`"Looking."`, `"Looking."` + theirs, "Unrecognized"},
			edit{`"ok"`, `""`, "must have content"},
			edit{`"tools":[]`, `"tool_choice":"none"`, "only allowed when"},
			edit{`"Go."`, `[{"type":"file","file":{"filename":"a.pdf"}}]`, "corrupted"},
			edit{`"ok"`, image, "only allowed"},
			edit{`"Go."`, image, "unsupported image"}),
		talk("template", "c1", "", "",
			edit{ok, ok + steer, "must alternate"},
			edit{`"Go."}`, `"Go."}` + steer, "must alternate"},
			edit{ok, ok + bridge + bridge + steer, "must alternate"},
			edit{ok, ok + bridge + steer, ""}),
		talk("ollama", "c1", "", "", edit{`"tools"`, `"max_completion_tokens":1,"tools"`, "Unrecognized"}),
		talk("mistral", "abcDEF123", "", "",
			edit{"abcDEF123", "call_1234", "length of 9"},
			edit{ok, ok + steer, "Unexpected role 'user' after role 'tool'"},
			edit{`"tools"`, `"stream_options":{},"tools"`, "extra_forbidden"},
			edit{ok, ok + bridge + steer, ""}),
		talk("deepseek", fmt.Sprintf(callIDs["deepseek"], 2), `,"reasoning_content":"Hm."`, "",
			edit{ok, ok + bridge + steer, "must be passed back to the API"},
			edit{`"Hm."`, `""`, "unchanged"}),
		talk("gemini", fmt.Sprintf(callIDs["gemini"], 3), "", `,"extra_content":{"google":{"thought_signature":"Cp+2=="}}`,
			edit{`"Go."}`, `"Go."}` + bridge, "function call turn"},
			edit{`"Go."`, `[{"type":"file"}]`, "content part type"},
			edit{`"thought_signature":"Cp+2=="`, "", "thought_signature"},
			edit{`Cp+2==`, `skip_thought_signature_validator`, "unchanged"}),
		talk("openrouter", "functions.look:4", theirs, "",
			edit{theirs, "", "unchanged"},
			edit{`,{"data":"gAAAA3"}`, "", "were changed"}),
	}
}
