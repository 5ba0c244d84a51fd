package openai_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var serve, streaming, generate, says, call = providertest.Serve, providertest.Streaming, providertest.Generate, providertest.Says, providertest.Call

const (
	key  = "sk-very-secret"
	done = "data: [DONE]\n\n"
	// silence is the shortest reply that succeeds.
	silence = `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n" + done
)

func modelAt(url string) steerway.Model {
	return providertest.Must(openai.Compatible("tiny", openai.Options{BaseURL: url, APIKey: key}))
}

func frame(data string) string    { return "data: " + data + "\n\n" }
func delta(fields string) string  { return frame(`{"choices":[{"delta":{` + fields + `}}]}`) }
func calls(list string) string    { return delta(`"tool_calls":[` + list + `]`) }
func finish(reason string) string { return frame(`{"choices":[{"finish_reason":"` + reason + `"}]}`) }

func greet(t *testing.T, model steerway.Model) (event.Reply, error) {
	t.Helper()
	return generate(t, model, providertest.Greeting())
}

func sameJSON(t *testing.T, want string, got []byte) {
	t.Helper()
	var wanted, actual any
	if err := json.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(got, &actual); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, actual); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
