// Package view works out what a person sees of a session. It is the one fold from events
// and deltas to typed updates, and it owns the wording for people and the rules of who may
// see what. The console, the terminal and every protocol only encode its updates.
//
// Begin at [Fold.Add], which is pure. [Follow] feeds it from a running session.
package view

import (
	"cmp"
	"encoding/json"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// Fold turns the events of one session into updates. It must be given them from the start of
// a turn, or from between two turns, and keeps only what is still open.
type Fold struct {
	reader Reader
	// lookup serves the messages that came before the first event.
	lookup Lookup
	// omittedBy returns the messages that lose something to an omission at seq which names
	// none. They may be of any earlier turn.
	omittedBy func(omission *event.HistoryOmitted, seq int64) (ids []string, _ error)
	at        position

	// messages has those that are pending, and those that the open turn has read.
	messages  map[string]*event.Receipt
	delivered []string
	questions map[string]event.Question
	turn      openTurn
	// importedCalls has those of the latest imported reply.
	importedCalls map[string]*event.CallView
	// kept has the size of the text that each of messages holds, and keptBytes their sum.
	kept      map[string]int
	keptBytes int

	// event is the one being folded, and updates what it has led to.
	event   event.Event
	updates []event.Update
}

// openTurn is what a fold keeps until the turn ends.
type openTurn struct {
	view  event.TurnView
	calls map[string]*event.CallView
	// replying says that the latest step has no reply yet. drafts has the start of the
	// input of each call that the model is writing, by its index.
	replying bool
	drafts   map[int]*draft
	// failed is the failure of the latest step's request, until a compaction mends it.
	failed event.StepFailed
	// replies says which replies make the turn's text, and texts has theirs by seq.
	replies machine.Replies
	texts   map[int64]*event.StepReplied
	output  json.RawMessage
}

// NewFold returns a fold for the events that follow seq.
func NewFold(reader Reader, lookup Lookup, omittedBy func(*event.HistoryOmitted, int64) ([]string, error), seq int64) *Fold {
	return &Fold{
		reader: reader, lookup: lookup, omittedBy: omittedBy, at: position{seq: seq},
		messages: map[string]*event.Receipt{}, questions: map[string]event.Question{}, kept: map[string]int{},
	}
}

// Add takes the next event or delta, and returns what it changes for the reader. Its only
// errors are those of lookup and omittedBy.
func (f *Fold) Add(e event.Event) ([]event.Update, error) {
	f.at.seq = max(f.at.seq, e.Seq)
	e, shown := f.reader.Event(e)
	if !shown {
		return nil, nil
	}
	f.event, f.updates = e, nil
	f.addReply(e.Body)
	err := cmp.Or(f.addMessage(e.Body), f.addAside(e.Body))
	f.addImported(e.Body)
	f.addCall(e.Body)
	f.addQuestion(e.Body)
	if note := f.noteOf(e.Body); note != nil {
		f.emit(event.Update{Note: note})
	}
	// The turn comes last, so that a reader who stops at its end has missed nothing of it.
	f.addTurn(e.Body)
	return f.updates, err
}

func (f *Fold) emit(u event.Update) {
	u.Seq, u.Time = f.at.seq, f.event.Time
	f.updates = append(f.updates, u)
}
