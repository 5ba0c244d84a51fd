package view

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/runtime/memory"
)

const (
	// A frame gathers what has already arrived, up to so many events.
	frameEvents = 32
	// frameBytes is how far the reading of events may get ahead of the reader.
	frameBytes = 32 << 10
	// searchEvents are read at a time in the search for the start of a turn.
	searchEvents = 128
	// A subagent that comes to rest, or is steered, adds no event to its lead's log. So
	// while any is at work, the lead's state is read this often.
	subagentPoll = time.Second
)

// Source is a session, as the runtime gives it.
type Source interface {
	Events(ctx context.Context, after int64) iter.Seq2[event.Event, error]
	Receipt(ctx context.Context, id string) (event.Receipt, error)
	AbridgedInfo(ctx context.Context, inboxText int) (event.Session, error)
}

// CheckQuery returns the refusal with which [Follow] would begin, if any.
func CheckQuery(q event.ViewQuery, session event.Session) error {
	_, err := startOfQuery(q, session)
	return err
}

func startOfQuery(q event.ViewQuery, session event.Session) (at position, err error) {
	switch after := strings.TrimSpace(q.After); {
	case q.Last < 0 || q.Until < 0:
		return at, event.ErrInvalid.Errorf("last and until cannot be negative")
	case after != "":
		at, err = parseCursor(after)
	case q.Last > 0:
		at.seq = max(session.Seq-q.Last, 0)
	}
	if err == nil && at.seq > session.Seq {
		err = event.ErrInvalid.Errorf("session %q has %d events, so none can follow %d; if it was deleted and made again, start from 0", session.ID, session.Seq, at.seq)
	}
	return at, err
}

