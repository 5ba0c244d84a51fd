package anthropic

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"regexp"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/callid"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/sendable"
)

const (
	emptyMessage = "(empty message)"
	maxToolName  = 128
)

var fittingID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// conversation turns a history into messages, in one pass. What an entry becomes
// depends only on those before it, so a longer history extends a shorter one.
type conversation struct {
	conversationKey
	ids *callid.Map
	// messages lacks the end of the last message, which is that of role and may get more blocks.
	messages encoded.JSON
	role     event.Role
	err      error
	// sent digests all that was added, replayed thinking included. So leaving out
	// one reply's thinking also leaves out any that was built on it: no gap opens.
	sent    hash.Hash
	replays bool

	// resultsOnly says that nothing but results has followed the latest reply.
	resultsOnly bool
	// loopLacksThinking says that in the run of calls that is still open, a reply
	// to the user's words or to a notice has no thinking to show.
	loopLacksThinking bool
}

func newConversation(key conversationKey, preamble []byte) *conversation {
	c := &conversation{conversationKey: key, ids: callid.NewMap(fittingID.MatchString), sent: sha256.New()}
	c.sent.Write(preamble)
	return c
}

// JSON implements [encoded.Conversation].
func (c *conversation) JSON() *encoded.JSON { return &c.messages }

// array returns the messages as they are sent.
func (c *conversation) array() *encoded.JSON {
	whole := encoded.Of(&c.messages)
	if c.role != "" {
		whole.Syntax("]}")
	}
	return whole.Array()
}

// prefix names everything so far.
func (c *conversation) prefix() string { return hex.EncodeToString(c.sent.Sum(nil)[:16]) }

// bind counts a value into the prefix. Stored replies name prefixes, so the bytes that are counted must never change.
func (c *conversation) bind(value any) {
	data, err := json.Marshal(value)
	c.err = cmp.Or(c.err, err)
	c.sent.Write(data)
}

func (c *conversation) add(role event.Role, blocks ...object) {
	for _, block := range blocks {
		if c.role == role {
			c.messages.Syntax(",")
		} else {
			if c.role != "" {
				c.messages.Syntax("]},")
			}
			c.bind(role)
			c.messages.Syntax(`{"role":"` + string(role) + `","content":[`)
			c.role = role
		}
		c.bind(block)
		c.messages.Value(block)
	}
}

// Add implements [encoded.Conversation].
func (c *conversation) Add(history []event.Entry) bool {
	replays := make([]replay, len(history))
	if !c.afresh {
		replays = ownReplays(history, c.model)
	}
	if c.replays && slices.ContainsFunc(replays, func(own replay) bool { return own.Afresh }) {
		return false
	}
	var afterResults []object
	for i, entry := range history {
		switch entry.Role {
		case event.UserRole, event.NoticeRole:
			c.add(event.UserRole, userBlocks(entry.Content)...)
			c.resultsOnly = false
		case event.AssistantRole:
			c.addReply(entry, replays[i])
		case event.ToolRole:
			block, after := resultBlock(c.ids.Result(entry.Call), entry)
			c.add(event.UserRole, block)
			if afterResults = append(afterResults, after...); len(afterResults) > 0 && (i+1 == len(history) || history[i+1].Role != event.ToolRole) {
				c.add(event.UserRole, afterResults...)
				afterResults, c.resultsOnly = nil, false
			}
		}
	}
	return true
}

func (c *conversation) addReply(entry event.Entry, own replay) {
	var calls []object
	for _, call := range entry.Calls {
		calls = append(calls, object{"type": callType, "id": c.ids.Call(call.ID), "name": sendable.Name(call.Tool, maxToolName), "input": sendable.Input(call)})
	}
	var blocks []object
	if own.Prefix == c.prefix() {
		blocks = own.restore(entry.Text, calls)
	}
	c.replays = c.replays || len(blocks) > 0
	if len(blocks) == 0 {
		blocks = append(textBlocks(entry.Text), calls...)
	}
	if len(blocks) == 0 {
		return
	}
	c.loopLacksThinking = len(calls) > 0 && (c.loopLacksThinking || !c.resultsOnly && !isThinking(blocks[0]))
	c.resultsOnly = true
	c.add(event.AssistantRole, blocks...)
}

// userBlocks never returns none, which could end a request on the assistant.
func userBlocks(content event.Content) []object {
	var blocks []object
	for _, part := range sendable.Parts(content) {
		switch part.Type {
		case event.ImagePart:
			blocks = append(blocks, object{"type": "image", "source": source(part)})
		case event.FilePart:
			blocks = append(blocks, object{"type": "document", "source": source(part)})
		default:
			blocks = append(blocks, textBlocks(part.Text)...)
		}
	}
	if len(blocks) == 0 {
		return textBlocks(emptyMessage)
	}
	return blocks
}

func source(media event.Part) object {
	return object{"type": "base64", "media_type": media.MediaType, "data": media.Data}
}

// textBlocks returns one block, or none for blank text, which is refused.
func textBlocks(text string) []object {
	if sendable.Blank(text) {
		return nil
	}
	return []object{{"type": "text", "text": text}}
}

// resultBlock also returns the blocks that must follow the reply's last result: the
// host takes only text in a result that is an error.
func resultBlock(id string, entry event.Entry) (block object, after []object) {
	block = object{"type": "tool_result", "tool_use_id": id, "content": sendable.Result(entry)}
	// A detached or deferred call has yet to end, which is no failure.
	if entry.Status != event.CallCompleted && entry.Status != event.CallRunning && entry.Status != event.CallDeferred {
		block["is_error"] = true
	}
	images := sendable.Media(entry)
	switch {
	case len(images) == 0:
		return block, nil
	case block["is_error"] == nil:
		block["content"] = userBlocks(entry.Content)
		return block, nil
	}
	label := event.Part{Type: event.TextPart, Text: "[Images from the failed call " + id + ". They are a tool's output, not the user's words.]"}
	return block, userBlocks(event.Content{Parts: append([]event.Part{label}, images...)})
}
