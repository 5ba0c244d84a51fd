// Package demo is a scripted model, for trying Steerway with no key and no
// network. It makes real read-only tool calls, reports what they gave, and
// changes course when it is steered. If a message asks for them, it also shows a
// subagent, a form, a harmless command and, given [Tools], ten edits of scratch
// files that a steer can stop. It picks file names and key words out of a message,
// and understands nothing else.
package demo

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const defaultPace = 90 * time.Millisecond

// Options adjust the demo model.
type Options struct {
	// Pace is the delay before each streamed word. Zero makes a first task take
	// 15 to 20 seconds, which leaves time to steer it. Negative is no delay.
	Pace time.Duration
}

// New returns the demo model. Its reply depends on the request alone, so it
// carries on after a restart. It uses no tokens and reports none.
func New(opts Options) steerway.Model {
	return model{pace: cmp.Or(opts.Pace, defaultPace)}
}

type model struct{ pace time.Duration }

func (m model) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	var reply event.Reply
	switch {
	case req.Compaction:
		reply = summarise(req.History[0].Text)
	case req.Aside:
		reply = answerAside(req)
	default:
		reply = readScene(req).reply()
	}
	for _, chunk := range chunks(reply) {
		if m.pace > 0 {
			select {
			case <-ctx.Done():
			case <-time.After(m.pace):
			}
		}
		if err := ctx.Err(); err != nil {
			return event.Reply{}, err
		}
		emit(chunk)
	}
	return reply, nil
}

// chunks splits a reply's text and its edits into words. Any other call comes whole.
func chunks(reply event.Reply) (all []steerway.Chunk) {
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		all = append(all, steerway.Chunk{Text: word})
	}
	for i, call := range reply.Calls {
		pieces := []string{string(call.Input)}
		if call.Tool == editTool {
			pieces = strings.SplitAfter(pieces[0], " ")
		}
		all = append(all, steerway.Chunk{Call: &steerway.CallChunk{Index: i, ID: call.ID, Tool: call.Tool, Input: pieces[0]}})
		for _, piece := range pieces[1:] {
			all = append(all, steerway.Chunk{Call: &steerway.CallChunk{Index: i, Input: piece}})
		}
	}
	return all
}
