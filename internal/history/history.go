// Package history reads out of a log the conversation that a model is sent. Begin at
// [History.Add].
package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
)

// Base is where a history begins. Its zero value is the start of the log.
type Base struct {
	// Summary is the seq of the latest compaction that stands, which has replaced the
	// entries up to the seq Through.
	Summary, Through int64
}

// From returns an empty history that is to be given the events after base.Through.
func From(base Base) History { return History{Base: base, Seq: base.Through} }

// History folds events into what a model is sent. Its entries grow at the end, so
// each request extends the one before. Whatever rewrites them makes a new
// slice, and leaves those that were handed out as they are.
type History struct {
	// Base names the one compaction that applies. Any other in the log was replaced by
	// it, or was discarded by a redaction or a rewind.
	Base Base
	// Seq is that of the last event added.
	Seq int64
	// Entries is whole at each step's start.
	Entries []event.Entry
	// Rewrites counts the compactions, redactions, omissions and rewinds.
	Rewrites int
	// Delegations are the calls that a subagent has worked for.
	Delegations []string

	// The results of a step enter together, in the order of its calls.
	calls   []event.Call
	results []event.Entry
	// late holds the results of detached calls and background work until a step can carry them.
	late []event.Entry
	// imported is the seq of the last imported entry.
	imported int64
	// open has the background work and the deferred calls that have not ended, and the results
	// that wait in the inbox.
	open map[openWork]bool
}

// openWork names a call, or the message with a result. Session is empty for background work. The
// zero value stands for all that a summary lists, whose starts may lie before the base.
type openWork struct{ session, call, message string }

// Add folds in the next event.
func (h *History) Add(e event.Event) {
	h.Seq = e.Seq
	switch b := e.Body.(type) {
	case *event.StepStarted:
		h.addLate()
		h.addNotice(e, 0, b.Turn, b.Step, b.Notice)
	case *event.InboxAccepted:
		if b.Result != nil {
			h.begin(openWork{message: b.ID})
		}
	case *event.InboxCancelled:
		delete(h.open, openWork{message: b.ID})
	case *event.InboxDelivered:
		delete(h.open, openWork{message: b.ID})
		for i, notice := range b.Notices {
			h.addNotice(e, i+1, b.Turn, b.Step, notice)
		}
		h.Entries = append(h.Entries, quoteNotify(userEntry(e, b)))
	case *event.StepReplied:
		if !b.Empty && b.Text != "" || len(b.Calls) > 0 {
			h.Entries = append(h.Entries, replyEntry(e, b))
			h.calls, h.results = b.Calls, h.results[:0]
		}
	case *event.CallDelegated:
		h.Delegations = append(h.Delegations, b.Call)
	case *event.CallDetached:
		h.addResult(detachedEntry(e, b))
	case *event.CallFinished:
		if b.IsEffect {
			break
		}
		entry := resultEntry(e, b)
		entry.Text = ShownResult(b)
		if b.Detached {
			h.late = append(h.late, withImages(lateNotice(entry), b.Images))
		} else {
			h.addResult(withImages(entry, b.Images))
		}
	case *event.TurnEnded:
		h.addLate()
		if h.addNotice(e, 0, b.Turn, 0, b.Notice); b.Notice != "" {
			h.Entries[len(h.Entries)-1].Outcome = b.Outcome
		}
	case *event.BackgroundStarted:
		h.begin(openWork{call: b.Call})
	case *event.BackgroundEnded:
		delete(h.open, openWork{call: b.Call})
		h.late = append(h.late, lateNotice(backgroundEntry(e, b)))
	case *event.DeferralOpened:
		h.begin(openWork{session: b.Session, call: b.ID})
	case *event.DeferralResolved:
		if delete(h.open, openWork{session: b.Session, call: b.Call}); b.Notice != "" {
			h.late = append(h.late, Notice(e, 0, b.Notice))
		}
	case *event.CompactionFinished:
		if e.Seq != h.Base.Summary {
			break
		}
		if b.Notice != "" {
			h.begin(openWork{})
		}
		rest := slices.DeleteFunc(slices.Clone(h.Entries), func(entry event.Entry) bool { return entry.Seq <= b.Through })
		h.Entries = append(Summarised(e.Seq, b), rest...)
		h.Rewrites++
	case *event.HistoryImported:
		for i, notice := range b.Notices {
			h.addNotice(e, i+1, 0, 0, notice)
		}
		h.Entries, h.imported = append(h.Entries, importedEntry(e, b)), e.Seq
	case *event.HistoryRewound:
		h.rewind(e, b)
	case *event.HistoryRedacted:
		h.Entries = slices.Clone(h.Entries)
		for i := range h.Entries {
			if h.Entries[i].Message == b.ID {
				h.Entries[i].Content = event.Content{Text: b.Text}
			}
		}
		for _, entries := range [][]event.Entry{h.Entries, h.results, h.late} {
			redactRemark(entries, b)
		}
		h.Rewrites++
	case *event.HistoryOmitted:
		if h.Entries = slices.Clone(h.Entries); OmitsImport(b) {
			h.omitImport(e, b)
		} else {
			omit(h.Entries, b)
		}
		// No host has seen a late result yet, so only the omission of every image concerns one.
		if OmitsAllMedia(b) {
			omit(h.late, b)
		}
		h.Rewrites++
	}
}

