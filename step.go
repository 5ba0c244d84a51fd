package steerway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// Step is one model request and the calls that it asks for. It is safe for
// concurrent use.
//
// What Reply, Fail and Finish record is on disk by the time a later Start or
// Next returns, and otherwise within moments. That is why a step with one call
// costs two commits.
type Step struct {
	turn     *Turn
	number   int
	settings event.Settings
	history  []event.Entry

	request         *request
	unwatch         func() bool
	text, reasoning *feed.Stream

	mu      sync.Mutex
	replied bool
	reply   event.Reply
	ran     bool
	// effect is the latest that Turn.Do has run.
	effect event.Call
	// openEffects names those that an earlier lease left open, until the loop comes back to them.
	openEffects []string
	// begun has the calls of the reply being streamed, by their index.
	begun map[int]*begunCall
	// handedOut has the calls between their Start and their Finish.
	handedOut []string
}

func newStep(t *Turn, boundary machine.Boundary, past feed.Past) *Step {
	s := &Step{turn: t, number: boundary.Step, settings: boundary.Settings, history: past.Entries, openEffects: boundary.Effects}
	s.request = t.newRequest(s.number)
	s.request.ctx = history.WithCache(s.request.ctx, past.Cache)
	if boundary.Reply != nil {
		s.setReplied(*boundary.Reply)
		return s
	}
	s.reasoning = s.stream(feed.Piece{Delta: event.Delta{Kind: event.ReasoningDelta}})
	s.text = s.stream(feed.Piece{Delta: event.Delta{Kind: event.TextDelta}})
	s.unwatch = context.AfterFunc(s.request.ctx, s.outwait)
	return s
}

// outwait keeps the text that watchers have seen if the model ignores the end of
// its context. One that heeds it has a moment to give the whole reply instead.
func (s *Step) outwait() {
	select {
	case <-s.turn.watch.Over():
	case <-s.turn.session.rt.draining.Done():
	case <-time.After(time.Second):
		_, _ = s.keepIfCut(context.Background()) // the loop meets any error itself
	}
}

// Number returns the step's number in its turn.
func (s *Step) Number() int { return s.number }

// Context is for the model request. It ends on a stop, a steer that cuts the reply or
// a shutdown, after five minutes without an Emit, and once the step has its reply.
func (s *Step) Context() context.Context { return s.request.ctx }

// Instructions returns the agent's, followed by the session's.
func (s *Step) Instructions() string {
	return paragraphs(s.turn.agent.Instructions, s.turn.moreInstructions, s.settings.Instructions)
}

func paragraphs(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(text string) bool { return text == "" }), "\n\n")
}

// History returns what to send the model, as [Request.History] describes it. It
// must not be changed.
func (s *Step) History() []event.Entry { return s.history }

// Replied reports whether the step has its reply, as it does from the start when
// a turn goes on after an answer or a crash. The model is then not asked.
func (s *Step) Replied() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replied
}

// Recorded returns the step's reply as the log has it, with the ids to use for its
// calls. It must not be changed.
func (s *Step) Recorded() event.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reply
}

func (s *Step) setReplied(reply event.Reply) {
	s.mu.Lock()
	s.replied, s.reply, s.begun = true, reply, nil
	s.mu.Unlock()
	if s.unwatch != nil {
		s.unwatch()
	}
	s.request.end()
	// The calls may take long, or wait for another turn.
	s.turn.memory.Release()
}

// Reply records the model's reply. A call of one of the agent's tools has its near
// misses repaired, and gets that tool's effect and approval; any other keeps those that
// it is given. [Step.Recorded] has the calls to run.
func (s *Step) Reply(ctx context.Context, reply event.Reply) error {
	reply.Calls = s.turn.tools.repairNearMisses(reply.Calls)
	for i, call := range reply.Calls {
		if tool, known := s.turn.tools.byName[call.Tool]; known {
			reply.Calls[i] = s.describe(tool, call)
		}
	}
	stored, err := command(ctx, s.turn, machine.Reply{Fence: s.turn.taken.Fence, Step: s.number, Reply: reply}, engine.LoopRecord)
	if err == nil {
		s.setReplied(stored)
	}
	return s.tolerateCut(err)
}

