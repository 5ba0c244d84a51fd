package machine

import (
	"cmp"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Every request repeats the history before it, so one piece that a host will not take would
// fail every later turn too. The turn that it fails therefore leaves it out of history.

// maxUnansweredEvents bounds the search for the piece at fault.
const maxUnansweredEvents = 4096

// suspect is a message or a call's result that no reply has followed yet.
type suspect struct {
	message, call string
	// tokens includes imageTokens, which includes pdfTokens.
	tokens, imageTokens, pdfTokens int
	seq                            int64
}

// importRecord is where in the log the conversation of an import or a fork is.
type importRecord struct {
	From, Through int64
	// FailedTurn is the first turn whose request the host refused or found too long, since a
	// person last rewound or redacted anything.
	FailedTurn int  `json:",omitempty"`
	Omitted    bool `json:",omitempty"`
}

// failRequest fails the turn for a request that will not be tried again.
func (d *decision) failRequest(s *State, failed *event.StepFailed, reason string) {
	if s.Turn.Ending != nil {
		return
	}
	omissions := d.omissions(s, failed)
	for _, omitted := range omissions {
		d.emit(s, omitted)
	}
	if len(omissions) > 0 {
		reason = prefix(reason, maxReason/2) + omittedReason(omissions)
	}
	d.fail(s, reason, false)
}

func (d *decision) omissions(s *State, failed *event.StepFailed) (omissions []*event.HistoryOmitted) {
	if !failed.Overflow && failed.Refused == "" {
		return nil
	}
	suspects := d.suspects(s)
	switch failed.Refused {
	case event.RefusedContent:
		for _, x := range suspects {
			omissions = append(omissions, &event.HistoryOmitted{Message: x.message, Call: x.call, Text: refusedText, Tokens: x.tokens})
		}
	case event.RefusedImages:
		for _, x := range suspects {
			if x.imageTokens > 0 {
				omissions = append(omissions, &event.HistoryOmitted{Message: x.message, Call: x.call, Images: true, Text: refusedImageText, Tokens: x.imageTokens})
			}
		}
		// The host objects to an older image, as after a change to a model that reads none.
		if omissions == nil && s.LastImage > s.ImagesOmitted {
			omissions = append(omissions, &event.HistoryOmitted{Images: true, Text: refusedImageText})
		}
	case event.RefusedPDFs:
		for _, x := range suspects {
			if x.pdfTokens > 0 {
				omissions = append(omissions, &event.HistoryOmitted{Message: x.message, Call: x.call, Images: true, PDFs: true, Text: refusedPDFText, Tokens: x.pdfTokens})
			}
		}
		if omissions == nil && s.LastPDF > max(s.ImagesOmitted, s.PDFsOmitted) {
			omissions = append(omissions, &event.HistoryOmitted{Images: true, PDFs: true, Text: refusedPDFText})
		}
	}
	if failed.Overflow && omissions == nil {
		for _, x := range d.tooLarge(s, suspects) {
			omissions = append(omissions, &event.HistoryOmitted{Message: x.message, Call: x.call, Text: tooLargeText, Tokens: x.tokens})
		}
	}
	if d.blamesImport(s, failed, len(omissions) > 0) {
		tokens := s.Context.Tokens
		for _, x := range suspects {
			tokens -= x.tokens
		}
		omissions = slices.Insert(omissions, 0, &event.HistoryOmitted{Text: refusedImportText, Tokens: max(tokens, 0)})
	}
	return omissions
}

// blamesImport reports whether to leave out the conversation that the session began with. A host
// does not say which entry it objects to, so all must go, and that takes more than one failure:
// the first may be the new message's fault. A host has taken a fork's history before, so that goes
// only when nothing else is left to blame.
func (d *decision) blamesImport(s *State, failed *event.StepFailed, blamesOthers bool) bool {
	im, isFork := s.Import, s.ForkOf != ""
	switch {
	case s.Answered > 0, im.Omitted, im.Through <= s.Base().Through, s.isRewound(im.From), cmp.Or(im.FailedTurn, s.Turn.Number) == s.Turn.Number:
		return false
	case failed.Refused == event.RefusedContent:
		return !blamesOthers || !isFork
	}
	return failed.Overflow && !blamesOthers && !isFork && s.Context.Tokens > d.requestTokens(s)/2
}

// tooLarge returns the largest suspects, so that the rest take at most a quarter of a
// request. It returns none where the instructions and tools are what does not fit.
func (d *decision) tooLarge(s *State, suspects []suspect) []suspect {
	const leastRoom = 256
	request := d.requestTokens(s)
	room, total := max(min(cmp.Or(d.policy(s).Window, request), request)/4, leastRoom), 0
	for _, x := range suspects {
		total += x.tokens
	}
	slices.SortStableFunc(suspects, func(a, b suspect) int { return b.tokens - a.tokens })
	n := 0
	for ; total > room; n++ {
		total -= suspects[n].tokens
	}
	return suspects[:n]
}

// suspects returns what the failed request had and the last one that the host took did not,
// as far as it is still in history.
func (d *decision) suspects(s *State) (suspects []suspect) {
	// The result of a detached call or of background work is late: it waits for the next step.
	// One that came while the last answer was being written was therefore not answered by it.
	var late []suspect
	// A result that is only a note, such as "[denied]", is worth keeping. But it may quote a
	// person, so it becomes a suspect once a refusal has not been mended without it.
	var notes []suspect
	floor := max(s.Base().Through, s.Seq-maxUnansweredEvents)
	for seq := max(d.startOfStep(s, s.Answered, floor), floor) + 1; seq <= s.Seq; seq++ {
		switch b := d.event(s, seq).(type) {
		case *event.StepStarted:
			suspects, late = append(suspects, late...), nil
		case *event.StepReplied:
			if seq == s.Answered {
				suspects = nil
			}
		case *event.StepFailed:
			if b.Refused == event.RefusedContent {
				late, notes = append(late, notes...), nil
			}
		case *event.InboxDelivered:
			suspects = append(suspects, suspect{seq: seq, message: b.ID, tokens: history.ContentTokens(b.Content), imageTokens: history.ImageTokens(b.Parts), pdfTokens: history.PDFTokens(b.Parts)})
		case *event.CallFinished:
			images := history.ImageTokens(b.Images)
			result := suspect{seq: seq, call: b.Call, tokens: history.Tokens(history.ShownResult(b)) + images, imageTokens: images}
			switch {
			case b.IsEffect:
			case b.Output == "" && images == 0 && len(b.Remarks) == 0:
				notes = append(notes, result)
			case b.Detached:
				late = append(late, result)
			default:
				suspects = append(suspects, result)
			}
		case *event.BackgroundEnded:
			late = append(late, suspect{seq: seq, call: b.Call, tokens: history.Tokens(b.Output)})
		case *event.HistoryRewound:
			isRewound := func(x suspect) bool { return x.seq >= b.From && x.seq <= b.Through }
			suspects, late, notes = slices.DeleteFunc(suspects, isRewound), slices.DeleteFunc(late, isRewound), slices.DeleteFunc(notes, isRewound)
			for _, notify := range b.Repeated {
				suspects = append(suspects, suspect{seq: seq, message: notify.Message, tokens: history.Tokens(notify.Text)})
			}
		case *event.HistoryRedacted:
			suspects = slices.DeleteFunc(suspects, func(x suspect) bool { return x.message == b.ID })
		case *event.HistoryOmitted:
			if suspects = withoutOmitted(suspects, b); history.OmitsAllMedia(b) {
				late = withoutOmitted(late, b)
			}
		}
	}
	return suspects
}

// startOfStep returns the seq of the latest StepStarted up to seq. It looks no further back than floor.
func (d *decision) startOfStep(s *State, seq, floor int64) int64 {
	for ; seq > floor; seq-- {
		if _, is := d.event(s, seq).(*event.StepStarted); is {
			break
		}
	}
	return seq
}

func withoutOmitted(suspects []suspect, b *event.HistoryOmitted) (rest []suspect) {
	for _, x := range suspects {
		named := b.Message == x.message && b.Call == x.call
		switch {
		case !named && !history.OmitsAllMedia(b):
		case b.PDFs:
			x.tokens, x.imageTokens, x.pdfTokens = x.tokens-x.pdfTokens, x.imageTokens-x.pdfTokens, 0
		default:
			x.tokens, x.imageTokens, x.pdfTokens = x.tokens-x.imageTokens, 0, 0
		}
		if b.Images || !named {
			rest = append(rest, x)
		}
	}
	return rest
}

// omitted says what later requests lack of a message that was delivered at a seq.
func (d *decision) omitted(s *State, r event.Receipt, delivered int64) event.Refused {
	if r.Turn == 0 && !r.Imported || s.Rewritten < delivered {
		return ""
	}
	switch b := keptEvent[*event.HistoryOmitted](d, s, omissionKey(r.ID)); {
	case b != nil && !b.Images || r.Imported && s.Import.Omitted:
		return event.RefusedContent
	case b != nil && !b.PDFs || s.ImagesOmitted > delivered && slices.ContainsFunc(r.Parts, event.Part.IsMedia):
		return event.RefusedImages
	case b != nil || s.PDFsOmitted > delivered && slices.ContainsFunc(r.Parts, event.Part.IsPDF):
		return event.RefusedPDFs
	}
	return ""
}

// applyOmission keeps the seqs that tell which content a host has yet to take.
func (s *State) applyOmission(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		s.noteMedia(e.Seq, b.Parts)
	case *event.HistoryImported:
		s.noteMedia(e.Seq, b.Entry.Parts)
	case *event.CallFinished:
		s.noteMedia(e.Seq, b.Images)
	case *event.StepFailed:
		if s.HasImports && s.Answered == 0 && (b.Overflow || b.Refused == event.RefusedContent) {
			s.Import.FailedTurn = cmp.Or(s.Import.FailedTurn, b.Turn)
		}
	case *event.StepReplied:
		if history.IsAnswer(b.Cut) {
			s.Answered = e.Seq
		}
	case *event.HistoryOmitted:
		s.Rewritten, s.Context.Tokens, s.Context.FailedAt = e.Seq, max(s.Context.Tokens-b.Tokens, 0), 0
		switch {
		case history.OmitsImport(b):
			s.Import.Omitted = true
		case history.OmitsAllMedia(b) && b.PDFs:
			s.PDFsOmitted = e.Seq
		case history.OmitsAllMedia(b):
			s.ImagesOmitted = e.Seq
		}
		return true
	}
	return false
}

func (s *State) noteMedia(seq int64, parts []event.Part) {
	if slices.ContainsFunc(parts, event.Part.IsMedia) {
		s.LastImage = seq
	}
	if slices.ContainsFunc(parts, event.Part.IsPDF) {
		s.LastPDF = seq
	}
}

// checkFits refuses a message that no compaction could make room for. It counts few tokens
// to the byte, since a message that is wrongly let in only fails its own turn.
func (d *decision) checkFits(s *State, content event.Content) error {
	const bytesPerToken = 4
	policy, known := d.Policy(s.Settings.Agent)
	size := history.TextBytes(content)
	if tokens := size / bytesPerToken; known && policy.KnownWindow > 0 && tokens > policy.KnownWindow {
		return event.ErrTooLarge.Errorf("the message has about %d tokens (%d bytes), and the model's context window holds %d; send a shorter one, or put the text in a file for the agent to read",
			tokens, size, policy.KnownWindow)
	}
	return nil
}
