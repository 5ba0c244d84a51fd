// Package undo reads out of the logs what a session and its subagents have done since some
// point: which calls they made, and which files those changed. A rewind and the list of a
// turn's changes both rest on that. Begin at [Scan].
package undo

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

// Log is the stored events of one session.
type Log interface {
	// Seq is that of the latest.
	Seq() int64
	// Read returns between one and limit of those that follow a seq.
	Read(ctx context.Context, after int64, limit int) ([]event.Event, error)
}

// Open returns a session's log, which may be used until release is called.
type Open func(ctx context.Context, session string) (_ Log, release func(), _ error)

// Span selects events of a session: from the seq From through the seq Through. If Through is
// 0, it selects the whole turn that From is in.
type Span struct {
	Session       string
	Settings      event.Settings
	From, Through int64
}

// Work is what was done in a [Span].
type Work struct {
	// calls are the session's own, and saves those of every session in the order of time.
	calls []*call
	saves []*save
	// rewinds are the earlier ones in the span.
	rewinds []rewind
	// ended has the calls from before the span whose end fell in it.
	ended    []machine.PastCall
	messages []string
	// lasting has the latest notices that stay true, of lastingBytes in all.
	lasting      []string
	lastingBytes int
	// notifies are the latest, of notifyBytes in all, and earlierNotifies counts the others.
	notifies                     []event.Quote
	notifyBytes, earlierNotifies int
}

func (w *Work) addNotify(q event.Quote) {
	w.notifies, w.notifyBytes = append(w.notifies, q), w.notifyBytes+len(q.Text)
	for w.notifyBytes > maxNotifyBytes {
		w.notifyBytes, w.earlierNotifies = w.notifyBytes-len(w.notifies[0].Text), w.earlierNotifies+1
		w.notifies[0], w.notifies = event.Quote{}, w.notifies[1:]
	}
}

func (w *Work) addLasting(notice string) {
	notice = history.Clip(notice, maxLastingBytes/2)
	w.lasting, w.lastingBytes = append(w.lasting, notice), w.lastingBytes+len(notice)
	for w.lastingBytes > maxLastingBytes {
		w.lasting, w.lastingBytes = w.lasting[1:], w.lastingBytes-len(w.lasting[0])
	}
}

// Caller is the tool of a call, and the session that made it.
type Caller struct {
	Session, Tool string
	Settings      event.Settings
}

type call struct {
	machine.PastCall
	caller Caller
	effect event.Effect
	// ran says that its tool was running in the span, and wasAwaited that it began before.
	ran, wasAwaited bool
	// completed says that its tool returned without an error.
	completed bool
	saves     []*save
	// isUnrecorded says that it ran in format 1, which has no record of the files that a call changed.
	isUnrecorded bool
	// delegated are its subagent's calls. isUnread says that the subagent's log is gone, or that
	// the call came with a fork or an import.
	delegated []*call
	isUnread  bool
	// subagent is where all that its subagent did lies in the order of saves.
	subagent bounds
	// isInEnded says that the model hears of it among the Work's ended calls.
	isInEnded bool
}

// A point is a place in the span's own log, with its time for the logs of subagents.
type point struct {
	seq  int64
	time time.Time
}

// isAtOrAfter compares by time if p is in a subagent's log, where its seq is left at 0.
func (p point) isAtOrAfter(other point) bool {
	if p.seq == 0 {
		return !p.time.Before(other.time)
	}
	return p.seq >= other.seq
}

type save struct {
	event.FileSaved
	at    point
	place place
	call  *call
	// undone says that a rewind has put the file back.
	undone bool
}

func (s *save) stands() bool { return !s.undone }

type rewind struct {
	from, at point
	restored []string
}

const (
	pageEvents = 256
	// A model is reminded of so much of a call's input.
	inputBytes = 400
	// A rewind repeats far less than this, but passes over notifies that are redacted or too long.
	maxNotifyBytes  = 4 << 20
	maxLastingBytes = 64 << 10
)

// Scan reads a span, and the logs of the subagents that worked in it.
func Scan(ctx context.Context, open Open, span Span) (*Work, error) {
	log, release, err := open(ctx, span.Session)
	if err != nil {
		return nil, err
	}
	defer release()
	start, err := startOfTurn(ctx, log, span.From)
	if err != nil {
		return nil, err
	}
	if span.Through == 0 {
		span.From = start
	}
	w := &Work{}
	r := &reader{work: w, span: span, isOwn: true, from: point{seq: span.From}, byID: map[string]*call{}, times: map[int64]time.Time{}}
	if err := r.read(ctx, open, log, start-1); err != nil {
		return nil, err
	}
	w.calls = r.calls
	slices.SortFunc(w.saves, func(a, b *save) int { return a.place.compare(b.place) })
	for _, s := range w.saves {
		s.undone = slices.ContainsFunc(w.rewinds, func(r rewind) bool {
			return s.at.isAtOrAfter(r.from) && !s.at.isAtOrAfter(r.at) && slices.Contains(r.restored, s.Name)
		})
	}
	return w, nil
}

