package view

import (
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// draft is a call that the model is writing.
type draft struct {
	// input is its start, until its gist is found.
	input   string
	hasGist bool
}

func (f *Fold) addReply(body event.Body) {
	t := &f.turn
	switch b := body.(type) {
	case *event.StepStarted:
		t.replying = true
	case *event.InboxDelivered:
		t.replies.Deliver()
	case *event.Delta:
		if b.Kind != event.OutputDelta && f.isReplying(b.Turn, b.Step) {
			f.appendText(*b)
		}
	case *event.CallDelta:
		if f.isReplying(b.Turn, b.Step) {
			f.addDraft(b)
		}
	case *event.StepReplied:
		reply := &event.ReplyView{Turn: b.Turn, Step: b.Step, Text: b.Text, Reasoning: b.Reasoning, Continues: t.replies.Broken, Replaces: b.Replaces, Cut: b.Cut, Words: cutWords(b.Reply)}
		if b.Empty {
			reply.Words = "The model gave no answer."
		} else if reply.Answers = t.replies.Add(f.at.seq, b.Reply); b.Text != "" {
			t.texts[f.at.seq] = &event.StepReplied{Reply: event.Reply{Text: b.Text}, Replaces: b.Replaces}
		}
		f.endReply(reply)
	case *event.StepSkipped:
		if t.replying = false; f.at.hasReplyText() || t.drafts != nil {
			f.endReply(&event.ReplyView{Turn: b.Turn, Step: b.Step, Lost: true})
		}
	case *event.TurnOutput:
		t.replies.AddOutput(f.at.seq, b.Output)
		if len(b.Output) > 0 {
			t.texts[f.at.seq], t.output = machine.OutputAsReply(b), b.Output
		}
	case *event.StepFailed:
		if t.replying {
			f.endReply(&event.ReplyView{Turn: b.Turn, Step: b.Step, Lost: true})
		}
	}
}

func (f *Fold) isReplying(turn, step int) bool {
	return f.turn.replying && f.turn.view.Turn == turn && f.turn.view.Step == step
}

func (f *Fold) endReply(reply *event.ReplyView) {
	if f.at.hasReplyText() {
		of := event.Delta{Turn: reply.Turn, Step: reply.Step}
		of.Kind, of.Text = event.ReasoningDelta, reply.Reasoning
		reasoned := f.appendRest(of)
		of.Kind, of.Text = event.TextDelta, reply.Text
		reply.Appended = f.appendRest(of) && reasoned
	}
	f.turn.replying, f.turn.drafts = false, nil
	f.at.endReply()
	f.emit(event.Update{Reply: reply})
}

// appendText shows the part of a delta that the reader lacks. Each connection brings the
// text so far again, and a slow reader misses some of a long output.
func (f *Fold) appendText(d event.Delta) {
	sent := f.at.sent(d)
	known := sent.bytes - d.Offset
	if known >= len(d.Text) || known < 0 && d.Kind != event.OutputDelta {
		return
	}
	text := d.Text[max(known, 0):]
	f.at.advance(d, text)
	f.emit(event.Update{Text: &event.TextView{Kind: d.Kind, Turn: d.Turn, Step: d.Step, Call: d.Call, Text: text, Gap: known < 0}})
}

// appendRest completes a stream from its stored whole. It reports false, and shows nothing,
// if what was streamed is not the start of that.
func (f *Fold) appendRest(whole event.Delta) (appended bool) {
	if !f.at.sent(whole).begins(whole.Text) {
		return false
	}
	f.appendText(whole)
	return true
}

func (f *Fold) addDraft(d *event.CallDelta) {
	t := &f.turn
	if t.drafts == nil {
		t.drafts = map[int]*draft{}
	}
	c := t.drafts[d.Index]
	isNew := c == nil
	if isNew {
		c = &draft{}
		t.drafts[d.Index] = c
	}
	var gist string
	if !c.hasGist && d.Offset == len(c.input) && len(c.input) < gistSearchBytes {
		c.input += d.Input[:min(len(d.Input), gistSearchBytes-len(c.input))]
		if strings.Contains(d.Input, `"`) {
			gist = gistOf(c.input)
		}
	}
	if gist != "" {
		c.input, c.hasGist = "", true
	}
	if (isNew || gist != "") && f.at.advanceDrafts(d.Index, gist != "") {
		f.emit(event.Update{Draft: &event.DraftView{Turn: d.Turn, Step: d.Step, Index: d.Index, Tool: d.Tool, Gist: gist}})
	}
}
