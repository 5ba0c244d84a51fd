package openai

import "github.com/steerway/steerway"

// streamedCall is what a listener has been shown of one call.
type streamedCall struct {
	// place is the call's position in the reply.
	place    int
	id, tool string
	// length counts the bytes of input that were shown.
	length int
}

// extend shows the next piece of the input, with the ID and the tool if they are
// new to the listener.
func (c *streamedCall) extend(emit func(steerway.Chunk), id, tool, piece string) {
	chunk := steerway.CallChunk{Index: c.place, Input: piece}
	if c.id == "" {
		c.id, chunk.ID = id, id
	}
	if c.tool == "" {
		c.tool, chunk.Tool = tool, tool
	}
	c.length += len(piece)
	if chunk != (steerway.CallChunk{Index: c.place}) {
		emit(steerway.Chunk{Call: &chunk})
	}
}

// catchUp shows what the listener lacks of the whole input so far.
func (c *streamedCall) catchUp(emit func(steerway.Chunk), id, tool string, input []byte) {
	c.extend(emit, id, tool, string(input[min(c.length, len(input)):]))
}
