package render

import (
	"strings"

	"github.com/steerway/steerway/event"
)

func (t *Timeline) showBackground(body event.Body) {
	switch b := body.(type) {
	case *event.BackgroundStarted:
		t.linef("  • %s goes on in the background  [%s]", b.Tool, b.Call)
	case *event.BackgroundEnded:
		t.linef("  • %s in the background: %s  [%s]", b.Tool, callStatus(b.Status, b.Check), b.Call)
		t.showEnd(b.Output)
		if len(b.Survivors) > 0 {
			t.linef("    ! %s", survivors(b.Survivors))
		}
	}
}

func survivors(names []string) string {
	return Text("could not be ended, and may still run: " + strings.Join(names, ", "))
}
