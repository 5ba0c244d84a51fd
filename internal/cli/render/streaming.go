package render

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// gistBytes is how much of a streaming call's input is searched for its gist.
const gistBytes = 64 << 10

// gistFields are the fields of an input that can stand for its call.
var gistFields = []string{"command", "pattern", "path", "task", "question", "title"}

// StreamingCall is a call that the model is still writing.
type StreamingCall struct {
	// Index is its place in the reply, from 0.
	Index int
	// Tool and Gist are inert. Gist is its path, command or the like, and is empty
	// until that field is whole.
	Tool, Gist string
	input      string
}

// StreamingCalls follows the calls of the reply that is being streamed.
type StreamingCalls struct {
	// Latest is the call that the model last added to, or nil.
	Latest *StreamingCall
	calls  map[int]*StreamingCall
}

// Apply takes any event, and reports whether it began a call or completed a gist.
// That call is then Latest.
func (s *StreamingCalls) Apply(body event.Body) (news bool) {
	switch b := body.(type) {
	case *event.StepStarted, *event.StepReplied, *event.StepFailed, *event.LeaseEnded, *event.TurnEnded:
		*s = StreamingCalls{}
	case *event.CallDelta:
		if s.calls == nil {
			s.calls = map[int]*StreamingCall{}
		}
		if news = s.calls[b.Index] == nil; news {
			s.calls[b.Index] = &StreamingCall{Index: b.Index, Tool: Line(b.Tool, excerptWidth)}
		}
		s.Latest = s.calls[b.Index]
		return s.Latest.add(b) || news
	}
	return false
}

// add reports whether the piece completed the gist. A new connection repeats some input.
func (c *StreamingCall) add(piece *event.CallDelta) bool {
	known := len(c.input) - piece.Offset
	if c.Gist != "" || known < 0 || known >= len(piece.Input) {
		return false
	}
	added := piece.Input[known:]
	added = added[:min(len(added), gistBytes-len(c.input))]
	c.input += added
	if strings.Contains(added, `"`) {
		c.Gist = Line(firstGist(c.input), inputWidth)
	}
	return c.Gist != ""
}

// firstGist returns the first of gistFields that is whole in the start of a JSON object.
func firstGist(input string) string {
	fields := json.NewDecoder(strings.NewReader(input))
	if open, _ := fields.Token(); open != json.Delim('{') {
		return ""
	}
	for {
		var value any
		key, err := fields.Token()
		name, isName := key.(string)
		if err != nil || !isName || fields.Decode(&value) != nil {
			return ""
		}
		if gist, _ := value.(string); gist != "" && slices.Contains(gistFields, strings.ToLower(name)) {
			return gist
		}
	}
}

// Cut says why a reply ended early, and is empty for a whole one.
func Cut(reply event.Reply) string {
	switch {
	case reply.Cut == "":
		return ""
	case reply.Cut != event.CutBySteer:
		return "(cut short)"
	case len(reply.Begun) == 0:
		return "(cut short by a steer)"
	}
	tools := slices.Compact(slices.Sorted(slices.Values(reply.Begun)))
	return "(cut short by a steer; " + Count(len(reply.Begun), "call") + " dropped: " + Line(strings.Join(tools, ", "), inputWidth) + ")"
}
