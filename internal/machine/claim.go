package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Next crosses a boundary: it claims messages and opens a step, or ends the
// turn. While a step is open, it answers with that one.
type Next struct {
	Fence
	// Verdicts are the hooks' decisions, by message id. Nothing is claimed until there is
	// one for the present version of every message that hooks must see.
	Verdicts map[string]Verdict
	// Compacted says that the loop has already tried a compaction at this boundary.
	Compacted bool
}

// Verdict is what hooks made of a Candidate.
type Verdict struct {
	Version  int64
	Rejected bool
	Reason   string
	// Text, unless nil, replaces the message's.
	Text *string
}

// Candidate is a message that is about to be claimed.
type Candidate struct {
	event.Receipt
	Version int64
	// OriginalAgent is set for the copy of a steer. It names the agent of the session
	// that the steer was sent to, whose hooks see the copy first.
	OriginalAgent string
}

// Boundary tells a loop what to do next. Exactly one applies: the lease is over, there
// is a compaction to try or a rewind to carry out, hooks must judge a batch, the loop must ask again later, or a
// step is open.
type Boundary struct {
	Over
	Compact *CompactionJob
	Rewind  *RewindJob
	Judge   []Candidate
	// RetryAt also goes with a lease that was parked to wait for it.
	RetryAt time.Time

	Step int
	// Seq is how far the log must be read for the step's history.
	Seq int64
	// Base is where the step's history begins.
	Base history.Base
	// Rewritten is the seq of the latest event that changed earlier history.
	Rewritten int64
	// Reply is set if the step already has one.
	Reply *event.Reply
	// Effects names those of the step's effects that have no result.
	Effects  []string
	Settings event.Settings
	// Configured is the seq of the event that last changed Settings.
	Configured int64
}

func (c Next) decide(d *decision, s *State) (Boundary, error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() {
		return c.ended(s, over), err
	}
	switch t := s.Turn; {
	case s.Lease.ForRewind:
		return Boundary{Rewind: s.rewindJob(d.requestedRewind(s))}, nil
	case s.Lease.ForCompaction || s.Context.Compacting:
		return Boundary{Compact: d.compactionJob(s)}, nil
	case t.Requesting || slices.ContainsFunc(t.Calls, isRunning) || len(t.Calls) > 0 && s.hasWork():
		// The latest step is still open, so the loop gets it again.
	// In the next two cases the lease would have been parked, but for detached calls.
	case !s.hasWork():
		return Boundary{}, ErrNotYet
	case d.now.Before(t.RetryAt):
		return Boundary{RetryAt: t.RetryAt}, nil
	case !s.needsStep() && t.LastCut == event.CutByMaxTokens:
		d.giveUp(s, event.MaxTokens, "")
	case !s.needsStep():
		d.emit(s, &event.TurnEnded{Turn: t.Number, Outcome: event.Completed, Usage: t.Usage})
	case t.Steps-t.RetriedSteps >= d.policy(s).MaxSteps:
		d.giveUp(s, event.MaxSteps, "")
	case t.worstFailure().Count >= repeatsBeforeFailure && s.Inbox.counts[event.Steer] == 0:
		d.giveUp(s, event.Failed, fmt.Sprintf("the model repeated a call of %s that failed in the same way %d times; see that call's result, and tell the model what to do instead",
			t.worstFailure().Tool, repeatsBeforeFailure))
	case !c.Compacted && d.needsCompaction(s):
		return Boundary{Compact: d.compactionJob(s)}, nil
	default:
		batch := s.Inbox.batch(t.takesFollowups())
		if hooked := d.forHooks(s, batch); !c.hasJudged(hooked) {
			return Boundary{Judge: d.candidates(s, hooked)}, nil
		}
		d.claim(s, batch, c.Verdicts)
	}
	d.settle()
	over, err := d.checkFence(s, c.Fence)
	if err != nil || over.IsOver() {
		return c.ended(s, over), err
	}
	return d.openStep(s), nil
}

func (c Next) ended(s *State, over Over) Boundary {
	if over.Parked && s.Turn != nil && s.Turn.Number == c.Turn && !s.Paused {
		return Boundary{Over: over, RetryAt: s.Turn.RetryAt}
	}
	return Boundary{Over: over}
}

// openStep answers with no step if the turn has just begun to end and waits for
// detached calls, or if hooks left the model nothing to read. The caller then asks again.
func (d *decision) openStep(s *State) Boundary {
	t := s.Turn
	if !t.Requesting && len(t.Calls) == 0 {
		return Boundary{}
	}
	boundary := Boundary{Step: t.Steps, Seq: s.Seq, Base: s.Base(), Rewritten: s.Rewritten, Settings: s.Settings, Configured: s.Configured}
	if t.Reply != 0 {
		boundary.Seq, boundary.Reply = t.Reply-1, &eventAs[*event.StepReplied](d, s, t.Reply).Reply
	} else if !t.Requesting { // the loop went on to an effect without asking the model
		boundary.Reply = &event.Reply{}
	}
	boundary.Effects = t.openEffects()
	return boundary
}

func (c Next) hasJudged(batch []*Pending) bool {
	return !slices.ContainsFunc(batch, func(m *Pending) bool { return c.Verdicts[m.ID].Version != m.Since })
}

