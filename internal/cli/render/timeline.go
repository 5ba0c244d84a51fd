package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/steerway/steerway/event"
)

// The margins keep what people and models say apart from the timeline's own
// lines, which their text therefore cannot imitate.
const (
	userMargin  = "  > "
	modelMargin = "  │ "
	// noticeMargin is for a message that no person sent to this session.
	noticeMargin    = "  ~ "
	streamingMargin = "  … writing "
	inputWidth      = 70
)

// Timeline prints a session's events as they come. A reply is shown once,
// whether it arrives in deltas, whole, or both.
type Timeline struct {
	// Ask words a question as it opens. If it is nil, questions are not shown.
	Ask func(event.Question) string

	session string
	w       io.Writer
	out     strings.Builder
	// midLine says that the last line written has no end yet.
	midLine bool
	margin  string
	// streamed is what has been shown of the open step's reply.
	streamed  strings.Builder
	streaming StreamingCalls
	// announced is the streaming call that the last such line was about.
	announced *StreamingCall
	calls     map[string]event.Call
	outputs   map[string]output
	// asked holds the calls that have put a question or a form.
	asked map[string]bool
}

// NewTimeline returns a timeline of a session that writes to w.
func NewTimeline(w io.Writer, session string) *Timeline {
	return &Timeline{w: w, session: session, calls: map[string]event.Call{}, outputs: map[string]output{}, asked: map[string]bool{}}
}

// Show prints what an event adds, if anything.
func (t *Timeline) Show(e event.Event) error {
	t.showInbox(e.Body)
	t.showTurn(e.Body)
	t.showStep(e)
	t.showStreaming(e.Body)
	t.showCall(e.Body)
	t.showBackground(e.Body)
	t.showHistory(e)
	return t.flush()
}

// EndLine ends a reply's line, so that something else can be printed.
func (t *Timeline) EndLine() error {
	t.endLine()
	return t.flush()
}

func (t *Timeline) showInbox(body event.Body) {
	switch b := body.(type) {
	case *event.InboxAccepted:
		t.linef("+ %s %s%s accepted: %s", modeName(b.Mode, b.Urgent, b.Held), b.ID, Origin(t.session, b.ID, b.Origin), Line(said(b.Sender, b.Content), excerptWidth))
	case *event.InboxDelivered:
		t.linef("→ %s %s%s lands in turn %d, step %d", modeName(b.Mode, false, false), b.ID, Origin(t.session, b.ID, b.Origin), b.Turn, b.Step)
		margin := userMargin
		if Origin(t.session, b.ID, b.Origin) != "" {
			margin = noticeMargin
		}
		t.quote(margin, said(b.Sender, b.Content))
		t.endLine()
	case *event.InboxRelayed:
		t.linef("→ %s", Relayed("steer "+b.ID, b))
	case *event.InboxReworded:
		t.linef("· %s reworded: %s", b.ID, Line(b.Text, excerptWidth))
	case *event.InboxPlaced:
		t.linef("· %s changed to %s", b.ID, modeName(b.Mode, b.Urgent, b.Held))
	case *event.InboxMoved:
		t.linef("· %s moved in the queue", b.ID)
	case *event.InboxHeld:
		t.linef("· held until a resume: %s", strings.Join(b.IDs, ", "))
	case *event.InboxReleased:
		t.linef("· released: %s", strings.Join(b.IDs, ", "))
	case *event.InboxCancelled:
		t.linef("· %s cancelled", b.ID)
	case *event.InboxRejected:
		t.linef("! %s rejected: %s", b.ID, b.Reason)
	}
}

func (t *Timeline) showTurn(body event.Body) {
	switch b := body.(type) {
	case *event.SessionPaused:
		t.linef("· paused")
	case *event.SessionResumed:
		t.linef("· resumed")
	case *event.StopRequested:
		t.linef("■ stop requested")
	case *event.TurnStarted:
		t.linef("── turn %d", b.Turn)
	case *event.TurnEnded:
		clear(t.calls)
		clear(t.asked)
		t.linef("── %s", Ending(b.Turn, b.Outcome, b.Reason))
		t.out.WriteByte('\n')
	case *event.LeaseEnded:
		if b.Reason != event.LeaseParked {
			t.streamed.Reset()
			t.linef("· the server or worker went down here; the work goes on from what was last stored")
		}
	}
}

func (t *Timeline) showStep(e event.Event) {
	switch b := e.Body.(type) {
	case *event.StepStarted:
		t.streamed.Reset()
	case *event.Delta:
		// A reconnection repeats the text so far.
		if seen := t.streamed.Len() - b.Offset; b.Kind == event.TextDelta && seen >= 0 && seen < len(b.Text) {
			t.streamed.WriteString(b.Text[seen:])
			t.quote(modelMargin, b.Text[seen:])
		}
	case *event.StepReplied:
		t.showReply(b.Reply)
	case *event.StepFailed:
		if b.Overflow {
			t.linef("· the conversation has outgrown the model's context window")
		} else if !b.RetryAt.IsZero() {
			t.linef("! %s; trying again in %v", b.Reason, untilRetry(e, b.RetryAt))
		}
	}
}

// showStreaming prints a call's tool at once. Its gist goes on the same line, unless
// something else has been printed meanwhile.
func (t *Timeline) showStreaming(body event.Body) {
	if !t.streaming.Apply(body) {
		return
	}
	call := t.streaming.Latest
	if t.announced != call || !t.midLine || t.margin != streamingMargin {
		t.endLine()
		t.quote(streamingMargin, call.Tool)
		t.announced = call
	}
	if call.Gist != "" {
		t.quote(streamingMargin, " "+call.Gist+"\n")
	}
}

func (t *Timeline) showReply(reply event.Reply) {
	// A cut reply may be stored without the last words that were streamed.
	if shown := t.streamed.String(); !strings.HasPrefix(shown, reply.Text) {
		rest, continues := strings.CutPrefix(reply.Text, shown)
		if !continues {
			t.endLine()
		}
		t.quote(modelMargin, rest)
	}
	t.streamed.Reset()
	t.endLine()
	if reply.Cut != "" {
		t.linef("  %s", Cut(reply))
	}
	for _, call := range reply.Calls {
		t.calls[call.ID] = call
	}
}

func (t *Timeline) linef(format string, args ...any) {
	t.endLine()
	line := strings.ReplaceAll(Text(fmt.Sprintf(format, args...)), "\n", " ")
	t.out.WriteString(strings.TrimRight(line, " ") + "\n")
}

func (t *Timeline) quote(margin, text string) {
	if margin != t.margin {
		t.endLine()
		t.margin = margin
	}
	for line := range strings.Lines(Text(text)) {
		if !t.midLine {
			t.out.WriteString(margin)
		}
		t.out.WriteString(line)
		t.midLine = !strings.HasSuffix(line, "\n")
	}
}

func (t *Timeline) endLine() {
	if t.midLine {
		t.out.WriteByte('\n')
		t.midLine = false
	}
}

func (t *Timeline) flush() error {
	if t.out.Len() == 0 {
		return nil
	}
	defer t.out.Reset()
	_, err := io.WriteString(t.w, t.out.String())
	return err
}
