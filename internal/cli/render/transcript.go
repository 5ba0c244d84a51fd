package render

import (
	"cmp"
	"strings"

	"github.com/steerway/steerway/event"
)

// Transcript lays out a conversation, with the id of each message. A rule marks where the entries
// that a rewind took back begin and end.
func Transcript(entries []event.Entry) string {
	var t Timeline
	rewound := false
	for _, e := range entries {
		if e.Rewound && !rewound {
			t.linef("── rewound from here: the model no longer sees this")
		} else if rewound && !e.Rewound {
			t.linef("── end of what was rewound")
		}
		rewound = e.Rewound
		t.showEntry(e)
		t.endLine()
	}
	return strings.TrimSuffix(t.out.String(), "\n")
}

func (t *Timeline) showEntry(e event.Entry) {
	switch e.Role {
	case event.UserRole:
		t.showDelivery(event.Receipt{
			ID: e.Message, Mode: e.Mode, Sender: e.Sender, Editor: e.Editor, Content: e.Content, Origin: e.Origin, Turn: e.Turn, Step: e.Step, Imported: e.Turn == 0,
		})
	case event.AssistantRole:
		t.quote(modelMargin, e.Text)
		for _, call := range e.Calls {
			t.showCallLine(call)
		}
	case event.ToolRole:
		if e.Status != event.CallCompleted {
			t.linef("  ! %s: %s  [%s]", e.Tool, callStatus(e.Status, false), e.Call)
		}
		for _, file := range e.Files {
			t.linef("    %s", Change(file))
		}
	default:
		t.linef("· %s", Line(e.Text, noteWidth))
	}
}

func (t *Timeline) showCallLine(call event.Call) {
	command, _ := commandOf(call.Tool, call.Input)
	t.linef("  • %s %s  [%s]", call.Tool, Line(cmp.Or(command, string(call.Input)), inputWidth), call.ID)
}
