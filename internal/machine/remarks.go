package machine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// A lead is told the latest remarks that fit these limits.
const (
	maxRemarks        = 100
	maxRemark         = 16 << 10
	maxRemarkBytes    = 64 << 10
	maxRemarkQuestion = 300
	maxUnanswered     = 20
)

// leadReport collects what a subagent's lead must learn beyond its answer.
type leadReport struct {
	// Sources are the latest events in which a person said something.
	Sources []remarkSource `json:",omitempty"`
	// Omitted says that there were earlier ones.
	Omitted bool `json:",omitempty"`
	// Cancelled lists the messages that were still unread when the session closed.
	Cancelled []string `json:",omitempty"`
	// Background lists the latest background work that was stopped, and not cancelled.
	Background []event.CallReport `json:",omitempty"`
	// Unanswered has the seqs of the latest results and cancellations of deferred calls that
	// no completed turn has read. Read is the seq up to which the latest step reads.
	Unanswered []int64 `json:",omitempty"`
	Read       int64   `json:",omitempty"`
}

// remarkSource points to a delivered message, an answer, or a delegation's result.
type remarkSource struct {
	Seq int64
	// Call is the one whose question was answered.
	Call string `json:",omitempty"`
	// Asked is the seq at which that question was opened.
	Asked int64 `json:",omitempty"`
}

// isFromPerson reports whether a subagent's message holds words that a person sent
// to it, which no session above has seen.
func isFromPerson(id string, origin event.Origin) bool {
	return id != TaskID && origin == event.Origin{}
}

// applyForLead must see the state from before the event.
func (s *State) applyForLead(e event.Event) {
	if s.Parent == "" {
		return
	}
	r := &s.ForLead
	switch b := e.Body.(type) {
	case *event.StepStarted:
		r.Read = e.Seq
	case *event.DeferralResolved:
		if b.Notice != "" {
			r.addUnanswered(e.Seq)
		}
	case *event.TurnEnded:
		if b.Outcome == event.Completed {
			r.Unanswered = slices.DeleteFunc(r.Unanswered, func(seq int64) bool { return seq <= r.Read })
		}
	case *event.InboxDelivered:
		if r.Read = e.Seq; b.Result != nil {
			r.addUnanswered(e.Seq)
		}
		// A task becomes a person's words once they reword it.
		if m := s.Inbox.byID[b.ID]; isFromPerson(b.ID, b.Origin) && b.Mode != event.Notify || b.ID == TaskID && m.Body != m.Seq {
			r.Sources = append(r.Sources, remarkSource{Seq: e.Seq})
		}
	case *event.QuestionClosed:
		if c := s.Turn.asker(b.ID); c != nil && answerText(b.Answer) != "" {
			asked := s.Questions[slices.IndexFunc(s.Questions, func(q OpenQuestion) bool { return q.ID == b.ID })].Seq
			r.Sources = append(r.Sources, remarkSource{Seq: e.Seq, Call: c.ID, Asked: asked})
		}
	case *event.CallFinished:
		if len(b.Remarks) > 0 {
			r.Sources = append(r.Sources, remarkSource{Seq: e.Seq})
		}
	case *event.BackgroundEnded:
		if s.background(b.Call).Status == event.CallInterrupted {
			r.Background = append(r.Background[max(len(r.Background)+1-maxBackground, 0):], BackgroundReport(b))
		}
	case *event.InboxCancelled:
		if s.Closed && isFromPerson(b.ID, s.Inbox.byID[b.ID].Origin) {
			r.Cancelled = append(r.Cancelled, b.ID)
		}
	}
	if len(r.Sources) > maxRemarks {
		r.Sources, r.Omitted = slices.Delete(r.Sources, 0, 1), true
	}
}

func (r *leadReport) addUnanswered(seq int64) {
	r.Unanswered = append(r.Unanswered[max(len(r.Unanswered)+1-maxUnanswered, 0):], seq)
}

// unanswered returns, for the end of a subagent's report, what it was told about deferred calls
// and did not answer. Nothing else would tell its lead. A result's output is left out, since a
// copy would be beyond a redaction's reach, and may be what the model's host has refused.
func (d *decision) unanswered(sub *State) (told string) {
	for _, seq := range sub.ForLead.Unanswered {
		switch b := d.event(sub, seq).(type) {
		case *event.DeferralResolved:
			told += "\n" + b.Notice
		case *event.InboxDelivered:
			told += "\n" + fmt.Sprintf(unansweredResultNotice, b.Result.Call, b.Result.Tool, b.Result.Status)
		}
	}
	if told == "" {
		return ""
	}
	return "\n\n" + unansweredNotice + told
}

// answerText returns the words of an answer, which has them in one of its fields.
func answerText(a event.Answer) string { return a.Reason + a.Text + string(a.Values) }

// remarks returns what people said to a subagent and to those below it, oldest first,
// and whether earlier remarks were left out.
func (d *decision) remarks(sub *State) (remarks []event.Remark, omitted bool) {
	for _, source := range sub.ForLead.Sources {
		for _, remark := range d.remarksAt(sub, source) {
			if !d.isRedacted(sub, remark) {
				remark.Text = history.Clip(remark.Text, maxRemark)
				remarks = append(remarks, remark)
			}
		}
	}
	room := maxRemarkBytes
	for i, remark := range slices.Backward(remarks) {
		if room -= len(remark.Text); room < 0 || len(remarks)-i > maxRemarks {
			return remarks[i+1:], true
		}
	}
	return remarks, sub.ForLead.Omitted
}

func (d *decision) remarksAt(sub *State, source remarkSource) []event.Remark {
	switch b := d.event(sub, source.Seq).(type) {
	case *event.InboxDelivered:
		text := b.Text
		if slices.ContainsFunc(b.Parts, isAttachment) {
			text = strings.TrimSpace(text + " (with an image or a file, which only the subagent saw)")
		}
		return []event.Remark{{Session: sub.ID, Message: b.ID, Sender: b.Sender, Editor: b.Editor, Text: text}}
	case *event.QuestionClosed:
		text, finished := answerText(b.Answer), keptEvent[*event.CallFinished](d, sub, callKey(source.Call))
		// A tool may keep an answer, such as a password, from its own model.
		if b.Approve == nil && !strings.Contains(finished.Output, text) && !strings.Contains(finished.Note, strconv.Quote(text)) {
			return nil
		}
		remark := event.Remark{Session: sub.ID, Tool: finished.Tool, Approve: b.Approve, Sender: b.Sender, Text: text}
		if b.Approve == nil {
			remark.Question = history.Clip(eventAs[*event.QuestionOpened](d, sub, source.Asked).Text, maxRemarkQuestion)
		}
		return []event.Remark{remark}
	}
	return eventAs[*event.CallFinished](d, sub, source.Seq).Remarks
}

func (d *decision) isRedacted(sub *State, remark event.Remark) bool {
	id := remark.Message
	if id == "" || sub.Redacted == 0 {
		return false
	}
	if remark.Session != sub.ID {
		id = history.RemarkID(remark.Session, id)
	}
	return d.record(sub, redactionKey(id)) != nil
}
