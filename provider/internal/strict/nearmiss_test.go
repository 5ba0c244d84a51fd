package strict

import (
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestARepairedCallIsReplayedWithItsSignedReasoning(t *testing.T) {
	onEveryHost(t, func(t *testing.T, w *world) {
		w.must(w.session.Followup(w.ctx, "Look."))
		w.request().reply(answer{reasoning: "Hm.", calls: []call{{tool: "functions.Look", arguments: "```json\n{\"path\":\"there\"}\n```"}}})
		x := w.request()
		if strings.Contains(x.prompt, `"functions.Look"`) || strings.Contains(x.prompt, "```") || !strings.Contains(x.prompt, `"look"`) || !strings.Contains(x.prompt, "there") {
			t.Errorf("the call is not replayed as repaired: %s", x.raw)
		}
		x.reply(answer{text: "Done."})
		if turn := w.ended(1, event.Completed); turn.Calls[0].Status != event.CallCompleted {
			t.Errorf("the call is %+v", turn.Calls[0])
		}
	})
}
