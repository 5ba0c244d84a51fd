package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
)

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
	// Refused says what the model's host would not take.
	Refused event.Refused
	// Usage is what the host had reported of the request.
	Usage event.Usage

	// Hook says that a hook failed, whose batch is held whatever the policy.
	Hook bool

	// partial is what there was of the reply.
	partial *event.Reply
}

func (c Fail) decide(d *decision, s *State) (None, error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() {
		return None{}, err
	}
	if c.Refused = Folded(c.Refused); !slices.Contains([]event.Refused{"", event.RefusedContent, event.RefusedImages, event.RefusedPDFs}, c.Refused) {
		return None{}, event.ErrInvalid.Errorf("%.40q is nothing that a host refuses: use content, images or pdfs", string(c.Refused))
	}
	t := s.Turn
	if s.Lease.ForRewind {
		d.failRewind(s, c.Reason)
		return None{}, nil
	}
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
	if !t.Requesting {
		d.fail(s, reason, c.Hook)
		return None{}, nil
	}
	failed := c.record(d, s, reason)
	mayCompact := c.Overflow && d.policy(s).Window > 0
	switch {
	case mayCompact && t.RepliesAfterOverflow >= maxRepliesAfterOverflow:
		reason = fmt.Sprintf("%d steps in a row did not fit the model's context window until their results were summarised; "+
			"set context_window to the model's real window, so that results are cut to fit. The provider said: %s", maxRepliesAfterOverflow, reason)
	case !failed.RetryAt.IsZero() || mayCompact && t.Overflows <= maxOverflows:
		return None{}, nil
	case mayCompact:
		reason = overflowReason("even with history compacted", reason)
	case c.Retry:
		reason += d.whyNoRetry(s, c.After)
	}
	d.failRequest(s, failed, reason)
	return None{}, nil
}

// record ends the open step's request, and keeps what was streamed of its reply.
func (c Fail) record(d *decision, s *State, reason string) *event.StepFailed {
	t := s.Turn
	failed := &event.StepFailed{Turn: t.Number, Step: t.Steps, Reason: reason, Overflow: c.Overflow, Refused: c.Refused}
	if c.Retry && t.Ending == nil {
		failed.RetryAt = d.retryAt(s, c.After)
	}
	if c.Text != "" || c.Reasoning != "" {
		c.partial = &event.Reply{Text: prefix(c.Text, MaxReplyBytes), Reasoning: prefix(c.Reasoning, MaxReplyBytes), Cut: event.CutByError, Usage: c.Usage}
	}
	// After an overflow, any text came from a host that had dropped part of the request.
	// After a refusal, the text may be what the host refuses, so history must not have it.
	if c.partial != nil && !c.Overflow && c.Refused == "" {
		d.emit(s, d.replied(s, *c.partial))
	} else {
		failed.Usage = d.cleanUsage(s, c.Usage)
		failed.Usage.Incomplete = failed.Usage.Incomplete || failed.Usage.Input > 0 && !c.Overflow
	}
	d.emit(s, failed)
	return failed
}

func (d *decision) whyNoRetry(s *State, asked time.Duration) string {
	limit := d.policy(s).RetryFor
	if s.Turn.Retries == 0 && asked > 0 {
		return fmt.Sprintf(" (it asked for a wait of %v, and retry_for is %v)", asked.Round(time.Second), limit)
	}
	return fmt.Sprintf(" (gave up after %d attempts; retry_for is %v)", s.Turn.Retries+1, limit)
}

// retryAt returns when to try again, or zero if the time for retries is used up. The last
// try is at the end of that time, unless the provider has asked for a later one.
func (d *decision) retryAt(s *State, asked time.Duration) time.Time {
	const mostDoublings = 10
	t := s.Turn
	left := cmp.Or(t.FailingSince, d.now).Add(d.policy(s).RetryFor).Sub(d.now)
	wait := max(asked, leastRetryWait)
	if asked <= 0 {
		wait = min(firstRetryWait<<min(t.Retries, mostDoublings), longestBackoff)
		// The clock's low digits spread out sessions that failed together.
		wait += wait / 4 * time.Duration(d.now.UnixMicro()%100) / 100
	}
	if left <= 0 || asked > left {
		return time.Time{}
	}
	return d.now.Add(min(wait, left)).Truncate(time.Microsecond)
}
