package endpoint

import (
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	blanks                = " \t\r\n"
	// maxHeld bounds the blank text that is held back in case a tag follows it, in bytes.
	maxHeld = 256
)

type thinkState int

const (
	beforeTag thinkState = iota
	insideTags
	afterTags // blank text is dropped until the answer begins
	inAnswer
)

// thinkTags passes on a reply's chunks, and turns a leading <think>…</think> into
// reasoning. A host with no parser for its model sends thinking that way.
type thinkTags struct {
	emit  func(steerway.Chunk)
	state thinkState
	found bool
	// held is text that may be the start of a tag.
	held string
	// text and reasoning are what was passed on. The text is kept only once a tag is found.
	text, reasoning strings.Builder
}

func (t *thinkTags) add(chunk steerway.Chunk) {
	if chunk.Text != "" {
		var thought string
		thought, chunk.Text = t.split(chunk.Text)
		chunk.Reasoning += thought
	}
	t.pass(chunk)
}

func (t *thinkTags) pass(chunk steerway.Chunk) {
	t.reasoning.WriteString(chunk.Reasoning)
	if t.found {
		t.text.WriteString(chunk.Text)
	}
	t.emit(chunk)
}

// split sorts the next piece of text, and holds back what it cannot sort yet.
func (t *thinkTags) split(piece string) (thought, answer string) {
	answer, t.held = t.held+piece, ""
	if t.state == beforeTag {
		switch start := strings.TrimLeft(answer, blanks); {
		case strings.HasPrefix(start, thinkOpen):
			t.state, t.found, answer = insideTags, true, start[len(thinkOpen):]
		case strings.HasPrefix(thinkOpen, start) && len(answer) <= maxHeld:
			t.held = answer
			return "", ""
		default:
			t.state = inAnswer
		}
	}
	if t.state == insideTags {
		var closed bool
		if thought, answer, closed = strings.Cut(answer, thinkClose); closed {
			t.state = afterTags
		} else if i := strings.LastIndexByte(thought, '<'); i >= 0 && strings.HasPrefix(thinkClose, thought[i:]) {
			thought, t.held = thought[:i], thought[i:]
		}
	}
	if t.state == afterTags {
		if answer = strings.TrimLeft(answer, blanks); answer != "" {
			t.state = inAnswer
		}
	}
	return thought, answer
}

// finish passes on what was held back, and makes the reply agree with the chunks.
func (t *thinkTags) finish(reply *event.Reply) {
	if t.held != "" && t.found {
		t.pass(steerway.Chunk{Reasoning: t.held})
	} else if t.held != "" {
		t.pass(steerway.Chunk{Text: t.held})
	}
	if t.found {
		reply.Text, reply.Reasoning = t.text.String(), t.reasoning.String()
	}
}
