package view

import "github.com/steerway/steerway/event"

// answerStream names the stream of the open side question's answer. There is one at a time.
var answerStream = event.Delta{Kind: event.AnswerDelta}

func (f *Fold) addAside(body event.Body) error {
	switch b := body.(type) {
	case *event.AsideAsked:
		f.emit(event.Update{Aside: &event.AsideView{Receipt: event.Receipt{
			ID: b.ID, Session: f.reader.SessionID, Seq: f.at.seq, Mode: event.Aside, Content: b.Content, Sender: b.Sender, State: event.MessagePending,
		}}})
	case *event.AsideDelta:
		piece := answerStream
		piece.Offset, piece.Text = b.Offset, b.Text
		f.appendText(piece)
	case *event.AsideEnded:
		m, err := f.lookup(b.ID)
		if err != nil {
			return err
		}
		delete(f.at.streams, streamKey(answerStream))
		m = f.reader.Receipt(m)
		f.emit(event.Update{Aside: &event.AsideView{Receipt: m, Words: Unread(m)}})
	}
	return nil
}
