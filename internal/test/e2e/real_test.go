//go:build unix

package e2e

import (
	"os"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestARealModelIsSteeredQueuedAndInterrupted(t *testing.T) {
	baseURL, name := os.Getenv("STEERWAY_TEST_BASE_URL"), os.Getenv("STEERWAY_TEST_MODEL")
	if baseURL == "" || name == "" {
		t.Skip("set STEERWAY_TEST_BASE_URL and STEERWAY_TEST_MODEL to a Chat Completions server, such as llama.cpp's")
	}
	u := newUser(t).with("STEERWAY_API_KEY=" + os.Getenv("STEERWAY_API_KEY"))
	// A small model may ramble up to its limit on output, which must not hold the rest.
	u.write("steerway.yaml", "agents:\n  default:\n    tools: []\n    on_failure: continue\n")
	session := u.client(u.serve("--config", "steerway.yaml", "--model", "openai-compatible/"+name, "--base-url", baseURL)).Session("s")
	u.ok("send", "s", "--mode", "inject", "I like stories about the sea.")
	watch := u.start("watch", "s")
	defer func() { t.Log("\n" + watch.stdout.String()) }()
	watch.prints("accepted")

	u.ok("send", "s", "Write a story of one paragraph about a lighthouse keeper.")
	watch.prints(`│ \S`)
	steer := asJSON[event.Receipt](u, "send", "s", "--mode", "steer", "--turn", "1", "Now give the story a title. Reply with the title only.")
	equal(t, steer.WaitingOn, event.OnModel)
	followup := asJSON[event.Receipt](u, "send", "s", "Write a very long story about a whale.")
	equal(t, followup.WaitingOn, event.OnTurn)

	watch.prints(`(?s)` + followup.ID + ` lands.*│ \S+ \S+ \S`)
	report := asJSON[event.Report](u, "stop", "s")
	equal(t, report.Outcome, event.Interrupted)
	if must(session.Turn(t.Context(), *report.Turn)).Text == "" {
		t.Error("the text streamed before the stop was lost")
	}
	steer, followup = must(session.Receipt(t.Context(), steer.ID)), must(session.Receipt(t.Context(), followup.ID))
	if steer.Step == 0 || followup.Turn != *report.Turn || followup.State != event.MessageUnanswered {
		t.Errorf("steer: %+v\nfollow-up: %+v", steer, followup)
	}

	after := u.start("send", "s", "--wait", "What is the capital of France? Answer in one word.")
	after.prints(`\S`)
	watch.prints(`(?s)France.*── turn \d+ \w`)
}
