package acp

import (
	"regexp"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// draftHead is how many bytes of a streaming call's input are searched for its gist.
const draftHead = 4 << 10

// gistPattern finds the field that says most about a call, in unfinished JSON.
var gistPattern = regexp.MustCompile(`"(?:command|pattern|path)"\s*:\s*("(?:[^"\\]|\\.)*")`)

// draft is the call that the model is writing. It is shown as the editor's plan,
// since it has no id yet and a tool call could not be taken back.
type draft struct {
	index int
	input strings.Builder
	title string
}

func (t *thread) showDraft(piece *event.CallDelta) {
	if t.draft == nil || piece.Index > t.draft.index {
		t.draft = &draft{index: piece.Index}
	}
	d := t.draft
	if piece.Index < d.index || d.input.Len() >= draftHead {
		return
	}
	unseen(&d.input, piece.Offset, piece.Input)
	title := "Writing a call: " + piece.Tool
	if gist := gistPattern.FindStringSubmatch(d.input.String()); gist != nil {
		title += " " + gist[1]
	}
	if title != d.title {
		d.title = title
		t.update(sdk.UpdatePlan(sdk.PlanEntry{
			Content: render.Line(title, titleWidth), Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatusInProgress,
		}))
	}
}

func (t *thread) endDraft() {
	if t.draft != nil {
		t.draft = nil
		t.update(sdk.UpdatePlan([]sdk.PlanEntry{}...)) // the protocol refuses null
	}
}
