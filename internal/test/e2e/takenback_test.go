//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

func TestARedactedMessageLeavesTheSummaryAlsoAfterARestart(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	sent := u.start("send", "s", "--id", "m1", "--wait", "The password is swordfish.")
	m.next().answer("Noted.")
	sent.exits(0)
	u.ok("compact", "s")
	m.next().answer("They said swordfish.")
	u.start("watch", "s", "--json").prints(`"compaction.finished"`)
	sent = u.start("send", "s", "--wait", "go on")
	r := m.next()
	contains(t, fmt.Sprintf("%s", r.Messages), "They said swordfish.")
	r.answer("Yes.")
	sent.exits(0)

	u.ok("redact", "s", "m1")
	for range 2 {
		sent = u.start("send", "s", "--wait", "again")
		r = m.next()
		if history := fmt.Sprintf("%s", r.Messages); strings.Contains(history, "swordfish") || !strings.Contains(history, "Noted.") {
			t.Errorf("the model got %s", history)
		}
		r.answer("Yes.")
		sent.exits(0)
		s.kill()
		s = u.serve(m.flags()...)
	}
}

func TestWordsThatWereTakenBackAreNotReplayedToARead(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	token := func(name, scopes string) string {
		return strings.TrimSpace(u.ok("token", "--name", name, "--prefix", "", "--scopes", scopes))
	}
	anasToken := token("ana", "read,send")
	ana := u.with("STEERWAY_TOKEN=" + anasToken)
	ana.ok("send", "s", "--id", "m1", "swordfish")
	r := m.next()
	ana.ok("send", "s", "--id", "m2", "marlin")
	ana.ok("inbox", "s", "--cancel", "m2")
	last := ana.start("send", "s", "--wait", "herring")
	r.answer("Noted.")
	m.next().answer("Noted.")
	last.exits(0)
	u.ok("redact", "s", "m1")

	for token, seesAll := range map[string]bool{token("bo", "read"): false, token("bo", "inspect"): true, anasToken: true} {
		session := must(client.New(s.url, token)).Session("s")
		info := must(session.Info(t.Context()))
		var events, view []any
		for e, err := range session.Events(t.Context(), 0) {
			if events = append(events, must(e, err)); e.Seq == info.Seq {
				break
			}
		}
		for frame, err := range session.View(t.Context(), event.ViewQuery{Until: info.Seq}) {
			view = append(view, must(frame, err))
		}
		replay := string(must(json.Marshal(events)))
		equal(t, strings.Contains(replay, "swordfish") && strings.Contains(replay, "marlin"), seesAll)
		all := string(must(json.Marshal([]any{events, view, info, must(session.Transcript(t.Context(), event.TranscriptQuery{}))})))
		contains(t, all, "herring")
		equal(t, strings.Contains(all, "swordfish") || strings.Contains(all, "marlin"), seesAll)
	}
}
