package anthropic

import (
	"cmp"
	"encoding/json"
	"io"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const maxBlocks = 4096

// read takes in a stream up to its message_stop, and passes over frames of an
// unknown type.
func (m *model) read(stream io.ReadCloser, bound binding, emit func(steerway.Chunk)) (event.Reply, error) {
	d := &draft{open: map[int64]*draftBlock{}, meter: m.host.Meter(emit)}
	frames := m.host.Frames(stream, emit)
	for frames.Next() {
		frame := frames.Frame
		var chunk steerway.Chunk
		switch frames.Type {
		case "message_start":
			d.meter.Name(frame.Get("message.model").Str)
			d.count(frame.Get("message.usage"))
		case "content_block_start":
			chunk = d.start(frame.Get("index").Int(), frame.Get("content_block"))
		case "content_block_delta":
			block, found := d.open[frame.Get("index").Int()]
			if !found {
				return event.Reply{}, m.host.Passingf("sent a piece of a block that it had not begun")
			}
			chunk = d.extend(block, frame.Get("delta"))
		case "content_block_stop":
			chunk = d.end(frame.Get("index").Int())
		case "message_delta":
			d.count(frame.Get("usage"))
			d.stop = cmp.Or(frame.Get("delta.stop_reason").Str, d.stop)
			d.explanation = cmp.Or(frame.Get("delta.stop_details.explanation").Str, d.explanation)
		case "message_stop":
			return m.conclude(d, bound)
		}
		if err := m.host.CheckSize(d.Tally, len(d.blocks), maxBlocks, "blocks"); err != nil {
			return event.Reply{}, err
		}
		emit(chunk)
	}
	return event.Reply{}, frames.Unfinished()
}

func (m *model) conclude(d *draft, bound binding) (event.Reply, error) {
	reply := d.reply()
	if d.stop == "pause_turn" {
		// Calls lead to another step anyway. Without any, a retry is what asks the
		// model to go on from the text that it has emitted.
		if len(reply.Calls) == 0 {
			return event.Reply{}, m.host.Passingf("paused before the end of its reply")
		}
		d.stop = "tool_use"
	}
	var err error
	if reply.Cut, err = m.host.CheckEnding(d.stop, d.explanation); err != nil {
		return event.Reply{}, err
	}
	if reply.Cut != "" {
		reply.Calls = nil
		return reply, nil
	}
	own := replay{binding: bound, Blocks: d.kept()}
	if len(own.Blocks) == 0 && !own.Afresh {
		return reply, nil
	}
	reply.Raw, err = json.Marshal(own)
	return reply, err
}
