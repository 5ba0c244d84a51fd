package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Reply records the model's reply to a step, and answers with it as stored.
type Reply struct {
	Fence
	Step int
	event.Reply
	// Streamed stands in for the text of a cut reply that has none.
	Streamed string
}

func (c Reply) decide(d *decision, s *State) (event.Reply, error) {
	over, err := d.checkFence(s, c.Fence)
	if err != nil {
		return event.Reply{}, err
	}
	reply, err := cleanReply(c.Reply)
	if err != nil {
		return event.Reply{}, err
	}
	for _, call := range reply.Calls {
		if err := d.checkQuestionTimeout(s, call.QuestionTimeout); err != nil {
			return event.Reply{}, err
		}
	}
	if reply.Cut == event.CutBySteer {
		d.keepAheadOfGate(s, &reply)
	}
	t := s.Turn
	if over.IsOver() || t == nil || c.Step != t.Steps || !t.Requesting {
		if first := c.first(d, s); first != nil && sameReply(first.Reply, reply) {
			return first.Reply, nil
		}
		return event.Reply{}, errStepMismatch(c.Step)
	}
	if reply.Cut != "" && reply.Text == "" {
		reply.Text = prefix(c.Streamed, MaxReplyBytes)
	}
	if reply.Cut == event.CutByError { // or the model would be asked again at once, and without end
		_, err := Fail{Fence: c.Fence, Step: c.Step, Reason: "the reply broke off", Retry: true, partial: &reply}.decide(d, s)
		return reply, err
	}
	d.nameCalls(s, reply.Calls)
	replied := d.replied(s, reply)
	if d.emit(s, replied); t.EmptyReplies >= maxEmptyReplies {
		d.fail(s, fmt.Sprintf("the model ended %d replies in a row with neither an answer nor a call; send the message again, or use another model", maxEmptyReplies), false)
	}
	return replied.Reply, nil
}

// replied returns the event for a reply to the open step.
func (d *decision) replied(s *State, reply event.Reply) *event.StepReplied {
	t := s.Turn
	reply.Usage = d.cleanUsage(s, reply.Usage)
	reply.Usage.Incomplete = reply.Usage.Incomplete || reply.Cut != "" && reply.Cut != event.CutByMaxTokens
	replied := &event.StepReplied{Turn: t.Number, Step: t.Steps, Reply: reply}
	if limit := d.policy(s).MaxParallel; len(reply.Calls) > limit {
		replied.Parallel = limit
	}
	switch {
	case t.Replies.Broken:
		// An empty reply is fine here: the stream may have broken after its last word.
		replied.Replaces = saidAgain(joinPieces(t.Replies.Latest, d.replyAt(s)), reply.Text)
	case reply.Cut == "" && len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == "" && t.OwesAnswer:
		// Any other loop than the built-in one may end its turn with an empty reply on purpose.
		replied.Empty = d.policy(s).BuiltInLoop || reply.Reasoning != ""
	}
	return replied
}

// cleanUsage names the agent's model if the loop has named none, unless a worker brings its own.
func (d *decision) cleanUsage(s *State, u event.Usage) event.Usage {
	if IsWorker(s.Lease.ID) && !s.Context.Compacting {
		return boundedUsage(u, "")
	}
	return boundedUsage(u, d.policy(s).Model)
}

// boundedUsage bounds the counts, so that no sum of them overflows, and names model if u names none.
func boundedUsage(u event.Usage, model string) event.Usage {
	bounded := func(n int) int { return min(max(n, 0), 1<<30) }
	u.Input, u.Output, u.Cached, u.Model = bounded(u.Input), bounded(u.Output), bounded(u.Cached), prefix(u.Model, maxModelName)
	if u.Model == "" && u.Input+u.Output > 0 {
		u.Model = model
	}
	return u
}

// first returns the reply that the step already has, if that is known.
func (c Reply) first(d *decision, s *State) *event.StepReplied {
	if t := s.Turn; s.leasedTo(c.Lease) && t != nil && t.Steps == c.Step && t.Reply != 0 {
		return eventAs[*event.StepReplied](d, s, t.Reply)
	}
	return keptEvent[*event.StepReplied](d, s, replyKey(c.Turn, c.Step))
}

func errStepMismatch(step int) error {
	return event.ErrStepMismatch.Errorf("step %d is not open for this; ask for the next step", step)
}

