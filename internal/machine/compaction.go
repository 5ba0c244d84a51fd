package machine

import (
	"fmt"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Each overflow in a row keeps half as much of history. After this many, what
// does not fit is not history.
const maxOverflows = 4

// A model whose every result overflows never reads one, and may ask for it without end.
const maxRepliesAfterOverflow = 8

// Context is how full the model's context window is, and what is done about it.
type Context struct {
	// Tokens is the size of history. If Measured, it rests on the provider's last
	// count, which includes instructions and tools.
	Tokens   int
	Measured bool
	// StepCalls counts the calls of the latest reply, and StepBytes what the model
	// is shown of their results.
	StepCalls, StepBytes int
	// FailedAt is Tokens when a compaction last failed.
	FailedAt int
	// Requested is when a person asked for a compaction that is still owed.
	Requested  time.Time
	Compacting bool
	// IdleCrashes counts the crashes during that compaction, outside any turn.
	IdleCrashes int `json:",omitempty"`
}

func (c *Context) measure(e event.Event) {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		c.Tokens += history.ContentTokens(b.Content)
		for _, notice := range b.Notices {
			c.Tokens += history.Tokens(notice)
		}
	case *event.StepReplied:
		output := history.Tokens(b.Text) + history.CallTokens(b.Calls)
		c.StepCalls, c.StepBytes = len(b.Calls), 0
		if b.Usage.Input > 0 {
			c.Tokens, c.Measured = b.Usage.Input, true
		}
		if b.Usage.Input > 0 && !b.Usage.Incomplete {
			output = b.Usage.Output
		}
		c.Tokens += output
	case *event.CallFinished:
		if b.IsEffect {
			break
		}
		shown := b.Output
		if b.Shown > 0 {
			shown = shown[:b.Shown]
		}
		c.StepBytes += len(shown)
		c.Tokens += history.Tokens(shown) + history.ImageTokens(b.Images) + len(b.Note)/history.BytesPerToken
		for _, remark := range b.Remarks {
			c.Tokens += history.Tokens(remark.Text)
		}
	case *event.HistoryImported:
		c.Tokens += history.EntryTokens(b.Entry)
		for _, notice := range b.Notices {
			c.Tokens += history.Tokens(notice)
		}
	case *event.BackgroundEnded:
		c.Tokens += history.Tokens(b.Note + b.Output)
	case *event.TurnEnded:
		c.Tokens += len(b.Notice) / history.BytesPerToken
	}
}

func (s *State) applyCompaction(e event.Event) (known bool) {
	c, t := &s.Context, s.Turn
	if t == nil {
		t = &Turn{} // no turn pays for it
	}
	switch b := e.Body.(type) {
	case *event.CompactionRequested:
		c.Requested = e.Time
	case *event.CompactionStarted:
		c.Compacting = true
	case *event.CompactionFinished:
		tokens := b.Tokens + len(b.Notice)/history.BytesPerToken
		s.Summaries = append(s.Summaries, summary{Base: history.Base{Summary: e.Seq, Through: b.Through}, Saved: c.Tokens - tokens})
		s.forgetOldSummaries()
		*c, s.Rewritten = Context{Tokens: tokens}, e.Seq
		t.Usage, t.Overflowed, t.Recoveries = Sum(t.Usage, b.Usage), false, 0
	case *event.CompactionFailed:
		c.Compacting, t.Usage = false, Sum(t.Usage, b.Usage)
		if !b.RetryAt.IsZero() {
			t.applyRetry(e.Time, b.RetryAt)
		}
		if !b.Again {
			c.Requested, c.FailedAt, c.IdleCrashes = time.Time{}, c.Tokens, 0
		}
	default:
		return false
	}
	return true
}

// resultLimit returns how many bytes of a call's output the model is sent, or 0 for all.
// One step's results share a quarter of the window, so that they cannot make every later
// request too large. Each result is allowed at least an even share of that quarter.
func (d *decision) resultLimit(s *State, output string) int {
	const least = 256
	c, room := s.Context, d.policy(s).Window/4*history.BytesPerToken
	if limit := max(room-c.StepBytes, room/max(c.StepCalls, 1), least); room > 0 && len(output) > limit {
		return limit
	}
	return 0
}

// needsCompaction reports whether to try a compaction before the step that is about to
// open. A quarter of the window is left for the reply, and for a bad estimate.
func (d *decision) needsCompaction(s *State) bool {
	policy, tokens := d.policy(s), d.requestTokens(s)
	for _, m := range s.Inbox.batch(s.Turn.takesFollowups()) {
		tokens += m.Tokens
	}
	// One that has failed is not tried at every step, but once history has grown.
	worthTrying := s.Context.FailedAt == 0 || s.Context.Tokens > s.Context.FailedAt+policy.Window/16
	return policy.Window > 0 && (tokens > policy.Window/4*3 && worthTrying || s.Turn.Overflowed || !s.Context.Requested.IsZero())
}

