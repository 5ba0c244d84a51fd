package strict

import (
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

// checkToolChoice takes the format's own way to say "none".
func checkToolChoice(body object, none string) string {
	switch {
	case !body.has("tool_choice"):
		return ""
	case !body.has("tools"):
		return "'tool_choice' is only allowed when 'tools' are specified."
	case encode(body["tool_choice"]) != none:
		return "Invalid value for 'tool_choice'."
	}
	return ""
}

func (r *request) isAside() bool { return r.body.has("tool_choice") }

// The same turn is played with and without a side question in the middle of its call.
func TestAnAsideLeavesTheTurnsRequestsAsTheyWere(t *testing.T) {
	together(t, hosts, func(t *testing.T, i int) {
		nextRequest := func(withAside bool) string {
			w := newWorld(t, 0, hosts[i])
			w.must(w.session.Followup(w.ctx, "Build it."))
			first := w.request()
			first.reply(answer{reasoning: "Hm.", text: "Building.", calls: []call{{tool: "work", arguments: "{}"}}})
			end := <-w.held
			if withAside {
				w.askAside(first)
			}
			end <- nil
			return w.request().raw
		}
		if with, without := nextRequest(true), nextRequest(false); with != without {
			t.Errorf("after a side question the request is\n%s\nand otherwise\n%s", with, without)
		}
	})
}

func (w *world) askAside(last *exchange) {
	w.must(w.session.Send(w.ctx, event.Message{ID: "q", Mode: event.Aside, Text: "How far along?"}))
	x := w.request()
	if !x.isAside() || !strings.HasPrefix(x.prompt, last.prompt) || x.body.text("prompt_cache_key") != last.body.text("prompt_cache_key") {
		w.t.Errorf("the side question allows calls, or does not begin as the turn's request does:\n%s\n%s", x.raw, last.raw)
	}
	if x.body.has("cache_control") || encode(x.body["system"]) != encode(last.body["system"]) {
		w.t.Errorf("the side question should mark the instructions for caching, and no message: %s", x.raw)
	}
	x.reply(answer{reasoning: "Let me see.", text: "Halfway."})
	receipt, err := w.session.Wait(w.ctx, "q", event.UntilDone)
	if w.must(nil, err); receipt.Answer != "Halfway." {
		w.t.Errorf("the receipt is %+v", receipt)
	}
}
