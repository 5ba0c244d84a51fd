package anthropic

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	maxStreamBytes = 128 << 20
	maxReplyBytes  = 8 << 20
	maxBlocks      = 4096
)

// read takes in a stream up to its message_stop. Every frame is a sign of life,
// and those of an unknown type are nothing more.
func (m *model) read(stream io.ReadCloser, emit func(steerway.Chunk)) (*draft, error) {
	// The decoder drops a last frame that no blank line follows.
	frames := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(
		http.MaxBytesReader(nil, stream, maxStreamBytes), strings.NewReader("\n\n"),
	))})
	reply := &draft{open: map[int64]*draftBlock{}}
	for frames.Next() {
		data := bytes.TrimSpace(frames.Event().Data)
		if frames.Event().Type == "error" {
			return nil, m.host.StreamError(data)
		}
		if len(data) > 0 && !json.Valid(data) {
			if frames.Err() != nil {
				break
			}
			// The frame is not quoted: it may end in the middle of the key.
			return nil, m.host.Passingf("sent a frame that is not JSON, or broke off inside one")
		}
		frame := gjson.ParseBytes(data)
		var chunk steerway.Chunk
		switch cmp.Or(frame.Get("type").Str, frames.Event().Type) {
		case "error":
			return nil, m.host.StreamError(data)
		case "message_start":
			reply.count(frame.Get("message.usage"))
		case "content_block_start":
			chunk = reply.start(frame.Get("index").Int(), frame.Get("content_block"))
		case "content_block_delta":
			block, found := reply.open[frame.Get("index").Int()]
			if !found {
				return nil, m.host.Passingf("sent a piece of a block that it had not begun")
			}
			chunk = reply.extend(block, frame.Get("delta"))
		case "message_delta":
			reply.count(frame.Get("usage"))
			reply.stop = cmp.Or(frame.Get("delta.stop_reason").Str, reply.stop)
			reply.explanation = cmp.Or(frame.Get("delta.stop_details.explanation").Str, reply.explanation)
		case "message_stop":
			return reply, nil
		}
		if reply.size > maxReplyBytes || len(reply.blocks) > maxBlocks {
			return nil, m.host.Fatalf("gave a reply of over %d MiB or %d blocks; lower its output limit", maxReplyBytes>>20, maxBlocks)
		}
		emit(chunk)
	}
	err := frames.Err()
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong || errors.Is(err, bufio.ErrTooLong) {
		return nil, m.host.Fatalf("sent a stream or a line that is too long; lower its output limit")
	}
	return nil, m.host.Passingf("broke off before the end of its reply: %v", cmp.Or(err, io.ErrUnexpectedEOF))
}

func (m *model) conclude(d *draft, bound binding) (event.Reply, error) {
	reply := d.reply()
	switch d.stop {
	case "max_tokens", "model_context_window_exceeded":
		reply.Cut, reply.Calls = event.CutByMaxTokens, nil
		return reply, nil
	case "refusal":
		return event.Reply{}, m.host.Fatalf("declined to answer; reword or redact the message, or use another model: %s", cmp.Or(d.explanation, "it gave no reason"))
	case "pause_turn":
		// Calls lead to another step anyway. Without any, a retry is what asks the
		// model to go on from the text that it has emitted.
		if len(reply.Calls) == 0 {
			return event.Reply{}, m.host.Passingf("paused before the end of its reply")
		}
	}
	own := replay{binding: bound, Blocks: d.kept()}
	if len(own.Blocks) == 0 && !own.Afresh {
		return reply, nil
	}
	var err error
	reply.Raw, err = json.Marshal(own)
	return reply, err
}