// requestTokens estimates the size of a request of the present history.
func (d *decision) requestTokens(s *State) int {
	if s.Context.Measured {
		return s.Context.Tokens
	}
	policy := d.policy(s)
	if policy.MorePrompt != nil {
		policy.Prompt += policy.MorePrompt(s.ID)
	}
	return s.Context.Tokens + policy.Prompt
}

// CompactionJob describes a compaction to try, of history as of Seq.
type CompactionJob struct {
	Seq int64
	history.Base
	Window int
	// Overflows counts the requests in a row that did not fit.
	Overflows int
	// Required says that the compaction must be tried even if there is little to gain: a
	// person asked for it, or the turn cannot go on without it.
	Required bool
}

func (d *decision) compactionJob(s *State) *CompactionJob {
	job := &CompactionJob{Seq: s.Seq, Base: s.Base(), Window: d.policy(s).Window, Required: s.Context.Compacting || !s.Context.Requested.IsZero()}
	if t := s.Turn; t != nil && t.Overflowed {
		job.Overflows, job.Required = t.Overflows, true
	}
	return job
}

// RequestCompaction asks for a compaction at the next boundary, or at once when idle.
type RequestCompaction struct{}

func (RequestCompaction) decide(d *decision, s *State) (event.Session, error) {
	if policy, known := d.Policy(s.Settings.Agent); known && policy.Window == 0 {
		return event.Session{}, event.ErrInvalid.Errorf("agent %q has no model to write a summary with; its own loop must shorten its history", policy.Agent)
	}
	if s.Closed {
		return event.Session{}, event.ErrSessionClosed.Errorf("session %q makes no more requests, so there is nothing to compact for", s.ID)
	}
	if s.Context.Requested.IsZero() {
		d.emit(s, &event.CompactionRequested{})
	}
	return d.describe(s), nil
}

// StartCompaction says that the model is about to be asked for a summary. It
// answers whether to go ahead.
type StartCompaction struct{ Fence }

func (c StartCompaction) decide(d *decision, s *State) (bool, error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() || s.Status() == event.Stopping {
		return false, err
	}
	if !s.Context.Compacting {
		d.emit(s, &event.CompactionStarted{})
	}
	return true, nil
}

// FinishCompaction ends a compaction with its summary, or else with the reason
// why there is none. It answers whether the summary was out of date, so that
// the compaction must be made again.
type FinishCompaction struct {
	Fence
	// Seq is the CompactionJob's Seq.
	Seq    int64
	Result *event.CompactionFinished

	Reason string
	Usage  event.Usage
	Retry  bool
	After  time.Duration
}

func (c FinishCompaction) decide(d *decision, s *State) (again bool, err error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() || !s.Context.Compacting {
		return false, err
	}
	c.Usage = d.cleanUsage(s, c.Usage)
	failed := &event.CompactionFailed{Reason: prefix(c.Reason, maxReason), Usage: c.Usage}
	switch t := s.Turn; {
	case c.Result != nil && s.Redacted > c.Seq:
		failed.Reason, failed.Again, again = "a message was redacted meanwhile", true, true
	case c.Result != nil:
		c.Result.Usage, c.Result.Notice = c.Usage, ""
		if s.hasOngoing() {
			c.Result.Notice = fmt.Sprintf(ongoingNotice, d.listOngoing(s))
		}
		d.emit(s, c.Result)
		return false, nil
	case c.Retry && t != nil && t.Overflowed:
		// Only a turn that cannot go on without it waits for another try.
		failed.RetryAt = d.retryAt(s, c.After)
		failed.Again, again = !failed.RetryAt.IsZero(), !failed.RetryAt.IsZero()
	}
	d.emit(s, failed)
	if t := s.Turn; t != nil && t.Overflowed && !again {
		overflow := eventAs[*event.StepFailed](d, s, t.Overflow)
		d.failRequest(s, overflow, overflowReason("and history could not be compacted: "+failed.Reason, overflow.Reason))
	}
	return again, nil
}

func overflowReason(despite, providerSaid string) string {
	return fmt.Sprintf("the request does not fit the model's context window, %s. "+
		"Send less at once, or use a model with a larger window. The provider said: %s", despite, providerSaid)
}

// dropCompaction ends a compaction that is running, or forgets a request for one.
func (d *decision) dropCompaction(s *State, reason string) {
	if s.Context.Compacting || !s.Context.Requested.IsZero() {
		d.emit(s, &event.CompactionFailed{Reason: reason, Usage: event.Usage{Incomplete: s.Context.Compacting}})
	}
}

// settleCompactionLease gives up a lease that was for a compaction once that is over. A
// message that comes meanwhile starts its turn, which waits for the lease.
func (d *decision) settleCompactionLease(s *State) {
	switch {
	case s.Context.Requested.IsZero():
		d.emit(s, &event.LeaseEnded{Reason: event.LeaseParked})
	case s.Turn == nil && s.runnable():
		d.emit(s, &event.TurnStarted{Turn: s.Turns + 1})
	}
}
