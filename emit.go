package steerway

import (
	"cmp"
	"maps"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// A begunCall is a call that the model has begun to write in the reply being streamed.
type begunCall struct {
	id, tool string
	// input is nil until the tool is known. Until then early keeps what has come.
	input *feed.Stream
	early string
}

// Emit shows a piece of the reply to those who watch the session. If the reply
// is cut short, what was emitted stays in history.
func (s *Step) Emit(chunk Chunk) {
	if s.text == nil {
		return
	}
	s.request.heard(chunk)
	if chunk.Reasoning != "" {
		_, _ = s.reasoning.Write([]byte(chunk.Reasoning)) // a stream cannot fail
	}
	if chunk.Text != "" {
		_, _ = s.text.Write([]byte(chunk.Text))
	}
	if chunk.Call == nil {
		return
	}
	if effect, began := s.emitCall(*chunk.Call); began {
		begin := machine.BeginCall{Fence: s.turn.taken.Fence, Step: s.number, Effect: effect}
		_, _ = command(s.request.ctx, s.turn, begin, engine.LoopRecord) // the reply meets any error itself
	}
}

// emitCall reports whether this piece named the call's tool, and the tool's effect.
func (s *Step) emitCall(chunk CallChunk) (effect event.Effect, began bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if chunk.Index < 0 || chunk.Index >= machine.MaxCalls || s.request.ctx.Err() != nil {
		return "", false
	}
	if s.begun == nil {
		s.begun = map[int]*begunCall{}
	}
	c := cmp.Or(s.begun[chunk.Index], &begunCall{})
	s.begun[chunk.Index], c.id = c, cmp.Or(c.id, chunk.ID)
	if began = c.input == nil && chunk.Tool != ""; began {
		c.tool, effect = machine.ToolName(chunk.Tool), cmp.Or(s.turn.tools.byName[chunk.Tool].Effect, chunk.Effect)
		c.input = s.stream(feed.Piece{Delta: event.Delta{Kind: feed.InputDelta}, Index: chunk.Index, Tool: c.tool})
		chunk.Input, c.early = c.early+chunk.Input, ""
	}
	if c.input != nil {
		_, _ = c.input.Write([]byte(chunk.Input))
	} else if len(c.early) < machine.MaxOutput {
		c.early += chunk.Input
	}
	return effect, began
}

// stream opens one of this step's streams.
func (s *Step) stream(of feed.Piece) *feed.Stream {
	of.Turn, of.Step = s.turn.Number(), s.number
	return s.turn.watch.Stream(of)
}

func (s *Step) streamed() (text, reasoning string) {
	if s.text == nil {
		return "", ""
	}
	return s.text.Text(), s.reasoning.Text()
}

// streamedCalls returns the calls that the model has begun, whole or not, of which the
// machine keeps those that may run. From the first tool that is not the agent's on it
// returns only names, since only the loop knows whether such a call needs an approval.
func (s *Step) streamedCalls() (calls []event.Call, others []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, index := range slices.Sorted(maps.Keys(s.begun)) {
		c := s.begun[index]
		switch _, known := s.turn.tools.byName[c.tool]; {
		case c.input == nil:
		case known && others == nil:
			calls = append(calls, event.Call{ID: c.id, Tool: c.tool, Input: []byte(c.input.Text())})
		default:
			others = append(others, c.tool)
		}
	}
	return calls, others
}
