package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

const excerptWidth = 40

// thread prints the updates of a session's view as rows, and keeps what the live area
// draws: the open turn, its running calls and the call that the model is writing.
type thread struct {
	page            *page
	text, reasoning stream
	// seq is that of the last event that has been shown.
	seq int64

	// turn is the latest turn, which may have ended.
	turn    event.TurnView
	running []runningCall
	draft   *event.DraftView
	// compacting says that the model is writing a summary now.
	compacting bool
	// inCalls says that the last rows printed were a call's.
	inCalls bool

	// report is that of a stop. It is printed once the stopped turn has ended, and so has
	// the background work of the calls in stopping.
	report   *event.Report
	stopping []string
	// excerpts names each message that the model has not read by how it begins.
	excerpts map[string]string
	// delivered holds the people's messages that the model has read and still sees.
	delivered []delivered
	// rewound has the parts of the log that were already rewound when the thread began.
	rewound []event.SeqRange

	// aside is the open side question, and answer is the end of its answer so far.
	aside  *event.AsideView
	answer string
	// session is the id of the thread's own.
	session string
}

func newThread(p *page, session event.Session) *thread {
	return &thread{
		page: p, text: stream{page: p}, reasoning: stream{page: p, reasoning: true}, excerpts: map[string]string{},
		rewound: session.Rewound, session: session.ID,
	}
}

func (t *thread) turnIsOpen() bool { return t.turn.Turn != 0 && t.turn.Change != event.ChangeEnded }

func (t *thread) show(u event.Update) {
	switch {
	case u.Message != nil:
		t.showMessage(u.Message, u.Seq)
	case u.Text != nil:
		t.showText(u.Text)
	case u.Draft != nil:
		t.draft = u.Draft
	case u.Reply != nil:
		t.showReply(u.Reply)
	case u.Call != nil:
		t.showCall(u.Call)
	case u.Question != nil && u.Question.Resolution != "":
		t.showClosedQuestion(u.Question)
	case u.Turn != nil:
		if t.turn = *u.Turn; t.turn.Change == event.ChangeEnded {
			t.endTurn(u.Turn)
		}
	case u.Stop != nil:
		t.report, t.stopping = cmp.Or(t.report, &event.Report{}), append(t.stopping, u.Stop.Background...)
		t.report.Held = append(t.report.Held, u.Stop.Held...)
		t.report.Cancelled = append(t.report.Cancelled, u.Stop.Cancelled...)
		if u.Stop.Turn == 0 {
			t.showReport()
		}
	case u.Rewind != nil:
		t.showRewind(u.Rewind)
	case u.Aside != nil:
		t.showAside(u.Aside)
	case u.Note != nil:
		t.showNote(u)
	}
}

// remark prints a faint line about the session, which is neither a person's nor the model's.
func (t *thread) remark(text string) { t.page.add(paragraphs("  ", faint, text, t.page.width)...) }

func (t *thread) showMessage(m *event.MessageView, seq int64) {
	name := excerpt(m.Content) + render.Origin(m.Receipt)
	if m.State == event.MessagePending {
		t.excerpts[m.ID] = name
	}
	switch m.Change {
	case event.ChangeCancelled:
		t.remark("· cancelled " + name)
	case event.ChangeRejected:
		t.remark("! rejected " + name + ": " + m.Reason)
	case event.ChangeRelayed:
		t.remark("· " + render.Relayed(name, m.Receipt))
	case event.ChangeRedacted:
		t.forget(m.ID)
		t.remark("· redacted " + name + ": the model no longer sees it")
	case event.ChangeRewound:
		if t.forget(m.ID); m.TextLeftOut == 0 {
			t.excerpts[m.ID] = name
		}
	case event.ChangeDelivered:
		delete(t.excerpts, m.ID)
		style, bar := faint, faint.Render("  ~ ")
		if m.From == "" {
			style, bar = modeStyles[m.Mode], modeStyles[m.Mode].Render("┃ ")
			t.delivered = append(t.delivered[max(len(t.delivered)-deliveredLimit+1, 0):], delivered{m.Receipt, name})
		}
		place := fmt.Sprintf(" · turn %d, step %d", m.Turn, m.Step)
		if m.Imported {
			place = " · imported"
		}
		if slices.ContainsFunc(t.rewound, func(r event.SeqRange) bool { return r.Has(seq) }) {
			style, bar, place = faint, faint.Render("┆ "), place+" · later rewound, with what follows it"
		}
		t.inCalls = false
		t.page.gap()
		t.page.print(bar, style.Render(render.Mode(m.Receipt)+render.Origin(m.Receipt))+faint.Render(place))
		t.page.add(paragraphs(bar, plain, render.Message(m.Receipt), t.page.width)...)
	}
}