// forHooks returns the messages of a batch that some hook must see. An agent that this
// node does not know may have hooks.
func (d *decision) forHooks(s *State, batch []*Pending) (hooked []*Pending) {
	for _, m := range batch {
		hasHooks := d.policy(s).HasHooks
		if !m.isOwn() {
			policy, known := d.Policy(d.Session(m.Original.Session).Settings.Agent)
			hasHooks = hasHooks || policy.HasHooks || !known
		}
		if hasHooks && m.Author != event.AuthorRuntime {
			hooked = append(hooked, m)
		}
	}
	return hooked
}

func (d *decision) candidates(s *State, batch []*Pending) []Candidate {
	candidates := make([]Candidate, len(batch))
	for i, m := range batch {
		receipt, _ := d.receipt(s, m.ID) // a pending message always has one
		candidates[i] = Candidate{Receipt: receipt, Version: m.Since}
		if !m.isOwn() {
			candidates[i].OriginalAgent = d.Session(m.Original.Session).Settings.Agent
		}
	}
	return candidates
}

// claim opens a step and delivers a batch of messages in it, except those that hooks rejected.
func (d *decision) claim(s *State, batch []*Pending, verdicts map[string]Verdict) {
	t := s.Turn
	var admitted []*Pending
	for _, m := range batch {
		if v := verdicts[m.ID]; v.Rejected {
			d.emit(s, &event.InboxRejected{ID: m.ID, Reason: prefix(cmp.Or(v.Reason, "a hook rejected it"), maxReason), Notify: m.Mode == event.Notify})
			d.retract(s, *m, retractedNotice)
		} else {
			admitted = append(admitted, m)
		}
	}
	// What only goes along with a rejected message starts no work. A subagent is not blocked by the rejection of a copy.
	nothingToRead := len(admitted) == 0 || t.takesFollowups() && !slices.ContainsFunc(admitted, (*Pending).asksForTurn)
	switch {
	case nothingToRead && slices.ContainsFunc(batch, (*Pending).isOwn):
		d.giveUp(s, event.Blocked, "")
		return
	case nothingToRead && !t.AwaitsReply && !t.HasLateResult:
		return
	}

	step := &event.StepStarted{Turn: t.Number, Step: t.Steps + 1, Notice: d.stepNotice(s, admitted)}
	d.emit(s, step)
	for _, m := range admitted {
		content := d.content(s, m.Body)
		if text := verdicts[m.ID].Text; text != nil {
			content = Reworded(content, *text)
		}
		d.emit(s, &event.InboxDelivered{
			ID: m.ID, Turn: step.Turn, Step: step.Step, Mode: m.Mode,
			Content: content, Sender: m.Sender, Editor: d.reworder(s, m.Body, m.Sender), Accepted: m.Accepted, Notices: d.noticesBefore(s, m), Origin: m.Origin,
		})
		d.noteRead(s, m)
	}
}

// stepNotice tells the model what became of its last reply, given the messages that it
// is about to read.
func (d *decision) stepNotice(s *State, admitted []*Pending) string {
	var notices []string
	t := s.Turn
	if t.Continued != 0 {
		if notice := eventAs[*event.TurnContinued](d, s, t.Continued).Notice; notice != "" {
			notices = append(notices, notice)
		} else if len(admitted) == 0 && t.EndsOnAssistant && !t.Replies.Broken {
			notices = append(notices, goOnNotice)
		}
	}
	switch {
	case t.Steps == 0 && t.Resumes:
		notices = append(notices, retryNotice)
	case t.Reply != 0 && t.EmptyReplies > 0:
		notices = append(notices, emptyNotice)
	case t.Reply != 0 && t.LastCut == event.CutBySteer:
		notices = append(notices, cutNotice(eventAs[*event.StepReplied](d, s, t.Reply).Begun))
	case len(admitted) == 0 && t.EndsOnAssistant && (t.Replies.Broken || !t.HasLateResult && t.Continued == 0):
		notices = append(notices, continueNotice)
	case len(admitted) > 0 && t.Replies.Broken:
		notices = append(notices, restartNotice)
	}
	if t.LostToSteer && !slices.ContainsFunc(admitted, (*Pending).isSteer) {
		notices = append(notices, noSteerNotice)
	}
	return strings.Join(notices, "\n")
}

// noticesBefore returns the notices that go ahead of a message in the open step.
func (d *decision) noticesBefore(s *State, m *Pending) []string {
	var notices []string
	switch policy := d.policy(s); {
	case m.Result != nil && m.Result.Session != s.ID:
		return []string{fmt.Sprintf(subagentsResultNotice, d.whoseCall(s, m.Result.Session))}
	case m.Mode == event.Notify:
		return nil // history shows it as a notice, which names its sender
	case m.Author != "": // history shows it as a notice, which says whose words they are
	case !m.isOwn():
		notices = append(notices, fmt.Sprintf(copyNotice, m.Original.ID))
	case m.Mode == event.Steer && s.Turn.Steps > 1 && policy.SteerAdvisory != "":
		notices = append(notices, policy.SteerAdvisory)
	case m.Mode == event.Inject && policy.InjectAdvisory != "":
		notices = append(notices, policy.InjectAdvisory)
	}
	if editor := d.reworder(s, m.Body, m.Sender); editor != "" {
		notices = append(notices, fmt.Sprintf(reworderNotice, m.Sender, editor))
	} else if s.ManySenders && m.Sender != "" {
		notices = append(notices, fmt.Sprintf(senderNotice, m.Sender))
	}
	return notices
}

// CheckRewrite refuses a hook's text that a sender could not have sent.
func (c Candidate) CheckRewrite(text string, maxText int) error {
	return checkContent(Reworded(c.Content, text), maxText)
}
