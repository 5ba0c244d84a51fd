package acp

import (
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
)

func TestAThreadEndsWithTheReplyThatWasStored(t *testing.T) {
	for name, row := range map[string]struct {
		reply event.ReplyView
		added string
	}{
		"as streamed": {reply: event.ReplyView{Text: "It is 41.", Appended: true}},
		"cut":         {reply: event.ReplyView{Text: "It is", Cut: event.CutByMaxTokens}},
		"replaced":    {event.ReplyView{Text: "It is 42."}, "\n\n**Steerway:** The agent replaced the text just above with the text below.\n\nIt is 42."},
		"taken back":  {event.ReplyView{}, "\n\n**Steerway:** The agent took back the text just above."},
	} {
		t.Run(name, func(t *testing.T) {
			var shown string
			editor := &thread{update: func(u sdk.SessionUpdate) { shown += u.AgentMessageChunk.Content.Text.Text }}
			for range 2 {
				shown = ""
				editor.userSpoke()
				editor.show(event.Update{Text: &event.TextView{Kind: event.TextDelta, Text: "It is 41."}})
				editor.show(event.Update{Reply: &row.reply})
				if want := "It is 41." + row.added; shown != want {
					t.Fatalf("the thread shows %q, want %q", shown, want)
				}
			}
		})
	}
}