// Follow yields a session's view for one reader. Unless q has an end, it ends with one
// error: ctx's, or the source's.
func Follow(ctx context.Context, source Source, reader Reader, q event.ViewQuery) iter.Seq2[event.Frame, error] {
	return func(yield func(event.Frame, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		f := &follower{ctx: ctx, source: source, reader: reader, until: q.Until, arrivals: make(chan arrival, frameEvents), resume: make(chan struct{}, 1)}
		defer f.reading.Wait()
		defer cancel()
		err := f.begin(q)
		var last event.Frame
		for err == nil {
			// What was gathered ahead of an error still goes out.
			var frame event.Frame
			frame, err = f.nextFrame(last)
			if (len(frame.Updates) > 0 || frame.Seq > frame.From || f.isDone()) && !yield(frame, nil) {
				return
			}
			if f.isDone() {
				return
			}
			last = event.Frame{Seq: frame.Seq, Cursor: frame.Cursor}
			f.resumeReading()
		}
		yield(event.Frame{}, err)
	}
}

type follower struct {
	ctx    context.Context
	source Source
	reader Reader
	until  int64

	fold     *Fold
	arrivals chan arrival
	reading  sync.WaitGroup
	// paused says that the reading of events waits for a signal on resume.
	paused bool
	resume chan struct{}
	// owed has the updates of the latest event that no frame has had room for yet.
	owed []event.Update
	// joined is the session's seq when the reader came. Events up to it are replayed.
	joined int64
	// waiting is a state that is ahead of the fold, and shown is the last that was sent.
	waiting, shown *event.Session
	// stale says that events have come since the state was read.
	stale bool
}

type arrival struct {
	event event.Event
	err   error
	// pauses says that no more will arrive until the reader has taken this one.
	pauses bool
}

// begin brings the fold to where the reader resumes. It folds the open turn from its start and
// drops those updates, so that the later ones are the same wherever a reader resumes.
func (f *follower) begin(q event.ViewQuery) error {
	session, err := f.source.AbridgedInfo(f.ctx, event.AbridgedInbox)
	if err != nil {
		return err
	}
	at, err := startOfQuery(q, session)
	if err != nil {
		return err
	}
	from, err := f.turnStart(at.seq, session.TurnSeq)
	if err != nil {
		return err
	}
	f.fold, f.joined, f.waiting = NewFold(f.reader, f.lookup, f.omittedBy, from), session.Seq, &session
	f.reading.Go(func() { f.read(from) })
	for f.fold.at.seq < at.seq {
		if _, err := f.add(<-f.arrivals); err != nil {
			return err
		}
		f.resumeReading()
	}
	f.fold.at = at
	return nil
}

func (f *follower) lookup(id string) (event.Receipt, error) { return f.source.Receipt(f.ctx, id) }

// omittedBy returns the messages that lose something to an omission at seq which names none. It
// reads the log from its start, which only such an omission calls for.
func (f *follower) omittedBy(omission *event.HistoryOmitted, seq int64) (ids []string, _ error) {
	loses := func(parts []event.Part, isImported bool) bool {
		switch {
		case history.OmitsImport(omission):
			return isImported
		case omission.PDFs:
			return slices.ContainsFunc(parts, event.Part.IsPDF)
		}
		return slices.ContainsFunc(parts, event.Part.IsMedia)
	}
	imported := map[string]bool{}
	// The reading of events holds the account meanwhile.
	for e, err := range f.source.Events(memory.WithAccount(f.ctx, nil), 0) {
		if err != nil || e.Seq == seq {
			return ids, err
		}
		switch b := e.Body.(type) {
		case *event.InboxDelivered:
			if loses(b.Parts, false) {
				ids = append(ids, b.ID)
			}
		case *event.HistoryImported:
			if b.Entry.Message != "" && loses(b.Entry.Parts, true) {
				ids, imported[b.Entry.Message] = append(ids, b.Entry.Message), true
			}
		case *event.HistoryOmitted:
			tookAsMuch := !b.Images || omission.PDFs || omission.Images && !b.PDFs
			ids = slices.DeleteFunc(ids, func(id string) bool {
				return tookAsMuch && (id == b.Message || history.OmitsAllMedia(b) || history.OmitsImport(b) && imported[id])
			})
		}
	}
	return ids, nil
}

// turnStart returns the seq just ahead of the turn that is open at seq, or seq if none is.
// A reader near the end of the log needs only the event at turnSeq for that.
func (f *follower) turnStart(seq, turnSeq int64) (int64, error) {
	end, size := seq, int64(searchEvents)
	if seq >= turnSeq {
		end, size = turnSeq, 1
	}
	for ; end > 0; end -= size {
		start := int64(-1)
		for e, err := range f.source.Events(f.ctx, max(end-size, 0)) {
			if err != nil {
				return 0, err
			}
			switch b := e.Body.(type) {
			case *event.TurnStarted:
				start = e.Seq - 1
			case *event.HistoryImported: // a result needs the reply that made its call
				if b.Entry.Role != event.ToolRole {
					start = e.Seq - 1
				}
			case *event.TurnEnded:
				start = seq
			}
			if e.Seq == end {
				break
			}
		}
		if start >= 0 {
			return start, nil
		}
	}
	return seq, nil
}

// read passes on the source's events, and closes arrivals once there are no more. It pauses
// after every frameBytes, so that a reader who stalls holds only what the source has room for.
func (f *follower) read(after int64) {
	defer close(f.arrivals)
	var bytes int
	for e, err := range f.source.Events(f.ctx, after) {
		bytes += memory.SizeOf(e.Body)
		pauses := bytes >= frameBytes || repeatsTexts(e.Body)
		select {
		case f.arrivals <- arrival{e, err, pauses}:
		case <-f.ctx.Done():
			return
		}
		if !pauses {
			continue
		}
		select {
		case <-f.resume:
			bytes = 0
		case <-f.ctx.Done():
			return
		}
	}
}

func (f *follower) resumeReading() {
	if f.paused && f.owed == nil {
		f.paused = false
		f.resume <- struct{}{}
	}
}

func (f *follower) add(a arrival) (_ []event.Update, err error) {
	if a.event.Body == nil && a.err == nil {
		return nil, context.Cause(f.ctx) // arrivals is closed
	}
	f.paused = a.pauses
	if a.err == nil && a.event.Seq <= f.joined {
		a.event, a.err = f.reader.Replayed(f.lookup, a.event)
	}
	if a.err != nil {
		return nil, a.err
	}
	f.stale = f.stale || a.event.Seq > f.joined
	return f.fold.Add(a.event)
}

func (f *follower) isDone() bool { return f.until > 0 && f.fold.at.seq >= f.until && f.owed == nil }

// nextFrame waits for one thing to happen, and adds whatever else has by then. Last is where
// the frame before it ended.
func (f *follower) nextFrame(last event.Frame) (frame event.Frame, err error) {
	if f.owed != nil {
		frame = event.Frame{From: last.Seq, Seq: last.Seq, Cursor: last.Cursor, Updates: []event.Update{}}
		err = f.takeOwed(&frame)
		return frame, err
	}
	frame = event.Frame{From: f.fold.at.seq, Updates: []event.Update{}}
	frame.Seq, frame.Cursor = frame.From, f.fold.at.cursor()
	if f.waiting == nil && f.stale {
		session, err := f.source.AbridgedInfo(f.ctx, event.AbridgedInbox)
		if err != nil {
			return frame, err
		}
		f.waiting, f.stale = &session, false
	}
	for taken := 0; ; taken++ {
		frame.Updates = append(frame.Updates, f.reachedState()...)
		hasNews := taken > 0 || len(frame.Updates) > 0
		if f.isDone() || taken == frameEvents || hasNews && len(f.arrivals) == 0 {
			return frame, nil
		}
		select {
		case a := <-f.arrivals:
			updates, err := f.add(a)
			if err == nil {
				f.owed = updates
				err = f.takeOwed(&frame)
			}
			if err != nil || f.owed != nil {
				return frame, err
			}
		case <-f.poll():
			f.stale = true
			return frame, nil
		}
	}
}

// reachedState returns the session's state once the fold has come as far as that, so that a
// message is never both in the inbox and delivered. It returns nothing if that has not changed.
func (f *follower) reachedState() []event.Update {
	if f.waiting == nil || f.waiting.Seq > f.fold.at.seq {
		return nil
	}
	now, before := f.reader.Session(*f.waiting), f.shown
	f.stale, f.waiting, f.shown = f.fold.at.seq > now.Seq, nil, &now
	if before != nil {
		same := *before
		if same.Seq, same.Updated, same.TurnSeq = now.Seq, now.Updated, now.TurnSeq; reflect.DeepEqual(same, now) {
			return nil
		}
	}
	return []event.Update{{Seq: f.fold.at.seq, Session: &now, Waits: inboxWaits(now.Inbox)}}
}

func (f *follower) poll() <-chan time.Time {
	isRunning := func(d event.Delegation) bool { return d.Status == event.CallRunning }
	if f.shown == nil || !slices.ContainsFunc(f.shown.Delegations, isRunning) {
		return nil
	}
	return time.After(subagentPoll)
}