func sameReply(first, again event.Reply) bool {
	sameText := first.Text == again.Text || again.Cut != "" && again.Text == ""
	return sameText && first.Cut == again.Cut && slices.EqualFunc(first.Calls, again.Calls, func(a, b event.Call) bool {
		return a.Tool == b.Tool && a.Effect == b.Effect && a.Approval == b.Approval && bytes.Equal(a.Input, b.Input)
	})
}

// cleanReply gives a reply the form that it has when read back from the log.
func cleanReply(r event.Reply) (event.Reply, error) {
	r.Cut = Folded(r.Cut)
	if !slices.Contains([]event.Cut{"", event.CutByStop, event.CutByUrgent, event.CutBySteer, event.CutByMaxTokens, event.CutByError}, r.Cut) {
		return r, event.ErrInvalid.Errorf("%.40q is not a cut: use stop, urgent, steer or max_tokens", string(r.Cut))
	}
	if len(r.Text) > MaxReplyBytes {
		r.Cut = cmp.Or(r.Cut, event.CutByMaxTokens)
	}
	r.Text, r.Reasoning = prefix(r.Text, MaxReplyBytes), prefix(r.Reasoning, MaxReplyBytes)
	switch r.Cut {
	case "":
		r.Begun = nil
	case event.CutBySteer:
		r.Raw, r.Begun = nil, slices.Clone(r.Begun)
	default:
		r.Calls, r.Raw, r.Begun = nil, nil, nil
	}
	if calls := len(r.Calls) + len(r.Begun); calls > MaxCalls {
		return r, event.ErrTooLarge.Errorf("the reply has %d calls; the limit is %d", calls, MaxCalls)
	}
	for i, tool := range r.Begun {
		r.Begun[i] = ToolName(tool)
	}
	size := len(r.Raw)
	if size > 0 {
		if r.Raw = compact(r.Raw); r.Raw == nil {
			return r, event.ErrInvalid.Errorf("the reply's raw is not JSON, or nests more than %d deep", maxNesting)
		}
	}
	r.Calls = slices.Clone(r.Calls)
	for i, c := range r.Calls {
		var err error
		if r.Calls[i], err = cleanCall(c); err != nil {
			return r, err
		}
		size += len(c.Input) + len(c.Malformed)
	}
	if size > MaxReplyBytes {
		return r, event.ErrTooLarge.Errorf("the reply has %d bytes of inputs and raw; the limit is %d", size, MaxReplyBytes)
	}
	return r, nil
}

func cleanCall(c event.Call) (event.Call, error) {
	var err error
	if c.Effect, err = ParseEffect(c.Effect); err != nil {
		return c, err
	}
	c.Tool, c.ApprovalText = ToolName(c.Tool), prefix(c.ApprovalText, maxReason)
	input := compact(c.Input)
	if !bytes.HasPrefix(input, []byte("{")) {
		if given := strings.TrimSpace(string(c.Input)); given != "" && given != "null" {
			c.Malformed = given
		}
		input = json.RawMessage("{}")
	}
	c.Input, c.Malformed = input, history.Clip(c.Malformed, maxReason)
	return c, nil
}

// ToolName bounds what a model gives as the name of a tool.
func ToolName(name string) string { return prefix(name, 128) }

// ParseEffect reads an effect as people type it.
func ParseEffect(effect event.Effect) (event.Effect, error) {
	switch e := cmp.Or(Folded(effect), event.Irreversible); e {
	case event.Read, event.Write, event.Idempotent, event.Irreversible:
		return e, nil
	}
	return "", event.ErrInvalid.Errorf("%.40q is not an effect: use read, write, idempotent or irreversible", string(effect))
}

// nameCalls keeps each provider's id unless it is missing, malformed or already
// used in the session. A new id must not depend on the seq: the loop has it before
// the commit, after which a conflict may decide the reply again.
func (d *decision) nameCalls(s *State, calls []event.Call) {
	for i := range calls {
		used := func(id string) bool {
			return slices.ContainsFunc(calls[:i], func(c event.Call) bool { return c.ID == id }) ||
				s.Turn.call(id) != nil || d.record(s, callKey(id)) != nil || s.HasImports && d.record(s, importedCallKey(id)) != nil
		}
		for n := i + 1; !validID(calls[i].ID) || strings.HasPrefix(calls[i].ID, "effect.") || used(calls[i].ID); n++ {
			calls[i].ID = fmt.Sprintf("call_%d_%d_%d", s.Turn.Number, s.Turn.Steps, n)
		}
	}
}
