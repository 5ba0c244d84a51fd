package strict

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func onEveryHost(t *testing.T, test func(*testing.T, *world)) {
	together(t, hosts, func(t *testing.T, i int) { test(t, newWorld(t, 0, hosts[i])) })
}

// ended waits for the end of a turn. A request before then ends the test.
func (w *world) ended(number int, want event.Outcome) event.Turn {
	w.t.Helper()
	for {
		turn, err := w.session.Turn(w.ctx, number)
		if w.must(nil, err); turn.Outcome != "" {
			if turn.Outcome != want {
				w.t.Fatalf("turn %d is %s (%s), want %s", number, turn.Outcome, turn.Reason, want)
			}
			return turn
		}
		select {
		case x := <-w.arrivals:
			w.t.Fatalf("one request too many: %s", x.raw)
		case <-w.changed:
		case <-w.ctx.Done():
		}
	}
}

// awaitRetry returns once a step has failed and the next one is due later.
func (w *world) awaitRetry() {
	w.await("a retry", func() bool {
		return slices.ContainsFunc(w.events, func(e event.Event) bool {
			failed, is := e.Body.(*event.StepFailed)
			return is && !failed.RetryAt.IsZero()
		})
	})
}

// The servers refuse a request that ends on the assistant.
func TestABrokenStreamKeepsItsSentence(t *testing.T) {
	for name, breakOff := range map[string]func(*exchange){
		"closed":  func(*exchange) {},
		"dropped": (*exchange).drop,
		"error":   func(x *exchange) { x.send(x.server.wire.midStream("Overloaded")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEveryHost(t, func(t *testing.T, w *world) {
				w.must(w.session.Followup(w.ctx, "Explain."))
				x := w.request()
				x.send(upTo(x.frames(answer{reasoning: "Hm.", text: "The index is stale. Rebuild it."}), "stale.")...)
				w.await("the sentence", func() bool { return strings.Contains(w.streamed, "stale.") })
				breakOff(x)
				x.end()

				retry := w.request()
				if strings.Count(retry.prompt, "The index is stale.") != 1 || !strings.HasPrefix(retry.prompt, x.prompt) {
					t.Errorf("the retry does not add the sentence, once: %s", retry.raw)
				}
				retry.reply(answer{text: "Rebuild it."})
				w.ended(1, event.Completed)
			})
		})
	}
}

func TestARefusedImageFailsOnlyItsTurn(t *testing.T) {
	onEveryHost(t, func(t *testing.T, w *world) {
		image := event.Part{Type: event.ImagePart, MediaType: "image/png", Data: corruptImage}
		w.must(w.session.Send(w.ctx, event.Message{ID: "bad", Parts: []event.Part{image}}))
		if x := w.arrival(); x.refused == nil {
			t.Fatalf("the image was not sent: %s", x.raw)
		}
		if reason := w.ended(1, event.Failed).Reason; !strings.Contains(reason, `message "bad"`) {
			t.Errorf("the reason does not name the message: %s", reason)
		}
		w.must(w.session.Send(w.ctx, event.Message{Parts: []event.Part{{Type: event.TextPart, Text: "Still there?"}, picture}}))
		x := w.request()
		if !strings.Contains(x.prompt, "Still there?") || !strings.Contains(x.prompt, base64.StdEncoding.EncodeToString(picture.Data)) {
			t.Errorf("the other messages are not all there: %s", x.raw)
		}
		x.reply(answer{text: "Yes."})
		w.ended(2, event.Completed)
	})
}

// The pause keeps the steer from racing with the end of the wait.
func TestASteerDuringARetryWaitIsInTheNextAttempt(t *testing.T) {
	onEveryHost(t, func(t *testing.T, w *world) {
		w.must(w.session.Followup(w.ctx, "Deploy."))
		x := w.request()
		w.must(w.session.Pause(w.ctx))
		x.fail(busy, "Slow down.", "0.2")
		w.awaitRetry()
		w.must(w.session.Steer(w.ctx, "To staging."))
		w.must(w.session.Resume(w.ctx))

		retry := w.request()
		if !strings.Contains(retry.prompt, "To staging.") {
			t.Errorf("the steer is not in the retry: %s", retry.raw)
		}
		retry.reply(answer{text: "Done."})
		w.ended(1, event.Completed)
	})
}

// The wait that the server asks for is longer than a world lives.
func TestAStopEndsARetryWait(t *testing.T) {
	onEveryHost(t, func(t *testing.T, w *world) {
		w.must(w.session.Followup(w.ctx, "Deploy."))
		w.request().fail(busy, "Slow down.", "300")
		w.awaitRetry()
		w.must(w.session.Interrupt(w.ctx, event.Stop{}))
		w.ended(1, event.Interrupted)

		w.must(w.session.Followup(w.ctx, "Try now."))
		w.request().reply(answer{text: "Done."})
		if text := w.ended(2, event.Completed).Text; text != "Done." {
			t.Errorf("the next turn said %q", text)
		}
	})
}

func TestASpentQuotaIsNotRetried(t *testing.T) {
	onEveryHost(t, func(t *testing.T, w *world) {
		w.must(w.session.Followup(w.ctx, "Deploy."))
		w.request().fail(noQuota, "No credit left.", "")
		if reason := w.ended(1, event.Failed).Reason; !strings.Contains(reason, "No credit left.") {
			t.Errorf("the reason does not have the provider's words: %s", reason)
		}
	})
}

func TestAnEchoedKeyGoesNoFurther(t *testing.T) {
	const echo = "Trouble with the key " + apiKey + "."
	onEveryHost(t, func(t *testing.T, w *world) {
		w.must(w.session.Followup(w.ctx, "Deploy."))
		w.request().fail(busy, echo, "0.001")
		x := w.request()
		x.send(x.server.wire.midStream(echo))
		x.end()
		w.request().fail(unauthorised, echo, "")
		w.ended(1, event.Failed)

		w.must(w.session.Followup(w.ctx, "Again."))
		x = w.request()
		x.write(func(w http.ResponseWriter) { http.Error(w, "<html>"+echo+"</html>", http.StatusForbidden) })
		x.end()
		seen := w.ended(2, event.Failed).Reason + x.raw + encode(w.history())
		w.stop()
		if seen += w.log.String(); strings.Contains(seen, apiKey) || !strings.Contains(seen, "Trouble with the key") {
			t.Errorf("want the server's words without the key: %s", seen)
		}
	})
}
