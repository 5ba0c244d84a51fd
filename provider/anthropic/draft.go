package anthropic

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// draft is a reply that is still arriving.
type draft struct {
	endpoint.Tally
	blocks []*draftBlock
	// open finds the blocks by the host's index.
	open map[int64]*draftBlock
	// calls counts the blocks that are calls.
	calls int
	// text and reasoning are in the order in which a listener got them.
	text, reasoning strings.Builder

	meter                                     *endpoint.Meter
	uncached, cacheRead, cacheWritten, output int
	stop, explanation                         string
}

type draftBlock struct {
	kind, id, name string
	// place is a call's position among the reply's calls.
	place int
	// given is a call's input as it came with the start of the block.
	given string
	// content is the text, the thinking, the redacted data or the call's input.
	content, signature []byte
}

// start opens a block, and returns what a listener can be shown of it.
func (d *draft) start(index int64, fields gjson.Result) steerway.Chunk {
	block := &draftBlock{
		kind: d.Keep(fields.Get("type").Str), id: d.Keep(fields.Get("id").Str),
		name: d.Keep(fields.Get("name").Str), given: d.Keep(fields.Get("input").Raw),
	}
	d.blocks, d.open[index] = append(d.blocks, block), block
	if block.kind == callType {
		block.place = d.calls
		d.calls++
		return steerway.Chunk{Call: &steerway.CallChunk{Index: block.place, ID: block.id, Tool: block.name}}
	}
	return d.extend(block, fields)
}

// end closes a block. If it is a call whose input no delta brought, that is shown now.
func (d *draft) end(index int64) (chunk steerway.Chunk) {
	if block := d.open[index]; block != nil && block.kind == callType && len(bytes.TrimSpace(block.content)) == 0 {
		chunk.Call = &steerway.CallChunk{Index: block.place, Input: string(block.input())}
	}
	return chunk
}

// extend takes in a delta, whose fields are named as those of a block's start.
// A block of an unknown type is passed over.
func (d *draft) extend(block *draftBlock, fields gjson.Result) (chunk steerway.Chunk) {
	var piece string
	switch block.kind {
	case textType:
		piece = fields.Get("text").Str
		chunk.Text = piece
	case thinkingType:
		piece = fields.Get("thinking").Str
		chunk.Reasoning = piece
		block.signature = append(block.signature, d.Keep(fields.Get("signature").Str)...)
	case redactedType:
		piece = fields.Get("data").Str
	case callType:
		piece = fields.Get("partial_json").Str
		chunk.Call = &steerway.CallChunk{Index: block.place, Input: piece}
	}
	block.content = append(block.content, d.Keep(piece)...)
	d.text.WriteString(chunk.Text)
	d.reasoning.WriteString(chunk.Reasoning)
	return chunk
}

// count takes in running totals, of which a frame may give only some.
func (d *draft) count(usage gjson.Result) {
	for name, total := range map[string]*int{
		"input_tokens": &d.uncached, "cache_read_input_tokens": &d.cacheRead,
		"cache_creation_input_tokens": &d.cacheWritten, "output_tokens": &d.output,
	} {
		if n := endpoint.Tokens(usage, name); n > 0 {
			*total = n
		}
	}
	d.meter.Report(d.uncached+d.cacheRead+d.cacheWritten, d.output, d.cacheRead)
}

func (d *draft) reply() event.Reply {
	reply := event.Reply{Text: d.text.String(), Reasoning: d.reasoning.String(), Usage: d.meter.Total()}
	for _, block := range d.blocks {
		if block.kind == callType {
			reply.Calls = append(reply.Calls, event.Call{ID: block.id, Tool: block.name, Input: block.input()})
		}
	}
	return reply
}

func (b *draftBlock) input() json.RawMessage {
	switch {
	case len(bytes.TrimSpace(b.content)) > 0:
		return b.content
	case b.given != "":
		return json.RawMessage(b.given)
	default:
		return json.RawMessage("{}")
	}
}

// kept returns the reply's layout if it has thinking, all of it signed. Some
// compatible hosts sign none.
func (d *draft) kept() []keptBlock {
	var blocks []keptBlock
	thought := false
	for _, block := range d.blocks {
		kept := keptBlock{Type: block.kind}
		switch block.kind {
		case textType:
			kept.Length = len(block.content)
		case thinkingType, redactedType:
			if block.kind == thinkingType {
				kept.Thinking, kept.Signature = string(block.content), string(block.signature)
			} else {
				kept.Data = string(block.content)
			}
			if kept.Signature == "" && kept.Data == "" {
				return nil
			}
			thought = true
		case callType:
		default:
			continue
		}
		blocks = append(blocks, kept)
	}
	if !thought {
		return nil
	}
	return blocks
}