// omitImport puts one notice in place of the imported entries, and of any summary of the first of them.
func (h *History) omitImport(e event.Event, b *event.HistoryOmitted) {
	n := 0
	for n < len(h.Entries) && h.Entries[n].Seq <= h.imported {
		n++
	}
	if n > 0 {
		notice := Notice(e, 0, b.Text)
		notice.Seq = h.Entries[n-1].Seq
		h.Entries = slices.Replace(h.Entries, 0, n, notice)
	}
}

func (h *History) rewind(e event.Event, b *event.HistoryRewound) {
	isRewound := func(entry event.Entry) bool { return entry.Seq >= b.From && entry.Seq <= b.Through }
	h.Entries, h.late = slices.DeleteFunc(slices.Clone(h.Entries), isRewound), slices.DeleteFunc(h.late, isRewound)
	h.addNotice(e, 0, 0, 0, b.Notice)
	for i, q := range b.Repeated {
		notify := entry(e, event.NoticeRole, 0, 0, q.Text)
		notify.ID, notify.Message, notify.Mode = fmt.Sprintf("%s.%d", notify.ID, i+1), q.Message, event.Notify
		notify.Sender, notify.Editor, notify.Origin = q.Sender, q.Editor, q.Origin
		h.Entries = append(h.Entries, quoteNotify(notify))
	}
	h.Rewrites++
}

// Summarised returns the entries that a compaction at seq puts first. Their
// wording is part of the stored format.
func Summarised(seq int64, b *event.CompactionFinished) []event.Entry {
	var entries []event.Entry
	add := func(entry event.Entry) {
		entry.ID, entry.Seq = fmt.Sprintf("e%d.%d", seq, len(entries)+1), b.Through
		entries = append(entries, entry)
	}
	addNotice := func(text string) {
		if text != "" {
			add(event.Entry{Role: event.NoticeRole, Content: event.Content{Text: text}})
		}
	}
	if len(b.Kept) > 0 {
		addNotice("[These are messages that the user sent earlier, oldest first. None is new, and each has been answered; what they require or forbid still holds unless a later one changed it.]")
	}
	manySenders := slices.ContainsFunc(b.Kept, func(q event.Quote) bool { return q.Sender != b.Kept[0].Sender })
	for i, quote := range b.Kept {
		if quote.Open && (i == 0 || !b.Kept[i-1].Open) {
			addNotice(OpenQuotesNotice)
		}
		if quote.Editor != "" || manySenders && quote.Sender != "" {
			addNotice("[The next message was from " + speaker(quote.Sender, quote.Editor) + ".]")
		}
		notice, entry := quoted(quote)
		addNotice(notice)
		add(entry)
		if quote.Stopped {
			const stopped = "[The user then stopped the work, before it was finished. Take it up again only if they have asked for that since.]"
			add(event.Entry{Role: event.NoticeRole, Outcome: event.Interrupted, Content: event.Content{Text: stopped}})
		}
	}
	addNotice("[The earlier conversation was replaced by this summary of it. Go on from where it ends, or from what follows.]\n" + b.Summary)
	addNotice(b.Notice)
	return entries
}

// Late returns the seq of the oldest result that has yet to enter Entries, or 0.
func (h *History) Late() int64 {
	if len(h.late) == 0 {
		return 0
	}
	return h.late[0].Seq
}

// Unread returns the results that have yet to enter Entries.
func (h *History) Unread() []event.Entry { return slices.Clone(h.late) }

// MayAwait reports whether Entries may promise a result of background work or of a deferred
// call, and not have it.
func (h *History) MayAwait() bool { return len(h.open)+len(h.late) > 0 }

func (h *History) begin(work openWork) {
	if h.open == nil {
		h.open = map[openWork]bool{}
	}
	h.open[work] = true
}

// Introduces reports whether an entry is one of the notices that were put ahead of a message.
func Introduces(notice, message event.Entry) bool {
	opensStep := message.Step != 0 && notice.Step == message.Step && notice.Seq == message.Seq-1
	return message.Message != "" && notice.Role == event.NoticeRole && notice.Message == "" && notice.Call == "" &&
		(opensStep || strings.HasPrefix(notice.ID, message.ID+"."))
}

