package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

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
	d.emit(s, &event.StepReplied{Turn: t.Number, Step: t.Steps, Reply: reply})
	return reply, nil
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
	r.Usage = event.Usage{Input: tokenCount(r.Usage.Input), Output: tokenCount(r.Usage.Output), Cached: tokenCount(r.Usage.Cached)}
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

// tokenCount bounds a count, so that no sum of them overflows.
func tokenCount(n int) int { return min(max(n, 0), 1<<30) }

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
				s.Turn.call(id) != nil || d.record(s, callKey(id)) != nil
		}
		for n := i + 1; !validID(calls[i].ID) || used(calls[i].ID); n++ {
			calls[i].ID = fmt.Sprintf("call_%d_%d_%d", s.Turn.Number, s.Turn.Steps, n)
		}
	}
}

// Fail says that the loop cannot go on as it was. If that is because of the
// model request of Step, what was streamed of it is kept, and with Retry a new
// step follows after a wait. Otherwise the turn fails.
type Fail struct {
	Fence
	Reason string

	Step            int
	Text, Reasoning string
	Retry           bool
	// After is the wait that the provider asked for.
	After time.Duration
	// Overflow says that the request was too large, which a compaction may mend.
	Overflow bool

	// Hook says that a hook failed, whose batch is held whatever the policy.
	Hook bool

	// partial is what there was of the reply.
	partial *event.Reply
}

func (c Fail) decide(d *decision, s *State) (None, error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() {
		return None{}, err
	}
	t := s.Turn
	if s.Lease.ForCompaction {
		d.dropCompaction(s, prefix(c.Reason, maxReason))
		return None{}, nil
	}
	if c.Step != 0 && c.Step < t.Steps && IsWorker(c.Lease) {
		return None{}, nil // a repeat that came late
	}
	if !t.Requesting && (c.Step != 0 && c.Step == t.Steps || c.Retry && !t.RetryAt.IsZero() || c.Overflow && t.Overflowed) {
		return None{}, nil // a repeat, or the step was settled without the loop
	}
	if c.Step != 0 && c.Step != t.Steps {
		return None{}, errStepMismatch(c.Step)
	}
	if c.Retry && !t.Requesting && IsWorker(c.Lease) {
		return Expire{Owner: c.Lease}.decide(d, s) // there is no request to make again, so the next worker goes on
	}
	reason := prefix(cmp.Or(c.Reason, "the loop failed"), maxReason)
	if t.Requesting {
		failed := &event.StepFailed{Turn: t.Number, Step: t.Steps, Reason: reason, Overflow: c.Overflow}
		if c.Retry && t.Ending == nil {
			if failed.RetryAt = d.retryAt(t, c.After); failed.RetryAt.IsZero() {
				reason += t.whyNoRetry(c.After)
			}
		}
		if c.Text != "" || c.Reasoning != "" {
			c.partial = &event.Reply{Text: prefix(c.Text, MaxReplyBytes), Reasoning: prefix(c.Reasoning, MaxReplyBytes), Cut: event.CutByError}
		}
		if c.partial != nil {
			d.emit(s, &event.StepReplied{Turn: t.Number, Step: t.Steps, Reply: *c.partial})
		}
		d.emit(s, failed)
		if !failed.RetryAt.IsZero() || c.Overflow && d.policy(s).Window > 0 && t.Overflows <= maxOverflows {
			return None{}, nil
		}
		if c.Overflow && t.Overflows > maxOverflows {
			reason = overflowReason("even with history compacted", reason)
		}
	}
	d.fail(s, reason, c.Hook)
	return None{}, nil
}

func (t *Turn) whyNoRetry(asked time.Duration) string {
	if t.Retries < maxRetries && asked > 0 {
		return fmt.Sprintf(" (it asked for a wait of %v, and a turn waits %v in all)", asked.Round(time.Second), maxRetryWait)
	}
	return fmt.Sprintf(" (gave up after %d attempts)", t.Retries+1)
}

// retryAt returns when to try again, or zero if the retries are used up.
func (d *decision) retryAt(t *Turn, asked time.Duration) time.Time {
	wait := asked
	if wait <= 0 {
		wait = min(firstRetryWait<<t.Retries, longestBackoff)
		// The clock's low digits spread out sessions that failed together.
		wait += wait / 4 * time.Duration(d.now.UnixMicro()%100) / 100
	}
	if t.Retries >= maxRetries || wait > maxRetryWait-t.Waited {
		return time.Time{}
	}
	return d.now.Add(wait).Truncate(time.Microsecond)
}
