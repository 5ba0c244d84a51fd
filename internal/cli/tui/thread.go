package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

const excerptWidth = 40

// thread turns a session's events into rows, and keeps what is still in flight.
type thread struct {
	session         string
	page            *page
	text, reasoning stream
	// timeline words the events that need nothing more than a line, into lines.
	timeline *render.Timeline
	lines    strings.Builder

	seq  int64
	open bool
	// untaken says that no server or worker has the open turn.
	untaken    bool
	turn, step int
	retryAt    time.Time
	calls      map[string]event.Call
	streaming  render.StreamingCalls
	running    []*running
	stop       *event.StopRequested
	// heldReport is a stop's report that waits for the background work in stopping to
	// end. stopped has a line for each that has.
	heldReport *event.Report
	stopping   []string
	stopped    []event.CallReport
	// excerpts names each pending message by how it begins.
	excerpts map[string]string
	// asked names each open question by what it is about.
	asked map[string]string
	// redactable holds the delivered messages that the model still sees.
	redactable []delivered
	compacting bool
	// inCalls says that the last rows printed were a call's.
	inCalls bool
}

func newThread(p *page, session string) *thread {
	t := &thread{session: session, page: p, calls: map[string]event.Call{}, excerpts: map[string]string{}, asked: map[string]string{}}
	t.text.page, t.reasoning.page, t.reasoning.reasoning = p, p, true
	t.timeline = render.NewTimeline(&t.lines, session)
	return t
}

func (t *thread) show(e event.Event) {
	t.seq = max(t.seq, e.Seq)
	t.streaming.Apply(e.Body)
	t.showInbox(e.Body)
	t.showTurn(e.Body)
	t.showCall(e.Body)
	t.showQuestion(e.Body)
	t.showHistory(e.Body)
	switch e.Body.(type) {
	case *event.SessionPaused, *event.SessionResumed, *event.LeaseEnded, *event.StepFailed,
		*event.InboxRejected, *event.CallDetached, *event.ApprovalCleared, *event.BackgroundEnded,
		*event.CompactionRequested, *event.CompactionStarted, *event.CompactionFinished, *event.CompactionFailed:
		t.lines.Reset()
		_ = t.timeline.Show(e) // a Builder cannot fail
		if line := strings.TrimSpace(t.lines.String()); line != "" {
			t.page.add(paragraphs("  ", faint, line, t.page.width)...)
		}
	}
	if b, is := e.Body.(*event.BackgroundEnded); is && slices.Contains(t.stopping, b.Call) {
		t.stopping = slices.DeleteFunc(t.stopping, func(id string) bool { return id == b.Call })
		t.stopped = append(t.stopped, event.CallReport{ID: b.Call, Tool: b.Tool, Status: b.Status, Check: b.Check, Background: true, Survivors: b.Survivors})
		t.showReport()
	}
}

func (t *thread) showInbox(body event.Body) {
	switch b := body.(type) {
	case *event.InboxAccepted:
		t.excerpts[b.ID] = excerpt(b.Content) + render.Origin(t.session, b.ID, b.Origin)
	case *event.InboxReworded:
		t.excerpts[b.ID] = excerpt(b.Content)
	case *event.InboxCancelled:
		t.page.add(paragraphs("  ", faint, "· cancelled "+t.names([]string{b.ID})[0], t.page.width)...)
	case *event.InboxRelayed:
		t.page.add(paragraphs("  ", faint, "· "+render.Relayed(t.names([]string{b.ID})[0], b), t.page.width)...)
	case *event.InboxDelivered:
		delete(t.excerpts, b.ID)
		t.open, t.turn, t.step, t.inCalls = true, b.Turn, b.Step, false
		style := modeStyles[b.Mode]
		bar := style.Render("┃ ")
		if render.Origin(t.session, b.ID, b.Origin) != "" {
			style, bar = faint, faint.Render("  ~ ")
		}
		t.page.gap()
		t.page.print(bar, style.Render(render.Mode(b.Mode, false, false)+render.Origin(t.session, b.ID, b.Origin))+faint.Render(fmt.Sprintf(" · turn %d, step %d", b.Turn, b.Step)))
		t.page.add(paragraphs(bar, plain, render.Said(b.Sender, b.Content), t.page.width)...)
	}
}