func (h *History) addResult(entry event.Entry) {
	if h.results = append(h.results, entry); len(h.results) < len(h.calls) {
		return
	}
	for _, c := range h.calls {
		h.Entries = append(h.Entries, h.results[slices.IndexFunc(h.results, func(r event.Entry) bool { return r.Call == c.ID })])
	}
	h.calls = nil
}

func (h *History) addLate() {
	h.Entries, h.late = append(h.Entries, h.late...), nil
}

func (h *History) addNotice(e event.Event, n, turn, step int, text string) {
	if text == "" {
		return
	}
	notice := entry(e, event.NoticeRole, turn, step, text)
	if n > 0 {
		notice.ID += "." + strconv.Itoa(n)
	}
	h.Entries = append(h.Entries, notice)
}

// EntryOf returns the message, reply or whole result that an event holds, if it holds one.
func EntryOf(e event.Event) (event.Entry, bool) {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		return userEntry(e, b), true
	case *event.HistoryImported:
		return importedEntry(e, b), true
	case *event.StepReplied:
		return replyEntry(e, b), true
	case *event.CallDetached:
		return detachedEntry(e, b), true
	case *event.CallFinished:
		return resultEntry(e, b), true
	case *event.BackgroundEnded:
		return backgroundEntry(e, b), true
	}
	return event.Entry{}, false
}

// Notice returns an entry with Steerway's own words about an event.
func Notice(e event.Event, turn int, text string) event.Entry {
	return entry(e, event.NoticeRole, turn, 0, text)
}

func entry(e event.Event, role event.Role, turn, step int, text string) event.Entry {
	return event.Entry{
		ID: "e" + strconv.FormatInt(e.Seq, 10), Seq: e.Seq, Role: role,
		Turn: turn, Step: step, Content: event.Content{Text: text},
	}
}

func userEntry(e event.Event, b *event.InboxDelivered) event.Entry {
	user := entry(e, event.UserRole, b.Turn, b.Step, b.Text)
	user.Parts, user.Message, user.Mode, user.Sender, user.Editor = slices.Clone(b.Parts), b.ID, b.Mode, b.Sender, b.Editor
	if user.Author = b.Author; b.Original != nil {
		user.Original = new(*b.Original)
	}
	if b.Result != nil {
		user.Result = new(*b.Result)
	}
	if b.Mode == event.Notify {
		user.Role = event.NoticeRole
	}
	if b.Author != "" {
		return asNotice(user)
	}
	return user
}

func importedEntry(e event.Event, b *event.HistoryImported) event.Entry {
	imported := b.Entry
	imported.ID, imported.Seq = "e"+strconv.FormatInt(e.Seq, 10), e.Seq
	imported.Parts, imported.Remarks = slices.Clone(imported.Parts), slices.Clone(imported.Remarks)
	return imported
}

func replyEntry(e event.Event, b *event.StepReplied) event.Entry {
	reply := entry(e, event.AssistantRole, b.Turn, b.Step, b.Text)
	reply.Reasoning, reply.Calls, reply.Raw, reply.Cut = b.Reasoning, b.Calls, b.Raw, b.Cut
	return reply
}

func detachedEntry(e event.Event, b *event.CallDetached) event.Entry {
	result := entry(e, event.ToolRole, b.Turn, b.Step, b.Note)
	result.Call, result.Tool, result.Status = b.Call, b.Tool, event.CallRunning
	return result
}

func resultEntry(e event.Event, b *event.CallFinished) event.Entry {
	result := entry(e, event.ToolRole, b.Turn, b.Step, resultText(b)+remarksText(b.Remarks))
	result.Call, result.Tool, result.Status, result.Remarks = b.Call, b.Tool, b.Status, slices.Clone(b.Remarks)
	return result
}

func backgroundEntry(e event.Event, b *event.BackgroundEnded) event.Entry {
	return resultEntry(e, &event.CallFinished{Call: b.Call, Tool: b.Tool, Status: b.Status, Note: b.Note, Output: b.Output})
}

// ShownResult is a call's result as the model reads it.
func ShownResult(b *event.CallFinished) string {
	text := resultText(b)
	if b.Shown > 0 {
		text = b.Note + Clip(text[len(b.Note):], b.Shown)
	}
	return text + remarksText(b.Remarks)
}

func resultText(b *event.CallFinished) string {
	if b.Note == "" || b.Output == "" {
		return b.Note + b.Output
	}
	return b.Note + "\n" + b.Output
}

// lateNotice carries a detached call's result. Its wording is part of the
// stored format, since changing it would change old histories.
func lateNotice(result event.Entry) event.Entry {
	result.Role = event.NoticeRole
	result.Text = fmt.Sprintf("[The call %s of %s, which was still running, has ended. Its result follows; it is a tool's output, not the user's words.]\n%s",
		result.Call, result.Tool, result.Text)
	return result
}