// describe gives a call what the machine must know of its tool.
func (s *Step) describe(tool Tool, call event.Call) event.Call {
	call.Effect, call.Detachable, call.QuestionTimeout = tool.Effect, tool.Detachable, tool.QuestionTimeout.Seconds()
	call.OffersAlways, call.ShowsAnswers = tool.OffersAlways, tool.ShowsAnswers
	call.Approval, call.ApprovalText = s.needsApproval(tool, call)
	return call
}

// tolerateCut lets a loop go on whose request was cut and settled without it.
func (s *Step) tolerateCut(err error) error {
	if cause := context.Cause(s.request.ctx); cause == nil || errors.Is(cause, context.Canceled) {
		return err
	}
	return tolerateLate(err)
}

func (s *Step) needsApproval(tool Tool, call event.Call) (needs bool, why string) {
	if tool.Approval == nil {
		return false, ""
	}
	needs = true // also if Approval panics
	_ = s.turn.guard(func() error {
		needs = tool.Approval(Proposal{
			Input: []byte(cmp.Or(string(call.Input), "{}")), Session: s.turn.session.id, Metadata: maps.Clone(s.settings.Metadata),
			Workspace: s.settings.Workspace, Tenant: s.settings.Tenant, why: &why,
		})
		return nil
	})
	return needs, why
}

// Fail records that the model request gave no whole reply, and keeps what was
// emitted. If a stop or a steer ended the request, cause is ignored; a reply that a
// plain steer cut may still have calls, so run them as after Reply. Otherwise a
// [*RetryError] leads to a new step after a wait, [ErrOverflow] to one after a
// compaction, and any other cause fails the turn. Go on with [Turn.Next] in every case.
func (s *Step) Fail(ctx context.Context, cause error) error {
	if cut, err := s.keepIfCut(ctx); cut || err != nil {
		return err
	}
	if s.turn.session.rt.draining.Err() != nil {
		return engine.ErrClosed // the request will be made again
	}
	_, err := command(ctx, s.turn, s.failure(s.request.explain(cause)), engine.LoopRecord)
	if err == nil {
		s.setReplied(event.Reply{})
	}
	return s.tolerateCut(err)
}

func (s *Step) failure(cause error) machine.Fail {
	fail := machine.Fail{Fence: s.turn.taken.Fence, Step: s.number, Overflow: errors.Is(cause, ErrOverflow), Usage: s.request.spent(event.Reply{}, cause)}
	fail.Text, fail.Reasoning = s.streamed()
	if cause != nil {
		fail.Reason = cause.Error()
	}
	if errors.Is(cause, ErrPDFRefused) {
		fail.Refused = event.RefusedPDFs
	} else if errors.Is(cause, ErrImageRefused) {
		fail.Refused = event.RefusedImages
	} else if errors.Is(cause, ErrContentRefused) {
		fail.Refused = event.RefusedContent
	}
	if retry, passing := errors.AsType[*RetryError](cause); passing {
		fail.Retry, fail.After = true, retry.After
	}
	return fail
}

// Cut says what has ended the model request early: a stop, an urgent steer or a plain
// one. It is empty if none has. A loop whose tools are not the agent's can keep the
// whole calls of a reply that a plain steer cut: it gives them to Reply, with this Cut.
func (s *Step) Cut() event.Cut {
	cause := context.Cause(s.request.ctx)
	if steered, is := errors.AsType[*feed.CutError](cause); is {
		return steered.By
	}
	if errors.Is(cause, feed.ErrStopped) {
		return event.CutByStop
	}
	return ""
}

// keepIfCut records what was emitted as the reply, if a stop or a steer ended a
// request that has none.
func (s *Step) keepIfCut(ctx context.Context) (cut bool, err error) {
	reply := event.Reply{Cut: s.Cut(), Usage: s.request.usage()}
	if reply.Cut == "" || s.Replied() {
		return false, nil
	}
	reply.Text, reply.Reasoning = s.streamed()
	if reply.Cut == event.CutBySteer {
		reply.Calls, reply.Begun = s.streamedCalls()
	}
	return true, s.Reply(ctx, reply)
}