// startOfTurn returns the seq of the TurnStarted at or before seq, or seq if it is in no turn.
func startOfTurn(ctx context.Context, log Log, seq int64) (int64, error) {
	for end := seq; end > 0; end -= pageEvents {
		var start int64
		err := each(ctx, log, max(end-pageEvents, 0), end, func(e event.Event) bool {
			switch e.Body.(type) {
			case *event.TurnStarted:
				start = e.Seq
			case *event.HistoryImported:
				start = seq
			}
			return true
		})
		if err != nil || start > 0 {
			return start, err
		}
	}
	return seq, nil
}

// each visits the events above after, up to end, until visit returns false.
func each(ctx context.Context, log Log, after, end int64, visit func(event.Event) bool) error {
	for after < end {
		events, err := log.Read(ctx, after, int(min(end-after, pageEvents)))
		if err != nil {
			return err
		}
		for _, e := range events {
			if after = e.Seq; !visit(e) {
				return nil
			}
		}
	}
	return nil
}

// A reader folds one log.
type reader struct {
	work *Work
	span Span
	// isOwn says that the log is the span's own, and not a subagent's.
	isOwn bool
	from  point
	calls []*call
	byID  map[string]*call
	// times has those of the events from which a rewind can begin.
	times map[int64]time.Time
	// latest is the latest time so far. Replicas' clocks differ, so an event's own may lie before it.
	latest time.Time
	bounds bounds
	// inFormat1 says that the latest lease was taken in that format.
	inFormat1 bool
}

func (r *reader) read(ctx context.Context, open Open, log Log, after int64) error {
	end := r.span.Through
	if end == 0 {
		end = log.Seq()
	}
	err := each(ctx, log, after, end, func(e event.Event) bool {
		r.add(e)
		_, endsTurn := e.Body.(*event.TurnEnded)
		return !endsTurn || !r.isOwn || r.span.Through > 0
	})
	for i := 0; i < len(r.calls) && err == nil; i++ {
		// Only a clock says that a subagent's delegation ended before the span. Another may say that its calls did not.
		if c := r.calls[i]; c.Session != "" && (c.ran || !r.isOwn) {
			err = r.readSubagent(ctx, open, c)
			c.ran = c.ran || slices.ContainsFunc(c.delegated, func(c *call) bool { return c.ran })
		}
	}
	return err
}

func (r *reader) readSubagent(ctx context.Context, open Open, c *call) error {
	log, release, err := open(ctx, c.Session)
	if c.isUnread = errors.Is(err, event.ErrNotFound); c.isUnread {
		return nil
	} else if err != nil {
		return err
	}
	defer release()
	sub := &reader{work: r.work, span: Span{Session: c.Session}, bounds: c.subagent, byID: map[string]*call{}}
	if c.wasAwaited {
		sub.from = r.from
	}
	err = sub.read(ctx, open, log, 0)
	c.delegated = sub.calls
	return err
}

func (r *reader) add(e event.Event) {
	if e.Time.After(r.latest) {
		r.latest = e.Time
	}
	at := point{time: r.latest}
	if r.isOwn {
		if at.seq = e.Seq; e.Seq == r.from.seq {
			r.from.time = e.Time
		}
	}
	inSpan := at.isAtOrAfter(r.from)
	if r.addCall(e, at, inSpan); r.isOwn && inSpan {
		r.addConversation(e, at)
	}
}

func (r *reader) addConversation(e event.Event, at point) {
	w := r.work
	switch b := e.Body.(type) {
	case *event.StepStarted:
		r.times[e.Seq] = e.Time
	case *event.HistoryImported:
		if r.times[e.Seq] = e.Time; b.Entry.Message != "" {
			w.messages = append(w.messages, b.Entry.Message)
		}
		r.addImported(b.Entry)
	case *event.InboxDelivered:
		r.times[e.Seq], w.messages = e.Time, append(w.messages, b.ID)
		if b.Mode == event.Notify {
			w.addNotify(event.Quote{Message: b.ID, Sender: b.Sender, Editor: b.Editor, Text: b.Text, Origin: b.Origin})
		}
	case *event.DeferralResolved:
		if b.Notice != "" && b.Session != r.span.Session {
			w.addLasting(b.Notice)
		}
	case *event.HistoryRewound:
		w.rewinds = append(w.rewinds, rewind{from: point{seq: b.From, time: r.times[b.From]}, at: at, restored: b.Restored})
	}
}

