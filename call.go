package steerway

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// Call is one run of a tool.
type Call struct {
	ID    string
	Input json.RawMessage
	// Key is unique to the call, and the same if it runs again after a crash.
	// Give it to a service that takes an idempotency key. It also names the call after [Call.Defer].
	Key string
	// Session, Metadata, Workspace and Tenant are those of the calling session.
	Session   string
	Metadata  map[string]string
	Workspace string
	Tenant    string
	// Output shows what is written to it to those who watch the session.
	Output io.Writer
	// Approved says that the tool's Approval asked for this call, and that the approval
	// was given or waived. What made it ask may have changed since, as when a path has
	// become a link; a tool can check again, and refuse a call that was not approved.
	Approved bool

	// step is the number of the step that asked for the call.
	step    int
	files   callFiles
	images  []machine.Image
	turn    *Turn
	ctx     context.Context
	end     context.CancelCauseFunc
	output  *feed.Stream
	answers []event.Answer
	// asked counts those that Ask has returned.
	asked int
	// steers counts those that SteerSubagent has sent.
	steers atomic.Int32
}

// errNoSession answers a Call that a test has made by hand, where a method needs the log.
var errNoSession = errors.New("this call belongs to no session; run the tool in a Runtime, with a model from steerwaytest")

// Context ends when the call is stopped. A [Tool] is given it as its ctx.
func (c *Call) Context() context.Context { return c.ctx }

// ShowImage adds a PNG, JPEG, GIF or WebP image to the call's result, if the call
// completes. A result holds at most 8 images, of 8 MiB in all. It is not for concurrent use.
func (c *Call) ShowImage(mediaType string, data []byte) (err error) {
	c.images, err = machine.AddResultImage(c.images, mediaType, data)
	return err
}

// A suspension is the error by which a tool hands its call to a person, a subagent or
// another system. It has one of its fields.
type suspension struct {
	ask      *machine.Ask
	delegate *machine.Delegate
	deferral *event.Deferral
}

func (*suspension) Error() string {
	return "the call must wait: return this error from the tool"
}

func (s *suspension) Is(target error) bool { return target == ErrAsked && s.ask != nil }

// ErrAsked matches the error of a [Call.Ask] that has no answer yet.
var ErrAsked = errors.New("the call has asked a question")

// Ask puts a question to a person. The first time it returns an error that matches
// [ErrAsked], and the tool must return that error: the turn is then parked, also
// across restarts. Once there is an answer the tool runs again from its start, and
// this Ask returns the answer. So ask before you act, and in the same order every time.
func (c *Call) Ask(question string) (string, error) {
	answer, err := c.ask(machine.Ask{Text: question})
	return answer.Text, err
}

// AskForm is an [Call.Ask] whose answer is a JSON object that fits schema.
func (c *Call) AskForm(title string, schema json.RawMessage) (json.RawMessage, error) {
	if len(schema) == 0 {
		return nil, errors.New("the form has no schema")
	}
	answer, err := c.ask(machine.Ask{Text: title, Schema: schema})
	return slices.Clone(answer.Values), err
}

func (c *Call) ask(ask machine.Ask) (event.Answer, error) {
	if ask.Answered = len(c.answers); c.asked == ask.Answered {
		return event.Answer{}, &suspension{ask: &ask}
	}
	c.asked++
	return c.answers[c.asked-1], nil
}

// Delegate returns an error, which the tool must return, that hands the call to
// a subagent: a child session of the named agent, or of this one's if agent is
// empty. The subagent's answer becomes the call's result, followed by what people
// said to it.
func (c *Call) Delegate(task, agent string) error {
	return &suspension{delegate: &machine.Delegate{Task: task, Agent: agent}}
}

// Defer returns an error, which the tool must return, that hands the call to another
// system. Give that system the call's Session and Key first. The model reads note at once,
// and the conversation goes on; the result comes through [Session.Complete], also across
// restarts. Unless timeout is zero, the call becomes unknown after so long, at most a year.
func (c *Call) Defer(note string, timeout time.Duration) error {
	if timeout != 0 { // the other system has the work by now, so no timeout may fail the call
		timeout = min(max(timeout, time.Millisecond), machine.MaxWait)
	}
	return &suspension{deferral: &event.Deferral{Note: note, Timeout: timeout.Seconds()}}
}

// SurvivorError is what a tool returns, alone or joined to another error, if processes
// that it started could not be ended. A stop's report then names them.
type SurvivorError struct {
	// Processes has a short name for each, such as "pid 4012 (rsync)".
	Processes []string
}

func (e *SurvivorError) Error() string {
	return "some processes could not be ended: " + strings.Join(e.Processes, ", ")
}

func survivorsOf(err error) []string {
	if survivors, is := errors.AsType[*SurvivorError](err); is {
		return survivors.Processes
	}
	return nil
}

// Steered reports whether a steer has closed the gate since the call started. A tool that
// waits before it acts, as for a rate limit or a retry, should check this last and give up.
func (c *Call) Steered() (bool, error) {
	if c.turn == nil {
		return false, errNoSession
	}
	started, err := command(c.ctx, c.turn, machine.Start{Fence: c.turn.taken.Fence, Step: c.step, Call: c.ID}, engine.LoopStored)
	return started.Steered || !started.Run, err
}

// CancelCall stops a detached call, a delegation or background work of the calling
// session, for its model. The id is that of the call, or of the subagent's session. The stopped call
// gets its result later, as any detached call does.
func (c *Call) CancelCall(id string) error {
	if c.turn == nil {
		return errNoSession
	}
	_, err := command(c.ctx, c.turn, machine.CancelOwnCall{Fence: c.turn.taken.Fence, Target: id}, engine.LoopStored)
	return err
}

// SteerSubagent steers one of the calling session's own subagents, named as for
// [Call.CancelCall]. The subagent reads text as its lead's words, and not a user's.
// If the call runs again after a crash, the same steers are not sent twice.
func (c *Call) SteerSubagent(id, text string) error {
	if c.turn == nil {
		return errNoSession
	}
	_, err := command(c.ctx, c.turn, machine.SteerSubagent{
		Fence: c.turn.taken.Fence, Call: c.ID, Number: int(c.steers.Add(1)),
		Target: id, Text: text, MaxText: c.turn.session.rt.limits.TextBytes,
	}, engine.LoopStored)
	return err
}