func (t *thread) showQuestion(body event.Body) {
	switch b := body.(type) {
	case *event.QuestionOpened:
		if t.asked[b.ID] = string(b.Kind); b.Kind == event.ApprovalQuestion {
			t.asked[b.ID] = render.Call(event.Call{Tool: b.Tool, Input: b.Input}, excerptWidth+len(b.Tool))
		}
	case *event.QuestionClosed:
		named := *b
		named.ID = cmp.Or(t.asked[b.ID], "question") + " ·"
		delete(t.asked, b.ID)
		style := faint
		if b.Skipped {
			style = warning
		}
		t.page.add(paragraphs("  ", style, "· "+render.Resolution(&named), t.page.width)...)
	}
}

func excerpt(content event.Content) string {
	return "“" + render.Line(render.Said("", content), excerptWidth) + "”"
}

func (t *thread) names(ids []string) (names []string) {
	for _, id := range ids {
		name := cmp.Or(t.excerpts[id], id)
		if at := t.placeOf(id); at >= 0 {
			name = t.redactable[at].excerpt
		}
		names = append(names, name)
	}
	return names
}

func (t *thread) showTurn(body event.Body) {
	switch b := body.(type) {
	case *event.TurnStarted:
		t.open, t.turn, t.step, t.untaken = true, b.Turn, 0, true
	case *event.LeaseTaken:
		t.untaken = false
	case *event.StepStarted:
		t.endReply()
		t.open, t.turn, t.step, t.retryAt, t.untaken = true, b.Turn, b.Step, time.Time{}, false
	case *event.Delta:
		switch b.Kind {
		case event.ReasoningDelta:
			t.reasoning.write(b.Offset, b.Text)
		case event.TextDelta:
			t.reasoning.flush()
			t.text.write(b.Offset, b.Text)
		}
	case *event.StepReplied:
		t.reasoning.finish(b.Reasoning)
		t.text.finish(b.Text)
		if b.Cut != "" {
			t.page.print("  ", faint.Render(render.Cut(b.Reply)))
		}
		t.inCalls = t.inCalls && b.Text == "" && b.Reasoning == ""
		for _, call := range b.Calls {
			t.calls[call.ID] = call
		}
	case *event.StepFailed:
		t.endReply()
		t.retryAt = b.RetryAt
	case *event.LeaseEnded:
		t.endReply()
		t.untaken = true
	case *event.StopRequested:
		if len(t.stopping) == 0 {
			t.stopped = nil
		}
		if t.stop, t.stopping = b, slices.Clone(b.Background); b.Turn == 0 {
			t.report(*cmp.Or(t.heldReport, &event.Report{}))
		}
	case *event.TurnEnded:
		t.endTurn(b)
	}
}

func (t *thread) endReply() {
	t.reasoning.reset()
	t.text.reset()
}

func (t *thread) endTurn(end *event.TurnEnded) {
	t.endReply()
	t.open, t.running, t.retryAt = false, nil, time.Time{}
	clear(t.calls)
	t.page.gap()
	ending := render.Ending(end.Turn, end.Outcome, end.Reason)
	switch end.Outcome {
	case event.Completed:
		t.page.note(faint, "── "+ending+usage(end.Usage))
	case event.Interrupted:
		t.report(event.Report{Turn: &end.Turn, Outcome: end.Outcome, Calls: end.Calls})
		t.page.note(faint, "── "+ending+usage(end.Usage))
	default:
		t.page.note(warning, "── "+ending+usage(end.Usage))
		if setbacks := render.Setbacks(end.Calls); setbacks != "" {
			t.page.note(plain, setbacks)
		}
	}
	t.stop = nil
}

func (t *thread) report(r event.Report) {
	if t.stop != nil {
		r.Held, r.Cancelled = append(r.Held, t.names(t.stop.Held)...), append(r.Cancelled, t.names(t.stop.Cancelled)...)
		t.stop = nil
	}
	t.heldReport = &r
	t.showReport()
}

func (t *thread) showReport() {
	if t.heldReport == nil || len(t.stopping) > 0 {
		return
	}
	r := *t.heldReport
	r.Calls = slices.Concat(r.Calls, t.stopped)
	t.heldReport, t.stopped = nil, nil
	t.page.gap()
	t.page.add(paragraphs(warning.Render("┃ "), plain, render.Report(r, "ctrl+r, or /resume"), t.page.width)...)
}

func usage(u event.Usage) string {
	if u == (event.Usage{}) {
		return ""
	}
	words := fmt.Sprintf(" · %d tokens in", u.Input)
	if u.Cached > 0 {
		words += fmt.Sprintf(" (%d cached)", u.Cached)
	}
	return words + fmt.Sprintf(", %d out", u.Output)
}
