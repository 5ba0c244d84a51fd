package steerway_test

import (
	"strings"
	"testing"

	"github.com/steerway/steerway"
)

func TestCallMadeByHandSaysThatItNeedsARuntime(t *testing.T) {
	call := &steerway.Call{}
	_, knows := call.KnowsFile("a", "b")
	_, _, output := call.BackgroundOutput("a")
	_, steered := call.Steered()
	for i, err := range []error{knows, output, steered, call.SaveFile(steerway.FileEdit{}), call.Background(nil), call.CancelCall("a"), call.SteerSubagent("a", "b")} {
		if err == nil || !strings.Contains(err.Error(), "run the tool in a Runtime") {
			t.Errorf("method %d gave %v", i, err)
		}
	}
}