// forget drops a message that the model no longer sees.
func (t *thread) forget(id string) {
	t.delivered = slices.DeleteFunc(t.delivered, func(d delivered) bool { return d.ID == id })
}

func excerpt(content event.Content) string {
	return "“" + render.Line(render.Said("", content), excerptWidth) + "”"
}

func (t *thread) showText(text *event.TextView) {
	switch text.Kind {
	case event.ReasoningDelta:
		t.reasoning.write(text.Text)
	case event.TextDelta:
		t.reasoning.flush()
		t.text.write(text.Text)
	case event.OutputDelta:
		t.addOutput(text)
	case event.AnswerDelta:
		t.addAnswer(text.Text)
	}
}

func (t *thread) showReply(reply *event.ReplyView) {
	t.draft = nil
	t.reasoning.finish(reply.Reasoning)
	t.text.finish(reply.Text)
	if reply.Words != "" {
		t.remark("(" + render.Line(reply.Words, lineLimit) + ")")
	}
	t.inCalls = t.inCalls && reply.Text == "" && reply.Reasoning == ""
}

// endReply prints what is left of a reply that will get no further.
func (t *thread) endReply() { t.showReply(&event.ReplyView{}) }

func (t *thread) showClosedQuestion(q *event.QuestionView) {
	name, style := string(q.Kind), faint
	if q.Kind == event.ApprovalQuestion {
		name = q.Tool + " " + render.Line(q.Gist, excerptWidth)
	}
	if q.Session != t.session {
		name += " · asked by subagent " + q.Session
	}
	if q.Skipped {
		style = warning
	}
	t.page.add(paragraphs("  ", style, render.Line("· "+name+" · "+q.Words, lineLimit), t.page.width)...)
}

// showNote prints a note as `watch` does.
func (t *thread) showNote(u event.Update) {
	var lines strings.Builder
	_ = render.NewTimeline(&lines, "").Show(u) // a Builder cannot fail
	t.remark(strings.TrimSpace(lines.String()))
	switch u.Note.Topic {
	case "compaction.started":
		t.compacting = true
	case "compaction.finished", "compaction.failed":
		t.compacting = false
	}
	if work := u.Note.Background; work != nil && slices.Contains(t.stopping, work.ID) {
		t.stopping = slices.DeleteFunc(t.stopping, func(id string) bool { return id == work.ID })
		t.report.Calls = append(t.report.Calls, *work)
		if !t.turnIsOpen() || t.turn.Stop == nil {
			t.showReport()
		}
	}
}

func (t *thread) endTurn(turn *event.TurnView) {
	t.endReply()
	t.running = nil
	style := warning
	if turn.Outcome == event.Completed || turn.Outcome == event.Interrupted {
		style = faint
	}
	if turn.Outcome == event.Interrupted {
		t.report = cmp.Or(t.report, &event.Report{})
	}
	isReported := t.report != nil && (turn.Stop != nil || turn.Outcome == event.Interrupted)
	if isReported {
		t.report.Turn, t.report.Outcome, t.report.Calls = &turn.Turn, turn.Outcome, slices.Concat(turn.Calls, t.report.Calls)
		t.showReport()
	}
	if len(turn.Output) > 0 {
		t.remark("· the turn's output: " + render.Line(string(turn.Output), lineLimit))
	}
	t.page.gap()
	t.page.note(style, "── "+render.TurnEnd(turn)+usage(turn.Usage))
	if setbacks := render.Setbacks(turn.Calls); setbacks != "" && !isReported {
		t.page.note(plain, setbacks)
	}
}

// showReport prints the report of a stop, unless some of its background work has yet to end.
func (t *thread) showReport() {
	if len(t.stopping) > 0 {
		return
	}
	r := *t.report
	t.report, r.Held, r.Cancelled = nil, t.names(r.Held), t.names(r.Cancelled)
	t.page.gap()
	t.page.add(paragraphs(warning.Render("┃ "), plain, render.Report(r, "ctrl+r, or /resume"), t.page.width)...)
}

func (t *thread) names(ids []string) (names []string) {
	for _, id := range ids {
		names = append(names, cmp.Or(t.excerpts[id], id))
	}
	return names
}

func usage(u event.Usage) string {
	if u.Input == 0 && u.Output == 0 {
		return ""
	}
	words := " · "
	if u.Incomplete {
		words += "at least "
	}
	words += fmt.Sprintf("%d tokens in", u.Input)
	if u.Cached > 0 {
		words += fmt.Sprintf(" (%d cached)", u.Cached)
	}
	return words + fmt.Sprintf(", %d out", u.Output)
}
