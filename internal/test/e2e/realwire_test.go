//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// TestARealServerSpeaksEveryWireFormat needs one that has Chat Completions,
// Responses and Messages, as llama.cpp's does, with a small window, such as
// 1,024 tokens.
func TestARealServerSpeaksEveryWireFormat(t *testing.T) {
	baseURL, name := os.Getenv("STEERWAY_TEST_BASE_URL"), os.Getenv("STEERWAY_TEST_MODEL")
	window, err := strconv.Atoi(os.Getenv("STEERWAY_TEST_CONTEXT_WINDOW"))
	if baseURL == "" || name == "" || err != nil {
		t.Skip("set STEERWAY_TEST_BASE_URL, STEERWAY_TEST_MODEL and STEERWAY_TEST_CONTEXT_WINDOW to those of a llama.cpp server")
	}
	for _, provider := range []string{"openai-compatible", "openai", "anthropic"} {
		flags := func(window, output int) []string {
			return []string{
				"--config", "c.yaml", "--model", provider + "/" + name, "--base-url", baseURL,
				"--max-output", strconv.Itoa(output), "--context-window", strconv.Itoa(window),
			}
		}
		// A group each, so that the subtests take the server one at a time.
		alone := func(name string, test func(*testing.T)) {
			t.Run(provider, func(t *testing.T) { t.Run(name, test) })
		}
		alone("tool", func(t *testing.T) { realToolCall(newUser(t), flags(window, 48)) })
		alone("window", func(t *testing.T) { equal(t, realCompaction(newUser(t), window, flags(window, 6)), false) })
		// The server's own window overrides one that is set too large.
		alone("learned", func(t *testing.T) { equal(t, realCompaction(newUser(t), window, flags(100*window, 6)), false) })
	}
}

// realToolCall begins the session with a scripted model, since a tiny one calls
// a tool only if history shows it how.
func realToolCall(u user, flags []string) {
	u.write("c.yaml", "agents:\n  a:\n    instructions: Use read_file to read files.\n    tools: [read_file]\n")
	teacher := newModel(u.t, nil)
	for _, file := range []string{"cat.txt", "dog.txt", "fox.txt"} {
		u.write(file, "Hello from "+file)
		lesson := u.start(teacher.flags("run", "--addr", "127.0.0.1:0", "--config", "c.yaml", "--session", "s", "Read "+file)...)
		teacher.next().call("read_file", `{"path":"`+file+`"}`)
		teacher.next().answer("It says: Hello from " + file)
		lesson.exits(0)
	}
	u.write("owl.txt", "Hello from the moon")
	turn := realTurn(u.t, u.client(u.serve(flags...)).Session("s"), "Read owl.txt")
	if len(turn.Calls) == 0 || turn.Calls[0].Status != event.CallCompleted || !strings.Contains(turn.Text, "moon") {
		u.t.Errorf("no round trip: %+v", turn)
	}
}

// realCompaction talks until history is compacted, and reports whether a request
// overflowed first.
func realCompaction(u user, window int, flags []string) (overflowed bool) {
	u.write("c.yaml", "agents:\n  a:\n    tools: []\n")
	session := u.client(u.serve(flags...)).Session("s")
	var seen int64
	for n := range 12 {
		// Each is about a fifth of the window.
		realTurn(u.t, session, fmt.Sprintf("Note %d: %sReply with OK.", n, strings.Repeat("The sea is blue. ", window/25)))
		end, compacted := must(session.Info(u.t.Context())).Seq, false
		for e, err := range session.Events(u.t.Context(), seen) {
			switch body := must(e, err).Body.(type) {
			case *event.StepFailed:
				u.t.Log(body.Reason)
				overflowed = overflowed || body.Overflow
			case *event.CompactionFailed:
				u.t.Fatal(body.Reason)
			case *event.CompactionFinished:
				u.t.Logf("summary: %q", body.Summary)
				compacted = true
			}
			if seen = e.Seq; seen >= end {
				break
			}
		}
		if compacted {
			return overflowed
		}
	}
	u.t.Fatal("history was never compacted")
	return false
}

// realTurn lets a small model ramble up to its limit on output.
func realTurn(t *testing.T, session *client.Session, text string) event.Turn {
	t.Helper()
	done := must(session.Wait(t.Context(), must(session.Followup(t.Context(), text)).ID, event.UntilDone))
	turn := must(session.Turn(t.Context(), done.Turn))
	t.Logf("turn %d: %s, %d calls, usage %+v: %.60q", turn.Turn, turn.Outcome, len(turn.Calls), turn.Usage, turn.Text)
	if turn.Outcome != event.Completed && turn.Outcome != event.MaxTokens {
		t.Fatalf("%+v", turn)
	}
	return turn
}
