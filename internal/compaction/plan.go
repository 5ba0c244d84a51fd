// Package compaction chooses the part of a history to summarise, and gets the
// summary from a model. When that happens, and what it may change, is the
// machine's to say. Begin at [NewPlan].
package compaction

import (
	"math"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

// Plan is a history cut in two.
type Plan struct {
	old, recent []event.Entry
	through     int64
	// room is how many tokens a request is taken to hold: the window, or less if
	// a request of this history has overflowed.
	room int
	// quoteRoom is how many of them may go to messages kept word for word.
	quoteRoom int
}

// NewPlan returns nil if nothing can be summarised, or too little to be worth
// it. Late is the seq of the oldest result that has yet to enter entries, or 0.
func NewPlan(job machine.CompactionJob, entries []event.Entry, late int64) *Plan {
	total := history.EntryTokens(entries...)
	p := &Plan{room: job.Window, quoteRoom: job.Window / 8}
	if job.Overflows > 0 {
		const fewSentences = 256
		p.room = min(job.Window, total) >> (job.Overflows - 1)
		p.quoteRoom = max(p.room/8, min(p.quoteRoom, fewSentences)>>(job.Overflows-1))
	}
	keep, rest := min(p.room, total)/4, total
	counted := 0
	for _, cut := range cuts(job, entries, late) {
		rest -= history.EntryTokens(entries[counted:cut.index]...)
		counted, p.through = cut.index, cut.through
		if rest <= keep {
			break
		}
	}
	p.old, p.recent = entries[:counted], entries[counted:]
	// A summary and the messages kept with it may take a quarter of the room.
	if counted == 0 || !job.Required && total-rest < p.room/3 {
		return nil
	}
	return p
}

type cut struct {
	index   int
	through int64
}

// cuts lists the places where entries can be cut, in order. Everything before
// such a place has a seq of at most through and everything after it a higher
// one, so that history can be rebuilt from through alone.
func cuts(job machine.CompactionJob, entries []event.Entry, late int64) []cut {
	lowestFrom := make([]int64, len(entries)+1)
	lowestFrom[len(entries)] = math.MaxInt64
	if late > 0 {
		lowestFrom[len(entries)] = late
	}
	for i, e := range slices.Backward(entries) {
		lowestFrom[i] = min(e.Seq, lowestFrom[i+1])
	}
	var found []cut
	var through int64
	end := firstUnanswered(entries)
	if job.Overflows == 0 {
		end = min(end, firstUnread(entries))
	}
	for i := range end {
		through = max(through, entries[i].Seq)
		splitsCall := i+1 < len(entries) && entries[i+1].Role == event.ToolRole
		// A summary is made of the last one alone only if nothing else will do.
		advances := through > job.Through || job.Required
		if advances && through < lowestFrom[i+1] && !splitsCall {
			found = append(found, cut{index: i + 1, through: through})
		}
	}
	return found
}

// firstUnanswered returns the index of the first message that no whole reply
// follows, or the number of entries. A message kept by a compaction has no turn,
// and was answered before.
func firstUnanswered(entries []event.Entry) int {
	first := len(entries)
	for i, e := range slices.Backward(entries) {
		if e.Role == event.AssistantRole && (e.Cut == "" || e.Cut == event.CutByMaxTokens) {
			break
		}
		if e.Message != "" && e.Turn != 0 {
			first = i
		}
	}
	return first
}

// firstUnread returns the index of the latest reply if the model has yet to read
// the results of its calls, or else the number of entries.
func firstUnread(entries []event.Entry) int {
	for i, e := range slices.Backward(entries) {
		if e.Role == event.AssistantRole && len(e.Calls) > 0 {
			return i
		}
		if e.Role == event.AssistantRole || e.Turn != entries[len(entries)-1].Turn {
			break
		}
	}
	return len(entries)
}

// quotes returns what stays word for word, so that what people and a lead asked for does
// not depend on the summary alone. Where it does not all fit, the first message comes
// first, and then the latest. Context is left to the summary, or it would pass for a
// request, and so is a steer that was taken back.
func (p *Plan) quotes() []event.Quote {
	retractions := map[string]bool{}
	for _, e := range slices.Concat(p.old, p.recent) {
		retractions[e.Message] = e.Author == event.AuthorRuntime
	}
	var said []event.Quote
	var turns turnFinder
	first := 0 // of the quotes of the present turn
	for _, e := range p.old {
		if turns.begins(e) {
			first = len(said)
		}
		isRequest := e.Role == event.UserRole && e.Mode != event.Inject || e.Author == event.AuthorLead
		switch {
		case len(e.Remarks) > 0:
			said = append(said, event.Quote{Remarks: e.Remarks})
		case isRequest && e.Text != "" && !retractions[history.RetractionID(e.Message)]:
			said = append(said, event.Quote{Message: e.Message, Sender: e.Sender, Editor: e.Editor, Text: e.Text, Origin: e.Origin})
		case e.Outcome == event.Interrupted && first < len(said):
			// The request may be kept for longer than the steers that followed it.
			said[first].Stopped, said[len(said)-1].Stopped = true, true
		}
	}
	for i := first; i < len(said); i++ {
		said[i].Open = turns.isOpen
	}
	room, kept := p.quoteRoom, make([]bool, len(said))
	for n := range said {
		i := (len(said) - n) % len(said)
		size := history.Tokens(said[i].Text)
		for _, remark := range said[i].Remarks {
			size += history.Tokens(remark.Question + remark.Text)
		}
		if size <= room {
			room, kept[i] = room-size, true
		}
	}
	var quotes []event.Quote
	for i, quote := range said {
		if kept[i] {
			quotes = append(quotes, quote)
		}
	}
	return quotes
}

// turnFinder tells where messages begin a turn, also among the entries that a fork or a
// compaction has copied, which have no turn. A retry has no message, so it is part of the
// turn that it tries again.
type turnFinder struct {
	turn int
	// isOpen says that a message has had neither an answer nor the notice of an ending.
	isOpen bool
	// afterQuote says that the last entry was a kept message of a turn that is over.
	afterQuote bool
}

// begins is to be given every entry, in order.
func (f *turnFinder) begins(e event.Entry) (begins bool) {
	// Only the notice that is kept with it can say that such a message's turn was stopped.
	begins, f.afterQuote = f.afterQuote && e.Outcome == "", false
	switch isQuote := e.Mode == "" && e.Call == "" && (e.Message != "" || len(e.Remarks) > 0); {
	case isQuote:
		begins, f.afterQuote = !f.isOpen, !f.isOpen
	case e.Role == event.NoticeRole && e.Text == history.OpenQuotesNotice:
		begins, f.isOpen = true, true
	case e.Message != "":
		begins = e.Step == 1 && e.Turn != f.turn || e.Turn == 0 && !f.isOpen
		f.turn, f.isOpen = e.Turn, true
	case e.Outcome != "" || e.Role == event.AssistantRole && len(e.Calls) == 0 && e.Cut == "":
		f.isOpen = false
	case e.Role == event.AssistantRole:
		f.isOpen = true
	}
	return begins
}
