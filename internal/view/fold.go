// Package view works out what a person sees of a session. It is the one fold from events
// and deltas to typed updates, and it owns the wording for people and the rules of who may
// see what. The console, the terminal and every protocol only encode its updates.
//
// Begin at [Fold.Add], which is pure. [Follow] feeds it from a running session.
package view

import (
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// Fold turns the events of one session into updates. It must be given them from the start of
// a turn, or from between two turns, and keeps only what is still open.
type Fold struct {
	reader Reader
	// lookup serves the messages that came before the first event.
	lookup Lookup
	at     position

	// messages has those that are pending, and those that the open turn has read.
	messages  map[string]*event.Receipt
	delivered []string
	questions map[string]event.Question
	turn      openTurn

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
	// refused says that the host declined the content of the latest failed request.
	refused bool
	// replies says which replies make the turn's text, and texts has theirs by seq.
	replies machine.Replies
	texts   map[int64]*event.StepReplied
}

// NewFold returns a fold for the events that follow seq.
func NewFold(reader Reader, lookup Lookup, seq int64) *Fold {
	return &Fold{
		reader: reader, lookup: lookup, at: position{seq: seq},
		messages: map[string]*event.Receipt{}, questions: map[string]event.Question{},
	}
}

// Add takes the next event or delta, and returns what it changes for the reader. Its only
// errors are those of the lookup.
func (f *Fold) Add(e event.Event) ([]event.Update, error) {
	f.at.seq = max(f.at.seq, e.Seq)
	e, shown := f.reader.Event(e)
	if !shown {
		return nil, nil
	}
	f.event, f.updates = e, nil
	f.addReply(e.Body)
	err := f.addMessage(e.Body)
	f.addCall(e.Body)
	f.addQuestion(e.Body)
	if note := noteOf(e.Body); note != nil {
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
