package anthropic

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/sendable"
)

// object is a JSON object. Its keys are written in order, so equal histories
// give equal bytes, which the cache and the check on thinking both need.
type object = map[string]any

// request is a body to send, and what its reply will be bound to.
type request struct {
	body    *encoded.JSON
	binding binding
	// replays says that the body has thinking in it.
	replays bool
}

// conversationKey is what a conversation depends on besides its history.
type conversationKey struct {
	model  string
	afresh bool
	// preamble is a digest of the system prompt and the tools.
	preamble [sha256.Size]byte
}

// newRequest leaves out the thinking of every earlier reply if afresh is set.
func (m *model) newRequest(cache *history.Cache, req steerway.Request, afresh bool) (request, error) {
	body := object{"model": m.name, "max_tokens": m.maxOutput, "stream": true}
	system := object{"type": "text", "text": req.Instructions}
	if !sendable.Blank(req.Instructions) {
		body["system"] = []object{system}
	}
	if len(req.Tools) > 0 {
		body["tools"] = toolList(req.Tools)
		if req.Aside {
			body["tool_choice"] = object{"type": "none"}
		}
	}

	preamble, err := json.Marshal([]any{body["system"], body["tools"]})
	if err != nil {
		return request{}, err
	}
	key := conversationKey{model: m.name, afresh: afresh, preamble: sha256.Sum256(preamble)}
	talk, keep := encoded.Resume(cache, key, req.History, func() *conversation { return newConversation(key, preamble) })
	defer keep()
	body["messages"] = talk.array()

	mark := object{"type": "ephemeral"}
	if !req.Compaction {
		// This mark lets other sessions, side questions, and this session once compacted share the start.
		system["cache_control"] = mark
	}
	if !req.Compaction && !req.Aside {
		// The host moves this mark along the conversation by itself. It caches messages apart for
		// each tool_choice, so a request that forbids calls would pay to store what no later request reads.
		body["cache_control"] = mark
	}
	m.thinking.addTo(body, talk.loopLacksThinking)

	return request{
		body:    encoded.Of(body),
		binding: binding{Provider: provider, Model: m.name, Prefix: talk.prefix(), Afresh: afresh},
		replays: talk.replays,
	}, talk.err
}

func toolList(specs []steerway.ToolSpec) []object {
	var tools []object
	for _, spec := range specs {
		tool := object{"name": spec.Name, "input_schema": spec.Schema}
		if !sendable.Blank(spec.Description) {
			tool["description"] = spec.Description
		}
		tools = append(tools, tool)
	}
	return tools
}