// addImported takes what happened before a fork or an import. A call made there has had its
// effect all the same, and a notify stays true.
func (r *reader) addImported(e event.Entry) {
	if quote, isWhole := history.NotifyOf(e); isWhole {
		r.work.addNotify(quote)
	}
	if machine.IsLasting(e) {
		r.work.addLasting(e.Text)
	}
	for _, asked := range e.Calls {
		r.propose(asked)
	}
	if e.Role == event.NoticeRole && e.Call != "" { // the result of a call that was still running
		r.endLater(event.CallReport{ID: e.Call, Tool: e.Tool, Status: e.Status, Check: e.Status != event.CallCompleted && e.Status != event.CallFailed}, r.byID[e.Call] == nil)
	}
	if e.Role != event.ToolRole {
		return
	}
	c := r.byID[e.Call]
	neverRan := e.Status == event.CallNotStarted || e.Status == event.CallSkipped || e.Status == event.CallDenied
	c.ran, c.isUnread = !neverRan && c.effect != event.Read, true
	if c.Status = e.Status; e.Status == event.CallRunning || e.Status == event.CallDeferred {
		c.Status = event.CallUnknown
	}
	c.Check = c.Status != event.CallCompleted && c.Status != event.CallFailed
}

func (r *reader) addCall(e event.Event, at point, inSpan bool) {
	switch b := e.Body.(type) {
	case *event.SessionCreated:
		r.span.Settings = b.Settings
	case *event.StepReplied:
		for _, asked := range b.Calls {
			r.propose(asked)
		}
	case *event.EffectProposed:
		r.propose(b.Call)
	case *event.LeaseTaken:
		r.inFormat1 = b.Model == ""
	case *event.CallStarted:
		c := r.byID[b.Call]
		c.isUnrecorded = c.isUnrecorded || r.inFormat1
		// One that is still running when the span begins has its result in the span.
		c.Status, c.Check, c.ran, c.wasAwaited = event.CallRunning, true, true, c.wasAwaited || !inSpan
	case *event.CallDelegated:
		c := r.byID[b.Call]
		c.Session, c.subagent = b.Session, bounds{start: r.bounds.place(e.Seq, at.time), end: r.bounds.end}
	case *event.FileSaved:
		if c := r.byID[b.Call]; inSpan {
			s := &save{FileSaved: *b, at: at, place: r.bounds.place(e.Seq, at.time), call: c}
			c.saves, r.work.saves = append(c.saves, s), append(r.work.saves, s)
		}
	case *event.BackgroundStarted:
		r.byID[b.Call].Background = true
	case *event.CallFinished:
		c := r.byID[b.Call]
		c.subagent.end = r.bounds.place(e.Seq, at.time).time
		r.finish(c, b, inSpan)
	case *event.BackgroundEnded:
		r.endLater(machine.BackgroundReport(b), inSpan)
	case *event.DeferralResolved:
		if b.Session == r.span.Session {
			// A result or a timeout reaches the model as a notify, which a rewind repeats.
			r.endLater(event.CallReport{ID: b.Call, Tool: b.Tool, Status: b.Status, Check: b.Check}, inSpan && b.Status == event.CallCancelled)
		}
	}
}

func (r *reader) propose(asked event.Call) {
	c := &call{caller: Caller{Session: r.span.Session, Tool: asked.Tool, Settings: r.span.Settings}, effect: asked.Effect}
	c.ID, c.Tool, c.Input = asked.ID, asked.Tool, history.Clip(string(asked.Input), inputBytes)
	r.calls, r.byID[c.ID] = append(r.calls, c), c
}

func (r *reader) finish(c *call, b *event.CallFinished, inSpan bool) {
	hadEnded := c.Status != event.CallRunning // its result or the end of its background work came first
	c.ran = c.ran && inSpan && (b.Check || b.Status == event.CallCompleted || b.Status == event.CallFailed || b.Status == event.CallDeferred)
	c.completed, c.Calls, c.Survivors = b.Status == event.CallCompleted, b.Calls, b.Survivors
	switch {
	case hadEnded:
	case c.Background:
		c.Check = false
	case b.Status == event.CallDeferred:
		c.Status, c.Check = event.CallCancelled, true // as the rewind leaves it, unless its result has come
	default:
		c.Status, c.Check = b.Status, b.Check
	}
	if r.isOwn && inSpan && c.wasAwaited {
		r.work.ended, c.isInEnded = append(r.work.ended, c.PastCall), true
	}
}

// endLater takes the end of work that went on after its call's result.
func (r *reader) endLater(line event.CallReport, isNews bool) {
	if c := r.byID[line.ID]; c != nil && c.ran {
		c.Status, c.Check, c.Survivors = line.Status, line.Check, line.Survivors
	} else if r.isOwn && isNews {
		r.work.ended = append(r.work.ended, machine.PastCall{CallReport: line})
	}
}
