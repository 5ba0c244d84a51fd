package view

import (
	"cmp"

	"github.com/steerway/steerway/event"
)

// addImported shows an entry that came from elsewhere as if it had happened here, in no turn.
func (f *Fold) addImported(body event.Body) {
	b, is := body.(*event.HistoryImported)
	if !is {
		return
	}
	e := b.Entry
	if !e.Time.IsZero() {
		f.event.Time = e.Time
	}
	switch {
	case e.Message != "":
		f.emitMessage(event.Receipt{
			ID: e.Message, Session: f.reader.SessionID, Seq: f.at.seq, Mode: cmp.Or(e.Mode, event.Followup), Content: e.Content, Sender: e.Sender, Editor: e.Editor,
			State: event.MessageCompleted, Origin: e.Origin, Imported: true,
		}, event.ChangeDelivered)
	case e.Role == event.AssistantRole:
		step := int(f.at.seq)
		f.emit(event.Update{Reply: &event.ReplyView{Step: step, Text: e.Text, Reasoning: e.Reasoning, Answers: len(e.Calls) == 0}})
		f.importedCalls = map[string]*event.CallView{}
		for _, call := range e.Calls {
			f.importedCalls[call.ID] = &event.CallView{Call: call, Step: step, Status: event.CallPending, Gist: Gist(call.Input)}
			f.emitCall(f.importedCalls[call.ID], event.ChangeProposed)
		}
	case e.Role == event.ToolRole:
		c := f.importedCalls[e.Call]
		if c.Status, c.Output = e.Status, e.Text; e.Status == event.CallRunning || e.Status == event.CallDeferred {
			c.Status, c.Words = event.CallUnknown, "It had not ended when this session was forked."
		} else {
			c.Words = statuses[e.Status]
		}
		f.emitCall(c, event.ChangeEnded)
	case e.Text != "":
		f.emit(event.Update{Note: &event.NoteView{Topic: b.Type(), Text: "The conversation came with a notice for the model.", Detail: e.Text}})
	}
}
